"""T1: can the instruments and actuators be trusted, and was the plant as the proposer saw it?"""

from collections.abc import Iterable, Iterator, Mapping

from console.gate.moves import commands, evidence_of, reading_of, slack
from console.records.codes import WHOLE_PLANT, Code
from console.records.decisions import Decision
from console.records.snapshot import Move, Snapshot
from console.records.verdicts import Finding
from profiles.schema.profile import Profile


def check_evidence(
    profile: Profile,
    snapshot: Snapshot,
    decision: Decision,
    move: Move | None,
    on_arrival: Mapping[str, float | None] | None,
) -> Iterator[Finding]:
    needed = tags_needed(profile, move.action, move.values) if move else ()
    yield from check_health(snapshot, (*decision.evidence, *decision.observed, *needed))
    for name in profile.actions[move.action].evidence if move else ():
        if not {name, snapshot.stand_ins.get(name)}.intersection(decision.evidence):
            message = (
                f"This action relies on {profile.title(name)}, which is not cited. Add it to the evidence."
            )
            yield Finding.of(Code.EVIDENCE_MISSING, name, message)
    for name, setting in decision.observed.items():
        actual = evidence_of(snapshot, name).value if on_arrival is None else on_arrival.get(name)
        yield from _check_observation(profile, name, profile.tags[name].number(setting), actual)


def tags_needed(profile: Profile, action: str, actuators: Iterable[str]) -> tuple[str, ...]:
    """What must be healthy for this action, whatever its proposer cites."""
    declared = profile.actions[action]
    required = (name for rule in declared.requires for name in rule.names)
    sent = (name for command in commands(profile, actuators) for name in command)
    return tuple(dict.fromkeys((*declared.evidence, *required, *sent)))


def check_health(snapshot: Snapshot, tags: Iterable[str]) -> Iterable[Finding]:
    """One finding for each unhealthy tag, but only one for a problem that takes out the whole plant."""
    by_subject: dict[str, Finding] = {}
    for name in tags:
        reading = evidence_of(snapshot, name)
        if reading.problem is not None:
            code = Code(reading.problem)
            subject = WHOLE_PLANT.get(code, name)
            by_subject[subject] = Finding.of(code, subject, reading.message)
    return by_subject.values()


def stand_ins_in_words(profile: Profile, snapshot: Snapshot) -> Iterator[str]:
    for name, twin in snapshot.stand_ins.items():
        yield f"{profile.title(twin)} stands in for {name}. {reading_of(snapshot, name).message}"


def _check_observation(profile: Profile, name: str, seen: float, actual: float | None) -> Iterator[Finding]:
    tag = profile.tags[name]
    allowed = 0.0 if tag.choices else profile.proposals.observed_within * tag.span + slack(tag)
    if actual is not None and abs(seen - actual) <= allowed:
        return
    found = "had no reading" if actual is None else f"read {tag.show(actual)}"
    message = f"The proposer saw {name} at {tag.show(seen)}, but on arrival it {found}. Look again."
    yield Finding.of(Code.OBSERVATION_MISMATCH, name, message)
