"""Carries a stored snapshot over to another profile, and says what cannot be known without the readings."""

from dataclasses import dataclass, replace

from console.gate.evidence import tags_needed
from console.gate.record import Submission
from console.judging.conditions import ConditionTracker
from console.records.snapshot import HazardState, Snapshot
from plant_adapters.readings import Reading
from profiles.durations import spoken
from profiles.references import rules_of
from profiles.schema.goals import Condition
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument

_HEALTH = {"node", "column", "type", "values", "unit", "range", "stamped", "frozen_after", "agrees_with"}
_ESTIMATE = {"measures", "noise", "bias", "sampled_at", "drives"}
_TRUTH = {"when", "applies_when", "on_delay", "clears_when"}


@dataclass(frozen=True)
class MigratedSnapshot:
    snapshot: Snapshot
    lacks: str | None = None  # why it cannot stand for this proposal at all
    lacks_for_t4: str | None = None


class SnapshotMigration:
    def __init__(self, source: Profile, target: Profile) -> None:
        self._source, self._target = source, target
        self._redefined = {
            name
            for name, tag in target.tags.items()
            if name not in source.tags
            or source.tags[name].model_dump(include=_HEALTH) != tag.model_dump(include=_HEALTH)
        }
        for profile in (source, target):
            pairs = ((name, i.agrees_with) for name, i in profile.instruments.items())
            self._redefined |= {
                other.instrument for name, other in pairs if other and name in self._redefined
            }
        self._estimated = _estimated(target)
        self._same_estimator = (_estimated(source), source.model) == (self._estimated, target.model) and (
            list(source.model.quantities) == list(target.model.quantities)
        )

    def carry(self, snapshot: Snapshot, submission: Submission, step: int) -> MigratedSnapshot:
        known = {
            name: carried
            for name, reading in snapshot.readings.items()
            if name in self._target.tags and (carried := self._reading(name, reading))
        }
        hazards, hazard_lack = self._hazards(snapshot, known)
        unsure = [
            name for name in self._estimated if name not in known or known[name] != snapshot.readings[name]
        ]
        estimate_lack = None
        if not self._same_estimator or unsure:
            estimate_lack = f"the estimate depends on {unsure[0] if unsure else 'a model that differs'}"
        update = {
            "readings": known,
            "hazards": hazards,
            "estimate": None if estimate_lack else snapshot.estimate,
        }
        lack = hazard_lack or self._own_lack(submission, step, known) if submission.decision else None
        return MigratedSnapshot(snapshot.model_copy(update=update), lack, estimate_lack)

    def _reading(self, name: str, reading: Reading) -> Reading | None:
        """None if its health under the other profile depends on earlier readings."""
        before, after = self._source.tags[name], self._target.tags[name]
        if name in self._redefined:
            return None
        if not (isinstance(before, Instrument) and isinstance(after, Instrument)) or reading.age_s is None:
            return reading
        if before.max_age < reading.age_s <= after.max_age:
            return None
        if reading.problem is None and reading.age_s > after.max_age:
            message = f"{name} was {spoken(reading.age_s)} old; the limit is {spoken(after.max_age)}."
            return replace(reading, problem="INSTRUMENT_STALE", message=message)
        return reading

    def _hazards(
        self, snapshot: Snapshot, known: dict[str, Reading]
    ) -> tuple[dict[str, HazardState], str | None]:
        states, lacks = {}, []

        def truth(label: str, now: Condition, then: Condition | None, was: bool | None) -> bool | None:
            names = [n for rule in (now.when, now.applies_when, now.clears_when) if rule for n in rule.names]
            if missing := [name for name in names if name not in known]:
                lacks.append(f"{label} needs the readings of {missing[0]}")
                return None
            is_same = then is not None and then.model_dump(include=_TRUTH) == now.model_dump(include=_TRUTH)
            if is_same and all(known[name] == snapshot.readings[name] for name in names):
                return was
            values = {name: known[name].trusted for name in names}
            result = ConditionTracker(now).update(snapshot.at_s, values)
            if result is None and None not in values.values():
                lacks.append(f"{label} depends on earlier readings")
            return result

        for name, hazard in self._target.hazards.items():
            earlier, state = (
                self._source.hazards.get(name),
                snapshot.hazards.get(name, HazardState(active=None)),
            )
            causes = {
                c: truth(
                    f"the cause {c}", cause, earlier.causes.get(c) if earlier else None, state.causes.get(c)
                )
                for c, cause in hazard.causes.items()
            }
            active = truth(f"the hazard {name}", hazard, earlier, state.active)
            states[name] = HazardState(active=active, causes=causes, was_active=state.was_active)
        return states, next(iter(lacks), None)

    def _own_lack(self, submission: Submission, step: int, known: dict[str, Reading]) -> str | None:
        needed = list(submission.cited)
        for move in submission.moves[step : step + 1]:
            needed += tags_needed(self._target, move.action, move.values)
            owners = {("actions", move.action), *(("actuators", name) for name in move.values)}
            for key, rule in rules_of(self._target):
                if key[0] == "envelope" or (key[:2] in owners and key[2] not in ("expect", "retry_when")):
                    needed += rule.names
            now, then = self._target.actions[move.action], self._source.actions.get(move.action)
            if now.max_travel and now.max_travel.within != (
                then and then.max_travel and then.max_travel.within
            ):
                return f"the travel of {move.action} is counted over another window"
        return next((f"it needs the readings of {name}" for name in needed if name not in known), None)


def _estimated(profile: Profile) -> dict[str, object]:
    """The tags that the estimate rests on, with how it uses each."""
    return {
        name: tag.model_dump(include=_ESTIMATE)
        for name, tag in profile.tags.items()
        if tag.drives or (isinstance(tag, Instrument) and tag.measures)
    }
