"""Brings a closed proposal back, as a new one, when its condition for looking again comes true."""

from functools import partial
from typing import NamedTuple

from console.journal.proposal_state import ProposalState
from console.records import facts
from console.records.facts import STATION, LookAgain
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.proposals import receipts
from console.station.proposals.arrivals import Arrival, Arrivals
from console.station.proposals.live_verdicts import LiveVerdicts, Passing

CHECKS_APART_S = 1.0
REFRESHES_BETWEEN_TRIALS = 30  # of one that only a roll-out can clear, while nothing else changes


class _Trial(NamedTuple):
    at_s: float
    conditions: int
    passing: Passing


class Reproposal:
    def __init__(self, plant: Plant, ledger: Ledger, verdicts: LiveVerdicts, arrivals: Arrivals) -> None:
        self._plant, self._ledger, self._verdicts, self._arrivals = plant, ledger, verdicts, arrivals
        self._trials: dict[int, _Trial] = {}
        self._next_s = -float("inf")

    async def run(self) -> None:
        if self._plant.now_s < self._next_s:
            return
        self._next_s = self._plant.now_s + max(CHECKS_APART_S, self._plant.link.speed / 4)
        watched = self._ledger.state.watched(self._plant.now_s)
        self._trials = {c.number: self._trials[c.number] for c in watched if c.number in self._trials}
        for proposal in watched:
            if (
                proposal.receipt
                and not self._is_overtaken(proposal)
                and await self._is_due(proposal, proposal.receipt.look_again)
            ):
                arrival = await self._arrivals.receive(
                    proposal.proposed.proposer, proposal.proposed.record, "routine", proposal
                )
                arrival = await self._arrivals.with_outlook(arrival, "routine")
                await self._ledger.commit(partial(self._bring_back, proposal, arrival))

    def _is_overtaken(self, proposal: ProposalState) -> bool:
        """The move, or a larger one, has been made since. Brought back, it would do nothing or undo that."""
        plant, wanted = self._plant, proposal.move.values if proposal.move else {}
        found = plant.positions(wanted)

        def is_reached(name: str) -> bool:
            value, now = wanted[name], found[name]
            is_passed = (value - proposal.stood.get(name, value)) * (now - value) > 0
            return not plant.differs(name, now, value) or (
                is_passed and not plant.profile.actuators[name].choices
            )

        return bool(wanted) and all(name in found and is_reached(name) for name in wanted)

    async def _is_due(self, proposal: ProposalState, condition: LookAgain) -> bool:
        if condition.at_s is not None:
            return self._plant.now_s >= condition.at_s
        if condition.rule:
            try:
                return self._plant.truth(self._plant.profile.rule(condition.rule)) is True
            except ValueError:
                return False  # a newer profile no longer has its tags
        if condition.hazard and (change := self._ledger.state.hazards.get(condition.hazard)):
            return change[1].now == "active" and change[0].number > proposal.receipt_fact
        return condition.passes is not None and await self._passes(proposal, condition.passes)

    async def _passes(self, proposal: ProposalState, tier: str) -> bool:
        last = self._trials.get(proposal.number)
        if (
            last
            and last.passing.since_s is None
            and self._plant.now_s - last.at_s < REFRESHES_BETWEEN_TRIALS * self._plant.refresh_s
            and last.conditions == self._plant.freshness.conditions
        ):
            return False
        [evaluation] = await self._verdicts.evaluate([proposal], "routine")
        at_s = evaluation.snapshot.at_s
        passing = (last.passing if last else Passing()).after(receipts.passes(evaluation.verdict, tier), at_s)
        self._trials[proposal.number] = _Trial(at_s, evaluation.freshness.conditions, passing)
        return passing.is_settled

    def _bring_back(self, proposal: ProposalState, arrival: Arrival, transaction: Transaction) -> None:
        proposed = arrival.proposed
        twins = (
            c.number
            for c in self._ledger.state.live()
            if c.proposed.moves and c.proposed.moves == proposed.moves
        )
        number = next(twins, None) or self._arrivals.admit(transaction, arrival, STATION)
        reason = f"its condition for looking again came true. It is back as proposal {number}."
        transaction.add(facts.Returned(reason=reason, returned_as=number), proposal)
