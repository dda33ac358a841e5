"""Takes a bank of hypotheses through one step of history. Pure, so that any stretch can be taken again."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from simulators.twin.estimator import initial
from simulators.twin.estimator.branching import Branching
from simulators.twin.estimator.change_detection import Detector
from simulators.twin.estimator.changes import Changes
from simulators.twin.estimator.filter import FAILURES, GaugeStatus, taken
from simulators.twin.estimator.history import FilterStep
from simulators.twin.estimator.hypothesis import Hypothesis, pruned
from simulators.twin.estimator.jumps import Jumps
from simulators.twin.estimator.linearisation import StepDynamics
from simulators.twin.estimator.matrices import Matrix
from simulators.twin.estimator.observations import Readings
from simulators.twin.estimator.trust import ModelTrust
from simulators.twin.rollout import Floats


class Bank(NamedTuple):
    hypotheses: tuple[Hypothesis, ...]  # the likeliest first
    last_read_s: Floats  # [gauge]: its latest reading; -inf if none
    jacobian: Matrix  # [gauge, tracked], under the likeliest hypothesis
    has_failed: bool = False  # the model could not be run in the latest step, even from the profile's values


class BankFilter:
    def __init__(self, changes: Changes, jumps: Jumps, trust: ModelTrust) -> None:
        self._layout, self._changes, self._jumps, self._trust = changes.layout, changes, jumps, trust

    def prior(self, inputs: Mapping[str, float]) -> Bank:
        layout, gauges, hypotheses = self._layout, len(self._layout.gauges), []
        with np.errstate(all="ignore"):
            for odds, belief in initial.priors(layout, {**layout.model.calm_inputs, **inputs}):
                history = layout.model.with_history(layout.batch(belief.mean[:, None]))[
                    len(layout.model.mean) :
                ]
                rest = (
                    history[:, 0],
                    np.full(gauges, np.nan),
                    np.zeros(layout.size),
                    np.zeros((2, layout.size)),
                )
                hypotheses.append(Hypothesis(math.log(odds), belief, Detector.empty(self._changes), *rest))
        unread = layout.matrix(layout.readings, np.zeros(len(layout.readings.rows)))
        return Bank(tuple(hypotheses), np.full(gauges, -np.inf), unread)

    def take(self, bank: Bank, step: FilterStep) -> Bank:
        """If the model cannot be run from any hypothesis, start again from the step's readings alone."""
        with np.errstate(all="ignore"):
            if after := self._take(bank, step):
                return after
            fresh, old = self.prior(step.inputs), bank.hypotheses[0]
            kept = (one._replace(misfit=old.misfit, jumps=old.jumps) for one in fresh.hypotheses)
            fresh = fresh._replace(hypotheses=tuple(kept))
            instant = FilterStep(step.end_s, step.end_s, step.inputs, (), step.samples)
            return self._take(fresh, instant) or fresh._replace(has_failed=True)

    def ahead(self, bank: Bank, step: FilterStep) -> Bank:
        """Through a step with no readings, for one estimate only.

        In a large plant a short one moves only the means, since the rest costs much and changes little.
        """
        layout = self._layout
        if layout.sections is None or step.uncertainties or step.seconds > layout.step_s:
            return self.take(bank, step)
        moved = []
        for one in bank.hypotheses:
            run = StepDynamics(layout, step.inputs, step.seconds, one.history).run(one.belief.mean[:, None])
            if not np.isfinite(run.end).all():
                return self.take(bank, step)
            belief = one.belief._replace(mean=layout.bounded(run.end[:, 0]))
            moved.append(one._replace(belief=belief, history=run.history[:, 0]))
        return bank._replace(hypotheses=tuple(moved))

    def _take(self, bank: Bank, step: FilterStep) -> Bank | None:
        layout, readings = self._layout, Readings.of(self._layout, step)
        last_read_s = bank.last_read_s.copy()
        last_read_s[list(step.checked)] = -np.inf
        is_new = ~layout.among_peers(np.isfinite(last_read_s))
        last_read_s[readings.gauges] = step.end_s
        is_live = step.end_s - last_read_s <= layout.silent_after_s
        status = GaugeStatus(is_live, is_new & layout.among_peers(np.isfinite(last_read_s)))
        outcomes = []
        for hypothesis in bank.hypotheses:
            with suppress(*FAILURES):
                outcomes.append(taken(self._changes, hypothesis, step, readings, status))
        if not outcomes:
            return None
        outcomes = Branching(self._changes, self._jumps, self._trust, step, is_live).branched(outcomes)
        likeliest = max(outcomes, key=lambda outcome: outcome.log_weight)
        hypotheses = self._jumps.shared(pruned(layout, [outcome.ended() for outcome in outcomes]), step)
        return Bank(hypotheses, last_read_s, likeliest.update.linear.last)
