"""Recordings on one even grid, without the samples that would mislead a fit."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from profiles.durations import spoken
from profiles.errors import InputError
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument
from simulators.twin.rollout import Floats

Flags = NDArray[np.bool_]
Series = tuple[Floats, Floats]  # times and values; an actuator's value is NaN while it is not known
Run = Mapping[str, Series]  # one recording, by tag
Sampler = Callable[[Floats, Floats, Floats, float], Floats]  # times, values, a grid and its step

LEAST_STEPS_IN_HORIZON, MOST_STEPS_IN_HORIZON = 2, 60
MAX_STEPS = 2_000_000
SPIKE_IN_CHANGES = 4.0  # times the largest change that is usual for the signal
FROZEN_SAMPLES = 20  # equal samples, of a signal that hardly ever repeats


@dataclass(frozen=True)
class GriddedHistory:
    """Each array has a value for every step. Stretches without a long gap follow one another."""

    step_s: float
    horizon: int  # in steps
    starts: Flags  # the first step of each stretch
    times_s: Floats
    readings: Mapping[str, Floats]  # by tag, at the end of the step; NaN where an instrument gave none
    held: Mapping[str, Floats]  # by actuator, its mean over the step
    covered: Mapping[str, Floats]  # like `readings`, but with saturated and frozen samples
    periods_s: Mapping[str, float] = field(default_factory=dict)  # of instruments found to hold their value
    dropped: Mapping[str, int] = field(default_factory=dict)  # spikes, and saturated and frozen samples
    is_designed: bool = False  # each stretch starts at rest, and no move answers a reading

    def __len__(self) -> int:
        return len(self.starts)

    def changes(self, actuator: str) -> Floats:
        return np.where(self.starts, 0.0, np.diff(self.readings[actuator], prepend=0.0))


def on_grid(
    profile: Profile, runs: Sequence[Run], outputs: Collection[str], is_designed: bool = False
) -> GriddedHistory:
    """`outputs` are the instruments to be modelled, whose sampling sets the step."""
    periods_s: dict[str, float] = {}
    dropped = dict.fromkeys(profile.instruments, 0)
    cleaned, despiked = ([dict(run) for run in runs] for _ in range(2))
    for run, whole in zip(cleaned, despiked, strict=True):
        for name in run.keys() & profile.instruments.keys():
            times_s, values = run[name]
            if profile.instruments[name].choices or is_designed:
                continue
            if period_s := _held_for_s(times_s, values):
                is_new = np.diff(values, prepend=np.nan) != 0
                periods_s[name], times_s, values = period_s, times_s[is_new], values[is_new]
            is_real = ~_is_spike(values)
            is_usable = is_real & _is_moving(profile.instruments[name], values)
            whole[name] = times_s[is_real], values[is_real]
            dropped[name] += int((~is_usable).sum())
            run[name] = times_s[is_usable], values[is_usable]

    horizon_s = max(profile.horizons_s)
    sampled_s = min(_interval_s([run[name][0] for run in runs if name in run]) for name in outputs)
    sampled_s = sampled_s if math.isfinite(sampled_s) else horizon_s / MOST_STEPS_IN_HORIZON
    if sampled_s * LEAST_STEPS_IN_HORIZON > horizon_s * (1 + 1e-6):
        raise InputError(
            f"The readings of {', '.join(outputs)} are {spoken(sampled_s)} apart or more, which cannot show"
            f" what happens within a horizon of {spoken(horizon_s)}. Export a row at least every"
            f" {spoken(horizon_s / LEAST_STEPS_IN_HORIZON)}, or lengthen the horizon."
        )
    step_s = sampled_s * math.ceil(horizon_s / MOST_STEPS_IN_HORIZON / sampled_s - 1e-6)
    spans = [
        (n, *span) for n, run in enumerate(cleaned) for span in _stretches(run, outputs, horizon_s, step_s)
    ]
    if not spans:
        raise InputError(f"The history has no run of good readings of {', '.join(outputs)}.")
    if sum(last_s - first_s for _, first_s, last_s in spans) > MAX_STEPS * step_s:
        raise InputError(f"The history is over {MAX_STEPS:,} steps of {step_s:g} s. Export less of it.")
    grids = [
        (n, first_s + step_s * np.arange(round((last_s - first_s) / step_s) + 1))
        for n, first_s, last_s in spans
    ]

    def joined(of: Sequence[Run], names: Collection[str], sample: Sampler) -> dict[str, Floats]:
        def part(run: Run, name: str, grid_s: Floats) -> Floats:
            has_samples = name in run and len(run[name][0])
            return sample(*run[name], grid_s, step_s) if has_samples else np.full(len(grid_s), np.nan)

        return {name: np.concatenate([part(of[n], name, grid_s) for n, grid_s in grids]) for name in names}

    positions = joined(runs, profile.actuators, _position)
    return GriddedHistory(
        step_s,
        max(round(horizon_s / step_s), 1),
        starts=np.concatenate([grid_s == grid_s[0] for _, grid_s in grids]),
        times_s=np.concatenate([grid_s for _, grid_s in grids]),
        readings=joined(cleaned, profile.instruments, _nearest) | positions,
        held=joined(runs, profile.actuators, _mean_position),
        covered=joined(despiked, profile.instruments, _nearest) | positions,
        periods_s=periods_s,
        dropped=dropped,
        is_designed=is_designed,
    )


def filled(values: Floats) -> Floats:
    """With each NaN replaced by the value before it, or at the start by the first. Zero if there is none."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.zeros(len(values))
    return values[known[np.maximum(np.searchsorted(known, np.arange(len(values)), "right") - 1, 0)]]


def _interval_s(times_s: Sequence[Floats]) -> float:
    intervals_s = np.concatenate([np.empty(0), *map(np.diff, times_s)])
    intervals_s = intervals_s[intervals_s > 0]
    return float(f"{np.median(intervals_s):.4g}") if len(intervals_s) else math.inf


def _held_for_s(times_s: Floats, values: Floats) -> float | None:
    """An analyser changes at even intervals. A quantised signal repeats too, but at uneven ones."""
    rows = np.flatnonzero(np.diff(values)) + 1
    if len(rows) < 10 or (usual := np.median(lengths := np.diff(rows))) < 2:
        return None
    is_even = np.abs(lengths - usual) <= (0.2 * usual + 0.5 if usual > 2 else 0)
    return float(np.median(np.diff(times_s[rows]))) if is_even.mean() > 0.8 else None


def _is_spike(values: Floats) -> Flags:
    if len(values) < FROZEN_SAMPLES:
        return np.zeros(len(values), bool)
    middle = np.median(sliding_window_view(np.pad(values, 2, "reflect"), 5), axis=1)
    usual = max(float(np.quantile(np.abs(np.diff(values)), 0.95)), 0.01 * float(np.ptp(middle)))
    return np.asarray(np.abs(values - middle) > SPIKE_IN_CHANGES * usual)


def _is_moving(instrument: Instrument, values: Floats) -> Flags:
    """Neither at the end of its range nor frozen."""
    low, high = instrument.bounds
    is_moving, changes = (low < values) & (values < high), np.abs(np.diff(values))
    if changes.any():
        run = np.cumsum(np.append(True, changes > 0)) - 1
        lengths = np.bincount(run)
        # A signal with no noise stands still at rest, but slows down first.
        arrived_by = np.append(0.0, changes[changes > 0])
        is_frozen = (lengths >= FROZEN_SAMPLES) & (arrived_by > 0.01 * np.median(arrived_by))
        is_moving &= ~(is_frozen[run] & ((lengths > 1).mean() < 0.1))
    return is_moving


def _stretches(
    run: Run, outputs: Collection[str], horizon_s: float, step_s: float
) -> list[tuple[float, float]]:
    times_s = np.unique(np.concatenate([np.empty(0), *(run[name][0] for name in outputs if name in run)]))
    gaps = np.flatnonzero(np.diff(times_s) > max(2 * horizon_s, 10 * step_s)) + 1
    edges = [0, *gaps.tolist(), len(times_s)]
    return [(times_s[first], times_s[end - 1]) for first, end in pairwise(edges) if end - first > 2]


def _nearest(times_s: Floats, values: Floats, grid_s: Floats, step_s: float) -> Floats:
    """One sample for each step, so that its noise is a sample's."""
    order = np.argsort(times_s, kind="stable")
    times_s, values = times_s[order], values[order]
    rows = np.searchsorted((times_s[1:] + times_s[:-1]) / 2, grid_s)
    late_s = times_s[rows] - grid_s
    return np.where((-step_s / 2 <= late_s) & (late_s < step_s / 2), values[rows], np.nan)


def _position(times_s: Floats, values: Floats, grid_s: Floats, step_s: float) -> Floats:
    """An actuator's value holds until its next."""
    return values[np.maximum(np.searchsorted(times_s, grid_s + 1e-6 * step_s, "right") - 1, 0)]


def _mean_position(times_s: Floats, values: Floats, grid_s: Floats, step_s: float) -> Floats:
    """Over the step that ends at each moment."""
    known = filled(values)
    heights = known - known[0]
    areas = np.append(0.0, np.cumsum(heights[:-1] * np.diff(times_s)))
    edges_s = np.append(grid_s[0] - step_s, grid_s)
    rows = np.maximum(np.searchsorted(times_s, edges_s, "right") - 1, 0)
    return np.asarray(known[0] + np.diff(areas[rows] + heights[rows] * (edges_s - times_s[rows])) / step_s)
