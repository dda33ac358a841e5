"""Decides, from scans alone, which readings can be relied on."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from plant_adapters.interface import Scan
from plant_adapters.readings import Problem, Reading
from plant_adapters.tracks import HealthTrack, TrackState
from profiles.durations import spoken
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument, Tag

MIN_ACTUATOR_AGE_S = 10.0
# Noise on a difference near its limit would chatter, so a pair that is only just back must stay back.
AGREE_AGAIN_S = 5.0
CLEARLY_AGREED = 0.5  # of the limit


def max_age_s(profile: Profile, tag: Tag) -> float:
    """How long a tag on a live link may go without proof."""
    if isinstance(tag, Instrument):
        return tag.max_age
    return max(MIN_ACTUATOR_AGE_S, 2 * profile.connection.scan + profile.connection.timeout)


@dataclass(slots=True)
class _Pair:
    """Two instruments that should agree."""

    names: tuple[str, str]
    tracks: tuple[HealthTrack, HealthTrack]
    within: float
    apart_since_s: float | None = None
    last_apart_s: float = -math.inf
    unsettled_since_s: float | None = None  # `apart_since_s` as it was when the two could last be compared

    def is_comparable(self, now_s: float) -> bool:
        return now_s <= min(track.sound_until_s for track in self.tracks)

    def apart(self, now_s: float) -> bool:
        if not self.is_comparable(now_s):
            return False
        difference = self.difference()
        lingers = self.apart_since_s is not None and now_s - self.last_apart_s < AGREE_AGAIN_S
        return difference > (CLEARLY_AGREED if lingers else 1)

    def difference(self) -> float:
        """As a share of the limit, rounded so that 63.1 and 60.1 are exactly 3 apart."""
        first, second = self.tracks
        return round(abs((first.value or 0.0) - (second.value or 0.0)) / self.within, 9)

    def note(self, at_s: float) -> None:
        if not self.apart(at_s):
            self.apart_since_s = None
        elif self.difference() > 1:
            self.last_apart_s = at_s
            if self.apart_since_s is None:
                self.apart_since_s = at_s
        if self.is_comparable(at_s):
            self.unsettled_since_s = self.apart_since_s


class HealthMonitor:
    """Feed it every scan, in order. A file is not `live`: it has no link or heartbeat to lose."""

    def __init__(self, profile: Profile, *, live: bool = True) -> None:
        self._profile = profile
        self._live = live
        self._heartbeat = profile.connection.heartbeat if live else None
        self._tracks = {
            name: HealthTrack(
                profile.title(name),
                tag,
                max_age_s(profile, tag) if live or isinstance(tag, Instrument) else math.inf,
            )
            for name, tag in profile.tags.items()
        }
        self._pairs: list[_Pair] = []
        self._pairs_of: dict[str, list[_Pair]] = {}
        for name, instrument in profile.instruments.items():
            if agreement := instrument.agrees_with:
                names = (name, agreement.instrument)
                pair = _Pair(names, (self._tracks[name], self._tracks[names[1]]), agreement.within)
                self._pairs.append(pair)
                for member in names:
                    self._pairs_of.setdefault(member, []).append(pair)
        self._link_problem = "Nothing has been read from the plant yet." if live else None
        self._not_ready = False
        self._lost_s: float | None = None
        self._linked_s: float | None = None  # the last scan that had a link
        self._count: float | None = None
        self._beat_s: float | None = None

    def update(self, scan: Scan) -> None:
        tracks = self._tracks
        for sample in scan.samples:
            if (track := tracks.get(sample.tag)) is not None:
                track.take(sample)
        for pair in self._pairs:
            pair.note(scan.at_s)
        if not self._live:
            return
        was_stopped = self._link_problem is None and self._cut_off(self._linked_s or 0.0)
        self._link_problem, self._not_ready = scan.link_problem, scan.not_ready
        if scan.link_problem is None:
            self._linked_s, self._lost_s = scan.at_s, None
        elif self._lost_s is None:
            self._lost_s = scan.at_s
        if scan.heartbeat is not None and math.isfinite(scan.heartbeat) and scan.heartbeat != self._count:
            if was_stopped:
                for track in tracks.values():
                    track.excuse(-math.inf if self._beat_s is None else self._beat_s, scan.at_s)
            self._count, self._beat_s = scan.heartbeat, scan.at_s

    def reading(self, tag: str, now_s: float) -> Reading:
        if self._cut_off(now_s):
            track = self._tracks[tag]
            return replace(self.link(now_s), value=track.value, age_s=track.age_s(now_s))
        return self._own(tag, now_s)

    def problems(self, now_s: float) -> dict[str, Reading]:
        """Tags with a problem of their own. A lost link or a stopped controller adds none and clears none."""
        if self._cut_off(now_s):
            known_s = self._linked_s if self._link_problem is not None else self._beat_s
            if known_s is None:
                return {}
            now_s = known_s
        names = [name for name, track in self._tracks.items() if now_s > track.sound_until_s]
        names += [name for pair in self._pairs if pair.apart(now_s) for name in pair.names]
        return {name: self._own(name, now_s) for name in names}

    def link(self, now_s: float) -> Reading:
        age_s = None if self._linked_s is None else max(0.0, now_s - self._linked_s)
        if self._link_problem is not None:
            problem: Problem = "SERVER_NOT_READY" if self._not_ready else "LINK_LOST"
            return Reading(None, age_s, problem, self._lost_s, self._link_problem)
        if self._heartbeat is None or not self._cut_off(now_s):
            return Reading(None, age_s)
        if self._beat_s is None:
            words = f"has not been seen to change ({self._heartbeat.node})"
        else:
            still, limit = spoken(now_s - self._beat_s), spoken(self._heartbeat.within)
            words = f"last changed {still} ago; the limit is {limit}"
        message = f"The controller has stopped: its heartbeat {words}."
        return Reading(None, age_s, "CONTROLLER_STOPPED", self._beat_s, message)

    def is_disputed(self, tag: str, twin: str, failed: Reading) -> bool:
        """Whether the two already disagreed when `tag` failed. Either may be wrong, until one is flagged."""
        track = self._tracks[tag]
        failed_s = min(math.inf if failed.since_s is None else failed.since_s, track.heard_s)
        began_s = (pair.unsettled_since_s for pair in self._pairs_of.get(tag, ()) if twin in pair.names)
        return not track.is_flagged and any(at_s is not None and at_s < failed_s for at_s in began_s)

    def flag(self, tag: str, message: str, since_s: float) -> None:
        """Distrust a tag on a person's word."""
        self._tracks[tag].set_flag((message, since_s))

    def unflag(self, tag: str) -> None:
        self._tracks[tag].set_flag(None)

    def save(self) -> dict[str, TrackState]:
        """What the samples so far have shown of each tag, fit for JSON."""
        return {name: state for name, track in self._tracks.items() if (state := track.state())}

    def restore(self, saved: Mapping[str, TrackState], tags: Collection[str] | None = None) -> None:
        """Carry on from what was saved of these tags, or of all."""
        for name in self._tracks.keys() & saved.keys() & set(saved if tags is None else tags):
            self._tracks[name].restore(saved[name])

    def save_shared(self) -> dict[str, Any]:
        """What belongs to no one tag: the link, the heartbeat, and pairs that have lately disagreed."""
        link = self._link_problem, self._not_ready, self._lost_s, self._linked_s, self._count, self._beat_s
        pairs = {" ".join(pair.names): pair for pair in self._pairs if pair.unsettled_since_s is not None}
        return {
            "link": link,
            "pairs": {key: (pair.apart_since_s, pair.last_apart_s) for key, pair in pairs.items()},
            "unsettled": {key: pair.unsettled_since_s for key, pair in pairs.items()},
        }

    def restore_shared(self, saved: Mapping[str, Any]) -> None:
        """Without it, the first heartbeat that is read would pass for a sign of life."""
        self._link_problem, self._not_ready, self._lost_s, self._linked_s, self._count, self._beat_s = saved[
            "link"
        ]
        for pair in self._pairs:
            key = " ".join(pair.names)
            pair.apart_since_s, pair.last_apart_s = saved["pairs"].get(key, (None, -math.inf))
            pair.unsettled_since_s = saved.get("unsettled", {}).get(key)

    def missed(self) -> None:
        """Scans were lost since the last one, as while the station was down."""
        for track in self._tracks.values():
            track.missed()

    def _cut_off(self, now_s: float) -> bool:
        if self._link_problem is not None:
            return True
        return self._heartbeat is not None and (
            self._beat_s is None or now_s - self._beat_s > self._heartbeat.within
        )

    def _own(self, tag: str, now_s: float) -> Reading:
        reading = self._tracks[tag].reading(now_s)
        for pair in self._pairs_of.get(tag, ()):
            if pair.apart(now_s):
                since_s = now_s if pair.apart_since_s is None else pair.apart_since_s
                message = self._disagreement(tag, pair)
                return Reading(reading.value, reading.age_s, "INSTRUMENTS_DISAGREE", since_s, message)
        return reading

    def _disagreement(self, tag: str, pair: _Pair) -> str:
        tags = self._profile.tags
        own, other = (
            f"{self._tracks[name].title} reads {tags[name].show(self._tracks[name].value or 0.0)}"
            for name in (pair.names if pair.names[0] == tag else reversed(pair.names))
        )
        limit = f"{pair.within:g} {tags[pair.names[0]].unit}".rstrip()
        if pair.difference() > 1:
            return f"{own} but {other}; they should agree within {limit}."
        return f"{own} and {other}; a moment ago they differed by more than {limit}."
