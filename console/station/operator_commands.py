"""What people do with a proposal or an instrument, short of writing to the plant."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from console.journal.proposal_state import ProposalState
from console.records import facts
from console.records.facts import LookAgain
from console.records.refusals import Conflict, Unavailable
from console.records.views import Actor, ReasonKind, TurnedDown, Verb
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.proposals import receipts
from console.station.proposals.deadlines import Deadlines
from console.station.proposals.live_verdicts import LiveVerdicts
from console.station.proposals.rejudging import Rejudging
from console.station.proposals.transitions import Transitions
from console.station.scan_cycle import ScanCycle


@dataclass(frozen=True)
class OperatorCommand:
    actor: Actor
    proposal: ProposalState
    verb: Verb
    reason: str
    step: int  # of a procedure, from 0: the one that the person was looking at
    profile: str  # the digest of the one in force when they gave it
    kind: ReasonKind | None
    look_again: LookAgain | None


@dataclass(frozen=True)
class OperatorCommands:
    _plant: Plant
    _ledger: Ledger
    _verdicts: LiveVerdicts
    _transitions: Transitions
    _rejudging: Rejudging
    _deadlines: Deadlines
    _cycle: ScanCycle

    async def take(self, order: OperatorCommand) -> int:
        """Any step that sends nothing to the plant and asks nothing of it."""
        await self._plant.poll()
        await self._cycle.bring_up_to_date()
        if order.verb == "approve" and order.proposal.is_live:
            await self._rejudging.refresh([order.proposal], "execute")
        number = await self._ledger.commit(partial(self._record, order))
        await self._rejudging.catch_up([order.proposal])
        return number

    async def change_flag(self, actor: Actor, change: facts.Flagged | facts.Unflagged) -> int:
        number = await self._ledger.commit(partial(self._record_flag, actor, change))
        with suppress(Unavailable):
            await self._rejudging.run()
        return number

    def _record_flag(
        self, actor: Actor, change: facts.Flagged | facts.Unflagged, transaction: Transaction
    ) -> int:
        state, tag = self._ledger.state, change.tag
        number = transaction.add(change, by=actor)
        transaction.afterwards.append(self._plant.apply_flags)
        if isinstance(change, facts.Unflagged):
            if tag not in state.flags:
                raise Conflict(f"{tag} is not flagged.")
            # Whoever clears a flag vouches for the instrument. A flag that runs out vouches for nothing.
            transaction.afterwards.append(partial(self._plant.note, ("checked", tag)))
            is_measuring = tag in self._plant.tracker.model.instruments
            ended = (tag, self._plant.model_name) if is_measuring and self._plant.distrust else (tag,)
            for _, doubted in (each for (name, _), each in state.doubts.items() if name in ended):
                transaction.add(
                    facts.DoubtEnded(tag=doubted.tag, doubt=doubted.doubt, reason="It was checked."), by=actor
                )
        return number

    def _record(self, order: OperatorCommand, transaction: Transaction) -> int:
        actor, proposal, reason = order.actor, order.proposal, order.reason
        self._transitions.require(actor, proposal, order.verb, order.step)
        seen = store_readings(transaction, self._plant, self._verdicts, proposal)
        match order.verb:
            case "escalate":
                verdict = self._verdicts.verdict(proposal)
                failing = f"failing {verdict.first_failed_tier or 'no tier'}"
                asked = self._deadlines.next_supervisor()
                return transaction.add(
                    facts.Escalated(reason=reason, snapshot=seen, failing=failing, asked=asked),
                    proposal,
                    actor,
                )
            case "approve":
                return transaction.add(self._signature(order, seen), proposal, actor)
            case "decline":
                return self._turn_down(
                    transaction, order, facts.Declined(reason=reason, snapshot=seen), "declined"
                )
            case "refuse":
                return self._turn_down(
                    transaction, order, facts.Refused(reason=reason, snapshot=seen), "refused"
                )
            case "clear" if proposal.is_undo_due:
                return transaction.add(facts.UndoEnded(reason=reason), proposal, actor)
            case "clear":
                # It is the move that is freed, under whichever proposals it failed.
                twins = dict.fromkeys(
                    (proposal, *(c for c in self._ledger.state.failed.values() if c.move == proposal.move))
                )
                return min(
                    transaction.add(facts.Cleared(reason=reason, snapshot=seen), twin, actor)
                    for twin in twins
                )
            case "instruct":
                return transaction.add(facts.Instructed(reason=reason, snapshot=seen), proposal, actor)
            case "answer":
                return transaction.add(facts.Answered(reason=reason, snapshot=seen), proposal, actor)
        return transaction.add(facts.Withdrawn(reason=reason, snapshot=seen), proposal, actor)

    def _signature(self, order: OperatorCommand, snapshot: str) -> facts.Approved:
        profile = self._plant.profile
        if order.profile != profile.digest:
            raise Conflict("The profile changed while you were signing. Look at the proposal again.")
        # One signature covers the rest of a plan, so it stands through the plan's waits as well.
        proposal = order.proposal
        waits_s = max(0.0, proposal.due_s - self._plant.now_s) + sum(
            proposal.proposed.after_s[proposal.step + 1 :]
        )
        return facts.Approved(
            reason=order.reason,
            snapshot=snapshot,
            profile=profile.digest,
            valid_for_s=profile.approval.valid_for + waits_s,
        )

    def _turn_down(
        self, transaction: Transaction, order: OperatorCommand, body: facts.Body, how: TurnedDown
    ) -> int:
        number = transaction.add(body, order.proposal, order.actor)
        verdict = self._verdicts.verdict(order.proposal)
        receipts.for_rejection(
            transaction, order.proposal, verdict, how, order.reason, order.kind, order.look_again
        )
        return number


def store_readings(
    transaction: Transaction, plant: Plant, verdicts: LiveVerdicts, proposal: ProposalState
) -> str:
    """For a person's step. A verdict is journalled only when it changes, so its own may be minutes older."""
    return transaction.store(plant.observed(verdicts.submission(proposal).cited).model_dump_json())
