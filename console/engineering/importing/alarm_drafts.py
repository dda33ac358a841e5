"""Turns alarms into draft hazards and limits. It adds to a profile, and changes nothing that is there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from console.engineering.importing.alarm_lists import Alarm, AlarmReader
from console.engineering.tables import table
from plant_adapters.files.options import FileError, FileOptions
from plant_adapters.files.tables import Listing
from profiles.documents import Document
from profiles.loading import parse_profile
from profiles.references import awaits_a_model
from profiles.schema.profile import Profile

HEADING = "# Drafts from an alarm list. Review each, give each hazard its causes, then remove `draft = true`."
MOST_NAMED, MOST_FAULTS = 12, 100


def parse_with_or_without_model(document: Document, folder: Path) -> Profile:
    profile = document.parse(Profile)
    return profile if awaits_a_model(profile) else parse_profile(document, folder)


@dataclass
class AlarmDrafts:
    profile: Profile
    hazards: dict[str, dict[str, Any]] = field(default_factory=dict)
    envelope: dict[str, dict[str, Any]] = field(default_factory=dict)
    skipped: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, listings: Sequence[Listing], profile: Profile, options: FileOptions) -> "AlarmDrafts":
        drafts, by_tag = cls(profile), dict[str, list[Alarm]]()
        faults: list[str] = []
        for listing in listings:
            reader = AlarmReader(listing, profile, options)
            reader.skipped, reader.faults = drafts.skipped, faults
            for alarm in reader.alarms():
                by_tag.setdefault(alarm.tag, []).append(alarm)
        if faults := faults + [fault for alarms in by_tag.values() for fault in _crossed(alarms)]:
            more = [f"And {len(faults) - MOST_FAULTS} more."] * (len(faults) > MOST_FAULTS)
            raise FileError("\n  ".join(["Correct or remove these rows.", *faults[:MOST_FAULTS], *more]))
        if not by_tag:
            raise FileError(" ".join(["It has no alarm that this profile can use.", *drafts.remarks()]))
        rules = {hazard.when.text for hazard in profile.hazards.values()}
        for name, alarms in by_tag.items():
            for alarm in alarms:
                drafts._add_hazard(alarm, rules)
            if name in profile.instruments and not profile.tags[name].choices:
                drafts._add_limit(name, alarms)
        return drafts

    def edited(self, text: str) -> str:
        groups = {
            key: group for key, group in (("hazards", self.hazards), ("envelope", self.envelope)) if group
        }
        return "\n\n".join([text.rstrip("\n"), HEADING, tomlkit.dumps(groups)]) if groups else text

    def text(self) -> str:
        hazards = [(n, h["when"], h.get("on_delay", ""), h["description"]) for n, h in self.hazards.items()]
        limits = [
            (n, *(str(own.get(key, "")) for key in ("of", "min", "max", "unit")))
            for n, own in self.envelope.items()
        ]
        parts = [
            table(("Draft hazard", "When", "Delay", "Text"), hazards) if hazards else "No new hazards.",
            table(("Draft limit", "Of", "Min", "Max", "Unit"), limits) if limits else "No new limits.",
        ]
        return "\n\n".join([*parts, "\n".join(self.remarks())]).rstrip()

    def records(self) -> Iterator[dict[str, object]]:
        yield from ({"hazard": name, **hazard} for name, hazard in self.hazards.items())
        yield from ({"limit": name, **limit} for name, limit in self.envelope.items())
        yield {"skipped": self.skipped, "remarks": list(self.remarks())}

    def remarks(self) -> Iterator[str]:
        for reason, rows in self.skipped.items():
            named = list(dict.fromkeys(rows))
            more = f" and {len(named) - MOST_NAMED} more" * (len(named) > MOST_NAMED)
            yield f"Left out {', '.join(named[:MOST_NAMED])}{more}: {reason}."
        if self.hazards or self.envelope:
            yield (
                "Each draft needs review, and is in force once written. A limit must lie"
                " inside the trips, and"
                " an active hazard blocks routine moves until it is given causes and responses."
            )

    def _add_hazard(self, alarm: Alarm, rules: set[str]) -> None:
        name, tag = alarm.tag, self.profile.tags[alarm.tag]
        sign = -1 if alarm.kind.startswith("low") else 1
        when = f"{name} {'>' if sign > 0 else '<'} {alarm.limit:.12g}"
        if tag.choices:
            when = (
                f"{name} == {tag.setting(alarm.limit)!r}"
                if tag.values
                else f"{'not ' * (not alarm.limit)}{name}"
            )
        if when in rules:
            self.skipped.setdefault("a hazard has that rule already", []).append(when)
            return
        rules.add(when)
        hazard: dict[str, Any] = {
            "draft": True,
            "description": alarm.text or f"{name} {alarm.kind.replace('_', ' ')}",
            "when": when,
        }
        hazard["fallback"] = alarm.response or "Follow the site's response to this alarm."
        if alarm.delay_s:
            hazard["on_delay"] = f"{alarm.delay_s:.12g}s"
        if alarm.deadband and not tag.choices:
            hazard["clears_when"] = (
                f"{name} {'<' if sign > 0 else '>'} {alarm.limit - sign * alarm.deadband:.12g}"
            )
        self.hazards[_unused(f"{name[:48]}_{alarm.kind}", self.hazards, self.profile.hazards)] = hazard

    def _add_limit(self, name: str, alarms: list[Alarm]) -> None:
        """At the outermost alarm on each side, since the inner ones only warn."""
        instrument = self.profile.instruments[name]
        of = str(instrument.measures or instrument.drives or "") if self.profile.symbols else name
        if not of:
            self.skipped.setdefault("the model cannot forecast it", []).append(f"a limit on {name}")
            return
        lows, highs = ([a.limit for a in alarms if a.kind.startswith(side)] for side in ("low", "high"))
        limits = [limit for limit in self.profile.envelope.values() if limit.of.text == of]
        sides = {}
        if lows and not any(limit.min is not None and limit.min >= min(lows) for limit in limits):
            sides["min"] = min(lows)
        if highs and not any(limit.max is not None and limit.max <= max(highs) for limit in limits):
            sides["max"] = max(highs)
        if not sides:
            self.skipped.setdefault("the profile has one as tight", []).append(f"a limit on {name}")
            return
        limit = {
            "draft": True,
            "description": f"The outermost alarms of {name}",
            "of": of,
            "unit": instrument.unit,
        }
        self.envelope[_unused(f"{name[:48]}_alarms", self.envelope, self.profile.envelope)] = limit | sides


def _crossed(alarms: list[Alarm]) -> Iterator[str]:
    highs = [alarm for alarm in alarms if alarm.kind.startswith("high")]
    if high := min(highs, key=lambda alarm: alarm.limit, default=None):
        for low in (a for a in alarms if a.kind.startswith("low") and a.limit >= high.limit):
            yield (
                f"{low.place}: The low alarm of {low.tag}, {low.limit:g}, is not below"
                f" its high alarm, {high.limit:g}."
            )


def _unused(stem: str, *groups: dict[str, Any]) -> str:
    name, count = stem, 1
    while any(name in group for group in groups):
        name = f"{stem}_{(count := count + 1)}"
    return name
