"""T4 for a wait: doing nothing must be safe, or some response must still pass when the wait is over."""

from collections.abc import Iterator

from console.gate.authority import reach
from console.gate.consequence import Assessment
from console.gate.hazard import not_ruled_out, state_of
from console.gate.moves import reading_of, same_move
from console.gate.record import move_of
from console.judging.exploring import last_safe_delay_s, longest_horizon_s
from console.judging.prediction import Attempt, Prediction
from console.records.codes import Code
from console.records.snapshot import Move, Snapshot
from console.records.verdicts import Finding
from profiles.durations import spoken
from profiles.schema.profile import Profile

SHARES_OF_REACH = (0.0, 0.25, 0.5, 0.75, 1.0)


def assess_wait(profile: Profile, snapshot: Snapshot, prediction: Prediction, wait_s: float) -> Assessment:
    idle = prediction.assess([Attempt(())])[0]
    if not idle.findings or idle.consequence is None:
        return Assessment(idle.findings, idle.warnings, idle.consequence)
    threatened = {finding.subject for finding in idle.findings}

    def rescuing(moves: list[Move], delay_s: float) -> list[Move]:
        assessed = prediction.assess([Attempt.of(move, delay_s) for move in moves])
        return [move for move, outcome in zip(moves, assessed, strict=True) if _saves(outcome, threatened)]

    threat = idle.findings[0]
    responses = rescuing(list(_responses(profile, snapshot)), 0.0)
    if responses and wait_s < longest_horizon_s(profile) and rescuing(responses, wait_s):
        return Assessment(warnings=(f"If nothing is done, {threat.message}",), consequence=idle.consequence)
    if responses:
        last_s = last_safe_delay_s(wait_s, lambda delays_s: [bool(rescuing(responses, d)) for d in delays_s])
        lead = f"The last safe moment is in {spoken(min(last_s, wait_s))}, and the wait is {spoken(wait_s)}."
    else:
        lead = "No listed response would keep the plant inside even now, so ask a person instead of waiting."
    finding = Finding.of(Code.UNSAFE_DELAY, threat.subject, f"{lead} If nothing is done, {threat.message}")
    return Assessment((finding,), consequence=idle.consequence)


def _saves(outcome: Assessment, threatened: set[str]) -> bool:
    """A move that has no path to a threatened limit passes T4, but it is no reason to wait."""
    limits = outcome.consequence.limits if outcome.consequence else ()
    return not outcome.findings and not any(o.failing for o in limits if o.limit in threatened)


def _responses(profile: Profile, snapshot: Snapshot) -> Iterator[Move]:
    """Moves that could follow the wait. One blocked on evidence counts: its repair may be awaited."""
    suited = {
        action
        for hazard in not_ruled_out(profile, snapshot) or profile.hazards
        for name, cause in profile.hazards[hazard].causes.items()
        if state_of(snapshot, hazard).causes.get(name) is not False
        for action in cause.responses
    }
    if not not_ruled_out(profile, snapshot):
        suited |= {action for target in profile.targets.values() for action in target.responses}
    for action in (name for name in profile.actions if name in suited):
        for move in _moves(profile, snapshot, action):
            spent = any(same_move(profile, move, failed) for failed in snapshot.failed_moves)
            if not spent and not move.values.keys() & snapshot.held.keys():
                yield move


def _moves(profile: Profile, snapshot: Snapshot, name: str) -> Iterator[Move]:
    action = profile.actions[name]
    reaches = {actuator: reach(profile, snapshot, name, actuator) for actuator in action.actuators}
    if action.typical:
        typical = move_of(profile, name, action.typical)
        if all(reaches[n][0] <= value <= reaches[n][1] for n, value in typical.values.items()):
            yield typical
    for actuator, (low, high) in reaches.items():
        for value in profile.actuators[actuator].choices or [low + s * (high - low) for s in SHARES_OF_REACH]:
            if value != reading_of(snapshot, actuator).value:
                yield Move(action=name, values={actuator: value})
