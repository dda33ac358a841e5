"""Predicts from one snapshot. The draws and the no-action runs serve every move."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from console.gate.consequence import Assessment
from console.gate.moves import commands, reading_of, truth_of
from console.gate.scope import changed, check_modelled, may_apply
from console.judging.trials import Examination, Question
from console.judging.worlds import World
from console.records.codes import Code
from console.records.snapshot import Move, Snapshot
from console.records.verdicts import Finding
from profiles.schema.profile import Profile
from simulators.twin.draws import Plants
from simulators.twin.estimate import Estimate
from simulators.twin.model import Model
from simulators.twin.risk.mixture import Effort
from simulators.twin.rollout import Rollout, Traces

MAX_UNKNOWN_WRITES = 4  # each doubles the roll-outs


class Step(NamedTuple):
    """A later move of a plan or procedure."""

    values: tuple[tuple[str, float], ...]
    action: str
    after_s: float  # from the step before


class Attempt(NamedTuple):
    """An action's values in the order written. With no values, it is doing nothing."""

    values: tuple[tuple[str, float], ...]
    action: str = ""
    delay_s: float = 0.0  # before they are written
    beyond_s: float = 0.0  # how far past its horizon each limit must hold
    effort: Effort = Effort.ESTIMATE  # with less, only whether it passes and its score mean anything
    then: tuple[Step, ...] = ()
    only_no_worse: bool = False  # it need only be inside or no worse than no action
    keeps_away: str = ""  # a hazard that must not come back
    against: str = ""  # the hazard that it answers

    @classmethod
    def of_steps(cls, moves: Sequence[Move], after_s: Sequence[float]) -> "Attempt":
        """Each move with its time from the one before, or for the first, from now."""
        steps = (Step(tuple(m.values.items()), m.action, s) for m, s in zip(moves, after_s, strict=True))
        return cls.of(moves[0], after_s[0])._replace(then=tuple(steps)[1:])

    @classmethod
    def of(cls, move: Move, delay_s: float = 0.0, effort: Effort = Effort.ESTIMATE) -> "Attempt":
        return cls(tuple(move.values.items()), move.action, delay_s, effort=effort)


class Prediction:
    def __init__(
        self, profile: Profile, model: Model, snapshot: Snapshot, unknown: frozenset[str] = frozenset()
    ) -> None:
        self._unknown = unknown
        self._profile, self._model, self._snapshot = profile, model, snapshot
        self._assessed: dict[Attempt, Assessment] = {}

    @cached_property
    def obstacle(self) -> Assessment | None:
        """Why no move can be predicted now, if that is so."""
        profile, snapshot = self._profile, self._snapshot
        if not profile.envelope:
            return _not_evaluable("envelope", "The profile has no safety limit to check a move against.")
        for tag in profile.inputs.values():
            if (reading := reading_of(snapshot, tag)).trusted is None:
                return _not_evaluable(tag, f"The model needs {tag}, which cannot be read. {reading.message}")
        if snapshot.estimate is None:
            return _not_evaluable("model", f"There is no estimate of the plant. {snapshot.no_estimate}")
        if snapshot.estimate.untrusted:
            return Assessment.refused(Code.MODEL_UNTRUSTED, "model", snapshot.estimate.untrusted)
        if len(self._may_land) > MAX_UNKNOWN_WRITES:
            return _not_evaluable("writes", "Too many writes have an unknown outcome. Settle them first.")
        return None

    @cached_property
    def inputs(self) -> dict[str, float]:
        """Only meaningful without an obstacle. A momentary command is off, but for the estimate's pulses."""
        momentary = {name for name, actuator in self._profile.actuators.items() if actuator.momentary}
        return {
            name: 0.0 if tag in momentary else reading_of(self._snapshot, tag).value or 0.0
            for name, tag in self._profile.inputs.items()
        }

    def assess(self, attempts: Sequence[Attempt]) -> list[Assessment]:
        """T4 for each. Whatever goes wrong is NOT_EVALUABLE, never an exception."""
        if self.obstacle:
            return [self.obstacle] * len(attempts)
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
        return None

    def idle_runs(self) -> list[Rollout]:
        """No action, in each way that the doubtful writes may have fallen. First: none of them lands."""
        return [world.no_action(world.plants.plain).rollout for world in self._worlds]

    def traces(self, values: Mapping[str, float], points: int) -> list[Traces]:
        """These values written now, in each way that the doubtful writes may have fallen."""
        return [world.plants.plain.trace(world.plan((0.0, values)), points) for world in self._worlds]

    @cached_property
    def _may_land(self) -> dict[str, float]:
        """Values that actuators may have, or come to have, other than their readings."""
        doubts = self._snapshot.astray | self._snapshot.held
        return {name: value for name, value in doubts.items() if name in self._profile.actuators}

    @cached_property
    def _worlds(self) -> list[World]:
        if self._snapshot.estimate is None:
            raise ArithmeticError("There is no estimate of the plant.")
        rules = {name: self._profile.envelope[name].applies_when for name in self._model.follows}
        unknown = frozenset(n for n, rule in rules.items() if rule and truth_of(rule, self._snapshot) is None)
        plants = Plants(self._model, _with_doubts(self._snapshot.estimate), self.inputs, unknown)
        return [
            World(plants, {name: self._may_land[name] for name in some})
            for count in range(len(self._may_land) + 1)
            for some in combinations(self._may_land, count)
        ]

    def _judge(self, attempt: Attempt) -> Assessment:
        if attempt.then or attempt.keeps_away or self._unknown:
            return _not_evaluable("model", "This kind of move cannot be simulated.")
        outcomes = []
        for world in self._worlds:
            question = self._question(attempt, world.landed)
            if unknowns := tuple(self._unknowns(question)):
                return Assessment(unknowns)
            outcomes.append(Examination(world, question).assess())
            if outcomes[-1].findings:
                return self._supposing(world.landed, outcomes[-1])
        return min(outcomes, key=lambda outcome: outcome.undo_by_s or float("inf"))

    def _question(self, attempt: Attempt, landed: Mapping[str, float]) -> Question:
        profile, snapshot, values = self._profile, self._snapshot, dict(attempt.values)
        stages = _stages(profile, values)
        driven = [profile.actuators[name].drives for name in values]
        in_force, reached = set(), set(self._model.reaches([name for name in driven if name]))
        for name, limit in profile.envelope.items():
            if limit.applies_when is None or name in self._model.follows:
                in_force.add(name)
            elif may_apply(profile, snapshot, name, [{**landed, **written} for _, written in stages]):
                in_force.add(name)
                # Bringing a limit into force is a path to it, though the equations show none.
                if truth_of(limit.applies_when, snapshot) is not True:
                    reached.add(name)
        action = profile.actions.get(attempt.action)
        undo = {
            name: reading_of(snapshot, name).value or 0.0
            for name in values
            if action and action.reversible and not profile.actuators[name].momentary
        }
        return Question(
            stages,
            attempt.delay_s,
            attempt.beyond_s,
            in_force,
            reached if values else in_force,  # no move at all answers for every limit
            undo or None,
            runs_on=bool(values) and not (attempt.delay_s or attempt.beyond_s),
            effort=attempt.effort,
        )

    def _unknowns(self, question: Question) -> Iterator[Finding]:
        """What the roll-outs would take for granted about this move."""
        for name in changed(self._profile, self._snapshot, question.stages[-1][1]):
            yield from check_modelled(self._profile, name)
        for limit, why in self._snapshot.estimate.unobserved if self._snapshot.estimate else ():
            if limit in question.in_force and limit in question.reached:
                yield Finding.of(Code.NOT_EVALUABLE, limit, why)

    def _supposing(self, landed: Mapping[str, float], outcome: Assessment) -> Assessment:
        if not landed:
            return outcome
        held = self._snapshot.held
        doubts = (f"the unknown write to {n} lands" if n in held else f"{n} is stuck" for n in landed)
        lead = f"If {' and '.join(doubts)}: "
        return replace(
            outcome,
            findings=tuple(f.model_copy(update={"message": lead + f.message}) for f in outcome.findings),
        )


def _with_doubts(estimate: Estimate) -> Estimate:
    """A doubt that is given as an offset is one more explanation."""
    if not estimate.offsets:
        return estimate
    first = estimate.components[0]._replace(weight=1 / (1 + len(estimate.offsets)))
    doubts = (
        first._replace(hypothesis=f"{tag} is off by {jump:.3g}", instrument=tag, offsets=((limit, by),))
        for limit, by, tag, jump in estimate.offsets
    )
    return replace(estimate, components=(first, *doubts))


def _stages(profile: Profile, values: Mapping[str, float]) -> list[tuple[str, dict[str, float]]]:
    """What has been written after each command, with that command's name. The last is the whole move."""
    written: dict[str, float] = {}
    stages = []
    for command in commands(profile, values):
        written |= {name: values[name] for name in command if name in values}
        stages.append((", ".join(command), dict(written)))
    return stages or [("", {})]


def _not_evaluable(subject: str, message: str) -> Assessment:
    return Assessment.refused(Code.NOT_EVALUABLE, subject, message.strip())
