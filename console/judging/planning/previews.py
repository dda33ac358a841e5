"""A quick look at what some steps would do on a few plants. It guides the search, and passes nothing."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from console.gate.hazard_course import HazardCourse
from console.gate.moves import reading_of
from console.gate.ranking import excursion_of, score_of
from console.gate.rescue import RescueRule
from console.gate.trips import armed_trips
from console.judging.attempts import Attempt, writes_of
from console.judging.hazard_paths import RETURNING_POINTS, hazard_course
from console.judging.prediction import Prediction
from console.judging.questions import question_of
from console.records.snapshot import Snapshot
from profiles.expressions import Expression
from profiles.rules import holds
from simulators.twin.ensemble import Ensemble
from simulators.twin.rollout import Rollout, Traces

COURSE_POINTS = RETURNING_POINTS // 3 + 1


class Preview:
    """Each answer is worked out when it is first asked for. The prediction must have no obstacle."""

    def __init__(self, prediction: Prediction, snapshot: Snapshot, attempt: Attempt) -> None:
        self._snapshot, self._attempt, self._world = snapshot, attempt, prediction.worlds[0]
        self._model, self._plants = self._world.plants.model, self._world.plants
        self._profile = self._model.profile
        self._writes = writes_of(self._profile, attempt.steps)
        question = question_of(self._model, snapshot, attempt, self._writes, {}, runs_on=False)
        self._beyond_s, self._reached = question.beyond_s, question.reached
        self._rows = [row for row, side in enumerate(self._model.sides) if side.limit in question.in_force]
        self._courses: dict[str, HazardCourse] = {}

    @cached_property
    def failing(self) -> float:
        """The share of plants that fail each limit, summed over the limits."""
        return self._failing(self._plants.typical, self._run, self._rows)

    @cached_property
    def excursion(self) -> float:
        idle = self._world.no_action(self._plants.typical, self._beyond_s).rollout
        found = excursion_of(self._profile, self._model.sides, self._rows, self._reached, self._run, idle)
        return found if found < np.inf else np.inf  # a run that diverges may give NaN

    @cached_property
    def score(self) -> float:
        return float(np.nan_to_num(score_of(self._profile, self._run.miss)))

    @cached_property
    def holds_its_limits(self) -> bool:
        """Those that it has a path to, which is all that the gate asks."""
        return not self._failing(self._plants.typical, self._run, self._own)

    @cached_property
    def has_margin(self) -> bool:
        """Unlikely plants hold too, although the person who makes the move is late."""
        late = self._attempt._replace(delay_s=self._attempt.delay_s + self._profile.consequence.late_s)
        plan, unlikely = self._world.plan(writes_of(self._profile, late.steps)), self._plants.widened
        return not self._failing(unlikely, unlikely.roll([plan], self._beyond_s)[0], self._own)

    @cached_property
    def misses(self) -> dict[str, float]:
        """How far each target is off in the end, in tolerances."""
        ends = self._ends.targets
        targets = self._profile.targets
        return {
            name: float(np.nan_to_num(abs(np.median(ends[name][-1]) - t.value) / t.tolerance, nan=np.inf))
            for name, t in targets.items()
        }

    def holds_in_the_end(self, rule: Expression) -> bool | None:
        """For the median plant. An instrument that the model does not know keeps its reading."""
        values = {name: reading_of(self._snapshot, name).trusted for name in rule.names}
        values |= {name: value for write in self._writes for name, value in write.values.items()}
        values |= {name: float(np.median(path[-1])) for name, path in self._ends.instruments.items()}
        return holds(rule, values)

    def course(self, hazard: str) -> HazardCourse:
        if hazard not in self._courses:
            plants, writes = self._plants.typical, self._writes
            self._courses[hazard] = hazard_course(
                self._world, plants, self._snapshot, hazard, writes, COURSE_POINTS, self._beyond_s
            )
        return self._courses[hazard]

    @cached_property
    def _ends(self) -> Traces:
        return self._plants.typical.trace(
            self._world.plan(self._writes), 2, self._model.longest_s + self._beyond_s
        )

    @cached_property
    def _run(self) -> Rollout:
        return self._plants.typical.roll([self._world.plan(self._writes)], self._beyond_s)[0]

    @property
    def _own(self) -> list[int]:
        return [row for row in self._rows if self._model.sides[row].limit in self._reached]

    def _failing(self, ensemble: Ensemble, run: Rollout, rows: Sequence[int]) -> float:
        fails = run.peak > 0
        if fails[rows].any():
            profile, idle = self._profile, self._world.no_action(ensemble, self._beyond_s).rollout
            moved = [profile.actuators[n].drives or n for write in self._writes for n in write.values]
            trips = armed_trips(profile, self._plants.inputs, moved)
            fails &= ~RescueRule(profile, self._model.sides, idle.start, trips).rescued(run, idle)
        return float((fails | run.failed)[rows].mean(axis=1).sum())
