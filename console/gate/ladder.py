"""Climbs the tiers and gives the verdict. Nothing compensates for a failed tier."""

from collections.abc import Iterator, Sequence

from console.gate.authority import check_authority
from console.gate.consequence import Assessment
from console.gate.evidence import check_evidence
from console.gate.hazard import check_response, check_routine
from console.records.codes import CURED_BY_APPROVAL, Tier
from console.records.decisions import Decision, RunProcedure
from console.records.snapshot import Move, Snapshot, Standing
from console.records.verdicts import Blocked, Eligible, Finding, NeedsApproval, Verdict
from profiles.schema.profile import Profile

AFTER_T0: tuple[Tier, ...] = ("T1", "T2", "T3", "T4")


def check_move(
    profile: Profile, snapshot: Snapshot, decision: Decision, standing: Standing, move: Move
) -> Iterator[Finding]:
    """T1 to T3, which all run whatever the others find."""
    yield from check_evidence(profile, snapshot, decision, move, standing.on_arrival)
    if decision.hazard:
        yield from check_response(profile, snapshot, move.action, decision.hazard, decision.cause)
    else:
        yield from check_routine(profile, snapshot, move.action, str(decision.objective))
    yield from check_authority(
        profile, snapshot, standing, move, in_procedure=isinstance(decision, RunProcedure)
    )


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
