"""T2: is the hazard there or coming, is the cause supported, and do the actions suit every cause?

It also checks routine moves, restores, and an advisor's claim that it can stop.
"""

from collections.abc import Iterator, Mapping, Sequence

from console.gate.moves import reading_of, readings_in_words, slack, truth_of
from console.records.codes import Code
from console.records.decisions import Stop, StopSuccess
from console.records.snapshot import HazardState, Move, Snapshot
from console.records.verdicts import Finding
from profiles.schema.goals import Condition
from profiles.schema.profile import Profile
from profiles.schema.tags import Actuator

BACK_WITHIN = 0.005  # of the range: a valve that is shut by hand is seldom set to the last digit
_UNKNOWN = HazardState(active=None)


def state_of(snapshot: Snapshot, hazard: str) -> HazardState:
    return snapshot.hazards.get(hazard, _UNKNOWN)


def not_ruled_out(profile: Profile, snapshot: Snapshot) -> list[str]:
    return [name for name in profile.hazards if state_of(snapshot, name).active is not False]


def hazard_in_words(profile: Profile, snapshot: Snapshot, name: str) -> str:
    """For a hazard that is not ruled out: "overheating is active (TI101 > 70: TI101 is 73.8 degC)"."""
    status = "is active" if state_of(snapshot, name).active else "cannot be ruled out"
    return f"{name} {status} {_because(profile, snapshot, profile.hazards[name])}"


def may_be_foreseen(profile: Profile, snapshot: Snapshot, name: str) -> bool:
    """Whether a forecast could stand for the hazard: it is inactive, can be read and may have a cause."""
    hazard, state = profile.hazards[name], state_of(snapshot, name)
    applies = hazard.applies_when is None or truth_of(hazard.applies_when, snapshot) is True
    has_a_cause = any(supported is not False for supported in state.causes.values())
    is_readable = truth_of(hazard.when, snapshot) is not None
    return state.active is not True and applies and is_readable and has_a_cause


def check_grounds(
    profile: Profile, snapshot: Snapshot, name: str, cause: str | None, *, is_foreseen: bool = False
) -> Iterator[Finding]:
    """The diagnosis itself, whatever is to be done about it."""
    hazard, state = profile.hazards[name], state_of(snapshot, name)
    if state.active is not True and not is_foreseen:
        status = "is not active" if state.active is False else "cannot be confirmed"
        yield Finding.of(
            Code.HAZARD_NOT_ACTIVE, name, f"{name} {status} {_because(profile, snapshot, hazard)}."
        )
    if cause is not None and (supported := state.causes.get(cause)) is not True:
        status = "is ruled out" if supported is False else "cannot be confirmed"
        message = f"The cause {cause} {status} {_because(profile, snapshot, hazard.causes[cause])}."
        yield Finding.of(Code.CAUSE_UNSUPPORTED, cause, message)


def check_response(
    profile: Profile, snapshot: Snapshot, actions: Sequence[str], name: str, cause: str | None
) -> Iterator[Finding]:
    """One action, or a plan's together. A plan may answer further causes, if they too are supported."""
    hazard, state = profile.hazards[name], state_of(snapshot, name)
    if cause is None:
        lack = (
            f"It names no cause of {name}." if hazard.causes else f"The profile lists no response to {name}."
        )
        yield Finding.of(Code.RESPONSE_UNSUITED, actions[0], lack)
        return
    suited = set(hazard.causes[cause].responses)
    if suited.intersection(actions):
        suited.update(*(each.responses for other, each in hazard.causes.items() if state.causes.get(other)))
    for action in (action for action in dict.fromkeys(actions) if action not in suited):
        yield Finding.of(Code.RESPONSE_UNSUITED, action, f"{action} is not a listed response to {cause}.")
    for other, action in unanswered_rivals(profile, snapshot, actions, name, cause).items():
        if not hazard.causes[other].modelled_by:
            because = _because(profile, snapshot, hazard.causes[other])
            message = f"The rival cause {other} is not ruled out {because}, and {action} does not suit it."
            yield Finding.of(Code.CAUSE_AMBIGUOUS, other, message)


def unanswered_rivals(
    profile: Profile, snapshot: Snapshot, actions: Sequence[str], name: str, cause: str | None
) -> dict[str, str]:
    """Each with an action that does not suit it. One step answers a supported one, but not an unknown."""
    rivals, state = {}, state_of(snapshot, name)
    for other, rival in profile.hazards[name].causes.items():
        unsuited, supported = [a for a in actions if a not in rival.responses], state.causes.get(other)
        if other != cause and supported is not False and len(unsuited) >= (len(actions) if supported else 1):
            rivals[other] = unsuited[0]
    return rivals


def check_routine(profile: Profile, snapshot: Snapshot, action: str, objective: str) -> Iterator[Finding]:
    """A move made for a target."""
    yield from _check_calm(profile, snapshot, action, "This is a routine move")
    if action not in profile.targets[objective].responses:
        yield Finding.of(Code.RESPONSE_UNSUITED, action, f"{action} is not listed as serving {objective}.")


def check_restore(profile: Profile, snapshot: Snapshot, move: Move, name: str) -> Iterator[Finding]:
    """A move that takes back a response. T4 must then show that the hazard stays away."""
    yield from _check_calm(profile, snapshot, move.action, "This undoes a response", name)
    responding = response_actuators(profile, name)
    for actuator, value in move.values.items():
        tag, now = profile.actuators[actuator], reading_of(snapshot, actuator).value
        normal = normal_values(profile, snapshot, actuator)
        if actuator not in responding or tag.momentary:
            problem = f"No response to {name} leaves {actuator} moved, so there is nothing to undo."
        elif not normal and not state_of(snapshot, name).was_active:
            problem = f"{name} has not been active, so there is nothing to undo."
        elif normal and now is not None and not any(_is_towards(now, value, to, slack(tag)) for to in normal):
            way = f"from {tag.show(now)} towards {tag.show(normal[0])}"
            problem = f"Undoing takes {actuator} {way}, and no further."
            if all(abs(now - to) <= slack(tag) for to in normal):
                problem = f"{actuator} is at its normal {tag.show(now)}, so there is nothing to undo."
        else:
            continue
        yield Finding.of(Code.RESPONSE_UNSUITED, move.action, problem)


def response_actuators(profile: Profile, hazard: str) -> set[str]:
    actions = (action for cause in profile.hazards[hazard].causes.values() for action in cause.responses)
    return {actuator for action in actions for actuator in profile.actions[action].actuators}


def normal_values(profile: Profile, snapshot: Snapshot, actuator: str) -> list[float]:
    """Where it stood before the response, and where it stands in the calm plant, as far as they are known."""
    tag = profile.actuators[actuator]
    known = (snapshot.normal.get(actuator), None if tag.initial is None else tag.start)
    return [value for value in known if value is not None]


def is_back(tag: Actuator, value: float, normal: float) -> bool:
    """Whether it is where it stood before the response, or at its value in the calm plant."""
    usual = (normal,) if tag.initial is None else (normal, tag.start)
    within = 0.0 if tag.choices else max(BACK_WITHIN * tag.span, tag.readback.tolerance)
    return any(abs(value - each) <= within for each in usual)


def _is_towards(now: float, value: float, normal: float, within: float) -> bool:
    return min(now, normal) - within <= value <= max(now, normal) + within


def _check_calm(
    profile: Profile, snapshot: Snapshot, action: str, lead: str, undone: str = ""
) -> Iterator[Finding]:
    for name in not_ruled_out(profile, snapshot):
        blocks = profile.hazards[name].blocks
        if name == undone or blocks is None or action in blocks:
            yield Finding.of(
                Code.HAZARD_MISSED, name, f"{lead}, but {hazard_in_words(profile, snapshot, name)}."
            )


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


def still_true(
    profile: Profile, snapshot: Snapshot, targets: Mapping[str, float]
) -> tuple[dict[str, str], dict[str, str]]:
    """Hazards not ruled out, and targets not shown to be met, each in words. `targets` are estimates."""
    hazards = {name: hazard_in_words(profile, snapshot, name) for name in not_ruled_out(profile, snapshot)}
    missed = {}
    for name, target in profile.targets.items():
        if name not in targets:
            missed[name] = f"{name} cannot be estimated"
        elif not abs(targets[name] - target.value) <= target.tolerance:
            wanted = f"{target.value:g} ± {target.tolerance:g} {target.unit}".rstrip()
            missed[name] = f"{name} is about {targets[name]:.4g}, off its target of {wanted}"
    return hazards, missed


def check_stop(
    snapshot: Snapshot, stop: Stop, hazards: Mapping[str, str], missed: Mapping[str, str]
) -> Iterator[Finding]:
    if isinstance(stop, StopSuccess):
        for subject, fact in _against_success(snapshot, stop, hazards, missed):
            yield Finding.of(Code.STOP_UNSUPPORTED, subject, f"Success is claimed, but {fact}.")
    elif not hazards and not missed:
        message = "This says that work remains, but every hazard is ruled out and every target is met."
        yield Finding.of(Code.STOP_UNSUPPORTED, stop.decision, message)


def _against_success(
    snapshot: Snapshot, stop: Stop, hazards: Mapping[str, str], missed: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    yield from hazards.items()
    if stop.hazard and stop.hazard not in hazards and not state_of(snapshot, stop.hazard).was_active:
        yield stop.hazard, f"{stop.hazard} has not been active, so nothing cleared it"
    if stop.objective and stop.objective in missed:
        yield stop.objective, missed[stop.objective]
