"""What one gauge's own samples say about it: its real noise, its resolution, and when it jumps."""

import math
from dataclasses import dataclass, field

# As shares of the instrument's range.
MOST_LEARNED_NOISE = 0.01
COARSEST_RESOLUTION = 0.02

JUMP_IN_NOISES, FEW_GAUGES = 5.0, 20
DIFFERENCES_KEPT = 41
# A second difference of unit white noise has a median size of 1.65. The margin leaves a true `noise` alone.
MEDIAN_DIFFERENCE = 1.65 * 1.2
SLOPE_GAIN = 0.3
SILENCE_IN_INTERVALS = 3.5
UNDONE = 0.25  # a jump back that leaves less than this share cancels the first


def jump_in_noises(gauges: int) -> float:
    """The least jump. It is higher among many gauges, so that noise passes for one no more often in all."""
    return math.sqrt(JUMP_IN_NOISES**2 + 6 * math.log(max(gauges / FEW_GAUGES, 1.0)))


@dataclass(slots=True)
class SignalStatistics:
    span: float
    declared_noise: float
    noise: float
    resolution: float = 0.0  # the step of a quantised signal; no averaging removes that error
    last: float = math.nan
    last_s: float = math.nan
    interval_s: float = math.nan
    change: float = 0.0
    slope: float = 0.0  # the usual change from one sample to the next
    jump: float = 0.0  # of the latest sample, if it jumped
    finest: float = math.inf
    repeats: bool = False
    is_timed: bool = False  # its latest sample was closely dated
    count: int = 0
    differences: list[float] = field(default_factory=list)

    def is_back(self, at_s: float) -> bool:
        """Whether a sample at this time ends a silence. Call it once for each sample."""
        usual_s, self.interval_s, self.last_s = self.interval_s, at_s - self.last_s, at_s
        return self.interval_s > SILENCE_IN_INTERVALS * usual_s

    def take(self, value: float, noises: float) -> float:
        """How far this sample jumped; zero if it did not. `noises` is from `jump_in_noises`."""
        change, self.last = value - self.last, value
        self.count += 1
        if self.count == 1:
            return 0.0
        self._learn(change)
        allowed = noises * self.noise + 1.5 * self.resolution + 2 * abs(self.slope)
        self.slope += SLOPE_GAIN * (min(max(change, -allowed), allowed) - self.slope)
        is_back = abs(change + self.jump) < UNDONE * abs(self.jump)  # from a spike
        self.jump = change if abs(change) > allowed and not is_back else 0.0
        return self.jump

    def _learn(self, change: float) -> None:
        self.differences.append(abs(change - self.change))
        self.change = change
        if change == 0:
            self.repeats = True
        elif abs(change) < self.finest:
            self.finest = abs(change)
        if self.repeats and self.finest <= COARSEST_RESOLUTION * self.span:
            self.resolution = self.finest
        if self.count >= 6 and (self.count < DIFFERENCES_KEPT or self.count % 8 == 0):
            del self.differences[:-DIFFERENCES_KEPT]
            seen = sorted(self.differences)[len(self.differences) // 2] / MEDIAN_DIFFERENCE
            noisiest = max(4 * self.declared_noise, MOST_LEARNED_NOISE * self.span)
            self.noise = min(max(seen, self.declared_noise), noisiest)
