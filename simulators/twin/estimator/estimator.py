"""Takes in readings as they come, and works the bank through them when an estimate is wanted."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simulators.twin.estimate import Doubt, Estimate
from simulators.twin.estimator.bank import Bank, BankFilter
from simulators.twin.estimator.changes import Changes
from simulators.twin.estimator.cycling import with_next_swings
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.gaussian_sum import GaussianSum
from simulators.twin.estimator.hypothesis import Hypothesis
from simulators.twin.estimator.jumps import Jumps
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.linearisation import StepDynamics
from simulators.twin.estimator.observability import dead_after_s, unobserved
from simulators.twin.estimator.recorder import LATE_STEPS, Measurement, RecorderState, StepRecorder
from simulators.twin.estimator.trust import ModelTrust
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

# Banks are kept for the latest few steps and for one older step in so many, to go back to.
STRIDE = 16
USUAL_BANK_BYTES, MOST_STRIDES = 500_000, 8  # larger banks are kept further apart
# Readings can be taken back for this long, which is how long a frozen signal may take to be recognised.
RETRACTABLE_S, RETRACTABLE_SAMPLES = 600.0, 40
# Readings may all be late by the same share of a scan, which no averaging removes. As a standard deviation:
LATE_SCANS = 0.25


class EstimatorState(NamedTuple):
    """All that an estimator knows."""

    record: RecorderState
    banks: dict[int, Bank]  # by the number of steps taken, those trimmed included
    recalled: list[Doubt]
    resolved_s: dict[str, float]


class Estimator:
    """The estimate depends on what was observed, and never on when earlier estimates were asked for."""

    def __init__(self, model: Model, link_scan_s: float = 0.0, state: EstimatorState | None = None) -> None:
        """`link_scan_s` is the scan of a link, which dates values by their arrival; zero for a file."""
        self._link_scan_s = link_scan_s
        self.layout = layout = Layout(model)
        self.jumps, changes = Jumps(layout), Changes(layout)
        self._trust = ModelTrust(layout)
        self._filter, self._sum = (
            BankFilter(changes, self.jumps, self._trust),
            GaussianSum(changes, self.jumps),
        )
        self._recorder = StepRecorder(layout, link_scan_s, state.record if state else None)
        self._record, self._history = self._recorder.record, self._recorder.history
        _, self._banks, self._recalled, self._resolved_s = state or (None, {}, [], {})
        self._stride = STRIDE * min(1 + changes.bytes_in_detector // USUAL_BANK_BYTES, MOST_STRIDES)
        gauges = [model.profile.instruments[name] for name in layout.gauges]
        waits_s = [2 * (g.frozen_after or 0) or RETRACTABLE_SAMPLES * (g.period or 0) for g in gauges]
        self._kept_s = max([RETRACTABLE_S, *waits_s, *(2 * layout.silent_after_s).tolist()])
        # How far back a new estimator must start, to know which limits one that ran on could still evaluate.
        learnt_s = model.profile.experience.memory if model.profile.experience else 0.0
        needed_s = [60.0, learnt_s, *dead_after_s(layout).tolist(), *self._recorder.inputs.pulses_s.values()]
        self.memory_s = 1.125 * max(needed_s)

    def observe(
        self, at_s: float, inputs: Mapping[str, float | None], measurements: Sequence[Measurement]
    ) -> None:
        """Healthy, new samples only. `inputs` hold from `at_s` on; None is unreadable."""
        self._go_back(self._recorder.observe(at_s, inputs, measurements))
        steps = self._record.steps
        while len(steps) > 2 * self._stride and at_s - steps[2 * self._stride].start_s > self._kept_s:
            self._bank_before(self._stride)
            del steps[: self._stride]
            self._record.trimmed += self._stride
            self._banks = {n: bank for n, bank in self._banks.items() if n >= self._record.trimmed}

    def catch_up(self, now_s: float) -> None:
        """Readings from long before this moment are averaged over longer steps, which is quicker."""
        self._record.caught_up_s = now_s

    def pulse(self, name: str, at_s: float) -> None:
        """A momentary input began."""
        self._go_back(self._recorder.pulse(name, at_s))

    def retract(self, instrument: str, since_s: float) -> None:
        """Take out an instrument's samples from this moment on, as if they had never come."""
        if self._record.steps and instrument in self.layout.gauges:
            self._go_back(self._recorder.retract(self.layout.gauges.index(instrument), since_s))

    def recall(self, doubt: Doubt) -> None:
        """A doubt that was raised before, perhaps on readings that this estimator is not given."""
        if doubt.instrument in self.layout.gauges:
            self._recalled = [*(d for d in self._recalled if d[:2] != doubt[:2]), doubt]

    def resolve(self, instrument: str, at_s: float) -> None:
        """A person has checked this instrument. Its next reading is believed afresh."""
        if instrument in self.layout.gauges and at_s > self._resolved_s.get(instrument, -math.inf):
            self._resolved_s[instrument] = at_s
            if self._record.steps and at_s > self._history.end_s - self.jumps.same_within_s:
                self._recorder.check(self.layout.gauges.index(instrument))

    def doubts(self) -> tuple[Doubt, ...]:
        """Those that are open. A new one is listed once the next few readings have settled its size."""
        if not self._record.steps:
            return self._open(())
        return self._doubted(self._bank_before(len(self._record.steps) - 1).hypotheses)

    def state(self) -> EstimatorState:
        """Shares its parts with this estimator, so it must be stored before any further call."""
        record, ends = self._record, {}
        for index in (0, len(record.steps) - 1) if record.steps else ():
            ends[record.trimmed + index] = self._bank_before(index)
        return EstimatorState(record, ends, self._recalled, self._resolved_s)

    def estimate(self, now_s: float, frozen: Collection[str] = ()) -> Estimate:
        """`frozen` are instruments known to be so. Raises ArithmeticError if there is no estimate."""
        if not self._record.steps:
            raise ArithmeticError("There have been no readings yet.")
        layout, inputs = self.layout, self._recorder.inputs
        now_s = max(now_s, self._history.end_s)
        bank = self._bank_before(len(self._record.steps))
        for step in self._history.ahead(now_s):
            bank = self._filter.ahead(bank, step)
        if bank.has_failed:
            raise ArithmeticError("The model gives no finite value for the plant as it is read.")
        is_live = now_s - bank.last_read_s <= layout.silent_after_s
        strokes = inputs.strokes(now_s)
        masked_s = min((now_s - stroke.elapsed_s for stroke in strokes), default=math.inf)
        explanations, late = self._sum.explanations(bank, masked_s), self._lateness(bank, now_s)

        def widened(belief: Gaussian) -> Gaussian:
            return self._sum.floored(belief.widened(late), bank.jacobian, is_live)

        components, trends = self._sum.components(explanations, widened, lambda one: self._open(one.jumps))
        components = with_next_swings(layout, self._record.swings, self._record.signals, components, now_s)
        doubts, untrusted = self.doubts(), self._trust.why_not(bank.hypotheses, is_live)
        for title in dict.fromkeys(layout.profile.title(doubt.instrument) for doubt in doubts):
            if untrusted and not untrusted.startswith(title):
                untrusted += f" {title} jumped earlier, which may be the cause."
        blind = unobserved(layout, self.jumps, bank, now_s, [n for n in frozen if n in layout.gauges])
        under_way = inputs.pulses(now_s), strokes
        return Estimate(components, layout.watched, trends, *under_way, doubts, tuple(blind), untrusted)

    def _open(self, jumps: Sequence[Doubt]) -> tuple[Doubt, ...]:
        new = (jump for jump in jumps if not any(self.jumps.is_same(jump, known) for known in self._recalled))
        every = (*self._recalled, *new)
        return self.jumps.open(j for j in every if j.at_s > self._resolved_s.get(j.instrument, -math.inf))

    def _doubted(self, hypotheses: Sequence[Hypothesis]) -> tuple[Doubt, ...]:
        settled_s = self._history.end_s - self.jumps.same_within_s
        jumps = [jump for jump in hypotheses[0].jumps if jump.at_s < settled_s]
        for other in hypotheses[1:]:
            jumps = [jump for jump in jumps if any(self.jumps.is_same(jump, own) for own in other.jumps)]
        return self._open(jumps)

    def _lateness(self, bank: Bank, now_s: float) -> Floats:
        """[tracked, 1]: how far the states move while readings cross a link, but for those that are timed."""
        layout, likeliest = self.layout, bank.hypotheses[0]
        if not self._link_scan_s:
            return np.zeros((layout.size, 1))
        inputs, mean = self._recorder.inputs.at(now_s), likeliest.belief.mean[:, None]
        moved = (
            StepDynamics(layout, inputs, LATE_SCANS * self._link_scan_s, likeliest.history).run(mean).end
            - mean
        )
        is_timed = np.array([signal.is_timed for signal in self._record.signals], bool)
        moved[abs(bank.jacobian).T @ (is_timed & ~np.isnan(layout.timed_within_s)) > 0] = 0
        return np.nan_to_num(moved, posinf=0.0, neginf=0.0)

    def _go_back(self, index: int) -> None:
        """Drop the banks that rest on a step that has changed."""
        while self._banks and next(reversed(self._banks)) > self._record.trimmed + index:
            self._banks.popitem()

    def _bank_before(self, index: int) -> Bank:
        steps, trimmed = self._record.steps, self._record.trimmed
        if not self._banks:
            self._banks[0] = self._filter.prior(self._record.first_inputs)
        known = next(taken for taken in reversed(self._banks) if taken <= trimmed + index)
        bank, is_newest = self._banks[known], known == next(reversed(self._banks))
        for taken in range(known + 1, trimmed + index + 1):
            bank = self._filter.take(bank, steps[taken - 1 - trimmed])
            if is_newest:
                self._banks[taken] = bank
                if (taken - LATE_STEPS) % self._stride:
                    self._banks.pop(taken - LATE_STEPS, None)
        if trimmed + index not in self._banks:
            self._banks = dict(sorted({**self._banks, trimmed + index: bank}.items()))
        return bank
