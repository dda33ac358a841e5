"""Judges a move, a plan or a procedure through every tier. Verdicts, help and the search all come here."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from console.gate.consequence import Assessment
from console.gate.evidence import stand_ins_in_words
from console.gate.hazard import may_be_foreseen
from console.gate.hazard_course import FORESEEN_SHARE
from console.gate.moves import truth_of
from console.gate.record import Submission
from console.gate.safe_state import check_safe_state, is_safe_state, on_its_basis
from console.gate.tiers import check_steps, lacks_only_approval, left_to_simulation
from console.judging.prediction import Attempt, Prediction
from console.records.decisions import RunProcedure
from console.records.snapshot import Move, ProposalContext, Snapshot
from console.records.verdicts import Finding
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.twin.model import Model
from simulators.twin.risk.mixture import Effort


class Judgement(NamedTuple):
    findings: tuple[Finding, ...]  # of T1 to T3
    assessment: Assessment | None  # None if T4 did not run

    @property
    def passes(self) -> bool:
        """Approval aside."""
        return self.assessment is not None and not self.assessment.findings


class MoveJudge:
    def __init__(self, profile: Profile, model: Model, snapshot: Snapshot) -> None:
        self._profile, self._snapshot = profile, snapshot
        self._predictions = cache(lambda rivals: Prediction(profile, model, snapshot, rivals))
        self.prediction: Prediction = self._predictions(())
        self._foreseen: dict[str, float | None] = {}

    def foreseen_in_s(self, hazard: str) -> float | None:
        """For an inactive hazard with a supported cause: when no action brings it on, or a breach."""
        if hazard not in self._foreseen:
            is_possible = may_be_foreseen(self._profile, self._snapshot, hazard)
            self._foreseen[hazard] = self.prediction.foreseen(hazard) if is_possible else None
        return self._foreseen[hazard]

    def prediction_for(self, submission: Submission) -> Prediction:
        """A rival cause that is left to simulation and cannot be read may be present."""
        rivals = left_to_simulation(self._profile, self._snapshot, submission).values()
        return self._predictions(tuple(r for r in rivals if truth_of(r.when, self._snapshot) is None))

    def judge(
        self,
        submission: Submission,
        context: ProposalContext,
        *,
        delay_s: float = 0.0,
        effort: Effort = Effort.ESTIMATE,
    ) -> Judgement:
        """From the context's step on, made `delay_s` later than it could be. It must have moves."""
        attempt, prediction = _attempt(submission, context), self.prediction_for(submission)
        attempt = attempt._replace(delay_s=attempt.delay_s + delay_s, effort=effort)
        findings, assessment = self.check(submission, context), None
        if lacks_only_approval(findings):
            [assessment] = prediction.assess([attempt])
            assessment = replace(assessment, warnings=(*assessment.warnings, *self._remarks(attempt.against)))
        usual = Judgement(findings, assessment)
        if usual.passes or (as_safe_state := self._check_safe_state(submission, context)) is None:
            return usual
        if not lacks_only_approval(as_safe_state):
            return Judgement(as_safe_state, None)
        failed = (*findings, *(assessment.findings if assessment else ()))
        waived = next(finding for finding in failed if not lacks_only_approval([finding]))
        [assessment] = prediction.assess([attempt._replace(only_no_worse=True)])
        return Judgement(
            as_safe_state, on_its_basis(self._profile, submission.moves[context.step], assessment, waived)
        )

    def attempt_with(self, submission: Submission, context: ProposalContext, move: Move) -> Attempt | None:
        """What T4 is asked with this move in the present one's place. None if it fails an earlier tier."""
        moves = list(submission.moves)
        moves[context.step] = move
        changed = replace(submission, moves=tuple(moves))
        if lacks_only_approval(self.check(changed, context)):
            return _attempt(changed, context)
        findings = self._check_safe_state(changed, context)
        is_safe = findings is not None and lacks_only_approval(findings)
        return _attempt(changed, context)._replace(only_no_worse=True) if is_safe else None

    def check(self, submission: Submission, context: ProposalContext) -> tuple[Finding, ...]:
        """T1 to T3, as an ordinary move."""
        hazard = submission.decision and submission.decision.hazard
        is_foreseen = bool(hazard and self.foreseen_in_s(hazard) is not None)
        return tuple(check_steps(self._profile, self._snapshot, submission, context, is_foreseen=is_foreseen))

    def is_safe_state(self, move: Move, hazard: str | None) -> bool:
        is_foreseen = bool(hazard and self.foreseen_in_s(hazard) is not None)
        return is_safe_state(self._profile, self._snapshot, move, hazard, is_foreseen=is_foreseen)

    def _check_safe_state(
        self, submission: Submission, context: ProposalContext
    ) -> tuple[Finding, ...] | None:
        """None unless every move that is left goes to a safe state."""
        profile, snapshot, decision = self._profile, self._snapshot, submission.decision
        moves, in_procedure = submission.moves[context.step :], isinstance(decision, RunProcedure)
        if not all(self.is_safe_state(move, decision.hazard if decision else None) for move in moves):
            return None
        checked = (check_safe_state(profile, snapshot, context, m, in_procedure=in_procedure) for m in moves)
        return tuple(dict.fromkeys(finding for each in checked for finding in each))

    def _remarks(self, hazard: str) -> Iterator[str]:
        yield from stand_ins_in_words(self._profile, self._snapshot)
        if hazard and (in_s := self.foreseen_in_s(hazard)) is not None:
            limits, when = self.prediction.limits_in_force, f"in {spoken(in_s)}" if in_s else "at any moment"
            broken = (name for name in limits if self.prediction.leaves_in_s(name, FORESEEN_SHARE) == in_s)
            what = next((f"{name} may pass its limit" for name in broken), "it may begin")
            yield f"{hazard} is not active yet. With no action {what} {when}."


def _attempt(submission: Submission, context: ProposalContext) -> Attempt:
    attempt, decision = Attempt.of_steps(*submission.remaining(context)), submission.decision
    return (
        attempt._replace(against=decision.hazard or "", keeps_away=decision.restore or "")
        if decision
        else attempt
    )
