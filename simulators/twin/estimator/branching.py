"""Splits off each change that the readings have made likely, as a hypothesis of its own.

The step is then taken again under that hypothesis, with the model's equations in full. The likeliest goes
first, and what it leaves unexplained may split again, so that several changes can come at once.
"""

import heapq
import math
from collections.abc import Iterator

import numpy as np

from simulators.twin.estimator import kalman
from simulators.twin.estimator.change_detection import Evidence, log_sum
from simulators.twin.estimator.changes import RATES, SHARES, ChangeKind, Changes
from simulators.twin.estimator.filter import FAILURES, StepOutcome
from simulators.twin.estimator.history import FilterStep
from simulators.twin.estimator.hypothesis import LEAST_WEIGHT, Hypothesis
from simulators.twin.estimator.jumps import Jumps
from simulators.twin.estimator.layout import STEPS_IN_HORIZON, Flags
from simulators.twin.estimator.signals import UNDONE
from simulators.twin.estimator.trust import FADES_IN_STEPS, ModelTrust
from simulators.twin.rollout import Floats

SPLITTING_ODDS = 5.0
MOST_SPLITS = 12  # in one step
MOST_TRIED_PAST_A_STOP = 4
# A quantity that changes twice within this many steps is still moving: its changes become process noise.
STILL_MOVING_STEPS = 10


class Branching:
    """For one step. `is_live` is [gauge]: it has been read lately."""

    def __init__(
        self, changes: Changes, jumps: Jumps, trust: ModelTrust, step: FilterStep, is_live: Flags
    ) -> None:
        self._changes, self._layout, self._jumps = changes, changes.layout, jumps
        self._trust, self._step, self._is_live = trust, step, is_live

    def branched(self, outcomes: list[StepOutcome]) -> list[StepOutcome]:
        """These, and the hypotheses that split from them."""
        outcomes, tried = list(outcomes), set[tuple[int, int]]()
        waiting = [
            (-log_weight, parent, change)
            for parent, outcome in enumerate(outcomes)
            for log_weight, change in self._likely(outcome)
        ]
        waiting += [(-math.inf, 0, change) for change in self._past_a_stop(outcomes[0], sorted(waiting))]
        heapq.heapify(waiting)
        while waiting and len(tried) < MOST_SPLITS:
            cost, parent, change = heapq.heappop(waiting)
            if -cost < max(outcome.log_weight for outcome in outcomes) + math.log(LEAST_WEIGHT):
                break
            if (parent, change) in tried:
                continue
            tried.add((parent, change))
            try:
                outcomes.append(self._split(outcomes[parent], change))
            except FAILURES:
                continue
            for log_weight, further in self._likely(outcomes[-1]):
                heapq.heappush(waiting, (-log_weight, len(outcomes) - 1, further))
            if change < len(self._changes):
                detector = outcomes[parent].detector.without(change)
                outcomes[parent] = outcomes[parent]._replace(detector=detector)
        return outcomes

    def _past_a_stop(self, likeliest: StepOutcome, waiting: list[tuple[float, int, int]]) -> list[int]:
        """Steps in disturbances that are tried in full before any gauge is blamed, whatever their odds.

        Past a stop one may explain everything alone, though by the Jacobians it explains part or nothing.
        """
        likely = [change for _, parent, change in waiting if parent == 0]
        steps = np.flatnonzero(self._changes.kinds == ChangeKind.DISTURBANCE).tolist()
        if all(
            change < len(self._changes) and self._changes.kinds[change] < ChangeKind.SHIFT
            for change in likely
        ):
            return []
        unseen = [change for change in steps if likeliest.detector.information[:, change].max() < 1e-9]
        return [*[change for change in likely if change in steps][:2], *unseen][:MOST_TRIED_PAST_A_STOP]

    def _likely(self, outcome: StepOutcome) -> Iterator[tuple[float, int]]:
        """The weight and number of each change worth splitting off. Past the last, a spike in a reading."""
        log_odds = np.concatenate(
            [
                log_sum(evidence.log_odds)
                for evidence in (outcome.detector.evidence(self._changes), self._spikes(outcome))
            ]
        )
        for change in np.flatnonzero(log_odds > math.log(SPLITTING_ODDS)).tolist():
            yield outcome.log_weight + log_odds[change], change

    def _spikes(self, outcome: StepOutcome) -> Evidence:
        update, gauges = outcome.update, outcome.problem.readings.gauges
        units = self._layout.scale[self._layout.biases][gauges]
        log_prior = np.log(SHARES * RATES[ChangeKind.SPIKE] / STEPS_IN_HORIZON)
        match, information = update.precision @ update.innovation, update.precision.diagonal()
        return Evidence.of(log_prior, (match * units)[None], (information * units**2)[None])

    def _split(self, parent: StepOutcome, change: int) -> StepOutcome:
        if change >= len(self._changes):
            return self._with_spike(parent, change - len(self._changes))
        child, onset = self._with_change(parent, change)
        problem, linear = parent.problem, parent.linear
        if not problem.is_linearised:
            linear = problem.dynamics.linearised(self._layout.bounded(child.belief.mean))
        # If the readings fit as it is, a far search could only find a model that predicts nothing to happen.
        update = (kalman.update if parent.update.fits else kalman.filtered)(problem, child.belief, linear)
        is_new = child.detector.onset_s[onset, change] == self._step.end_s
        if is_new and self._changes.kinds[change] < ChangeKind.TREND:
            onset_noise = self._onset_noise(parent, self._changes.rows[change], update.start)
            problem = problem._replace(process_noise=problem.process_noise.widened(onset_noise))
            update = kalman.update(problem, child.belief, update.linear)
        return StepOutcome.of(self._changes, child, problem, parent.linear, update)

    def _onset_noise(self, parent: StepOutcome, row: int, start: Floats) -> Floats:
        """The filter puts a change at the step's start, though it may have come at any moment in it."""
        point, moved = parent.linear.point.copy(), np.zeros(self._layout.size)
        point[row] = start[row]
        effect = parent.problem.dynamics.run(point[:, None]).end[:, 0] - parent.linear.run.end
        moved[self._layout.states] = np.nan_to_num(effect[self._layout.states], posinf=0.0, neginf=0.0)
        return moved / math.sqrt(3)

    def _with_change(self, parent: StepOutcome, change: int) -> tuple[Hypothesis, int]:
        """The hypothesis at the step's start, and its likeliest onset. The readings choose the size."""
        layout, changes, before = self._layout, self._changes, parent.before
        after = parent.detector.evidence(changes)
        log_shares = after.log_odds[:, change] - log_sum(after.log_odds)[change]
        shares, units = np.exp(log_shares), before.detector.units[:, [change]]
        log_odds = before.detector.evidence(changes).log_odds[:, change]
        child = before._replace(
            log_weight=before.log_weight + float((shares * (log_odds - log_shares)).sum()),
            belief=before.detector.supposing(changes, before.belief, change, shares),
            detector=before.detector.cleared(changes),
            last_change=change,
            spike=None,
            steps_unchanged=0,
        )
        size = float((shares * after.size[:, change] * units).sum())
        square = float((shares * (after.size**2 + after.variance)[:, change] * units**2).sum())
        least = abs(size) - 2 * math.sqrt(max(square - size**2, 0.0))
        row, onset = int(changes.rows[change]), int(shares.sum(axis=1).argmax())
        is_again = before.last_change == change and before.steps_unchanged <= STILL_MOVING_STEPS
        if is_again and not changes.is_jump[change]:
            adaptive_noise = child.adaptive_noise.copy()
            adaptive_noise[row] = size**2 / (
                1 + (self._step.end_s - child.detector.onset_s[onset, change]) / layout.step_s
            )
            child = child._replace(adaptive_noise=adaptive_noise)
        if changes.kinds[change] < ChangeKind.SHIFT:
            child = child._replace(misfit=self._trust.with_change(child.misfit, row, least))
        elif not child.detector.is_start[onset, change]:
            child = self._with_jump(parent, child, onset, size, least)
        return child, onset

    def _with_jump(
        self, parent: StepOutcome, child: Hypothesis, onset: int, size: float, least: float
    ) -> Hypothesis:
        """Counts a reading's unexplained change against the model, and records it if it stands alone."""
        layout, change = self._layout, child.last_change
        gauge, jump = int(self._changes.subjects[change]), float(child.detector.jumps[onset, change])
        is_abrupt = bool(jump) and size / jump > UNDONE
        if self._is_early(parent, gauge, size):
            return child
        live_peers = np.flatnonzero(self._is_live & (layout.peer == layout.peer[gauge]))
        is_confirmed = is_abrupt and self._changes.is_jump[change] and len(live_peers) > 1
        if self._changes.is_jump[change] and live_peers.size:
            size *= layout.ratios[live_peers[0]] / layout.ratios[gauge]
            gauge = int(live_peers[0])
        row, onset_s = layout.biases.start + gauge, float(child.detector.onset_s[onset, change])
        child = child._replace(
            misfit=self._trust.with_change(child.misfit, row, least, is_confirmed=is_confirmed)
        )
        if len(live_peers) > 1:
            return child
        return child._replace(jumps=self._jumps.added(child.jumps, gauge, onset_s, size, is_abrupt=is_abrupt))

    def _with_spike(self, parent: StepOutcome, row: int) -> StepOutcome:
        readings, update = parent.problem.readings, parent.update
        variance = readings.variance.copy()
        variance[row] += ((update.precision @ update.innovation)[row] / update.precision[row, row]) ** 2
        problem = parent.problem._replace(readings=readings._replace(variance=variance))
        # The weight is the parent's, times the odds of the spike as the linear test gave them.
        refitted = kalman.update(problem, parent.before.belief, update.linear).log_likelihood
        log_weight = parent.log_weight + log_sum(self._spikes(parent).log_odds)[row] - refitted
        gauge = int(readings.gauges[row])
        child = parent.before._replace(log_weight=float(log_weight), spike=gauge, steps_unchanged=0)
        return StepOutcome.of(
            self._changes,
            child,
            problem,
            parent.linear,
            kalman.filtered(problem, child.belief, parent.linear),
        )

    def _is_early(self, parent: StepOutcome, gauge: int, size: float) -> bool:
        """Whether a reading only went where the model is about to be, as a valve quicker than declared does.

        Where a limit is at stake, a plant quicker than its model must still be learnt or distrusted.
        """
        layout, step, linear = self._layout, self._step, parent.linear
        if layout.reads_a_limit[gauge]:
            return False
        inputs = step.uncertainties[-1].inputs if step.uncertainties else step.inputs
        ahead = parent.problem.dynamics._replace(inputs=inputs, seconds=FADES_IN_STEPS * layout.step_s)
        soon = ahead.run(linear.point[:, None]).last[gauge, 0] - linear.run.first[gauge]
        return bool(soon / size > 0.8)
