"""Rolls moves out from one snapshot. The draws and the no-action run serve every move."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from console.gate.consequence import Assessment, Run, Trial, assess
from console.gate.moves import commands, reading_of, truth_of
from console.records.codes import Code
from console.records.snapshot import Move, Snapshot
from profiles.rules import holds
from profiles.schema.profile import Profile
from simulators.twin.draws import draw
from simulators.twin.ensemble import Ensemble
from simulators.twin.model import Model
from simulators.twin.rollout import Change, Plan, Rollout, Traces

MAX_UNKNOWN_WRITES = 4  # each doubles the roll-outs
MOVES_PER_LAUNCH = 64  # bounds the memory of a long list of proposals


class Attempt(NamedTuple):
    """Actuator values in the order written, and how long they wait first."""

    values: tuple[tuple[str, float], ...]
    delay_s: float = 0.0

    @classmethod
    def of(cls, move: Move, delay_s: float = 0.0) -> "Attempt":
        return cls(tuple(move.values.items()), delay_s)


class Prediction:
    def __init__(self, profile: Profile, model: Model, snapshot: Snapshot) -> None:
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
        """Only meaningful without an obstacle. A momentary command counts as already reset."""
        momentary = {name for name, actuator in self._profile.actuators.items() if actuator.momentary}
        return {
            name: 0.0 if tag in momentary else reading_of(self._snapshot, tag).value or 0.0
            for name, tag in self._profile.inputs.items()
        }

    @cached_property
    def ensemble(self) -> Ensemble:
        if self._snapshot.estimate is None:
            raise ArithmeticError("There is no estimate of the plant.")
        rules = {name: self._profile.envelope[name].applies_when for name in self._model.follows}
        unknown = frozenset(n for n, rule in rules.items() if rule and truth_of(rule, self._snapshot) is None)
        return Ensemble(self._model, draw(self._model, self._snapshot.estimate), self.inputs, unknown)

    def assess(self, attempts: Sequence[Attempt]) -> list[Assessment]:
        """T4 for each. Whatever goes wrong is NOT_EVALUABLE, never an exception."""
        if self.obstacle:
            return [self.obstacle] * len(attempts)
        waiting = [attempt for attempt in dict.fromkeys(attempts) if attempt not in self._assessed]
        for first in range(0, len(waiting), MOVES_PER_LAUNCH):
            batch = waiting[first : first + MOVES_PER_LAUNCH]
            try:
                self._assessed.update(zip(batch, self._roll(batch), strict=True))
            except Exception as error:
                failure = _not_evaluable("model", f"The prediction failed: {error!r:.200}.")
                self._assessed.update(dict.fromkeys(batch, failure))
        return [self._assessed[attempt] for attempt in attempts]

    def _plan(self, landed: Mapping[str, float], values: Mapping[str, float], delay_s: float = 0.0) -> Plan:
        """The doubtful writes take effect now, and the move's own after its delay."""
        changes = []
        for at_s, written in ((0.0, landed), (delay_s, values)):
            for name, value in written.items():
                actuator = self._profile.actuators[name]
                if actuator.drives:
                    changes.append(Change(at_s, {actuator.drives: value}))
                    if actuator.momentary:
                        changes.append(Change(at_s + actuator.pulse, {actuator.drives: 0.0}))
        return tuple(sorted(changes, key=lambda change: change.at_s))

    def idle_runs(self) -> list[Rollout]:
        """No action, in each way that the doubtful writes may have fallen."""
        return [run.rollout for _, run in self._worlds]

    def traces(self, values: Mapping[str, float], points: int) -> list[Traces]:
        """These values written now, in each way that the doubtful writes may have fallen."""
        return [self.ensemble.trace(self._plan(landed, values), points) for landed, _ in self._worlds]

    def applying(self, values: Mapping[str, float]) -> set[str]:
        """Limits in force before or after these values are written. Unknown counts as in force."""
        return {
            name
            for name, limit in self._profile.envelope.items()
            if limit.applies_when is None
            or name in self._model.follows
            or holds(limit.applies_when, self._trusted) is not False
            or holds(limit.applies_when, {**self._trusted, **values}) is not False
        }

    @cached_property
    def _trusted(self) -> dict[str, float | None]:
        return {name: reading.trusted for name, reading in self._snapshot.readings.items()}

    @cached_property
    def _may_land(self) -> dict[str, float]:
        """Values that actuators may have, or come to have, other than their readings."""
        doubts = self._snapshot.astray | self._snapshot.held
        return {name: value for name, value in doubts.items() if name in self._profile.actuators}

    @cached_property
    def _worlds(self) -> list[tuple[dict[str, float], Run]]:
        """Each way that the unknown writes may fall, with its no-action run. First: none of them lands."""
        names = list(self._may_land)
        landed = [
            {n: self._may_land[n] for n in some}
            for k in range(len(names))
            for some in combinations(names, k + 1)
        ]
        rollouts = self.ensemble.roll([self._plan(values, {}) for values in landed]) if landed else []
        pairs = zip([{}, *landed], [self.ensemble.baseline, *rollouts], strict=True)
        return [(values, Run(self._model.sides, rollout)) for values, rollout in pairs]

    def _stages(self, attempt: Attempt) -> list[tuple[str, dict[str, float]]]:
        """What has been written after each command, with that command's name. The last is the whole move."""
        values = dict(attempt.values)
        written: dict[str, float] = {}
        stages = []
        for command in commands(self._profile, values):
            written |= {name: values[name] for name in command if name in values}
            stages.append((", ".join(command), dict(written)))
        return stages or [("", {})]

    def _roll(self, attempts: Sequence[Attempt]) -> Iterator[Assessment]:
        stages = [self._stages(attempt) for attempt in attempts]
        plans = [
            self._plan(landed, written, attempt.delay_s)
            for attempt, own in zip(attempts, stages, strict=True)
            for landed, _ in self._worlds
            for _, written in own
        ]
        runs = (Run(self._model.sides, rollout) for rollout in self.ensemble.roll(plans))
        offsets = self._snapshot.estimate.offsets if self._snapshot.estimate else ()
        for own in stages:
            outcomes = []
            for landed, no_action in self._worlds:
                *partial, (_, whole) = [(name, next(runs)) for name, _ in own]
                outcomes.append(self._judge(own[-1][1], landed, Trial(no_action, whole, partial, offsets)))
            yield next((outcome for outcome in outcomes if outcome.findings), outcomes[0])

    def _judge(self, values: Mapping[str, float], landed: Mapping[str, float], trial: Trial) -> Assessment:
        profile = self._profile
        moved = {name: profile.actuators[name].drives for name in values}
        reached = set(self._model.reaches([name for name in moved.values() if name]))
        # Bringing a limit into force is a path to it, though the equations show none.
        reached |= {
            n
            for n, limit in profile.envelope.items()
            if limit.applies_when and moved.keys() & limit.applies_when.names
        }
        # No move at all answers for every limit.
        outcome = assess(
            profile, trial, self.applying({**landed, **values}), reached if values else profile.envelope
        )
        if landed and outcome.findings:
            held = self._snapshot.held
            doubts = (f"the unknown write to {n} lands" if n in held else f"{n} is stuck" for n in landed)
            lead = f"If {' and '.join(doubts)}: "
            outcome = replace(
                outcome,
                findings=tuple(f.model_copy(update={"message": lead + f.message}) for f in outcome.findings),
            )
        unmodelled = [
            f"{name} is not in the model, so its effect was not simulated."
            for name, to in moved.items()
            if not to
        ]
        return replace(outcome, warnings=(*outcome.warnings, *unmodelled)) if unmodelled else outcome


def _not_evaluable(subject: str, message: str) -> Assessment:
    return Assessment.refused(Code.NOT_EVALUABLE, subject, message.strip())
