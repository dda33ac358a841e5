"""T4 for a wait: doing nothing must be safe, or a permitted response must still pass when it is over."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from console.gate.authority import check_permission, reach
from console.gate.consequence import Assessment
from console.gate.evidence import check_health, tags_needed
from console.gate.hazard import check_grounds, check_response, check_routine, may_be_foreseen, state_of
from console.gate.moves import reading_of, same_move
from console.gate.record import move_of
from console.gate.safe_state import check_safe_state, is_safe_state
from console.judging.exploring import last_safe_delay_s
from console.judging.prediction import Attempt, Prediction
from console.records.codes import Code
from console.records.snapshot import Move, ProposalContext, Snapshot
from console.records.verdicts import Finding
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.twin.risk.mixture import Effort

SHARES_OF_REACH = (0.0, 0.25, 0.5, 0.75, 1.0)
HALVINGS = 5  # of the time to a crossing, to place a question's deadline


def assess_wait(profile: Profile, snapshot: Snapshot, prediction: Prediction, wait_s: float) -> Assessment:
    idle = prediction.assess([Attempt((), delay_s=wait_s)])[0]
    if not idle.findings or idle.consequence is None:
        return replace(idle, score=None)
    threatened = {finding.subject for finding in idle.findings}

    rescues = partial(_rescues, prediction, threatened)
    threat, permitted = idle.findings[0], list(_responses(profile, snapshot))
    if any(rescues(move, wait_s) for move in permitted):
        return Assessment(warnings=(f"If nothing is done, {threat.message}",), consequence=idle.consequence)
    if responses := [move for move in permitted if rescues(move, 0.0)]:
        last_s = last_safe_delay_s(
            profile, wait_s, lambda *when: Assessment() if any(rescues(m, *when) for m in responses) else None
        )
        lead = f"The last safe moment is in {spoken(min(last_s, wait_s))}, and the wait is {spoken(wait_s)}."
    elif permitted:
        lead = (
            "No permitted response would keep the plant inside even now, so ask a person instead of waiting."
        )
    else:
        lead = "No listed response is permitted now, so ask a person instead of waiting."
    finding = Finding.of(Code.UNSAFE_DELAY, threat.subject, f"{lead} If nothing is done, {threat.message}")
    return Assessment((finding,), consequence=idle.consequence)


def time_left(profile: Profile, snapshot: Snapshot, prediction: Prediction) -> tuple[float, str] | None:
    """For a decision that moves nothing while the plant is heading out: the deadline, and that in words."""
    if prediction.unpredictable:
        return None
    crossings_s = {name: prediction.leaves_in_s(name) for name in prediction.limits_in_force}
    soonest = min(
        ((left_s, name) for name, left_s in crossings_s.items() if left_s is not None), default=None
    )
    if soonest is None:
        return None
    crossing_s, limit = soonest
    rescues = partial(_rescues, prediction, {limit})
    lead = f"With no action, {limit} passes its limit in {spoken(crossing_s)}."
    if not crossing_s:
        return 0.0, f"{limit} is past its limit now."
    # So that asking is not held up, a risk near the edge counts as too high, which brings the deadline in.
    permitted, surely = list(_responses(profile, snapshot)), partial(rescues, effort=Effort.SCREEN)
    responses = [move for move in permitted if surely(move, 0.0)]
    if any(rescues(move, crossing_s) for move in responses):
        return crossing_s, f"{lead} Respond before then."
    if not responses:
        if any(rescues(move, 0.0) for move in permitted):
            return 0.0, f"{lead} Respond now."
        return crossing_s, f"{lead} No single response that is permitted now would prevent that."
    good_s, bad_s = 0.0, crossing_s
    for _ in range(HALVINGS):
        middle_s = (good_s + bad_s) / 2
        first = next(
            (place for place, move in enumerate(responses) if surely(move, middle_s)), len(responses)
        )
        in_time = responses[first:]
        good_s, bad_s, responses = (middle_s, bad_s, in_time) if in_time else (good_s, middle_s, responses)
    return good_s, f"{lead} The last safe moment for a response is in {spoken(good_s)}."


def _rescues(
    prediction: Prediction, threatened: set[str], move: Move, delay_s: float, effort: Effort = Effort.DECIDE
) -> bool:
    """A move that has no path to a threatened limit passes T4, but it is no reason to wait."""
    outcome = prediction.assess([Attempt.of(move, delay_s, effort)])[0]
    limits = outcome.consequence.limits if outcome.consequence else ()
    held = {outlook.limit for outlook in limits} - {outlook.limit for outlook in limits if not outlook.holds}
    return not outcome.findings and threatened <= held


def _responses(profile: Profile, snapshot: Snapshot) -> Iterator[Move]:
    """Moves that someone could propose now and that T1 to T3 would pass, a signature aside."""
    first_steps = [procedure.steps[0] for procedure in profile.procedures.values()]
    for name, action in profile.actions.items():
        if action.proposers:
            yield from _safe_state(profile, snapshot, name)
        if not (action.proposers and _has_grounds(profile, snapshot, name)):
            continue
        moves = [move_of(profile, name, step.set) for step in first_steps if step.action == name]
        for move in moves if action.procedure_only else [*moves, *_moves(profile, snapshot, name)]:
            if not (
                any(check_health(snapshot, tags_needed(profile, name, move.values)))
                or any(
                    check_permission(
                        profile, snapshot, ProposalContext(role=action.proposers[0]), name, move.values
                    )
                )
                or any(same_move(profile, move, failed) for failed in snapshot.failed_moves)
                or not _is_within_reach(profile, snapshot, move)
            ):
                yield move


def _safe_state(profile: Profile, snapshot: Snapshot, name: str) -> Iterator[Move]:
    action = profile.actions[name]
    if action.safe_state:
        move, signed = (
            move_of(profile, name, action.safe_state.set),
            ProposalContext(role=action.proposers[0], approved=True),
        )
        # Responses are sought only while the plant is heading out, so a hazard that has a cause is coming.
        is_offered = any(
            is_safe_state(profile, snapshot, move, h, is_foreseen=may_be_foreseen(profile, snapshot, h))
            for h in profile.hazards
        )
        if is_offered and not any(check_safe_state(profile, snapshot, signed, move, in_procedure=False)):
            yield move


def _has_grounds(profile: Profile, snapshot: Snapshot, action: str) -> bool:
    """A hazard that is ruled out for now counts as grounds, since a wait that goes wrong brings it on."""
    as_response = any(
        all(
            finding.code is Code.HAZARD_NOT_ACTIVE and state_of(snapshot, name).active is False
            for finding in (
                *check_grounds(profile, snapshot, name, cause),
                *check_response(profile, snapshot, [action], name, cause),
            )
        )
        for name, hazard in profile.hazards.items()
        for cause in hazard.causes
    )
    return as_response or any(not any(check_routine(profile, snapshot, action, t)) for t in profile.targets)


def _is_within_reach(profile: Profile, snapshot: Snapshot, move: Move) -> bool:
    reaches = {name: reach(profile, snapshot, move.action, name) for name in move.values}
    return all(low <= move.values[name] <= high for name, (low, high) in reaches.items())


def _moves(profile: Profile, snapshot: Snapshot, name: str) -> Iterator[Move]:
    action = profile.actions[name]
    if action.typical:
        yield move_of(profile, name, action.typical)
    for actuator in action.actuators:
        low, high = reach(profile, snapshot, name, actuator)
        spread = [min(low + share * (high - low), high) for share in SHARES_OF_REACH]
        for value in profile.actuators[actuator].choices or spread:
            if value != reading_of(snapshot, actuator).value:
                yield Move(action=name, values={actuator: value})
