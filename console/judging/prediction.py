"""Predicts from one snapshot. The draws and the no-action runs serve every move."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

from console.gate.consequence import Assessment
from console.gate.experience import check_plant_experience
from console.gate.hazard_course import FORESEEN_SHARE, reached_by_s
from console.gate.moves import reading_of, truth_of
from console.gate.trips import check_simulable, coming_trips, trip_timings
from console.judging.attempts import Attempt, Step, timings, writes_of
from console.judging.consequence_check import ConsequenceCheck
from console.judging.contingencies import Contingency
from console.judging.hazard_paths import RETURNING_POINTS, hazard_course, with_hazards
from console.judging.rival_causes import covering_spreads
from console.judging.rollout_requests import RolloutRequest, check_known, request_for
from console.records.codes import Code
from console.records.snapshot import Snapshot
from profiles.schema.goals import Cause
from profiles.schema.profile import Profile
from simulators.twin.draws import FEW, Plants, widened
from simulators.twin.model import Model
from simulators.twin.risk.mixture import Effort, decisive
from simulators.twin.rollout import Rollout, Traces

__all__ = ["Attempt", "Prediction", "Step"]

MAX_UNKNOWN_WRITES = 4  # each doubles the roll-outs


class Prediction:
    def __init__(
        self, profile: Profile, model: Model, snapshot: Snapshot, rivals: Sequence[Cause] = ()
    ) -> None:
        """`rivals` are causes that may be present unseen."""
        self._rivals, self._unknown = rivals, {name for rival in rivals for name in rival.modelled_by}
        self._foreseen: dict[str, float | None] = {}
        self._profile, self._model, self._snapshot = profile, model, snapshot
        self._assessed: dict[Attempt, Assessment] = {}

    @cached_property
    def unpredictable(self) -> Assessment | None:
        """Why no move can be predicted now, if that is so."""
        profile, snapshot = self._profile, self._snapshot
        if not profile.envelope:
            return _not_evaluable("envelope", "The profile has no safety limit to check a move against.")
        for name, tag in profile.inputs.items():
            if (reading := reading_of(snapshot, tag)).trusted is None and name not in self._unknown:
                return _not_evaluable(tag, f"The model needs {tag}, which cannot be read. {reading.message}")
        if outside := tuple(check_plant_experience(profile, snapshot)):
            return Assessment(outside)
        if snapshot.estimate is None:
            return _not_evaluable("model", f"There is no estimate of the plant. {snapshot.no_estimate}")
        if snapshot.estimate.untrusted:
            return Assessment.refused(Code.MODEL_UNTRUSTED, "model", snapshot.estimate.untrusted)
        if any(len(each.history) != self._model.history_rows for each in snapshot.estimate.components):
            return _not_evaluable("model", "This snapshot does not record what was in transit in the delays.")
        if len(self._may_land) > MAX_UNKNOWN_WRITES:
            return _not_evaluable("writes", "Too many writes have an unknown outcome. Settle them first.")
        return None

    @cached_property
    def inputs(self) -> dict[str, float]:
        """Only meaningful if predictable. A momentary command is off, but for the estimate's pulses."""
        momentary = {name for name, actuator in self._profile.actuators.items() if actuator.momentary}
        return {
            name: 0.0 if tag in momentary else reading_of(self._snapshot, tag).value or 0.0
            for name, tag in self._profile.inputs.items()
        }

    def assess(self, attempts: Sequence[Attempt]) -> list[Assessment]:
        """T4 for each. Whatever goes wrong is NOT_EVALUABLE, never an exception."""
        if self.unpredictable:
            return [self.unpredictable] * len(attempts)
        for attempt in attempts:
            if attempt not in self._assessed:
                try:
                    self._assessed[attempt] = self._judge(attempt)
                except Exception as error:
                    self._assessed[attempt] = _not_evaluable(
                        "model", f"The prediction failed: {error!r:.200}."
                    )
        return [self._assessed[attempt] for attempt in attempts]

    def foreseen(self, hazard: str) -> float | None:
        """Seconds until doing nothing brings on this hazard, or a breach; None if that is not foreseen."""
        if hazard not in self._foreseen and not self.unpredictable:
            times_s = [
                hazard_course(
                    contingency, contingency.plants.typical, self._snapshot, hazard, (), RETURNING_POINTS
                ).foreseen_s()
                for contingency in self.contingencies
            ]
            times_s += [self.leaves_in_s(limit, FORESEEN_SHARE) for limit in self.limits_in_force]
            self._foreseen[hazard] = min((time_s for time_s in times_s if time_s is not None), default=None)
        return self._foreseen.get(hazard)

    @cached_property
    def limits_in_force(self) -> list[str]:
        """With no action. The roll-outs follow whatever rules they can."""
        return [
            name
            for name, limit in self._profile.envelope.items()
            if name in self._model.follows
            or limit.applies_when is None
            or truth_of(limit.applies_when, self._snapshot) is not False
        ]

    def leaves_in_s(self, limit: str, share: float = 0.5) -> float | None:
        """When this share of the members has left the limit with no action, however doubtful writes fall."""
        rows = [row for row, side in enumerate(self._model.sides) if side.limit == limit]
        times_s = (reached_by_s(run.left_s[rows].min(axis=0), share) for run in self.idle_runs())
        return min((time_s for time_s in times_s if time_s is not None), default=None)

    def idle_runs(self) -> list[Rollout]:
        """No action, in each way that the doubtful writes may have fallen. First: none of them lands."""
        return [contingency.no_action(contingency.plants.plain).rollout for contingency in self.contingencies]

    def traces(self, steps: Sequence[Step], points: int, length_s: float) -> list[Traces]:
        """These steps on time, in each way that the doubtful writes may have fallen."""
        writes = writes_of(self._profile, steps)
        return [
            contingency.plants.plain.trace(contingency.plan(writes), points, length_s)
            for contingency in self.contingencies
        ]

    @cached_property
    def _may_land(self) -> dict[str, float]:
        """Values that actuators may have, or come to have, other than their readings."""
        doubts = self._snapshot.astray | self._snapshot.held
        return {name: value for name, value in doubts.items() if name in self._profile.actuators}

    @cached_property
    def contingencies(self) -> list[Contingency]:
        """Each way that the doubtful writes may fall; first, that none lands. Only if predictable."""
        if self._snapshot.estimate is None:
            raise ArithmeticError("There is no estimate of the plant.")
        rules = {name: self._profile.envelope[name].applies_when for name in self._model.follows}
        always = frozenset(n for n, rule in rules.items() if rule and truth_of(rule, self._snapshot) is None)
        inputs = self._profile.inputs
        unread = tuple(n for n, tag in inputs.items() if reading_of(self._snapshot, tag).trusted is None)
        estimate = self._snapshot.estimate
        spreads = covering_spreads(self._model, self._snapshot, estimate.mean, self.inputs, self._rivals)
        plants = Plants(
            self._model,
            widened(estimate, spreads),
            self.inputs,
            always,
            unread=unread,
            inflation=self._snapshot.widening * self._profile.tail_widening,
        )
        return [
            Contingency(plants, {name: self._may_land[name] for name in some})
            for count in range(len(self._may_land) + 1)
            for some in combinations(self._may_land, count)
        ]

    @cached_property
    def _thin_contingencies(self) -> list[Contingency]:
        plants = replace(self.contingencies[0].plants, is_thin=True)
        return [Contingency(plants, contingency.landed) for contingency in self.contingencies]

    def _judge(self, attempt: Attempt) -> Assessment:
        """A search tries many moves, and a few members settle those that are far from every edge."""
        if attempt.effort is not Effort.ESTIMATE and not attempt.keeps_away:
            outcome = self._judge_in(self._thin_contingencies, attempt._replace(effort=Effort.SCREEN))
            fails_plainly = any(
                each.failing >= decisive(FEW * self._profile.risk(each.limit))
                for each in (outcome.consequence.limits if outcome.consequence else ())
                if each.status != "unreachable"
            )
            if fails_plainly if outcome.findings else not outcome.undo_by_s:
                return outcome
        return self._judge_in(self.contingencies, attempt)

    def _judge_in(self, contingencies: Sequence[Contingency], attempt: Attempt) -> Assessment:
        snapshot, outcomes = self._snapshot, []
        for contingency in contingencies:
            doubts = [
                f"the unknown write to {n} lands" if n in snapshot.held else f"{n} is stuck"
                for n in contingency.landed
            ]
            for lateness, writes in timings(self._profile, attempt):
                request = request_for(
                    self._model, snapshot, attempt, writes, contingency.landed, runs_on=not lateness
                )
                if unknowns := tuple(check_known(self._profile, snapshot, request)):
                    return Assessment(unknowns)
                for tripping, outcome in self._with_and_without_trips(contingency, attempt, request):
                    if outcome.findings:
                        return outcome.supposing(*doubts, *filter(None, [lateness, tripping]))
                    outcomes.append(outcome)
        return min(outcomes, key=lambda outcome: outcome.undo_by_s or float("inf"))

    def _with_and_without_trips(
        self, contingency: Contingency, attempt: Attempt, request: RolloutRequest
    ) -> Iterator[tuple[str, Assessment]]:
        """First with no trip acting. A safe state is not held up by what a trip may do."""
        outcome = ConsequenceCheck(contingency, request).assess()
        yield "", with_hazards(self._snapshot, outcome, attempt, contingency, request)
        if self._model.trips and not request.only_no_worse:
            limits = [name for name in request.in_force if name in request.reached]
            trip_s = contingency.no_action(contingency.plants.plain, request.beyond_s).rollout.trip_s
            trips = list(coming_trips(self._profile, self.inputs, request.moved, limits, trip_s))
            if unknowns := tuple(check_simulable(self._profile, trips)):
                yield "", Assessment(unknowns)
            for words, forced in trip_timings(trips).items():
                yield words, ConsequenceCheck(contingency.tripped(forced), request).assess()


def _not_evaluable(subject: str, message: str) -> Assessment:
    return Assessment.refused(Code.NOT_EVALUABLE, subject, message.strip())
