"""Recent readings and inputs, grouped into the steps that the filter takes."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from simulators.twin.estimator.layout import Layout

# Inputs that stay within this share of their range are averaged over a step.
STEADY_INPUT = 0.005
MOST_STEPS_IN_GAP = 8


class Sample(NamedTuple):
    value: float
    taken_s: float
    noise: float  # averages away over a step
    offset: float  # an error that does not
    jumped: bool = False
    after_calm: bool = False  # it jumped, and those before it were steady
    is_timed: bool = False  # as in `Measurement`


class Doubt(NamedTuple):
    """The inputs may have been these. `weight` scales their effect over the step to a standard deviation."""

    inputs: Mapping[str, float]
    weight: float


@dataclass(slots=True)
class Step:
    start_s: float
    end_s: float
    inputs: Mapping[str, float]
    doubts: tuple[Doubt, ...] = ()
    samples: dict[str, list[Sample]] = field(default_factory=dict)  # by instrument

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s


class History:
    """Steps without gaps between them. Only the last one grows."""

    def __init__(self, layout: Layout, at_s: float, inputs: Mapping[str, float | None]) -> None:
        profile = layout.model.profile
        self._layout = layout
        self._tags = {name: profile.tags[profile.inputs[name]] for name in layout.model.inputs}
        self._steady = {n: 0 if tag.choices else STEADY_INPUT * tag.span for n, tag in self._tags.items()}
        self._inputs = {name: tag.start for name, tag in self._tags.items()}
        self._unreadable_since_s: dict[str, float] = {}
        self._given: Mapping[str, float | None] | None = None
        self._can_grow = False
        self.steps: list[Step] = []
        self._note(at_s, inputs)
        self.steps.append(self._step(at_s, at_s))

    @property
    def end_s(self) -> float:
        return self.steps[-1].end_s

    @property
    def inputs(self) -> Mapping[str, float]:
        """Those that hold from the end on."""
        return self._inputs

    def extend(self, at_s: float, inputs: Mapping[str, float | None], unseen_s: float, *, apart: bool) -> int:
        """Run on to `at_s`, from when `inputs` hold. `apart` keeps this stretch out of the step before.

        An input that moved did so since the scan before, or within `unseen_s` if that is longer. Gives the
        first step that this casts doubt on, or else the last.
        """
        last = self.steps[-1]
        added_s = at_s - last.end_s
        if added_s > 0:
            if self._can_grow and not apart and at_s - last.start_s <= 1.001 * self._layout.step_s:
                self._grow(last, at_s)
            else:
                self.steps += self.ahead(at_s)
                self._can_grow = not self._unreadable_since_s
        last, first = self.steps[-1], len(self.steps) - 1
        if inputs == self._given:
            return first
        self._note(at_s, inputs)
        moved = any(abs(self._inputs[n] - last.inputs[n]) > steady for n, steady in self._steady.items())
        if moved or self._unreadable_since_s:
            self._can_grow = False
        return self._doubt(at_s - max(min(added_s, last.seconds), unseen_s)) if moved else first

    def ahead(self, until_s: float) -> list[Step]:
        """Empty steps from the end until then, under the inputs that now hold."""
        start_s, seconds = self.end_s, until_s - self.end_s
        count = min(math.ceil(4 * seconds / self._layout.horizon_s), MOST_STEPS_IN_GAP)
        ends = [*(start_s + seconds * piece / count for piece in range(1, count)), until_s]
        return [self._step(*pair) for pair in zip([start_s, *ends], ends, strict=False)] if count > 0 else []

    def index_at(self, at_s: float) -> int:
        """The step that holds this moment, or the nearest one."""
        if at_s > self.steps[-1].start_s:
            return len(self.steps) - 1
        return bisect_left(self.steps, at_s, key=lambda step: step.end_s)

    def _doubt(self, since_s: float) -> int:
        """The present inputs may have held from any moment since then. Gives the first step concerned."""
        first = self.index_at(since_s)
        for step in self.steps[first:]:
            before_s, by_end_s = max(step.start_s - since_s, 0.0), step.end_s - since_s
            if step.seconds and by_end_s > 0:
                # It is one error throughout, so its effects add up in full rather than in squares.
                weight = 0.5 * math.sqrt(by_end_s**2 - before_s**2) / step.seconds
                step.doubts += (Doubt(self._inputs, weight),)
        return first

    def _grow(self, step: Step, at_s: float) -> None:
        if step.inputs is not self._inputs:
            share = (at_s - step.end_s) / (at_s - step.start_s)
            step.inputs = {n: old + share * (self._inputs[n] - old) for n, old in step.inputs.items()}
        step.end_s = at_s

    def _note(self, at_s: float, inputs: Mapping[str, float | None]) -> None:
        self._given, self._inputs = dict(inputs), dict(self._inputs)
        for name in self._tags:
            value = inputs.get(name)
            if value is not None and math.isfinite(value):
                self._inputs[name] = value
                self._unreadable_since_s.pop(name, None)
            else:
                self._unreadable_since_s.setdefault(name, at_s)

    def _step(self, start_s: float, end_s: float) -> Step:
        doubts = []
        for name, since_s in self._unreadable_since_s.items():
            (low, high), last = self._tags[name].bounds, self._inputs[name]
            furthest = low if last - low > high - last else high
            # A wrong input stays wrong, so its effects add up in full rather than in squares.
            steps = min(end_s - since_s, self._layout.horizon_s) / (end_s - start_s) if end_s > start_s else 1
            doubts.append(Doubt({**self._inputs, name: furthest}, 0.4 * math.sqrt(max(2 * steps - 1, 1))))
        return Step(start_s, end_s, self._inputs, tuple(doubts))
