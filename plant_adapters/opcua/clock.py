"""The plant clock, and how the server's stands to it."""

import math
import sys
import time
from collections import deque
from typing import NamedTuple

SKEW_READS = 12
SERVER_TICK_S = 1e-3  # many servers count whole milliseconds


def uptime_s() -> float:
    """Keeps counting while the machine sleeps, so that nothing looks fresh when it wakes."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.perf_counter()  # before Python 3.13, monotonic() ticks only every 16 ms on Windows


class PlantClock:
    """Our own monotonic time, unless the server is a simulated plant with a clock of its own.

    It starts at the time of day, and then ignores it. It never goes back.
    """

    def __init__(self, lead_s: float) -> None:
        """`lead_s` is how far it may run past the time that a simulation last reported."""
        self.speed = 1.0
        self.offset_s = 0.0  # our time less the simulation's; above zero only after that one has gone back
        self._lead_s = lead_s
        self._anchor = (time.time(), uptime_s())
        self._following = False
        self._latest_s = -math.inf

    def now_s(self) -> float:
        anchor_s, anchored_at = self._anchor
        run_s = (uptime_s() - anchored_at) * self.speed
        # A busy machine slows a simulation down; running ahead of it would age every reading.
        now_s = anchor_s + (min(run_s, self._lead_s) if self._following else run_s)
        self._latest_s = max(self._latest_s, now_s)
        return self._latest_s

    def follow(self, simulated_s: float, speed: float) -> None:
        if simulated_s + self.offset_s < self._latest_s - 2 * self._lead_s:
            self.offset_s = self._latest_s - simulated_s
        self._anchor = (simulated_s + self.offset_s, uptime_s())
        self.speed, self._following = speed, True

    def run_on(self, speed: float | None = None) -> None:
        """Stop following, and keep time at this speed or else the last one."""
        self._following = False
        if speed is not None and speed != self.speed:
            self._anchor, self.speed = (self.now_s(), uptime_s()), speed


class Skew(NamedTuple):
    """Our clock less the one by which the server dates its samples, and how far off that may be."""

    seconds: float
    doubt_s: float


class SkewMeter:
    """The server reads its clock between our request and its answer, so each Read brackets the skew."""

    def __init__(self) -> None:
        self._brackets: deque[tuple[float, float]] = deque(maxlen=SKEW_READS)

    def measure(self, asked_s: float, answered_s: float, server_s: float) -> Skew:
        self._brackets.append((asked_s - server_s - SERVER_TICK_S, answered_s - server_s))
        lows, highs = zip(*self._brackets, strict=True)
        low, high = max(lows), min(highs)
        # Brackets that do not overlap show a clock that moves in coarse ticks, or has just been set.
        if len(lows) < SKEW_READS or low > high:
            return Skew(answered_s - server_s, math.inf)
        return Skew((low + high) / 2, (high - low) / 2)
