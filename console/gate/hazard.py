"""T2: is the hazard active and the cause supported, and does the action suit every cause not ruled out?"""

from collections.abc import Iterator

from console.gate.moves import readings_in_words
from console.records.codes import Code
from console.records.snapshot import HazardState, Snapshot
from console.records.verdicts import Finding
from profiles.schema.goals import Condition
from profiles.schema.profile import Profile

_UNKNOWN = HazardState(active=None)


def state_of(snapshot: Snapshot, hazard: str) -> HazardState:
    return snapshot.hazards.get(hazard, _UNKNOWN)


def not_ruled_out(profile: Profile, snapshot: Snapshot) -> list[str]:
    return [name for name in profile.hazards if state_of(snapshot, name).active is not False]


def hazard_in_words(profile: Profile, snapshot: Snapshot, name: str) -> str:
    """For a hazard that is not ruled out: "overheating is active (TI101 > 70: TI101 is 73.8 degC)"."""
    status = "is active" if state_of(snapshot, name).active else "cannot be ruled out"
    return f"{name} {status} {_because(profile, snapshot, profile.hazards[name])}"


def check_response(
    profile: Profile, snapshot: Snapshot, action: str, name: str, cause: str | None
) -> Iterator[Finding]:
    """A move made against a hazard."""
    hazard, state = profile.hazards[name], state_of(snapshot, name)
    if state.active is not True:
        status = "is not active" if state.active is False else "cannot be confirmed"
        yield Finding.of(
            Code.HAZARD_NOT_ACTIVE, name, f"{name} {status} {_because(profile, snapshot, hazard)}."
        )
    if cause is None:
        yield Finding.of(Code.RESPONSE_UNSUITED, action, f"The profile lists no response to {name}.")
        return
    if (supported := state.causes.get(cause)) is not True:
        status = "is ruled out" if supported is False else "cannot be confirmed"
        message = f"The cause {cause} {status} {_because(profile, snapshot, hazard.causes[cause])}."
        yield Finding.of(Code.CAUSE_UNSUPPORTED, cause, message)
    if action not in hazard.causes[cause].responses:
        yield Finding.of(Code.RESPONSE_UNSUITED, action, f"{action} is not a listed response to {cause}.")
    for other, rival in hazard.causes.items():
        if other != cause and state.causes.get(other) is not False and action not in rival.responses:
            because = _because(profile, snapshot, rival)
            message = f"The rival cause {other} is not ruled out {because}, and {action} does not suit it."
            yield Finding.of(Code.CAUSE_AMBIGUOUS, other, message)


def check_routine(profile: Profile, snapshot: Snapshot, action: str, objective: str) -> Iterator[Finding]:
    """A move made for a target."""
    for name in not_ruled_out(profile, snapshot):
        blocks = profile.hazards[name].blocks
        if blocks is None or action in blocks:
            message = f"This is a routine move, but {hazard_in_words(profile, snapshot, name)}."
            yield Finding.of(Code.HAZARD_MISSED, name, message)
    if action not in profile.targets[objective].responses:
        yield Finding.of(Code.RESPONSE_UNSUITED, action, f"{action} is not listed as serving {objective}.")


def _because(profile: Profile, snapshot: Snapshot, condition: Condition) -> str:
    rules = {
        "": condition.when,
        "applies when ": condition.applies_when,
        "clears when ": condition.clears_when,
    }
    parts = [
        f"{lead}{rule}: {readings_in_words(profile, snapshot, rule)}" for lead, rule in rules.items() if rule
    ]
    return f"({'; '.join(parts)})"
