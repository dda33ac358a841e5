"""Recordings on one even grid, without the samples that would mislead a fit."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from profiles.errors import InputError
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument
from simulators.twin.rollout import Floats

Flags = NDArray[np.bool_]
Series = tuple[Floats, Floats]  # times and values; an actuator's value is NaN while it is not known
Run = Mapping[str, Series]  # one recording, by tag

MOST_STEPS_IN_HORIZON = 60
MAX_STEPS = 2_000_000
SPIKE_IN_CHANGES = 4.0  # times the largest change that is usual for the signal
FROZEN_SAMPLES = 20  # equal samples, of a signal that hardly ever repeats


@dataclass(frozen=True)
class History:
    """Each array has a value for every step. Stretches without a long gap follow one another."""

    step_s: float
    horizon: int  # in steps
    starts: Flags  # the first step of each stretch
    readings: Mapping[str, Floats]  # by tag, at the end of the step; NaN where an instrument gave none
    held: Mapping[str, Floats]  # by actuator, its mean over the step
    periods_s: Mapping[str, float] = field(default_factory=dict)  # of instruments found to hold their value
    dropped: Mapping[str, int] = field(default_factory=dict)  # spikes, and saturated and frozen samples

    def __len__(self) -> int:
        return len(self.starts)

    def changes(self, actuator: str) -> Floats:
        return np.where(self.starts, 0.0, np.diff(self.readings[actuator], prepend=0.0))


def on_grid(profile: Profile, runs: Sequence[Run], outputs: Collection[str]) -> History:
    """`outputs` are the instruments to be modelled, whose sampling sets the step."""
    periods_s: dict[str, float] = {}
    dropped = dict.fromkeys(profile.instruments, 0)
    cleaned = [dict(run) for run in runs]
    for run in cleaned:
        for name in run.keys() & profile.instruments.keys():
            times_s, values = run[name]
            if profile.instruments[name].choices:
                continue
            if period_s := _held_for_s(times_s, values):
                is_new = np.diff(values, prepend=np.nan) != 0
                periods_s[name], times_s, values = period_s, times_s[is_new], values[is_new]
            is_usable = _is_usable(profile.instruments[name], values)
            dropped[name] += int((~is_usable).sum())
            run[name] = times_s[is_usable], values[is_usable]

    horizon_s = max(profile.horizons_s)
    sampled_s = min(_interval_s([run[name][0] for run in runs if name in run]) for name in outputs)
    if not math.isfinite(sampled_s):
        raise InputError(f"The history has no run of good readings of {', '.join(outputs)}.")
    step_s = sampled_s * math.ceil(horizon_s / MOST_STEPS_IN_HORIZON / sampled_s - 1e-6)
    spans = [(run, *span) for run in cleaned for span in _stretches(run, outputs, horizon_s, step_s)]
    if sum(last_s - first_s for _, first_s, last_s in spans) > MAX_STEPS * step_s:
        raise InputError(f"The history is over {MAX_STEPS:,} steps of {step_s:g} s. Export less of it.")
    parts = [
        _stretch(profile, run, first_s + step_s * np.arange(round((last_s - first_s) / step_s) + 1), step_s)
        for run, first_s, last_s in spans
    ]
    if not parts:
        raise InputError(f"The history has no run of good readings of {', '.join(outputs)}.")
    readings, held = (
        {name: np.concatenate([part[i][name] for part in parts]) for name in parts[0][i]} for i in (0, 1)
    )
    starts = np.concatenate([np.arange(len(next(iter(part[0].values())))) == 0 for part in parts])
    return History(step_s, max(round(horizon_s / step_s), 1), starts, readings, held, periods_s, dropped)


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


def _is_usable(instrument: Instrument, values: Floats) -> Flags:
    low, high = instrument.bounds
    is_usable = (low < values) & (values < high)
    if len(values) < FROZEN_SAMPLES:
        return is_usable
    changes = np.abs(np.diff(values))
    middle = np.median(sliding_window_view(np.pad(values, 2, "reflect"), 5), axis=1)
    usual = max(float(np.quantile(changes, 0.95)), 0.01 * float(np.ptp(middle)))
    is_usable &= np.abs(values - middle) <= SPIKE_IN_CHANGES * usual
    run = np.cumsum(np.append(True, changes > 0)) - 1
    lengths = np.bincount(run)
    # A signal that is exact stands still at rest, but slows down first.
    arrived_by = np.append(0.0, changes[changes > 0])
    if (lengths > 1).mean() < 0.1 and changes.any():
        is_usable &= ~((lengths >= FROZEN_SAMPLES) & (arrived_by > 0.01 * np.median(arrived_by)))[run]
    return is_usable


def _stretches(
    run: Run, outputs: Collection[str], horizon_s: float, step_s: float
) -> list[tuple[float, float]]:
    times_s = np.unique(np.concatenate([np.empty(0), *(run[name][0] for name in outputs if name in run)]))
    gaps = np.flatnonzero(np.diff(times_s) > max(2 * horizon_s, 10 * step_s)) + 1
    edges = [0, *gaps.tolist(), len(times_s)]
    return [(times_s[first], times_s[end - 1]) for first, end in pairwise(edges) if end - first > 2]


def _stretch(
    profile: Profile, run: Run, grid_s: Floats, step_s: float
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    readings = {name: np.full(len(grid_s), np.nan) for name in profile.tags}
    held = {name: np.full(len(grid_s), np.nan) for name in profile.actuators}
    for name, (times_s, values) in run.items():
        if not len(times_s):
            continue
        if name in profile.actuators:
            readings[name], held[name] = _actuator(times_s, values, grid_s, step_s)
        else:
            readings[name] = _nearest(times_s, values, grid_s, step_s)
    return readings, held


def _nearest(times_s: Floats, values: Floats, grid_s: Floats, step_s: float) -> Floats:
    """One sample for each step, so that its noise is a sample's."""
    order = np.argsort(times_s, kind="stable")
    times_s, values = times_s[order], values[order]
    rows = np.searchsorted((times_s[1:] + times_s[:-1]) / 2, grid_s)
    late_s = times_s[rows] - grid_s
    return np.where((-step_s / 2 <= late_s) & (late_s < step_s / 2), values[rows], np.nan)


def _actuator(times_s: Floats, values: Floats, grid_s: Floats, step_s: float) -> tuple[Floats, Floats]:
    """Its value at each moment, and its mean since the one before. A value holds until the next."""

    def area(heights: Floats, until_s: Floats) -> Floats:
        rows = np.maximum(np.searchsorted(times_s, until_s, "right") - 1, 0)
        before = np.append(0.0, np.cumsum(heights[:-1] * np.diff(times_s)))
        return np.asarray(before[rows] + heights[rows] * (until_s - times_s[rows]))

    known = filled(values)
    mean = known[0] + (area(known - known[0], grid_s) - area(known - known[0], grid_s - step_s)) / step_s
    now = values[np.maximum(np.searchsorted(times_s, grid_s + 1e-6 * step_s, "right") - 1, 0)]
    return now, np.where(np.isnan(now), np.nan, mean)
