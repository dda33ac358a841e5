"""Judges live proposals again as the plant moves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from console.journal.proposal_state import ProposalState
from console.records.refusals import Unavailable
from console.station.accounts.presence import Attendance
from console.station.core.evaluation import Evaluation
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.core.scheduler import Lane, Scheduler
from console.station.proposals import receipts
from console.station.proposals.live_verdicts import LiveVerdicts

BATCH = 12
REST_PER_SECOND_WORKED = 3.0  # refreshing alone takes at most a quarter of the time
ON_SCREEN_WEIGHT = 4.0


@dataclass
class Rejudging:
    plant: Plant
    ledger: Ledger
    verdicts: LiveVerdicts
    attendance: Attendance
    scheduler: Scheduler
    _rested_at_s: float = 0.0

    async def run(self) -> None:
        while batch := self._due()[:BATCH]:
            began_s = self.scheduler.real_s()
            await self.refresh(batch, "routine")
            ended_s = self.scheduler.real_s()
            self._rested_at_s = ended_s + REST_PER_SECOND_WORKED * (ended_s - began_s)

    async def refresh(self, proposals: Sequence[ProposalState], lane: Lane) -> None:
        judged = list(zip(proposals, await self.verdicts.evaluate(proposals, lane), strict=True))
        try:
            await self.ledger.commit(partial(self._enter, judged))
        except Unavailable:
            for proposal, evaluation in judged:
                # When the journal cannot be written, a block must still reach the screen.
                if evaluation.is_blocked and self.verdicts.fits(proposal, evaluation):
                    self.verdicts.show(proposal, evaluation)
            raise

    async def catch_up(self, proposals: Iterable[ProposalState]) -> None:
        """Nobody is shown a verdict that was for another profile, step or approval."""
        proposals = list(proposals)
        while outdated := [proposal for proposal in proposals if self.verdicts.is_outdated(proposal)]:
            try:
                await self.refresh(outdated[:BATCH], "arrivals")
            except Unavailable:
                return

    def _enter(self, judged: list[tuple[ProposalState, Evaluation]], transaction: Transaction) -> None:
        for proposal, evaluation in judged:
            if shown := self.verdicts.enter(transaction, proposal, evaluation):
                receipts.note_return(transaction, proposal, shown.verdict)

    def _due(self) -> list[ProposalState]:
        """Those that something has happened to, then the stalest. Those on a screen go first."""
        plant, state = self.plant, self.ledger.state
        is_rested = self.scheduler.real_s() >= self._rested_at_s
        on_screen = self.attendance.on_screen()
        due = []
        for proposal in state.live():
            entry = self.verdicts.entries.get(proposal.number)
            age_s = plant.seen_s - entry.latest.snapshot.at_s if entry else 0.0
            pressing = (
                entry is None
                or self.verdicts.is_outdated(proposal)
                or entry.latest.freshness.conditions != plant.freshness.conditions
                or (entry.passing.since_s is not None and age_s >= min(1.0, plant.refresh_s))
            )
            if pressing or (is_rested and age_s >= plant.refresh_s):
                watched = proposal.number in on_screen or proposal.state == "approved"
                weight = ON_SCREEN_WEIGHT if watched else 1.0
                due.append((not pressing, pressing and not watched, -age_s * weight, proposal.number))
        return [state.proposals[number] for *_, number in sorted(due)]
