"""A quick look at what some steps would do on a few plants. It guides the search, and passes nothing."""

from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist

import numpy as np

from console.gate.hazard_course import HazardCourse
from console.gate.moves import reading_of
from console.gate.ranking import excursion_of, score_of
from console.gate.rescue import Flags, RescueRule, no_worse_than_no_action
from console.gate.trips import armed_trips
from console.judging.attempts import Attempt, timings, writes_of
from console.judging.hazard_paths import RETURNING_POINTS, hazard_course
from console.judging.prediction import Prediction
from console.judging.rollout_requests import request_for
from console.records.snapshot import Snapshot
from profiles.expressions import Expression
from profiles.rules import holds
from simulators.twin.ensemble import Ensemble
from simulators.twin.rollout import Plan, Rollout, Traces

COURSE_POINTS = RETURNING_POINTS // 3 + 1


class RoughRuns:
    """Roll-outs at a loose tolerance, which take under half as long. Those with no action are kept."""

    def __init__(self, prediction: Prediction) -> None:
        """The prediction must have no obstacle."""
        self.contingency = prediction.contingencies[0]
        self._idle: dict[tuple[Ensemble, float], Rollout] = {}

    def roll(self, ensemble: Ensemble, plan: Plan, beyond_s: float) -> Rollout:
        return ensemble.roll([plan], beyond_s, rough=True)[0]

    def no_action(self, ensemble: Ensemble, beyond_s: float) -> Rollout:
        if (ensemble, beyond_s) not in self._idle:
            self._idle[ensemble, beyond_s] = self.roll(ensemble, (), beyond_s)
        return self._idle[ensemble, beyond_s]


class Screening:
    """Each answer is worked out when it is first asked for."""

    def __init__(self, runs: RoughRuns, snapshot: Snapshot, attempt: Attempt) -> None:
        self._snapshot, self._attempt, self._runs, self._contingency = (
            snapshot,
            attempt,
            runs,
            runs.contingency,
        )
        self._model, self._plants = self._contingency.plants.model, self._contingency.plants
        self._profile = self._model.profile
        self._writes = writes_of(self._profile, attempt.steps)
        self._request = request = request_for(self._model, snapshot, attempt, self._writes, {}, runs_on=False)
        self._beyond_s, self._plan = request.beyond_s, self._contingency.plan(self._writes)
        self._rows = [row for row, side in enumerate(self._model.sides) if side.limit in request.in_force]
        self._own = [row for row in self._rows if self._model.sides[row].limit in request.reached]
        self._courses: dict[str, HazardCourse] = {}

    @cached_property
    def failing(self) -> float:
        """The share of plants that fail each limit, summed over the limits."""
        others, typical = [row for row in self._rows if row not in self._own], self._plants.typical
        idle = self._runs.no_action(typical, self._beyond_s)
        return float(np.vstack([self._own_failures, self._fails(typical, idle, others)]).mean(axis=1).sum())

    @cached_property
    def excursion(self) -> float:
        idle, reached = self._runs.no_action(self._plants.typical, self._beyond_s), self._request.reached
        found = excursion_of(self._profile, self._model.sides, self._rows, reached, self._run, idle)
        return found if found < np.inf else np.inf  # a run that diverges may give NaN

    @cached_property
    def score(self) -> float:
        return float(np.nan_to_num(score_of(self._profile, self._run.miss)))

    @property
    def holds_its_limits(self) -> bool:
        """Those that it has a path to, which is all that the gate asks."""
        return not self._own_failures.any()

    @cached_property
    def has_margin(self) -> bool:
        """Unlikely plants hold too, although the person who makes the move is late."""
        late = self._attempt._replace(delay_s=self._attempt.delay_s + self._profile.consequence.late_s)
        return not self._unlikely_failures(self._contingency.plan(writes_of(self._profile, late.steps))).any()

    @cached_property
    def risk(self) -> float:
        """The worst limit's chance of failing over the one accepted, going by the unlikely plants."""
        normal, plants, chances = NormalDist(), self._plants, np.zeros(len(self._own))
        *_, (_, latest) = timings(self._profile, self._attempt)
        fails = self._unlikely_failures(self._plan)
        if latest != self._writes:
            fails = fails | self._unlikely_failures(self._contingency.plan(latest))
        for component, (_, own) in zip(plants.estimate.components, plants.members_by_component, strict=True):
            for row, share in enumerate(fails[:, own].mean(axis=1) if own.stop > own.start else ()):
                chance = normal.cdf(plants.widening * normal.inv_cdf(share)) if 0 < share < 1 else share
                chances[row] += component.weight * chance
        accepted = [self._profile.risk(self._model.sides[row].limit) for row in self._own]
        return float((chances / accepted).max(initial=0.0))

    @cached_property
    def can_stop_early(self) -> bool:
        """Stopping after any write is no worse than no action. That is too fine a point for a rough run."""
        contingency, typical = self._contingency, self._plants.typical
        for count in range(1, len(self._writes)):
            [run] = typical.roll([contingency.plan(self._writes[:count])], self._beyond_s)
            idle = contingency.no_action(typical, self._beyond_s).rollout
            if ((run.peak > 0) & ~no_worse_than_no_action(self._profile, run, idle))[self._own].any():
                return False
        return True

    @cached_property
    def misses(self) -> dict[str, float]:
        """How far each target is off in the end, in tolerances."""
        ends = self._traces.targets
        targets = self._profile.targets
        return {
            name: float(np.nan_to_num(abs(np.median(ends[name][-1]) - t.value) / t.tolerance, nan=np.inf))
            for name, t in targets.items()
        }

    def holds_in_the_end(self, rule: Expression) -> bool | None:
        """For the median plant. An instrument that the model does not know keeps its reading."""
        values = {name: reading_of(self._snapshot, name).trusted for name in rule.names}
        values |= {name: value for write in self._writes for name, value in write.values.items()}
        values |= {name: float(np.median(path[-1])) for name, path in self._traces.instruments.items()}
        return holds(rule, values)

    def course(self, hazard: str) -> HazardCourse:
        if hazard not in self._courses:
            given = (
                self._contingency,
                self._plants.typical,
                self._snapshot,
                hazard,
                self._writes,
                COURSE_POINTS,
            )
            self._courses[hazard] = hazard_course(*given, self._beyond_s, lambda: self._traces)
        return self._courses[hazard]

    @cached_property
    def _traces(self) -> Traces:
        length_s = self._model.longest_s + self._beyond_s
        return self._plants.typical.trace(self._plan, COURSE_POINTS, length_s, rough=True)

    @cached_property
    def _run(self) -> Rollout:
        return self._runs.roll(self._plants.typical, self._plan, self._beyond_s)

    @cached_property
    def _own_failures(self) -> Flags:
        return self._fails(self._plants.typical, self._run, self._own)

    def _unlikely_failures(self, plan: Plan) -> Flags:
        unlikely = self._plants.widened
        return self._fails(unlikely, self._runs.roll(unlikely, plan, self._beyond_s), self._own)

    def _fails(self, ensemble: Ensemble, run: Rollout, rows: Sequence[int]) -> Flags:
        """[one of these sides, member]."""
        fails = run.peak > 0
        if fails[rows].any():
            profile, idle = self._profile, self._runs.no_action(ensemble, self._beyond_s)
            trips = armed_trips(profile, self._plants.inputs, self._request.moved)
            fails &= ~RescueRule(profile, self._model.sides, idle.start, trips).rescued(run, idle)
        return np.asarray((fails | run.failed)[rows])
