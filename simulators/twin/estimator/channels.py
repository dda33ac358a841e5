"""What one gauge's own samples say about it: its real noise, its resolution, and its spikes."""

import math
from collections import deque
from typing import Literal

from profiles.schema.tags import Instrument
from simulators.twin.estimator.layout import least_noise

# Shares of the instrument's range.
MOST_LEARNED_NOISE = 0.01
COARSEST_RESOLUTION = 0.02

JUMP_IN_NOISES = 5.0
BENDS_KEPT = 41
# A second difference of unit white noise has a median size of 1.65. The margin leaves a true `noise` alone.
MEDIAN_BEND = 1.65 * 1.2

Surprise = Literal["jump", "last_was_spike"]


class Channel:
    def __init__(self, instrument: Instrument) -> None:
        self._span = instrument.span
        self._declared = least_noise(instrument)
        self._noisiest = max(4 * self._declared, MOST_LEARNED_NOISE * instrument.span)
        self.noise = self._declared
        self.resolution = 0.0  # the step of a quantised signal; no averaging removes that error
        self.jumped_s: float | None = None  # when the latest sample was taken, if it may yet prove a spike
        self.is_abrupt = False  # the latest sample jumped, after some that were steady
        self._steady = 0
        self._last = self._before_jump = math.nan
        self._change = self._trend = 0.0
        self._finest = math.inf
        self._repeats = False
        self._count = 0
        self._bends: deque[float] = deque(maxlen=BENDS_KEPT)

    def take(self, value: float, taken_s: float) -> Surprise | None:
        last, self._last = self._last, value
        self._count += 1
        if self._count == 1:
            return None
        change = value - last
        self._learn(change)
        self.is_abrupt = False
        if self.jumped_s is not None:
            self.jumped_s = None
            if abs(value - self._before_jump) < 0.4 * abs(last - self._before_jump):
                return "last_was_spike"
        elif abs(change) > JUMP_IN_NOISES * self.noise + 1.5 * self.resolution + 2 * abs(self._trend):
            self.jumped_s, self._before_jump = taken_s, last
            self.is_abrupt, self._steady = self._steady >= 3, 0
            return "jump"
        self._steady += 1
        self._trend += 0.3 * (change - self._trend)
        return None

    def _learn(self, change: float) -> None:
        self._bends.append(abs(change - self._change))
        self._change = change
        if change == 0:
            self._repeats = True
        elif abs(change) < self._finest:
            self._finest = abs(change)
        if self._repeats and self._finest <= COARSEST_RESOLUTION * self._span:
            self.resolution = self._finest
        if self._count >= 6 and (self._count < BENDS_KEPT or self._count % 8 == 0):
            seen = sorted(self._bends)[len(self._bends) // 2] / MEDIAN_BEND
            self.noise = min(max(seen, self._declared), self._noisiest)
