"""The plant as a recording leaves it, reading no further back than the verdicts need."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from console.engineering.earlier_doubts import earlier_doubts
from console.judging.conditions import ConditionTracker
from console.judging.watch import Watch
from console.records.snapshot import Snapshot
from plant_adapters.files import Recording
from plant_adapters.files.history import states_before
from plant_adapters.health import AGREE_AGAIN_S, HealthMonitor
from plant_adapters.tracks import plausible
from profiles.bulk_rules import truths
from profiles.schema.goals import Condition
from profiles.schema.profile import Profile
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

FIRST_STRETCH = 64  # moments; each further look back takes twice as many


def snapshot_at_end(
    profile: Profile,
    model: Model,
    recording: Recording,
    *,
    also: Collection[str] = (),
    once_active: Collection[str] = (),
) -> Snapshot:
    """`also` are tags that proposals cite. `once_active` are hazards whose whole past matters."""
    watch = Watch(profile, model, live=False)
    since_s = recording.end_s - watch.estimation.memory_s - AGREE_AGAIN_S
    if since_s > recording.start_s:
        for doubt in earlier_doubts(
            profile, model, _only(profile, recording, watch.estimation.tags), since_s
        ):
            watch.estimation.recall(doubt)
        for origin in _origins(profile, recording):
            watch.remember(*origin)
        for name, hazard in profile.hazards.items():
            for condition in (hazard, *hazard.causes.values()):
                if condition.on_delay or condition.clears_when:
                    since_s = min(since_s, _Past(profile, recording, condition).settled_from_s())
            if name in once_active and _Past(profile, recording, hazard).was_active():
                watch.remember_hazard(name)
    needed = _only(profile, recording, (*watch.tags, *also))
    watch.health.restore(states_before(profile, needed, since_s))
    watch.estimation.catch_up(recording.end_s)
    for scan in needed.scans(since_s):
        watch.feed(scan)
    return watch.snapshot(recording.end_s, also=also)


def _origins(profile: Profile, recording: Recording) -> Iterator[tuple[str, float, float]]:
    """Each actuator, time and value that travel counts from: looked up, since a window may span days."""
    for action in profile.actions.values():
        if action.max_travel is None:
            continue
        for name in action.actuators:
            times_s, values = recording.series(name)
            low, high = plausible(profile.actuators[name])
            rows = np.flatnonzero((low <= values) & (values <= high))
            earlier = rows[times_s[rows] <= recording.end_s - action.max_travel.within]
            for row in earlier[-1:] if len(earlier) else rows[:1]:
                yield name, float(times_s[row]), float(values[row])


def _only(profile: Profile, recording: Recording, tags: Collection[str]) -> Recording:
    """The recording of these tags, and of those that they must agree with."""
    wanted = set(tags)
    for name, instrument in profile.instruments.items():
        if instrument.agrees_with and not {name, instrument.agrees_with.instrument}.isdisjoint(tags):
            wanted |= {name, instrument.agrees_with.instrument}
    return replace(recording, tracks={name: t for name, t in recording.tracks.items() if name in wanted})


class _Past:
    """One hazard's or cause's history.

    A search of the bare values finds the moments that could have raised or cleared it. Only those are then
    played through the health checks and the tracker, which have the last word.
    """

    def __init__(self, profile: Profile, recording: Recording, condition: Condition) -> None:
        rules = (condition.when, condition.applies_when, condition.clears_when)
        self._tags = {name for rule in rules if rule for name in rule.names}
        self._profile, self._condition = profile, condition
        self._recording = _only(profile, recording, self._tags)
        times = [track.at_s for track in self._recording.tracks.values()]
        self._at_s = np.unique(np.concatenate([[recording.end_s], *times]))
        columns = {name: self._held(name) for name in self._tags}
        size = len(self._at_s)
        raised, applies, cleared = (truths(r, columns, size) if r else np.ones(size) for r in rules)
        self._raises = (applies == 1) & (raised == 1)
        self._clears = (applies == 0) | ((applies == 1) & (raised == 0) & (cleared == 1))

    def settled_from_s(self) -> float:
        """A time from which a new tracker comes to the same state as one that saw everything."""
        moments = self._at_s[self._raises | self._clears]
        settled = (since_s for since_s, states in self._stretches(moments) if states - {None})
        return next(settled, self._recording.end_s)

    def was_active(self) -> bool:
        return any(True in states for _, states in self._stretches(self._at_s[self._raises]))

    def _held(self, tag: str) -> Floats:
        if (track := self._recording.tracks.get(tag)) is None:
            return np.full(len(self._at_s), np.nan)
        good = np.append(np.nan, np.where(track.statuses == 0, track.values, np.nan))
        return good[np.searchsorted(track.at_s, self._at_s, "right")]

    def _stretches(self, moments: Floats) -> Iterator[tuple[float, set[bool | None]]]:
        """Newest first, stretches that cover these moments: each one's start, and the states seen in it."""
        length = FIRST_STRETCH
        while len(moments):
            last = int(np.searchsorted(self._at_s, moments[-1]))
            from_s = self._at_s[max(0, last - length)]
            before = np.searchsorted(self._at_s, from_s - self._condition.on_delay - AGREE_AGAIN_S)
            since_s = float(self._at_s[max(0, before - 1)])
            yield since_s, set(self._states(since_s, float(moments[-1])))
            moments, length = moments[moments < from_s], 2 * length

    def _states(self, since_s: float, until_s: float) -> Iterator[bool | None]:
        health, tracker = HealthMonitor(self._profile, live=False), ConditionTracker(self._condition)
        health.restore(states_before(self._profile, self._recording, since_s))
        for scan in self._recording.scans(since_s, until_s):
            health.update(scan)
            yield tracker.update(
                scan.at_s, {tag: health.reading(tag, scan.at_s).trusted for tag in self._tags}
            )
