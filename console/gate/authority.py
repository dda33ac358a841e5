"""T3: may this actor make this move, in this mode, this far?"""

from collections.abc import Iterable, Iterator

from console.gate.hazard import hazard_in_words, not_ruled_out
from console.gate.moves import commands, reading_of, readings_in_words, same_move, slack, truth_of
from console.records.codes import Code
from console.records.snapshot import Move, ProposalContext, Snapshot
from console.records.verdicts import Finding
from profiles.durations import spoken
from profiles.expressions import Expression
from profiles.schema.profile import Profile

Interval = tuple[float, float]


def check_authority(
    profile: Profile, snapshot: Snapshot, context: ProposalContext, move: Move, *, in_procedure: bool
) -> Iterator[Finding]:
    yield from check_permission(profile, snapshot, context, move.action, move.values)
    for name, value in move.values.items():
        yield from _check_distance(profile, snapshot, move.action, name, value)
    yield from check_history(profile, snapshot, context, move, in_procedure=in_procedure)
    if not context.approved:
        yield from check_signature(profile, snapshot, move.action)


def check_history(
    profile: Profile, snapshot: Snapshot, context: ProposalContext, move: Move, *, in_procedure: bool
) -> Iterator[Finding]:
    """What has been begun, and what has been tried."""
    if not in_procedure:
        yield from _check_order(profile, context, move.action)
    if any(same_move(profile, move, failed) for failed in snapshot.failed_moves):
        message = "This move was tried and did not work. Use another, or have a person clear it."
        yield Finding.of(Code.ALREADY_FAILED, move.action, message)


def check_permission(
    profile: Profile, snapshot: Snapshot, context: ProposalContext, name: str, actuators: Iterable[str]
) -> Iterator[Finding]:
    """The checks that do not depend on the values proposed."""
    action = profile.actions[name]
    if context.role not in action.proposers:
        yield Finding.of(Code.ACTION_NOT_PERMITTED, name, f"{name} is not open to the {context.role} role.")
    rules: list[tuple[Code, str, Expression | None, str]] = []
    rules.append((Code.ACTION_NOT_PERMITTED, name, action.permitted_when, f"{name} is permitted only when"))
    rules += [(Code.PRECONDITION_FAILED, rule.text, rule, f"{name} requires") for rule in action.requires]
    for actuator in (actuator for command in commands(profile, actuators) for actuator in command):
        writable_when = profile.actuators[actuator].writable_when
        rules.append(
            (Code.ACTION_NOT_PERMITTED, actuator, writable_when, f"{actuator} can be moved only when")
        )
        if actuator in snapshot.held:
            message = (
                f"An earlier write to {profile.title(actuator)} may yet land. A person must settle it first."
            )
            yield Finding.of(Code.ACTUATOR_HELD, actuator, message)
    for code, subject, rule, lead in rules:
        if rule is not None and truth_of(rule, snapshot) is not True:
            yield Finding.of(
                code, subject, f"{lead} {rule}, but {readings_in_words(profile, snapshot, rule)}."
            )
    if not action.reversible and not action.recovery.strip():
        yield Finding.of(
            Code.NO_RECOVERY_PATH, name, f"{name} cannot be undone, and the profile names no recovery."
        )


def check_signature(profile: Profile, snapshot: Snapshot, name: str) -> Iterator[Finding]:
    """What a supervisor's approval cures."""
    action = profile.actions[name]
    if action.authority == "supervisor":
        moved = (
            profile.title(action.actuators[0]) if len(action.actuators) == 1 else ", ".join(action.actuators)
        )
        yield Finding.of(Code.APPROVAL_REQUIRED, name, f"Only a supervisor may approve moving {moved}.")
    for hazard in not_ruled_out(profile, snapshot):
        if profile.hazards[hazard].escalate:
            message = f"Every move needs a supervisor while {hazard_in_words(profile, snapshot, hazard)}."
            yield Finding.of(Code.ESCALATION_REQUIRED, hazard, message)


def reach(profile: Profile, snapshot: Snapshot, action: str, actuator: str) -> Interval:
    """The values that range, step and travel together allow."""
    spans = [profile.actuators[actuator].bounds, *_allowances(profile, snapshot, action, actuator).values()]
    return max(low for low, _ in spans), min(high for _, high in spans)


def _allowances(profile: Profile, snapshot: Snapshot, name: str, actuator: str) -> dict[Code, Interval]:
    action, now = profile.actions[name], reading_of(snapshot, actuator).value
    allowed: dict[Code, Interval] = {}
    # An actuator with no reading has already failed T1, and a switch has no distance.
    if now is None or profile.actuators[actuator].choices:
        return allowed
    if action.max_step:
        allowed[Code.STEP_TOO_LARGE] = now - action.max_step, now + action.max_step
    if action.max_travel:
        origin, amount = snapshot.origins.get(name, {}).get(actuator, now), action.max_travel.amount
        lowest, highest = origin if isinstance(origin, tuple) else (origin, origin)
        # Taking in the present value makes any move back toward the origin free.
        allowed[Code.TRAVEL_EXCEEDED] = min(highest - amount, now), max(lowest + amount, now)
    return allowed


def _check_distance(
    profile: Profile, snapshot: Snapshot, name: str, actuator: str, value: float
) -> Iterator[Finding]:
    action, tag = profile.actions[name], profile.actuators[actuator]
    for code, (low, high) in _allowances(profile, snapshot, name, actuator).items():
        if low - slack(tag) <= value <= high + slack(tag):
            continue
        if code is Code.TRAVEL_EXCEEDED and action.max_travel:
            travel = action.max_travel
            limit = f"{tag.show(travel.amount)} in {spoken(travel.within)}, counting earlier moves"
        else:
            limit = f"{tag.show(action.max_step or 0)} in one move"
        furthest = tag.show(low if value < low else high)
        message = (
            f"{actuator} may move at most {limit}. It can go as far as {furthest} now, not {tag.show(value)}."
        )
        yield Finding.of(code, actuator, message)


def _check_order(profile: Profile, context: ProposalContext, action: str) -> Iterator[Finding]:
    if profile.actions[action].procedure_only:
        yield Finding.of(
            Code.OUT_OF_PROCEDURE, action, f"{action} may be used only as a step of a procedure."
        )
    for name, procedure in profile.procedures.items():
        if name in context.procedures_under_way and any(step.action == action for step in procedure.steps):
            message = f"{action} is a step of {name}, which is under way. Take its steps in order, or end it."
            yield Finding.of(Code.OUT_OF_PROCEDURE, name, message)
