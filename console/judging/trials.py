"""The roll-outs that T4 needs for one move, in one way that the doubtful writes may have fallen."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from console.gate.consequence import Assessment, Risks, Run, Trial, assess
from console.gate.rescue import RescueRule, no_worse_than_no_action
from console.gate.running_on import RunningOn
from console.gate.scope import armed_trips
from console.judging.worlds import Diverges, World
from simulators.twin.risk.mixture import Effort
from simulators.twin.rollout import Floats, Plan, Rollout

RUN_ON_HORIZONS = 11  # after the first
RUN_ON_MEMBERS = 32  # those that are closing on a limit fastest


@dataclass(frozen=True)
class Question:
    """One move, as T4 needs it."""

    stages: Sequence[tuple[str, Mapping[str, float]]]  # what is written after each command, and its name
    delay_s: float
    beyond_s: float  # how far past its horizon each limit must hold
    in_force: Collection[str]
    reached: Collection[str]
    undo: Mapping[str, float] | None  # the values that take it back; None if there are none
    runs_on: bool
    effort: Effort


class Examination:
    """Judges one move in one world."""

    def __init__(self, world: World, question: Question) -> None:
        self._world, self._question = world, question
        self._model = world.plants.model
        self._profile, self._sides = self._model.profile, self._model.sides
        self._in_force = [row for row, side in enumerate(self._sides) if side.limit in question.in_force]
        self._own = [row for row in self._in_force if self._sides[row].limit in question.reached]
        self._values = question.stages[-1][1]
        self._plan = world.plan((question.delay_s, self._values))

    def assess(self) -> Assessment:
        try:
            trial, failure = self._trial()
            within = assess(self._profile, trial, self._question.reached)
            if within.findings or not (self._question.runs_on and self._own):
                return within
            return self._run_on(within, trial.whole.rollout, failure)
        except Diverges as who:
            return Assessment.diverged(str(who))

    def _trial(self) -> tuple[Trial, Floats]:
        world, beyond_s = self._world, self._question.beyond_s
        whole, no_action = world.roll(self._plan, beyond_s), self._no_action
        if not whole.sound:
            raise Diverges("some members")
        if not no_action.comparable:
            raise Diverges("some members with no action")
        effort = self._question.effort
        rows = self._in_force if effort is Effort.ESTIMATE else self._own
        found, failure = world.risks(
            self._plan, beyond_s, whole.rollout, lambda *runs: self._rule.rescued(*runs), rows, effort
        )
        partial = [
            (name, self._worse_than_no_action(world, world.plan((self._question.delay_s, written)), beyond_s))
            for name, written in self._question.stages[:-1]
        ]
        failing = failure > 0
        counts = failing.sum(axis=1).tolist()
        objections = {
            row: self._rule.objection(whole.rollout, no_action.rollout, row, failing[row])
            for row in self._own
            if counts[row]
        }
        return Trial(no_action, whole, found, counts, partial, objections, beyond_s), failure

    @cached_property
    def _no_action(self) -> Run:
        return self._world.no_action(self._world.plants.plain, self._question.beyond_s)

    @cached_property
    def _rule(self) -> RescueRule:
        moved = [self._profile.actuators[name].drives or name for name in self._values]
        trips = armed_trips(self._profile, self._world.plants.inputs, moved)
        return RescueRule(self._profile, self._sides, self._no_action.rollout.start, trips)

    def _worse_than_no_action(self, world: World, plan: Plan, beyond_s: float) -> Risks:
        return world.risks(
            plan,
            beyond_s,
            world.roll(plan, beyond_s).rollout,
            no_worse_than_no_action,
            self._own,
            self._question.effort,
        )[0]

    def _run_on(self, within: Assessment, run: Rollout, failure: Floats) -> Assessment:
        world, horizon_s = self._world.running_on, max(self._profile.horizons_s)
        passing = np.flatnonzero((failure[self._own] <= 0).all(axis=0))
        if not passing.size:
            return within
        chosen = passing[np.argsort(-_closing(run, self._own)[passing], kind="stable")[:RUN_ON_MEMBERS]]
        few, far_s = world.plants.ensemble(world.plants.plain_draws.take(chosen)), RUN_ON_HORIZONS * horizon_s
        [moved] = few.roll([self._plan], far_s)
        if not (moved.failed.any() or (moved.back_s[self._own] > min(self._profile.horizons_s)).any()):
            return within
        later = RunningOn(self._profile, self._sides, self._own, moved, world.no_action(few, far_s).rollout)
        if not later.brought_on:
            return later.postponed(within)
        if self._question.undo is None:
            return later.irreversible(within)
        undone = world.plan((0.0, self._values), (later.undo_by_s, self._question.undo))
        found = self._worse_than_no_action(world, undone, horizon_s)
        typical = world.plants.ensemble(world.plants.plain_draws.take(passing[:RUN_ON_MEMBERS]))
        return later.undone(
            within, found, typical.roll([undone], far_s)[0], world.no_action(typical, far_s).rollout
        )


def _closing(run: Rollout, rows: Sequence[int]) -> Floats:
    """[member]: how near its last stretch is taking it to any of these sides, in that side's own spread."""
    end, earlier = run.end[rows], run.course[rows, run.course.shape[1] // 2]
    with np.errstate(invalid="ignore", divide="ignore"):
        ahead = end + 2 * (end - earlier)
        return np.asarray(np.nan_to_num(ahead / ahead.std(axis=1, keepdims=True), nan=-np.inf).max(axis=0))
