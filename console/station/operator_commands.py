"""What people do with a proposal."""

from dataclasses import dataclass
from functools import partial

from console.journal.cases import Case
from console.records import facts
from console.records.facts import LookAgain
from console.records.refusals import Conflict
from console.records.views import Actor, ReasonKind, TurnedDown, Verb
from console.station.core.ledger import Transaction
from console.station.non_actions import receipts
from console.station.proposals.deadlines import Deadlines
from console.station.proposals.transitions import require_possible, require_step
from console.station.scan_cycle import Routine
from console.station.unit import Unit
from console.station.write.execution import Execution
from console.station.write.sender import Courier


@dataclass(frozen=True)
class Order:
    actor: Actor
    case: Case
    verb: Verb
    reason: str
    step: int  # of a procedure, from 0: the one that the person was looking at
    profile: str  # the digest of the one in force when they gave it
    landed: bool | None
    kind: ReasonKind | None
    look_again: LookAgain | None


class Verbs:
    def __init__(self, unit: Unit, routine: Routine, deadlines: Deadlines, courier: Courier) -> None:
        self._unit, self._routine, self._deadlines = unit, routine, deadlines
        self._execution = Execution(unit, courier, routine.bring_up_to_date)

    async def take(self, order: Order) -> int:
        actor, case, routine = order.actor, order.case, self._routine
        if order.verb == "execute":
            return await self._execution.execute(actor, case, order.reason, order.step)
        if order.verb == "settle":
            return await routine.readback.settle(actor, case, order.reason, order.landed)
        await self._unit.plant.poll()
        await routine.bring_up_to_date()
        if order.verb == "approve" and case.is_live:
            await routine.rejudging.refresh([case], "execute")
        number = await self._unit.ledger.commit(partial(self._record, order))
        await routine.rejudging.catch_up([case])
        return number

    def _record(self, order: Order, transaction: Transaction) -> int:
        unit, actor, case, reason = self._unit, order.actor, order.case, order.reason
        require_possible(unit, actor, case, order.verb)
        require_step(case, order.step)
        match order.verb:
            case "escalate":
                verdict, _ = unit.docket.verdict(case)
                failing = f"failing {verdict.first_failed_tier or 'no tier'}"
                asked = self._deadlines.next_supervisor()
                return transaction.add(
                    facts.Escalated(reason=reason, failing=failing, asked=asked), case, actor
                )
            case "approve":
                return transaction.add(self._signature(order), case, actor)
            case "decline":
                return self._turn_down(transaction, order, facts.Declined(reason=reason), "declined")
            case "refuse":
                return self._turn_down(transaction, order, facts.Refused(reason=reason), "refused")
            case "clear":
                # It is the move that is freed, under whichever proposals it failed.
                twins = dict.fromkeys((case, *(c for c in unit.state.failed.values() if c.move == case.move)))
                return min(transaction.add(facts.Cleared(reason=reason), twin, actor) for twin in twins)
            case "answer":
                return transaction.add(facts.Answered(reason=reason), case, actor)
        return transaction.add(facts.Withdrawn(reason=reason), case, actor)

    def _signature(self, order: Order) -> facts.Approved:
        profile = self._unit.profile
        if order.profile != profile.digest:
            raise Conflict("The profile changed while you were signing. Look at the proposal again.")
        return facts.Approved(
            reason=order.reason, profile=profile.digest, valid_for_s=profile.approval.valid_for
        )

    def _turn_down(self, transaction: Transaction, order: Order, body: facts.Body, how: TurnedDown) -> int:
        number = transaction.add(body, order.case, order.actor)
        verdict, _ = self._unit.docket.verdict(order.case)
        receipts.for_rejection(
            transaction, order.case, verdict, how, order.reason, order.kind, order.look_again
        )
        return number
