"""Instruments as people see them: value, age, why one is distrusted, and its recent history."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from console.gate.evidence import tags_needed
from console.records.codes import Code
from console.records.refusals import NotFound
from console.records.views import Actor, History, InstrumentView
from console.station.unit import Unit
from plant_adapters.readings import Reading
from profiles.errors import nearest
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument


def require_tag(profile: Profile, name: str) -> None:
    if name not in profile.tags:
        raise NotFound(f"{name!r:.80} is not an instrument.{nearest(name, profile.tags)}")


def reading_view(
    profile: Profile,
    name: str,
    reading: Reading,
    now_s: float,
    synthetic: bool,
    blocks: tuple[str, ...] = (),
    flagged_by: str | None = None,
) -> InstrumentView:
    tag, value = profile.tags[name], reading.value
    is_dated = reading.problem is not None and reading.since_s is not None
    return InstrumentView(
        name=name,
        description=tag.description,
        kind="instrument" if isinstance(tag, Instrument) else "actuator",
        value=None if value is None else tag.setting(value),
        shown="" if value is None else tag.show(value),
        unit=tag.unit,
        age_s=reading.age_s,
        problem=Code(reading.problem) if reading.problem else None,
        message=reading.message,
        problem_for_s=max(0.0, now_s - (reading.since_s or 0.0)) if is_dated else None,
        range=tag.range,
        normal=tag.normal if isinstance(tag, Instrument) else None,
        blocks=blocks,
        flagged_by=flagged_by,
        synthetic=synthetic,
    )


class Instruments:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._needed_by = lru_cache(maxsize=4)(self._find_needs)

    def views(self, actor: Actor, names: Iterable[str]) -> list[InstrumentView]:
        unit = self._unit
        now_s, flags, synthetic = unit.plant.seen_s, unit.state.flags, unit.plant.adapter.synthetic
        needed_by = self._needed_by(unit.profile.digest, actor.role == "advisor")
        return [
            reading_view(
                unit.profile,
                name,
                unit.plant.watch.health.reading(name, now_s),
                now_s,
                synthetic,
                blocks=tuple(needed_by.get(name, ())),
                flagged_by=flags[name][0].author if name in flags else None,
            )
            for name in names
        ]

    def select(self, names: Sequence[str], text: str, problems_only: bool) -> list[str]:
        profile, plant = self._unit.profile, self._unit.plant
        for name in names:
            require_tag(profile, name)
        chosen = list(dict.fromkeys(names or profile.tags))
        for word in text.casefold().split():
            chosen = [name for name in chosen if word in profile.title(name).casefold()]
        if problems_only and not plant.link().problem:
            return [name for name in chosen if name in plant.problems]
        return chosen

    def history(self, name: str, span_s: float) -> History:
        unit = self._unit
        profile, since_s = unit.profile, unit.now_s - span_s
        require_tag(profile, name)
        times_s, values = unit.plant.trends.since(name, since_s)
        moves = [
            (source.plant_s, f"{actuator} → {profile.tags[actuator].show(after)}")
            for source, actuator, before, after in unit.state.movements
            if source.plant_s >= since_s and before not in (None, after) and actuator in profile.tags
        ]
        return History(name=name, times_s=times_s, values=values, moves=moves)

    def _find_needs(self, _digest: str, for_advisor: bool) -> dict[str, list[str]]:
        profile = self._unit.profile
        needed_by: dict[str, list[str]] = {}
        for name, action in profile.actions.items():
            if not for_advisor or "advisor" in action.proposers:
                for tag in tags_needed(profile, name, action.actuators):
                    needed_by.setdefault(tag, []).append(name)
        return needed_by
