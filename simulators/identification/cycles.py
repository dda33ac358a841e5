"""A pattern that repeats, as a daily load does, as sine waves that a response may add up."""

import math
from collections.abc import Iterator

import numpy as np

from simulators.identification.history import GriddedHistory
from simulators.identification.response import WAVE, ResponseSource
from simulators.twin.rollout import Floats

DAY_S = 86_400.0
MOST_HARMONICS = 8
LEAST_PERIODS = 6  # in the history
# A longer cycle is all but a straight line over a horizon, and `check` would have to read too far back.
LONGEST_IN_HORIZONS = 12
LEAST_STEPS = 4  # in the period of a harmonic
STANDS_OUT = 30.0  # times the median power near it
_PADDING = 16


def periods_s(history: GriddedHistory, residuals: Floats) -> list[float]:
    """Those worth trying: a day, and the one with most power, if any stands out."""
    longest_s = history.step_s * min(LONGEST_IN_HORIZONS * history.horizon, len(history) / LEAST_PERIODS)
    steps = np.round((history.times_s - history.times_s.min()) / history.step_s).astype(int)
    found = [DAY_S] * (LEAST_STEPS * history.step_s <= DAY_S <= longest_s)
    if steps.max() > 4 * len(history):
        return found
    changes = np.bincount(steps, np.where(history.starts, 0.0, np.diff(residuals, prepend=0.0)))
    power = np.abs(np.fft.rfft(changes, _PADDING * len(changes))) ** 2
    hertz = np.fft.rfftfreq(_PADDING * len(changes), history.step_s)
    rows = np.flatnonzero((hertz * longest_s >= 1) & (hertz * LEAST_STEPS * history.step_s <= 1))
    if len(rows):
        peak = int(rows[np.argmax(power[rows] / hertz[rows])])
        is_daily = bool(found) and abs(math.remainder(hertz[peak] * DAY_S, 1)) < 0.05
        if power[peak] > STANDS_OUT * np.median(power[peak // 2 : 2 * peak]) and not is_daily:
            found.append(float(f"{1 / hertz[peak]:.5g}"))
    return found


def waves(history: GriddedHistory, period_s: float) -> Iterator[tuple[str, ResponseSource]]:
    """The cosine and the sine of each harmonic in turn."""
    count = min(int(period_s / history.step_s / LEAST_STEPS), MOST_HARMONICS)
    for harmonic in range(1, count + 1):
        angles = 2 * np.pi * harmonic / period_s * history.times_s
        for name, wave in zip(wave_names(harmonic), (np.cos, np.sin), strict=True):
            yield name, ResponseSource.of_series(wave(angles))


def wave_names(harmonic: int) -> tuple[str, str]:
    return f"{WAVE}{harmonic}_cos", f"{WAVE}{harmonic}_sin"
