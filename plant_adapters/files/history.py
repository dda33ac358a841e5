"""What each instrument's past shows of its noise, for a replay that starts late in a recording."""

from dataclasses import asdict

import numpy as np

from plant_adapters import tracks
from plant_adapters.files.recording import Floats, Recording
from plant_adapters.stillness import LEAST_S, LearntNoise, Stillness
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument

CHANGES = 2048  # earlier ones have faded from what is learnt


def states_before(profile: Profile, recording: Recording, since_s: float) -> dict[str, tracks.TrackState]:
    """States to restore before `recording.scans(since_s)`, for the instruments that may be found frozen."""
    states: dict[str, tracks.TrackState] = {}
    for name, tag in profile.instruments.items():
        if name not in recording.tracks or not Stillness.applies_to(tag):
            continue
        column, (low, high) = recording.tracks[name], tracks.plausible(tag)
        good = (column.statuses == 0) & (low <= column.values) & (column.values <= high)
        if learnt := _learnt(tag, column.at_s[good], column.values[good], since_s):
            track = tracks.HealthTrack(name, tag, tag.max_age)
            for sample in recording.samples({name: column.standing_at(since_s)}):
                track.take(sample)
            states[name] = {**track.state(), "learnt": asdict(learnt)}
    return states


def _learnt(tag: Instrument, at_s: Floats, values: Floats, since_s: float) -> LearntNoise | None:
    """Plays only the changes of value, so that a hold costs the same however long it is."""
    count = int(np.searchsorted(at_s, since_s))
    if not count:
        return None
    firsts = np.flatnonzero(np.diff(values, prepend=np.inf))
    lasts = np.append(firsts[1:], len(values)) - 1
    if not np.any((at_s[lasts] - at_s[firsts] >= LEAST_S) & (lasts >= count - 1)):
        return None
    earlier = firsts < count
    firsts, lasts = firsts[earlier][-CHANGES:], np.minimum(lasts[earlier][-CHANGES:], count - 1)
    seen_s = np.cumsum(np.minimum(np.diff(at_s[:count], prepend=at_s[0]), tag.max_age))
    before, start_s = values[: firsts[0] + 1], float(at_s[firsts[0]])
    stillness = Stillness(tag)
    stillness.learnt = learnt = LearntNoise(
        float(before[-1]), start_s, start_s, float(before.min()), float(before.max())
    )
    holds = (values[firsts], at_s[firsts], at_s[lasts], seen_s[lasts] - seen_s[firsts], lasts - firsts)
    for value, first_s, last_s, held_s, repeats in zip(*(part.tolist() for part in holds), strict=True):
        stillness.take(value, first_s)
        learnt.heard_s, learnt.held_s, learnt.repeats = last_s, held_s, repeats
    return learnt
