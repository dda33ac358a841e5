"""The verdicts on show, how a fresh one takes the place of the last, and which are worth recording."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from console.gate.moves import reading_of
from console.journal.proposal_state import ProposalState
from console.journal.state import JournalState
from console.judging import ENGINE
from console.judging.evaluator import Submission
from console.records import facts
from console.records.snapshot import ProposalContext
from console.records.verdicts import Verdict
from console.station.core.evaluation import Evaluation
from console.station.core.ledger import Transaction
from console.station.core.plant import Moment, Plant, positions_in
from console.station.core.scheduler import Lane
from console.station.core.wording import verdict_in_words
from profiles.schema.profile import Profile

UNBLOCK_AFTER_S = 2.0
# A proposal on the edge of a limit may pass and fail by turns. Past this many verdicts, they are spaced out.
VERDICTS_AT_ONCE, VERDICTS_APART_S = 8, 60.0


@dataclass(frozen=True, slots=True)
class Passing:
    """An on-delay: what was blocked passes once it has done so for UNBLOCK_AFTER_S without a break."""

    since_s: float | None = None
    is_settled: bool = False

    def after(self, passes: bool, at_s: float) -> "Passing":
        since_s = at_s if self.since_s is None else self.since_s
        return Passing(since_s, at_s - since_s >= UNBLOCK_AFTER_S) if passes else Passing()


@dataclass(slots=True)
class LiveVerdict:
    shown: Evaluation
    latest: Evaluation  # not the one shown while a blocked proposal has yet to pass for long enough
    passing: Passing = Passing()


class LiveVerdicts:
    def __init__(self, plant: Plant, state: JournalState) -> None:
        self._plant, self._state = plant, state
        self.entries: dict[int, LiveVerdict] = {}
        self._submissions: dict[int, tuple[Profile, Submission]] = {}

    def submission(self, proposal: ProposalState) -> Submission:
        """Its record, as the present profile reads it."""
        profile, submission = self._submissions.get(proposal.number, (None, None))
        if submission is None or profile is not self._plant.profile:
            submission = self._plant.judge.read(proposal.proposed.record, proposal.proposed.id)
            self._submissions[proposal.number] = self._plant.profile, submission
        return submission

    def procedures_under_way(self, apart_from: ProposalState | None = None) -> tuple[str, ...]:
        begun = (c for c in self._state.unfinished.values() if c.proposed.procedure and c is not apart_from)
        return tuple(
            str(proposal.proposed.procedure) for proposal in begun if proposal.step or not proposal.is_live
        )

    def context(self, proposal: ProposalState) -> ProposalContext:
        is_timed = proposal.proposed.decision in ("wait", "plan")
        return ProposalContext(
            role=proposal.proposed.proposer.role,
            approved=proposal.state == "approved",
            on_arrival=proposal.proposed.on_arrival,
            step=proposal.step if proposal.step < len(self.submission(proposal).moves) else 0,
            procedures_under_way=self.procedures_under_way(apart_from=proposal),
            waited_s=max(0.0, self._plant.now_s - proposal.step_since_s) if is_timed else 0.0,
        )

    def begin(
        self, asked: Sequence[tuple[Submission, ProposalContext]], lane: Lane
    ) -> tuple[Moment, Awaitable[list[Evaluation]]]:
        """Take the plant as it is now. By the time that the verdicts come, the state may have moved on."""
        plant, profile = self._plant, self._plant.profile
        cited = {name for submission, _ in asked for name in submission.cited}
        for action in (profile.actions[move.action] for submission, _ in asked for move in submission.moves):
            writable = (profile.actuators[name].writable_when for name in action.actuators)
            plant.rely_on((), (action.permitted_when, *action.requires, *writable))
        plant.rely_on(cited, ())
        moment = plant.moment(cited)
        return moment, plant.predict(
            lane,
            lambda evaluator: [
                Evaluation(verdict, *each, profile, evaluator.snapshot, moment.freshness)
                for verdict, each in zip(evaluator.verdicts(asked), asked, strict=True)
            ],
            moment,
        )

    async def evaluate(self, proposals: Sequence[ProposalState], lane: Lane) -> list[Evaluation]:
        return await self.begin(
            [(self.submission(proposal), self.context(proposal)) for proposal in proposals], lane
        )[1]

    def verdict(self, proposal: ProposalState) -> Verdict:
        """What to show. A closed proposal keeps its last recorded one."""
        if proposal.is_live and (entry := self.entries.get(proposal.number)):
            return entry.shown.verdict
        if proposal.judged is None:
            raise LookupError(f"Proposal {proposal.number} has no verdict. Run `plantgate journal verify`.")
        return proposal.judged.verdict

    def judged_s(self, proposal: ProposalState) -> float:
        """The plant time of the readings behind that verdict."""
        entry = self.entries.get(proposal.number) if proposal.is_live else None
        return entry.shown.snapshot.at_s if entry else proposal.judged_s

    def fits(self, proposal: ProposalState, evaluation: Evaluation) -> bool:
        """Whether it is a verdict on this proposal as it stands, however old its readings."""
        return (
            evaluation.profile is self._plant.profile
            and evaluation.context.approved == (proposal.state == "approved")
            and (evaluation.context.step == proposal.step or not evaluation.submission.moves)
        )

    def is_outdated(self, proposal: ProposalState) -> bool:
        entry = self.entries.get(proposal.number)
        return proposal.is_live and (entry is None or not self.fits(proposal, entry.latest))

    def is_superseded(self, proposal: ProposalState, evaluation: Evaluation) -> bool:
        """Whether it no longer fits, or newer readings have given another outcome."""
        latest = entry.latest if (entry := self.entries.get(proposal.number)) else evaluation
        differs = (
            latest.freshness > evaluation.freshness and latest.verdict.outcome != evaluation.verdict.outcome
        )
        return differs or not self.fits(proposal, evaluation)

    def enter(
        self,
        transaction: Transaction,
        proposal: ProposalState,
        evaluation: Evaluation,
        *,
        at_execution: bool = False,
    ) -> Evaluation | None:
        """Record what changed, and give the evaluation now on show. None if this one has been overtaken."""
        last = self.entries.get(proposal.number)
        is_older = last is not None and evaluation.freshness < last.latest.freshness
        if not proposal.is_live or not self.fits(proposal, evaluation) or (is_older and not at_execution):
            return None
        entry = _next_entry(proposal, last, evaluation)
        was_blocked = last is not None and last.shown.is_blocked and self.fits(proposal, last.shown)
        # The last verdict counts too: it may have come while nothing could be recorded.
        lapses = proposal.state == "approved" and (evaluation.is_blocked or was_blocked)
        if at_execution or lapses or (entry.shown is evaluation and _is_news(proposal, evaluation)):
            transaction.add(
                facts.Judged(**judged_fields(evaluation, transaction), at_execution=at_execution), proposal
            )
        if lapses:
            transaction.add(
                facts.ApprovalLapsed(reason="The proposal was blocked in the meantime."), proposal
            )
        transaction.afterwards.append(partial(self.entries.__setitem__, proposal.number, entry))
        return entry.shown

    def show(self, proposal: ProposalState, evaluation: Evaluation) -> None:
        self.entries[proposal.number] = LiveVerdict(evaluation, evaluation)

    def forget(self) -> None:
        state = self._state
        self.entries = {n: entry for n, entry in self.entries.items() if n in state.unfinished}
        self._submissions = {n: read for n, read in self._submissions.items() if n in state.proposals}


def judged_fields(evaluation: Evaluation, transaction: Transaction) -> dict[str, Any]:
    """For a fact that replay can reproduce."""
    profile, snapshot = evaluation.profile, evaluation.snapshot
    moved = evaluation.move.values if evaluation.move else ()
    return {
        "verdict": evaluation.verdict,
        "standing": evaluation.context,
        "profile": profile.digest,
        "snapshot": transaction.store(snapshot.model_dump_json()),
        "seed": profile.consequence.seed,
        "engine": ENGINE,
        "stood": positions_in(profile, {name: reading_of(snapshot, name).trusted for name in moved}),
        "detail": verdict_in_words(evaluation.verdict),
    }


def _next_entry(proposal: ProposalState, last: LiveVerdict | None, evaluation: Evaluation) -> LiveVerdict:
    if evaluation.is_blocked or last is None or not last.shown.is_blocked:
        return LiveVerdict(evaluation, evaluation)
    is_first = last.shown.profile is not evaluation.profile or last.shown.context.step != proposal.step
    passing = last.passing.after(True, evaluation.snapshot.at_s)
    return (
        LiveVerdict(evaluation, evaluation)
        if is_first or passing.is_settled
        else LiveVerdict(last.shown, evaluation, passing)
    )


def _is_news(proposal: ProposalState, evaluation: Evaluation) -> bool:
    """While the outcome stays the same, only a check that has not failed before is news."""
    last, verdict, context = proposal.judged, evaluation.verdict, evaluation.context
    if last is None or (last.profile, last.standing.step) != (evaluation.profile.digest, context.step):
        return True
    differs = _gist(last.verdict) != _gist(verdict) or not verdict.grounds <= proposal.grounds_recorded
    is_spaced = (
        proposal.verdicts < VERDICTS_AT_ONCE
        or evaluation.snapshot.at_s - proposal.judged_s >= VERDICTS_APART_S
    )
    return differs and (is_spaced or last.standing.approved != context.approved)


def _gist(verdict: Verdict) -> tuple[str, bool]:
    return verdict.outcome, getattr(verdict, "undo_by_s", None) is None
