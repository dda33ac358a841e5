"""What a whole recording shows of hazards and the responses to them, without playing all of it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from console.gate.hazard import is_back, response_actuators
from console.judging.conditions import ConditionTracker
from plant_adapters.files import Recording
from plant_adapters.files.history import states_before
from plant_adapters.health import AGREE_AGAIN_S, HealthMonitor
from plant_adapters.tracks import plausible
from profiles.rules import truths
from profiles.schema.goals import Condition
from profiles.schema.profile import Profile
from simulators.twin.rollout import Floats

FIRST_STRETCH = 64  # moments; each further look back takes twice as many


def only(profile: Profile, recording: Recording, tags: Collection[str]) -> Recording:
    """The recording of these tags, and of those that they must agree with."""
    wanted = set(tags)
    for name, instrument in profile.instruments.items():
        if instrument.agrees_with and not {name, instrument.agrees_with.instrument}.isdisjoint(tags):
            wanted |= {name, instrument.agrees_with.instrument}
    return replace(recording, tracks={name: t for name, t in recording.tracks.items() if name in wanted})


class Past:
    """One hazard's or cause's history.

    A search of the bare values finds the moments that could have raised or cleared it. Only those are then
    played through the health checks and the tracker, which have the last word.
    """

    def __init__(self, profile: Profile, recording: Recording, condition: Condition) -> None:
        rules = (condition.when, condition.applies_when, condition.clears_when)
        self._tags = {name for rule in rules if rule for name in rule.names}
        self._profile, self._condition = profile, condition
        self._recording = only(profile, recording, self._tags)
        times = [track.at_s for track in self._recording.tracks.values()]
        self._at_s = np.unique(np.concatenate([[recording.end_s], *times]))
        columns = {name: self._held(name) for name in self._tags}
        always = np.ones(len(self._at_s))
        raised, applies, cleared = (truths(r, columns) * always if r else always for r in rules)
        self._raises = (applies == 1) & (raised == 1)
        self._clears = (applies == 0) | ((applies == 1) & (raised == 0) & (cleared == 1))

    def settled_from_s(self) -> float:
        """A time from which a new tracker comes to the same state as one that saw everything."""
        moments = self._at_s[self._raises | self._clears]
        settled = (since_s for since_s, states in self._stretches(moments) if states - {None})
        return next(settled, self._recording.end_s)

    def was_active(self) -> bool:
        return any(True in states for _, states in self._stretches(self._at_s[self._raises]))

    def active_at(self, times_s: Floats) -> NDArray[np.bool_]:
        """By the bare values: whether it had been raised, and not cleared since, at each of these times."""
        settles = self._raises | self._clears
        raised = np.append(False, self._raises[settles])
        return raised[np.searchsorted(self._at_s[settles], times_s, "right")]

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


def normals(profile: Profile, recording: Recording) -> dict[str, float]:
    """Actuators that were moved during a hazard that they answer and are not back, and where they stood."""
    past = cache(lambda hazard: Past(profile, recording, profile.hazards[hazard]))
    responding = {hazard: response_actuators(profile, hazard) for hazard in profile.hazards}
    found = {}
    for name, tag in profile.actuators.items():
        hazards = [hazard for hazard, actuators in responding.items() if name in actuators]
        times_s, values = recording.series(name)
        low, high = plausible(tag)
        sound = (low <= values) & (values <= high)
        times_s, values = times_s[sound], values[sound]
        moves = np.flatnonzero(np.diff(values)) + 1
        if tag.momentary or not hazards or not len(moves):
            continue
        answers = np.any([past(hazard).active_at(times_s[moves]) for hazard in hazards], axis=0)
        normal = None
        for move, is_response in zip(moves.tolist(), answers.tolist(), strict=True):
            if normal is None and is_response:
                normal = float(values[move - 1])
            elif normal is not None and not is_response and is_back(tag, values[move], normal):
                normal = None
        if normal is not None and not is_back(tag, values[-1], normal):
            found[name] = normal
    return found
