"""Recent readings and inputs, grouped into the steps that the filter takes."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from simulators.twin.estimator.inputs import Inputs, InputUncertainty
from simulators.twin.estimator.layout import Layout

# Inputs that stay within this share of their range are averaged over a step.
STEADY_INPUT = 0.005
MOST_STEPS_IN_GAP = 8


@dataclass(slots=True)
class Samples:
    """One gauge's samples in one step."""

    count: int = 0
    total: float = 0.0
    mean_s: float = 0.0  # when they were taken
    last_s: float = -math.inf
    last: float = 0.0
    noise: float = 0.0  # averages away over the step
    offset: float = 0.0  # an error that does not
    jump: float = 0.0  # from the sample before, if one of them jumped
    is_timed: bool = False  # their times are as good as the instrument's `timed_within` says
    is_back: bool = False  # the first of them ended a silence

    def add(self, other: "Samples") -> None:
        self.count += other.count
        self.total += other.total
        self.mean_s += (other.mean_s - self.mean_s) * other.count / self.count
        self.last_s, self.last = max(self.last_s, other.last_s), other.last
        self.noise, self.offset, self.is_timed = other.noise, other.offset, other.is_timed
        self.jump += other.jump


@dataclass(slots=True)
class FilterStep:
    start_s: float
    end_s: float
    inputs: Mapping[str, float]
    uncertainties: tuple[InputUncertainty, ...] = ()
    samples: dict[int, Samples] = field(default_factory=dict)  # by gauge
    checked: tuple[int, ...] = ()  # gauges that a person checked in this step

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s


class StepHistory:
    """Steps without gaps between them. Only the last one grows."""

    def __init__(self, layout: Layout, inputs: Inputs, steps: list[FilterStep]) -> None:
        self._layout, self._inputs = layout, inputs
        self._steady = {n: 0 if tag.choices else STEADY_INPUT * tag.span for n, tag in inputs.tags.items()}
        self.steps = steps

    @property
    def end_s(self) -> float:
        return self.steps[-1].end_s

    def extend(self, at_s: float, step_s: float) -> bool:
        """Run on to `at_s`, in the last step if that stays within `step_s`. Gives whether it can grow."""
        last, ahead = self.steps[-1], self.ahead(at_s)
        is_plain, inputs = len(ahead) == 1 and not ahead[0].uncertainties, ahead[0].inputs
        if is_plain and at_s - last.start_s <= 1.001 * step_s and not self.differ(last.inputs, inputs):
            if last.inputs != inputs:
                share = (at_s - last.end_s) / (at_s - last.start_s)
                last.inputs = {name: old + share * (inputs[name] - old) for name, old in last.inputs.items()}
            last.end_s = at_s
        else:
            self.steps += ahead
        return is_plain

    def ahead(self, until_s: float) -> list[FilterStep]:
        """Empty steps from the end until then."""
        start_s, seconds = self.end_s, until_s - self.end_s
        if seconds <= 0:
            return []
        count = min(math.ceil(4 * seconds / self._layout.horizon_s), MOST_STEPS_IN_GAP)
        between = {start_s + seconds * piece / count for piece in range(1, count)}
        times_s = [start_s, *sorted(between.union(self._inputs.event_times(start_s, until_s))), until_s]
        return [FilterStep(*pair, *self._inputs.over(*pair)) for pair in pairwise(times_s)]

    def differ(self, before: Mapping[str, float], after: Mapping[str, float]) -> bool:
        return before != after and any(abs(after[n] - before[n]) > most for n, most in self._steady.items())

    def index_at(self, at_s: float) -> int:
        """The step that holds this moment, or the nearest one."""
        if at_s > self.steps[-1].start_s:
            return len(self.steps) - 1
        return bisect_left(self.steps, at_s, key=lambda step: step.end_s)

    def may_have_held(self, inputs: Mapping[str, float], since_s: float) -> int:
        """These inputs may have held from any moment since then. Gives the first step concerned."""
        first = self.index_at(since_s)
        for step in self.steps[first:]:
            if step.seconds and (within_s := min(step.end_s - since_s, step.seconds)) > 0:
                weight = InputUncertainty.lasting(inputs, step.start_s - since_s, within_s).weight
                step.uncertainties += (InputUncertainty(inputs, weight * within_s / step.seconds),)
        return first
