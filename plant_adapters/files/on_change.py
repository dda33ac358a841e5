"""Historians that store a value only when it has moved, so that it holds until the next sample."""

from collections.abc import Mapping

import numpy as np

from plant_adapters.files.options import FileError
from plant_adapters.files.recording import RecordedTrack
from profiles.schema.profile import Profile

MAX_REPEATS = 50_000_000
FEW_REPEATS = 0.1  # of the samples: a historian also stores a value again now and then


def held(profile: Profile, tracks: Mapping[str, RecordedTrack], end_s: float) -> dict[str, RecordedTrack]:
    """Each instrument's samples, repeated with their qualities often enough that none goes stale."""
    steps_s = {name: tag.max_age / 2 for name, tag in profile.instruments.items() if name in tracks}
    if sum((end_s - tracks[name].at_s[0]) / step_s for name, step_s in steps_s.items()) > MAX_REPEATS:
        raise FileError(
            f"Its values would be held for over {MAX_REPEATS // 10**6} million samples. Export less."
        )
    filled = dict(tracks)
    for name, step_s in steps_s.items():
        track, tag = tracks[name], profile.instruments[name]
        moments_s = end_s - np.arange(0, end_s - track.at_s[0], step_s)
        age_s = moments_s - track.at_s[np.searchsorted(track.at_s, moments_s, "right") - 1]
        at_s = np.union1d(track.at_s, moments_s[age_s >= step_s / 2])
        rows = np.searchsorted(track.at_s, at_s, "right") - 1
        # As on a live link, a value that stays is still a measurement, unless it is a result that came once.
        is_result = bool(tag.period or tag.sampled_at) or track.sampled_s is not None
        is_new = np.where(at_s == track.at_s[rows], track.is_new[rows], not is_result)
        sampled_s = None if track.sampled_s is None else track.sampled_s[rows]
        filled[name] = RecordedTrack(at_s, track.values[rows], track.statuses[rows], is_new, sampled_s)
    return filled


def likely_stored_on_change(profile: Profile, tracks: Mapping[str, RecordedTrack], end_s: float) -> list[str]:
    """Instruments that end stale and never came regularly, in a file where values hardly ever repeat."""
    own = {name: tracks[name] for name in profile.instruments if name in tracks}
    silent = [
        name
        for name, track in own.items()
        if end_s - track.at_s[-1] > (max_age_s := profile.instruments[name].max_age)
        and track.statuses[-1] == 0
        and (len(track.at_s) <= 2 or np.diff(track.at_s).max() > max_age_s)
    ]
    if not silent:
        return []
    repeats = np.concatenate([np.diff(track.values) == 0 for track in own.values()])
    return silent if repeats.sum() <= FEW_REPEATS * len(repeats) else []
