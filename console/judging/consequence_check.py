"""The roll-outs that T4 needs for one timing of a move, in one way that doubtful writes may have fallen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from console.gate.consequence import Assessment, MoveRollouts, Risks, Run, assess
from console.gate.past_horizon import PastHorizon
from console.gate.rescue import Flags, RescueRule
from console.gate.safe_state import is_no_worse
from console.gate.trips import armed_trips
from console.judging.attempts import Write
from console.judging.contingencies import Contingency, Diverges
from console.judging.rollout_requests import RolloutRequest
from simulators.twin.draws import FEW
from simulators.twin.risk.mixture import Effort, Risk
from simulators.twin.rollout import Floats, Plan, Rollout

RUN_ON_HORIZONS = 11  # after the first


class ConsequenceCheck:
    def __init__(self, contingency: Contingency, request: RolloutRequest) -> None:
        self._contingency, self._request = contingency, request
        self._model = contingency.plants.model
        self._profile, self._sides = self._model.profile, self._model.sides
        self._in_force = [row for row, side in enumerate(self._sides) if side.limit in request.in_force]
        self._own = [row for row in self._in_force if self._sides[row].limit in request.reached]

    def assess(self) -> Assessment:
        request = self._request
        try:
            rollouts, failure = self._rollouts()
            within = assess(self._profile, rollouts, request.reached)
            if within.findings or not (request.runs_on and request.writes and self._own):
                return within
            outcome = self._run_on(within, request.writes, rollouts.whole.rollout, failure)
            # The verdict lets only the next step be written, and the plan may end there.
            first = [write for write in request.writes if write.step == 0]
            if len(first) < len(request.writes) and not (outcome.findings or outcome.undo_by_s):
                plan = self._contingency.plan(first)
                alone = self._contingency.roll(plan, request.beyond_s, self._no_worse, self._own).rollout
                stopped = self._run_on(within, first, alone, failure).supposing("it stops after step 1")
                outcome = stopped if stopped.findings or stopped.undo_by_s else outcome
        except Diverges as who:
            return Assessment.diverged(str(who))
        if request.only_no_worse and outcome.findings:  # a safe state is not held up by what comes later
            return replace(within, warnings=(*within.warnings, *(f.message for f in outcome.findings)))
        return outcome

    def _rollouts(self) -> tuple[MoveRollouts, Floats]:
        contingency, request = self._contingency, self._request
        plan, beyond_s = contingency.plan(request.writes), request.beyond_s
        rows = self._in_force if request.effort is Effort.ESTIMATE else self._own
        excuse = self._excuse
        whole, no_action = contingency.roll(plan, beyond_s, excuse, rows), self._no_action
        if not whole.sound:
            raise Diverges("some members")
        if not no_action.comparable:
            raise Diverges("some members with no action")
        found, failure = contingency.risks(
            plan, beyond_s, whole.rollout, excuse, rows, request.effort, self._own
        )
        stages = [
            (
                self._name_of(count - 1),
                self._worse_than_no_action(
                    contingency, contingency.plan(request.writes[:count]), beyond_s, self._own
                ),
            )
            for count in range(1, len(request.writes))
        ]
        failing = failure > 0
        counts = failing.sum(axis=1).tolist()
        found = {row: found.get(row) or Risk(counts[row] / failing.shape[1]) for row in self._in_force}
        objections = {
            row: "That is worse than no action."
            if request.only_no_worse
            else self._rule.objection(whole.rollout, no_action.rollout, row, failing[row])
            for row in self._own
            if counts[row]
        }
        return MoveRollouts(no_action, whole, found, counts, stages, objections, beyond_s), failure

    def _name_of(self, place: int) -> str:
        writes = self._request.writes
        name = ", ".join(writes[place].values)
        return f"step {writes[place].step + 1} ({name})" if writes[-1].step else name

    @cached_property
    def _no_action(self) -> Run:
        return self._contingency.no_action(self._contingency.plants.plain, self._request.beyond_s)

    @cached_property
    def _rule(self) -> RescueRule:
        return RescueRule(self._profile, self._sides, self._no_action.rollout.start, self._trips)

    @cached_property
    def _trips(self) -> list[int]:
        return list(armed_trips(self._profile, self._contingency.plants.inputs, self._request.moved))

    def _excuse(self, run: Rollout, no_action: Rollout) -> Flags:
        """Which members may be outside with the whole move made."""
        return (self._no_worse if self._request.only_no_worse else self._rule.rescued)(run, no_action)

    def _no_worse(self, run: Rollout, no_action: Rollout) -> Flags:
        trips = self._trips if self._request.only_no_worse else ()
        return is_no_worse(self._profile, trips, run, no_action)

    def _worse_than_no_action(
        self, contingency: Contingency, plan: Plan, beyond_s: float, rows: Sequence[int]
    ) -> Risks:
        effort = self._request.effort
        key = repr((plan, beyond_s, rows, effort, self._request.only_no_worse and self._trips))
        if key not in contingency.stages:
            run = contingency.roll(plan, beyond_s, self._no_worse, rows).rollout
            contingency.stages[key] = contingency.risks(plan, beyond_s, run, self._no_worse, rows, effort)[0]
        return contingency.stages[key]

    def _run_on(
        self, within: Assessment, writes: Sequence[Write], run: Rollout, failure: Floats
    ) -> Assessment:
        beyond_s, horizon_s = self._request.beyond_s, self._model.longest_s
        passing = np.flatnonzero((failure[self._own] <= 0).all(axis=0))
        if not passing.size:
            return within
        contingency, far_s = self._contingency.running_on(beyond_s), beyond_s + RUN_ON_HORIZONS * horizon_s
        chosen = passing[np.argsort(-_closing(run, self._own)[passing], kind="stable")[:FEW]]
        plants = contingency.plants  # a thin sample has none to choose from, so unlikely plants stand in
        few = plants.unlikely if plants.is_thin else plants.plain.take(chosen)
        if plants.is_thin and (run.peak[self._own] < 0).all():
            [rough] = few.roll([contingency.plan(writes)], far_s, rough=True)
            if not rough.failed.any() and (rough.peak + few.doubt(rough) < 0)[self._own].all():
                return within
        [moved] = few.roll([contingency.plan(writes)], far_s)
        if not (moved.failed.any() or (moved.back_s[self._own] > min(self._profile.horizons_s)).any()):
            return within
        idle = contingency.no_action(few, far_s).rollout
        later = PastHorizon(self._profile, self._sides, self._own, moved, idle, beyond_s)
        if not later.brought_on:
            return later.postponed(within)
        undo = self._request.undo
        back = {name: undo[name] for write in writes for name in write.values if name in undo}
        if not back:
            return later.irreversible(within)
        undone, typical = (
            contingency.plan([*writes, Write(later.undo_by_s, back)]),
            contingency.plants.typical,
        )
        # Undoing a rescue brings back what it rescued from, which is no reason to do without the rescue.
        is_rescued = (self._no_action.rollout.peak > 0).mean(axis=1) >= 0.5
        held = [row for row in self._own if row in later.brought_on or not is_rescued[row]]
        # A safe state passes whatever comes later, so it does not wait for this risk to be estimated.
        is_estimated = not self._request.only_no_worse
        found = (
            self._worse_than_no_action(contingency, undone, beyond_s + horizon_s, held)
            if is_estimated
            else {}
        )
        return later.undone(
            within, found, typical.roll([undone], far_s)[0], contingency.no_action(typical, far_s).rollout
        )


def _closing(run: Rollout, rows: Sequence[int]) -> Floats:
    """[member]: how near its last stretch is taking it to any of these sides, in that side's own spread."""
    end, earlier = run.end[rows], run.course[rows, run.course.shape[1] // 2]
    with np.errstate(invalid="ignore", divide="ignore"):
        ahead = end + 2 * (end - earlier)
        return np.asarray(np.nan_to_num(ahead / ahead.std(axis=1, keepdims=True), nan=-np.inf).max(axis=0))
