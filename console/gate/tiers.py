"""Runs the tiers and gives the verdict. Nothing compensates for a failed tier."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from console.gate.authority import check_authority
from console.gate.consequence import Assessment
from console.gate.evidence import check_evidence
from console.gate.hazard import (
    check_grounds,
    check_response,
    check_restore,
    check_routine,
    state_of,
    unanswered_rivals,
)
from console.gate.plans import as_each_step_finds_it, left_alone_s
from console.gate.record import Submission
from console.records.codes import CURED_BY_APPROVAL, Code, Tier
from console.records.decisions import Decision, Plan, RunProcedure
from console.records.snapshot import Move, ProposalContext, Snapshot
from console.records.verdicts import Blocked, Eligible, Finding, NeedsApproval, Verdict
from profiles.schema.goals import Cause
from profiles.schema.profile import Profile

AFTER_T0: tuple[Tier, ...] = ("T1", "T2", "T3", "T4")


def check_steps(
    profile: Profile,
    snapshot: Snapshot,
    submission: Submission,
    context: ProposalContext,
    *,
    is_foreseen: bool = False,
) -> Iterator[Finding]:
    """T1 to T3, which all run whatever the others find. T2 judges a plan or a procedure as a whole.

    A procedure's later steps may need what its earlier ones bring about, so each is checked in its turn.
    """
    if (decision := submission.decision) is None:
        yield from submission.findings
        return
    in_procedure, (moves, after_s) = isinstance(decision, RunProcedure), submission.remaining(context)
    found: dict[tuple[Code, str], Finding] = {}
    still_s = partial(left_alone_s, submission, context)
    steps = zip(moves, as_each_step_finds_it(profile, snapshot, moves, after_s, still_s), strict=True)
    for ahead, (move, then) in enumerate(islice(steps, 1 if in_procedure else None)):
        own = [
            *check_evidence(profile, snapshot, decision, move, context.on_arrival),
            *_check_purpose(profile, then, decision, move),
            *check_authority(profile, then, context, move, in_procedure=in_procedure),
        ]
        for finding in own:
            lead = f"Step {context.step + ahead + 1}: " if ahead else ""
            found.setdefault(
                (finding.code, finding.subject),
                finding.model_copy(update={"message": lead + finding.message}),
            )
    whole = _check_hazard(profile, snapshot, submission, context, decision, is_foreseen)
    yield from sorted((*found.values(), *whole), key=lambda finding: finding.tier)


def left_to_simulation(profile: Profile, snapshot: Snapshot, submission: Submission) -> dict[str, Cause]:
    """Rival causes that the actions do not suit, but that the model has terms for."""
    decision, actions = submission.decision, [move.action for move in submission.moves]
    if decision is None or decision.hazard is None:
        return {}
    causes = profile.hazards[decision.hazard].causes
    rivals = unanswered_rivals(profile, snapshot, actions, decision.hazard, decision.cause)
    return {name: causes[name] for name in rivals if causes[name].modelled_by}


def _check_purpose(profile: Profile, snapshot: Snapshot, decision: Decision, move: Move) -> Iterator[Finding]:
    if decision.restore:
        yield from check_restore(profile, snapshot, move, decision.restore)
    elif decision.objective:
        yield from check_routine(profile, snapshot, move.action, decision.objective)


def _check_hazard(
    profile: Profile,
    snapshot: Snapshot,
    submission: Submission,
    context: ProposalContext,
    decision: Decision,
    is_foreseen: bool,
) -> Iterator[Finding]:
    if (name := decision.hazard) is None:
        return
    # Its first step may well clear the hazard, so what is under way keeps the grounds that it began on.
    if context.step == 0:
        yield from check_grounds(profile, snapshot, name, decision.cause, is_foreseen=is_foreseen)
    actions = [move.action for move in submission.moves]
    for finding in check_response(profile, snapshot, actions, name, decision.cause):
        is_kept = context.step > 0 and isinstance(decision, Plan) and finding.code is Code.RESPONSE_UNSUITED
        yield from () if is_kept else (finding,)
    if context.approved:
        return
    for rival in left_to_simulation(profile, snapshot, submission):
        message = f"The rival cause {rival} is not ruled out. Only T4 covers it, so a supervisor must agree."
        yield Finding.of(Code.APPROVAL_REQUIRED, rival, message)
    if is_foreseen and profile.hazards[name].escalate and state_of(snapshot, name).active is False:
        yield Finding.of(Code.ESCALATION_REQUIRED, name, f"Every move against {name} needs a supervisor.")


def lacks_only_approval(findings: Sequence[Finding]) -> bool:
    """True also when nothing failed. T4 runs in both cases, so that a supervisor sees the consequence."""
    return all(finding.code in CURED_BY_APPROVAL for finding in findings)


def conclude(
    proposal: str, findings: Sequence[Finding], assessment: Assessment | None, not_evaluated: tuple[Tier, ...]
) -> Verdict:
    last = assessment or Assessment()
    failed = (*findings, *last.findings)
    common = {
        "proposal": proposal,
        "failed": failed,
        "not_evaluated": not_evaluated,
        "warnings": last.warnings,
        "consequence": last.consequence,
    }
    if not failed:
        return Eligible.model_validate({**common, "score": last.score, "undo_by_s": last.undo_by_s})
    if lacks_only_approval(failed):
        return NeedsApproval.model_validate({**common, "undo_by_s": last.undo_by_s})
    return Blocked.model_validate({**common, "first_failed_tier": min(finding.tier for finding in failed)})
