"""A move to values that the site has shown to be safe in any state. Ignorance never blocks it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from console.gate.authority import check_history, check_permission
from console.gate.consequence import Assessment
from console.gate.evidence import check_health
from console.gate.hazard import state_of
from console.gate.moves import commands, same_move, truth_of
from console.gate.record import move_of
from console.gate.rescue import Flags, no_worse_than_no_action
from console.records.codes import Code
from console.records.snapshot import Move, ProposalContext, Snapshot
from console.records.verdicts import Finding
from profiles.schema.profile import Profile
from simulators.twin.rollout import Rollout

# T4 does not know. Every other finding of T4 is knowledge that the move does harm.
_IGNORANCE = frozenset(code for code in Code if code.tier == "T4") - {
    Code.ENVELOPE_BREACHED,
    Code.ENVELOPE_AT_RISK,
}


def is_safe_state(
    profile: Profile, snapshot: Snapshot, move: Move, hazard: str | None, *, is_foreseen: bool = False
) -> bool:
    """Exactly the declared values, against a hazard that lists the action and is coming or not ruled out."""
    declared = profile.actions[move.action].safe_state
    if declared is None or hazard is None or (state_of(snapshot, hazard).active is False and not is_foreseen):
        return False
    is_listed = any(move.action in cause.responses for cause in profile.hazards[hazard].causes.values())
    return is_listed and same_move(profile, move, move_of(profile, move.action, declared.set))


def check_safe_state(
    profile: Profile, snapshot: Snapshot, context: ProposalContext, move: Move, *, in_procedure: bool
) -> Iterator[Finding]:
    """In place of T1 to T3. The values are safe from anywhere, so no step or travel limit applies."""
    yield from check_health(
        snapshot, (name for command in commands(profile, move.values) for name in command)
    )
    unknown = {
        rule.text for rule in profile.actions[move.action].requires if truth_of(rule, snapshot) is None
    }
    for finding in check_permission(profile, snapshot, context, move.action, move.values):
        if finding.code is not Code.PRECONDITION_FAILED or finding.subject not in unknown:
            yield finding
    yield from check_history(profile, snapshot, context, move, in_procedure=in_procedure)
    if not context.approved:
        message = "This goes to the declared safe state without the usual checks, so it needs a supervisor."
        yield Finding.of(Code.APPROVAL_REQUIRED, move.action, message)


def is_no_worse(profile: Profile, trips: Sequence[int], run: Rollout, no_action: Rollout) -> Flags:
    """[side, member]. `trips` are the places of the trips that count.

    The model runs on past a trip as the plant never would. So for a plant that trips either way, the peaks
    say nothing, and the move is no worse if it brings neither the trip nor the breach any sooner.
    """
    trip_s, idle_trip_s = (each.trip_s[list(trips)].min(axis=0, initial=np.inf) for each in (run, no_action))
    trips_anyway = np.isfinite(trip_s) & (idle_trip_s > 0) & (trip_s >= idle_trip_s)
    breaks_anyway = (no_action.peak > 0) & (run.left_s >= no_action.left_s)
    return np.asarray(no_worse_than_no_action(profile, run, no_action) | (trips_anyway & breaks_anyway))


def cannot_predict(assessment: Assessment) -> bool:
    return bool(assessment.findings) and _IGNORANCE.issuperset(each.code for each in assessment.findings)


def on_its_basis(profile: Profile, move: Move, assessment: Assessment, waived: Finding) -> Assessment:
    """`assessment` asked only that it be no worse than no action. `waived` stopped it as an ordinary move."""
    declared = profile.actions[move.action].safe_state
    lead = f"As an ordinary move it is blocked: {waived.message}"
    if not cannot_predict(assessment):
        return replace(assessment, warnings=(f"This is a declared safe state. {lead}", *assessment.warnings))
    basis = f"Its effect cannot be predicted, so it rests on the stated basis: {declared and declared.basis}"
    return Assessment(warnings=(basis, lead))
