"""Healthy instruments: lag, calibration error, noise, and results that come late."""

import math
from collections import deque

import numpy as np

from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument
from simulators.plant.signals import Signal
from simulators.twin.rollout import Floats

# Enough noise to show that an instrument is alive, as a share of its range.
LEAST_NOISE = 1e-5
DEFAULT_LAG_IN_SCANS = 0.25


class Sensors:
    """Arrays follow the order of the profile's instruments."""

    def __init__(self, profile: Profile, true: Floats, spread: float, random: np.random.Generator) -> None:
        instruments = profile.instruments.values()
        self._random = random
        self._names = tuple(profile.instruments)
        self._lagged = true.copy()
        self._noise = np.array([_noise_sd(i) for i in instruments])
        self._bias = spread * random.standard_normal(len(true)) * [i.bias for i in instruments]
        self._low, self._high = np.array([i.bounds for i in instruments]).reshape(-1, 2).T
        self._choices = {row: i.choices for row, i in enumerate(instruments) if i.choices}
        scan_s, lag_s = profile.connection.scan, profile.simulation.sensor_lag
        lag_s = DEFAULT_LAG_IN_SCANS * scan_s if lag_s is None else lag_s
        kept = math.exp(-scan_s / lag_s) if lag_s else 0.0
        self._kept = np.array([_kept(i, kept, scan_s) for i in instruments])
        self._timed = {name for name, i in profile.instruments.items() if i.timed_within}
        self._analysers = {
            n: _Analyser(i) for n, i in profile.instruments.items() if i.period or i.sampled_at
        }

    def scan(self, true: Floats, now_s: float) -> dict[str, Signal]:
        self._lagged = true + self._kept * np.where(np.isfinite(self._lagged), self._lagged - true, 0.0)
        noisy = self._lagged + self._bias + self._noise * self._random.standard_normal(len(true))
        values = np.minimum(np.maximum(noisy, self._low), self._high).tolist()
        for row, choices in self._choices.items():
            values[row] = _nearest(float(true[row]), choices)
        signals = {
            name: Signal(
                value, now_s, "bad" if math.isnan(value) else "good", now_s if name in self._timed else None
            )
            for name, value in zip(self._names, values, strict=True)
        }
        for name, analyser in self._analysers.items():
            signals[name] = analyser.result(signals[name])
        return signals


class _Analyser:
    """Takes a sample each period, and shows it once the analysis is done."""

    def __init__(self, instrument: Instrument) -> None:
        self._late_s = instrument.sampled_at.ago if instrument.sampled_at else 0.0
        self._period_s = instrument.period or self._late_s
        # The plant was at rest before the start, so samples are already on their way.
        self._next_s = -self._late_s
        self._results: deque[Signal] = deque()

    def result(self, live: Signal) -> Signal:
        now_s = live.stamp_s + 1e-6
        while self._next_s <= now_s:
            sampled_s = self._next_s if self._late_s else None
            self._results.append(Signal(live.value, self._next_s + self._late_s, live.status, sampled_s))
            self._next_s += self._period_s
        while len(self._results) > 1 and self._results[1].stamp_s <= now_s:
            self._results.popleft()
        return self._results[0]


def _nearest(value: float, choices: tuple[float, ...]) -> float:
    return value if math.isnan(value) else min(choices, key=lambda choice: abs(choice - value))


def _kept(instrument: Instrument, usual: float, scan_s: float) -> float:
    """The share of its last value that a lagging reading keeps. A timed one trails by all that it may."""
    if not instrument.measures or instrument.choices:
        return 0.0
    return instrument.timed_within / (instrument.timed_within + scan_s) if instrument.timed_within else usual


def _noise_sd(instrument: Instrument) -> float:
    if instrument.choices:
        return 0.0
    noise = instrument.noise_sd if instrument.measures else instrument.noise or 0.0
    return max(noise, LEAST_NOISE * instrument.span) if instrument.frozen_after else noise
