"""The doubts that a recording raises before the stretch that is judged, however long ago."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from console.judging.snapshot_builder import SnapshotBuilder
from plant_adapters.files import Recording
from profiles.schema.profile import Profile
from simulators.twin.estimate import Doubt
from simulators.twin.estimator import Estimator
from simulators.twin.estimator.signals import COARSEST_RESOLUTION, MEDIAN_DIFFERENCE, jump_in_noises
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

AROUND = 30  # samples on each side of a jump that are played through an estimator


def earlier_doubts(profile: Profile, model: Model, recording: Recording, until_s: float) -> Iterator[Doubt]:
    """A search of the bare values finds each lasting jump. An estimator then has the last word on it."""
    estimator, stretches = Estimator(model), list[tuple[float, float]]()
    layout = estimator.layout
    for gauge, name in enumerate(model.instruments):
        if layout.is_switch[gauge] or not layout.jacobian[gauge, layout.states].any():
            continue
        times_s, values = recording.series(name)
        values = values[: np.searchsorted(times_s, until_s) + AROUND]
        rows = _jumps(values, layout.noises[gauge], layout.spans[gauge], len(layout.gauges))
        # A learnt model knows how sharply its plant moves in ordinary running.
        if profile.experience and (covered := profile.experience.tags.get(name)):
            rows = rows[np.abs(values[rows] - values[rows - 1]) > (covered.largest_change or 0.0)]
        if rows.size and estimator.jumps.leverage[:, gauge].any():
            before_s, after_s = (times_s[np.clip(rows + n, 0, len(times_s) - 1)] for n in (-AROUND, AROUND))
            if profile.experience:
                before_s = np.minimum(before_s, times_s[rows] - profile.experience.memory)
            settled_s = times_s[rows] + 2 * estimator.jumps.same_within_s
            stretches += zip(before_s.tolist(), np.maximum(after_s, settled_s).tolist(), strict=True)
    for start_s, end_s in _joined(sorted(stretches)):
        builder = SnapshotBuilder(profile, model, live=False)
        for scan in recording.scans(start_s, min(end_s, recording.end_s)):
            builder.feed(scan)
        yield from builder.estimation.doubts()


def _jumps(values: Floats, noise: float, span: float, gauges: int) -> NDArray[np.intp]:
    """The rows that differ sharply from the one before, where those after them stay there."""
    if len(values) < 7:
        return np.zeros(0, int)
    changes = np.diff(values)
    noise = max(noise, float(np.median(np.abs(np.diff(changes)))) / MEDIAN_DIFFERENCE)
    finest = np.abs(changes[changes != 0]).min(initial=np.inf)
    resolution = finest if (changes == 0).any() and finest <= COARSEST_RESOLUTION * span else 0.0
    least = jump_in_noises(gauges) * noise + 1.5 * resolution
    rows = np.flatnonzero(np.abs(changes) > least)
    near = sliding_window_view(np.pad(values, (5, 3), "edge"), 9)[rows]  # the jump is after the sixth
    slope = np.median(np.diff(near[:, :6]), axis=1)
    lasting = np.median(near[:, 6:], axis=1) - np.median(near[:, 3:6], axis=1) - 3 * slope
    stays = np.abs(lasting) > least - (jump_in_noises(1) * noise + 1.5 * resolution) / 2
    return rows[(np.abs(changes[rows]) > 2 * np.abs(slope)) & stays] + 1


def _joined(stretches: list[tuple[float, float]]) -> list[tuple[float, float]]:
    joined: list[tuple[float, float]] = []
    for start_s, end_s in stretches:
        if joined and start_s <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end_s)
        else:
            joined.append((start_s, end_s))
    return joined
