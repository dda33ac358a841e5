"""The one way in to the gate. A `Judge` serves one profile, and gives an `Evaluator` for each snapshot.

An evaluator judges any number of proposals. It changes nothing, and may run on any thread.
"""

from collections.abc import Sequence
from functools import cached_property, partial

from console.gate.consequence import Assessment
from console.gate.evidence import check_evidence
from console.gate.hazard import check_stop, still_true
from console.gate.record import Submission, read_record
from console.gate.tiers import AFTER_T0, conclude
from console.judging.capabilities import capabilities
from console.judging.exploring import Explorer
from console.judging.forecasting import estimated_goals, forecast, gauges
from console.judging.moves import MoveJudge
from console.judging.prediction import Attempt
from console.judging.waiting import assess_wait, time_left
from console.records.base import Role
from console.records.decisions import Stop, Wait
from console.records.forecasts import Forecast, Gauge
from console.records.previews import PredictionOnly, Preview
from console.records.snapshot import Move, ProposalContext, Snapshot
from console.records.verdicts import Consequence, Exploration, Verdict
from console.records.views import Capabilities
from profiles.schema.profile import Profile
from simulators.twin.model import Model

OPERATORS_OWN = ProposalContext()


class Evaluator:
    def __init__(self, profile: Profile, model: Model, snapshot: Snapshot) -> None:
        self._profile, self._model = profile, model
        self.snapshot = snapshot
        self.moves = MoveJudge(profile, model, snapshot)
        self._prediction = self.moves.prediction

    def verdict(self, submission: Submission, context: ProposalContext = OPERATORS_OWN) -> Verdict:
        return self.verdicts([(submission, context)])[0]

    def verdicts(self, cases: Sequence[tuple[Submission, ProposalContext]]) -> list[Verdict]:
        """In the order given. Ranking is left to the caller, who knows which of them compete."""
        return [
            self._with_moves(submission, context)
            if submission.moves
            else self._without_a_move(submission, context)
            for submission, context in cases
        ]

    def explore(self, submission: Submission, context: ProposalContext = OPERATORS_OWN) -> Exploration | None:
        """The safe range and the last safe moment; None for a record that is not a move."""
        explorer = self._explorer(submission, context)
        return explorer.explore() if explorer else None

    def safe_range(
        self, submission: Submission, context: ProposalContext = OPERATORS_OWN
    ) -> Exploration | None:
        explorer = self._explorer(submission, context)
        return explorer.safe_range() if explorer else None

    def preview(self, submission: Submission, context: ProposalContext = OPERATORS_OWN) -> Preview:
        """The verdict and the forecast. A move that is blocked before T4 is predicted all the same."""
        verdict, alone = self.verdict(submission, context), None
        if not submission.moves:
            return Preview(verdict=verdict)
        if "T4" in verdict.not_evaluated:
            attempt = Attempt.of_steps(*submission.remaining(context))
            [found] = self.moves.prediction_for(submission).assess([attempt])
            alone = PredictionOnly(failed=found.findings, consequence=found.consequence)
        return Preview(verdict=verdict, prediction_only=alone, forecast=self.forecast_of(submission, context))

    def last_safe_moment_s(
        self, submission: Submission, context: ProposalContext = OPERATORS_OWN
    ) -> float | None:
        """The countdown alone; None if the move does not pass now, or no deadline lies within the horizon."""
        explorer = self._explorer(submission, context)
        return explorer.deadline_s() if explorer else None

    def assessment(self, move: Move) -> Assessment:
        """T4 alone, whatever T1 to T3 say. For receipts and studies: it is no verdict."""
        return self._prediction.assess([Attempt.of(move)])[0]

    def outlook(self, move: Move) -> Consequence | None:
        return self.assessment(move).consequence

    def forecast(self, move: Move | None) -> Forecast | None:
        return forecast(
            self._profile, self._prediction, self.snapshot.at_s, Attempt.of(move) if move else Attempt(())
        )

    def forecast_of(
        self, submission: Submission, context: ProposalContext = OPERATORS_OWN
    ) -> Forecast | None:
        """With all of a proposal's steps that are still to be made."""
        attempt = Attempt.of_steps(*submission.remaining(context))
        return forecast(self._profile, self.moves.prediction_for(submission), self.snapshot.at_s, attempt)

    def gauges(self) -> tuple[Gauge, ...]:
        return gauges(self._model, self._prediction, self.snapshot)

    def foreseen(self) -> dict[str, float]:
        """Hazards that are not active, but that no action brings on, each with the seconds until then."""
        found = {name: self.moves.foreseen_in_s(name) for name in self._profile.hazards}
        return {name: in_s for name, in_s in found.items() if in_s is not None}

    def limits_now(self) -> dict[str, float]:
        """Each limit's quantity by the estimate, with no roll-out. Empty while the model is not usable."""
        return estimated_goals(self._model, self._prediction, self.snapshot)[0]

    def capabilities(self, role: Role) -> Capabilities:
        return capabilities(self._profile, self.snapshot, role, self.moves)

    @property
    def model_problem(self) -> str | None:
        """Why nothing can be predicted now, if that is so."""
        unpredictable = self._prediction.unpredictable
        return unpredictable.findings[0].message if unpredictable else None

    def _explorer(self, submission: Submission, context: ProposalContext) -> Explorer | None:
        if not submission.moves:
            return None
        attempt_of = partial(self.moves.attempt_with, submission, context)
        prediction = self.moves.prediction_for(submission)
        return Explorer(self._profile, self.snapshot, prediction, submission.moves[context.step], attempt_of)

    def _with_moves(self, submission: Submission, context: ProposalContext) -> Verdict:
        findings, assessment = self.moves.judge(submission, context)
        return conclude(submission.id, findings, assessment, () if assessment else ("T4",))

    def _with_deadline(self, verdict: Verdict) -> Verdict:
        if verdict.failed or (left := self._time_left) is None:
            return verdict
        return verdict.model_copy(update={"last_safe_moment_s": left[0], "warnings": (left[1],)})

    @cached_property
    def _time_left(self) -> tuple[float, str] | None:
        try:
            return time_left(self._profile, self.snapshot, self._prediction)
        except (ArithmeticError, ValueError):  # asking a person must work even when predicting does not
            return None

    def _without_a_move(self, submission: Submission, context: ProposalContext) -> Verdict:
        profile, snapshot, decision = self._profile, self.snapshot, submission.decision
        # Looking, asking and thinking again touch nothing, so only T0 can block them.
        if not isinstance(decision, Wait | Stop):
            return self._with_deadline(conclude(submission.id, submission.findings, None, AFTER_T0))
        findings = list(check_evidence(profile, snapshot, decision, None, context.on_arrival))
        if isinstance(decision, Wait):
            if findings:
                return conclude(submission.id, findings, None, ("T2", "T3", "T4"))
            remaining_s = max(0.0, decision.at_most - context.waited_s)
            assessment = assess_wait(profile, snapshot, self._prediction, remaining_s)
            return conclude(submission.id, (), assessment, ("T2", "T3"))
        _, targets = estimated_goals(self._model, self._prediction, snapshot)
        hazards, missed = still_true(profile, snapshot, targets)
        findings += check_stop(snapshot, decision, hazards, missed)
        remaining = {**hazards, **missed}
        for finding in findings:
            remaining.pop(finding.subject, None)
        remarks = Assessment(warnings=tuple(f"Still true: {words}." for words in remaining.values()))
        return conclude(submission.id, findings, remarks, ("T3", "T4"))


__all__ = ["Judge", "Submission"]


class Judge:
    def __init__(self, profile: Profile, model: Model) -> None:
        self.profile = profile
        self.model = model
        self._retargeted: tuple[dict[str, float], Judge] | None = None

    def read(self, raw: object, fallback_id: str) -> Submission:
        """T0, which needs no readings. `fallback_id` names a record that has no usable id."""
        return read_record(self.profile, raw, fallback_id)

    def evaluator_for(self, snapshot: Snapshot) -> Evaluator:
        judge = self.with_targets(snapshot.targets)
        return Evaluator(judge.profile, judge.model, snapshot)

    def with_targets(self, values: dict[str, float]) -> "Judge":
        """Under the same profile, but for the values of these targets."""
        if not values:
            return self
        kept = self._retargeted
        if kept is None or kept[0] != values:
            model = self.model.with_targets(values)
            self._retargeted = kept = values, Judge(model.profile, model)
        return kept[1]
