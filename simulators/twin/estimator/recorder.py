"""Files readings and inputs into the steps of the history, as they come."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from simulators.twin.estimator.cycling import Swings
from simulators.twin.estimator.history import FilterStep, Samples, StepHistory
from simulators.twin.estimator.inputs import InputRecord, Inputs
from simulators.twin.estimator.layout import ASSUMED_SPREAD, Layout
from simulators.twin.estimator.signals import SignalStatistics, jump_in_noises

# On a link, a changed input waits for the server's scan and then ours, and its effect may be heard first.
UNSEEN_SCANS = 2
# Samples later than this many steps wait until a share of their lateness has passed since the last such
# were filed, which bounds the work of going back.
LATE_STEPS, LATE_SAMPLES_WAIT = 6, 0.125
# While catching up, a step lasts up to this share of its age, and of the horizon.
OLD_STEP_OF_AGE, OLD_STEP_OF_HORIZON = 0.02, 0.02
OLD_STEP_IN_SECTIONS = 4  # times as long, in a large plant


class Measurement(NamedTuple):
    instrument: str
    value: float
    taken_s: float  # earlier than its arrival for a late value
    is_timed: bool = False  # `taken_s` is as good as the instrument's `timed_within` says


@dataclass(slots=True)
class RecorderState:
    """All that has been observed and still matters."""

    inputs: InputRecord
    signals: list[SignalStatistics]  # by gauge
    swings: dict[int, Swings]  # by the gauge of each watched input, in their order
    steps: list[FilterStep] = field(default_factory=list)
    can_grow: bool = False  # the last step may take in further readings
    trimmed: int = 0  # steps that came before these
    first_inputs: dict[str, float] = field(default_factory=dict)
    late: list[tuple[int, Samples]] = field(default_factory=list)
    went_back_s: float = -math.inf
    caught_up_s: float = -math.inf


class StepRecorder:
    """Each method that alters a step gives the index of the first one that it altered."""

    def __init__(self, layout: Layout, link_scan_s: float, record: RecorderState | None = None) -> None:
        self._layout, self._link_scan_s = layout, link_scan_s
        self._gauges = {name: gauge for gauge, name in enumerate(layout.gauges)}
        self._least_jump = jump_in_noises(len(layout.gauges))
        self.inputs = Inputs(layout, record.inputs if record else None)
        signals = [self._signal(gauge) for gauge in self._gauges.values()]
        swings = {self._gauges[layout.profile.inputs[name]]: Swings() for name in layout.watched}
        self.record = record or RecorderState(self.inputs.record, signals, swings)
        self.history = StepHistory(layout, self.inputs, self.record.steps)

    def observe(
        self, at_s: float, inputs: Mapping[str, float | None], measured: Sequence[Measurement]
    ) -> int:
        record, layout = self.record, self._layout
        if not record.steps:
            self.inputs.note(at_s, inputs)
            known = {name: v for name, v in inputs.items() if v is not None and math.isfinite(v)}
            record.first_inputs = known | self.inputs.at(at_s)
            record.steps.append(FilterStep(at_s, at_s, *self.inputs.over(at_s, at_s)))
        samples = [
            self._samples(self._gauges[one.instrument], one, at_s)
            for one in measured
            if one.instrument in self._gauges and math.isfinite(one.value)
        ]
        since_s, first = self.history.end_s, len(record.steps) - 1
        at_s = max(at_s, since_s)
        self._extend(at_s, apart=any(one.jump for _, one in samples))
        first = len(record.steps) - 1 if at_s > since_s else first
        before = self.inputs.at(at_s)
        self.inputs.note(at_s, inputs)
        if self.history.differ(before, after := self.inputs.at(at_s)):
            # A learnt model's error already includes not knowing when, between samples, an input changed.
            between_s = 0.0 if layout.profile.experience else min(at_s - since_s, record.steps[-1].seconds)
            unseen_s = max(between_s, UNSEEN_SCANS * self._link_scan_s)
            first, record.can_grow = min(first, self.history.may_have_held(after, at_s - unseen_s)), False

        for gauge, one in samples:
            if at_s - one.mean_s > LATE_STEPS * layout.step_s:
                record.late.append((gauge, one))
            else:
                first = min(first, self._file(gauge, one))
        if record.late and at_s - record.went_back_s >= LATE_SAMPLES_WAIT * (at_s - record.late[0][1].mean_s):
            first = min(first, *(self._file(*pair) for pair in record.late))
            record.late, record.went_back_s = [], at_s
        return first

    def pulse(self, name: str, at_s: float) -> int:
        record = self.record
        first = max(len(record.steps) - 1, 0)
        if record.steps:
            self._extend(at_s, apart=False)
        self.inputs.pulse(name, at_s, at_s)
        if record.steps and at_s < self.history.end_s:
            first, record.can_grow = self.history.may_have_held(self.inputs.at(at_s), at_s), False
        return first

    def check(self, gauge: int) -> None:
        """A person has checked this gauge, and may have put it right."""
        end_s = self.history.end_s
        self.record.steps.append(FilterStep(end_s, end_s, *self.inputs.over(end_s, end_s), checked=(gauge,)))
        self.record.can_grow = False

    def retract(self, gauge: int, since_s: float) -> int:
        record = self.record
        record.signals[gauge] = self._signal(gauge)
        record.late = [(g, one) for g, one in record.late if g != gauge or one.last_s < since_s]
        first = len(record.steps)
        for index in range(self.history.index_at(since_s), len(record.steps)):
            samples = record.steps[index].samples
            if gauge in samples and samples[gauge].last_s >= since_s:
                del samples[gauge]
                first = min(first, index)
        return first

    def _extend(self, at_s: float, *, apart: bool) -> None:
        layout, record = self._layout, self.record
        old_s = min(OLD_STEP_OF_AGE * (record.caught_up_s - at_s), OLD_STEP_OF_HORIZON * layout.horizon_s)
        old_s *= OLD_STEP_IN_SECTIONS if layout.sections else 1
        step_s = max(layout.step_s, old_s) if record.can_grow and not apart else 0.0
        if at_s > self.history.end_s:
            record.can_grow = self.history.extend(at_s, step_s) and not apart

    def _signal(self, gauge: int) -> SignalStatistics:
        noise = float(self._layout.noises[gauge])
        return SignalStatistics(float(self._layout.spans[gauge]), noise, noise)

    def _samples(self, gauge: int, measured: Measurement, at_s: float) -> tuple[int, Samples]:
        signal, value, taken_s = (
            self.record.signals[gauge],
            float(measured.value),
            min(measured.taken_s, at_s),
        )
        jump = 0.0 if self._layout.is_switch[gauge] else signal.take(value, self._least_jump)
        if swings := self.record.swings.get(gauge):
            swings.take(signal, taken_s)
        signal.is_timed = measured.is_timed
        errors = signal.noise, signal.resolution / 2
        return gauge, Samples(
            1, value, taken_s, taken_s, value, *errors, jump, measured.is_timed, signal.is_back(taken_s)
        )

    def _file(self, gauge: int, one: Samples) -> int:
        layout, steps = self._layout, self.record.steps
        if (early_s := steps[0].start_s - one.mean_s) > 0:
            if self.record.trimmed:
                return len(steps)
            # It was sampled before anyone listened, and the plant may have moved since.
            one.offset += float(ASSUMED_SPREAD * layout.spans[gauge] * early_s / layout.horizon_s)
        index = self.history.index_at(one.mean_s)
        if steps[index].samples.setdefault(gauge, one) is not one:
            steps[index].samples[gauge].add(one)
        return index
