"""A watched input that keeps going to and fro, as a switched load or a cycling flow does, will go on.

Its timing is not modelled, so some plants have it at one of its recent extremes from now on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from simulators.twin.estimate import Component
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.signals import SignalStatistics

MEDIAN_OF = 5  # samples, which leaves out spikes of one or two
SWING_IN_NOISES = 8.0
TURNS_KEPT = 64
RECENT_HORIZONS = 2
LEAST_CROSSINGS = 3  # of the middle half of its recent range; two are an upset that came and went


@dataclass(slots=True)
class Swings:
    """The peaks and troughs of one watched input."""

    samples: list[float] = field(default_factory=list)
    # Each turn's value, and when it was last near it. The last one may yet go further.
    turns: list[tuple[float, float]] = field(default_factory=list)

    def take(self, signal: SignalStatistics, at_s: float) -> None:
        self.samples = [*self.samples[1 - MEDIAN_OF :], signal.last]
        if len(self.samples) < MEDIAN_OF:
            return
        value, turns = median(self.samples), self.turns
        if len(turns) > 1 and (value - turns[-1][0]) * (turns[-1][0] - turns[-2][0]) > 0:
            turns[-1] = value, at_s
        elif turns and abs(value - turns[-1][0]) <= _least_swing(signal):
            turns[-1] = turns[-1][0], at_s
        else:
            self.turns = [*turns[1 - TURNS_KEPT :], (value, at_s)]

    def extremes(self, since_s: float) -> tuple[float, ...]:
        """Its lowest and highest since then, or nothing if it has not been cycling."""
        values = [value for value, at_s in self.turns if at_s >= since_s]
        low, high = min(values, default=0.0), max(values, default=0.0)
        middle = (low + high) / 2
        sides = (value > middle for value in values if abs(value - middle) > (high - low) / 4)
        crossings = sum(first != second for first, second in pairwise(sides))
        return (low, high) if crossings >= LEAST_CROSSINGS else ()


def with_next_swings(
    layout: Layout,
    watched: Mapping[int, Swings],
    signals: Sequence[SignalStatistics],
    components: tuple[Component, ...],
    now_s: float,
) -> tuple[Component, ...]:
    """Both are by gauge. Each input swings in turn, and half of the weight stays with none swinging."""
    profile, swung = layout.profile, []
    for row, (gauge, swings) in enumerate(watched.items(), len(layout.model.mean)):
        tag, signal = layout.gauges[gauge], signals[gauge]
        for level in swings.extremes(now_s - RECENT_HORIZONS * layout.horizon_s):
            if abs(level - signal.last) <= _least_swing(signal):
                continue
            words = f"{profile.title(tag)} swings back to {profile.tags[tag].show(level)}"
            for component in components:
                mean = component.mean.copy()
                mean[row] = level
                hypothesis = " and ".join(filter(None, (component.hypothesis, words)))
                swung.append(component._replace(mean=mean, hypothesis=hypothesis))
    if not swung:
        return components
    ways = len(swung) // len(components)
    shared = [one._replace(weight=one.weight / 2) for one in components]
    shared += [one._replace(weight=one.weight / 2 / ways) for one in swung]
    return tuple(sorted(shared, key=lambda one: -one.weight))


def _least_swing(signal: SignalStatistics) -> float:
    return SWING_IN_NOISES * signal.noise + 2 * signal.resolution
