"""A supervisor's counter-proposal: the escalated move with other values, judged like any other."""

from dataclasses import dataclass
from functools import partial

from console.journal.proposal_state import ProposalState
from console.records import facts
from console.records.codes import CURED_BY_APPROVAL
from console.records.facts import LookAgain
from console.records.refusals import Conflict, Unusable
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.operator_commands import OperatorCommand, store_readings
from console.station.proposals import receipts
from console.station.proposals.arrivals import Arrival, Arrivals
from console.station.proposals.live_verdicts import LiveVerdicts
from console.station.proposals.transitions import Transitions
from profiles.schema.fields import Setting

_GROUNDS = ("hazard", "cause", "objective", "restore")


@dataclass(frozen=True)
class CounterProposals:
    _plant: Plant
    _ledger: Ledger
    _verdicts: LiveVerdicts
    _transitions: Transitions
    _arrivals: Arrivals

    async def make(self, order: OperatorCommand, action: str | None, values: dict[str, Setting]) -> int:
        """One that the gate blocks changes nothing, so that the operator is never left without a move."""
        proposal = order.proposal
        self._transitions.require(order.actor, proposal, "instruct", order.step)
        action = action or (proposal.move.action if proposal.move else None)
        if action is None:
            raise Unusable(f"Proposal {proposal.number} is not a move. Name the `action` of your own.")
        declared = self._plant.profile.actions.get(action)
        record = {
            "decision": "act",
            "action": action,
            "set": values,
            **{name: ground for name in _GROUNDS if (ground := getattr(proposal.proposed, name))},
            "evidence": list(declared.evidence if declared else ()),
            "reason": order.reason,
        }
        await self._plant.poll()
        arrival = await self._arrivals.receive(order.actor, record, "arrivals")
        if arrival.evaluation.is_blocked:
            block = next(f for f in arrival.evaluation.verdict.failed if f.code not in CURED_BY_APPROVAL)
            raise Conflict(f"Your counter-proposal is blocked at {block.tier}. {block.message}")
        if arrival.proposed.moves == proposal.proposed.moves:
            raise Unusable(
                "That is the move that was proposed. Change a value, or give an instruction alone."
            )
        return await self._ledger.commit(partial(self._record, order, arrival))

    def _record(self, order: OperatorCommand, arrival: Arrival, transaction: Transaction) -> int:
        actor, proposal = order.actor, order.proposal
        self._transitions.require(actor, proposal, "instruct", order.step)
        instead = self._file(order, arrival, transaction)
        seen = store_readings(transaction, self._plant, self._verdicts, proposal)
        reply = facts.Instructed(reason=order.reason, snapshot=seen, counter_proposal=instead)
        number = transaction.add(reply, proposal, actor)
        reason = f"Use proposal {instead} instead. {order.reason}"
        transaction.add(facts.Refused(reason=reason, snapshot=seen), proposal, actor)
        look_again = LookAgain(
            words=f"Proposal {instead} takes its place.", until_s=transaction.now_s + receipts.WATCH_FOR_S
        )
        verdict = self._verdicts.verdict(proposal)
        receipts.for_rejection(transaction, proposal, verdict, "refused", reason, order.kind, look_again)
        return number

    def _file(self, order: OperatorCommand, arrival: Arrival, transaction: Transaction) -> int:
        """If it needs a signature it goes straight to the supervisors: the operator has asked already."""
        actor, proposal, first = order.actor, order.proposal, len(transaction.facts)
        number = self._arrivals.admit(transaction, arrival.in_place_of(proposal), actor)
        if (verdict := arrival.evaluation.verdict).outcome == "needs_approval":
            failing, reason = f"failing {verdict.first_failed_tier}", f"It replaces #{proposal.number}."
            escalated = facts.Escalated(reason=reason, failing=failing, asked=actor.name)
            transaction.add(
                escalated, ProposalState.opened_by(transaction.facts[first], arrival.proposed), actor
            )
        return number
