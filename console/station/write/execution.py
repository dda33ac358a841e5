"""From a person's command to the sender: a Read, a verdict on it, a permit, and a durable intent."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from console.journal.proposal_state import ProposalState
from console.records import facts
from console.records.views import Actor
from console.station.core.evaluation import Evaluation
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.proposals.live_verdicts import UNBLOCK_AFTER_S, LiveVerdicts
from console.station.proposals.transitions import Transitions
from console.station.write.permit import Denial, Permit, PermitSignature, Read, WriteCommand, authorise
from console.station.write.sender import CommandSender

ATTEMPTS = 3


class _Order(NamedTuple):
    actor: Actor
    proposal: ProposalState
    reason: str
    step: int


@dataclass(frozen=True)
class Execution:
    plant: Plant
    ledger: Ledger
    verdicts: LiveVerdicts
    transitions: Transitions
    sender: CommandSender
    scheduler: Scheduler
    bring_up_to_date: Callable[[], Awaitable[None]]  # closes and lapses whatever is due
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def execute(self, actor: Actor, proposal: ProposalState, reason: str, step: int) -> int:
        """The intent's number, or that of the fact that says why nothing was sent."""
        self.transitions.require(actor, proposal, "execute", step)
        return await self.scheduler.protect(self._execute(_Order(actor, proposal, reason, step)))

    async def _execute(self, order: _Order) -> int:
        (actor, proposal, _, step), attempts_left, decided = order, ATTEMPTS, None
        async with self._turn:
            while decided is None:
                attempts_left -= 1
                # Whatever may have to wait comes before the Read, from which the permit's time runs.
                await self.bring_up_to_date()
                self.transitions.require(actor, proposal, "execute", step)
                read, evaluation = await self._read_and_judge(proposal)
                decided = await self.ledger.commit(
                    partial(self._decide, order, read, evaluation, attempts_left)
                )
            number, permit = decided
            if permit and proposal.write:
                return await self.sender.send(proposal, proposal.write, permit) or number
        return number

    async def _read_and_judge(self, proposal: ProposalState) -> tuple[Read, Evaluation]:
        plant, asked = self.plant, self.sender.now()
        scan = await plant.read_now({*plant.monitor.tags, *self.verdicts.submission(proposal).cited})
        # No `await` lies between the Read and the snapshot, so no poll can come between them.
        moment, judging = self.verdicts.begin(
            [(self.verdicts.submission(proposal), self.verdicts.context(proposal))], "execute"
        )
        read = Read(
            asked, self.sender.now(), scan.link_problem, scan.session, moment.freshness, plant.link.speed
        )
        return read, (await judging)[0]

    def _decide(
        self, order: _Order, read: Read, evaluation: Evaluation, attempts_left: int, transaction: Transaction
    ) -> tuple[int, Permit | None] | None:
        """None if it must be read and judged again."""
        actor, proposal, reason, step = order
        self.transitions.require(actor, proposal, "execute", step)
        answer = self._answer(order, read, evaluation)
        if isinstance(answer, Denial) and answer.is_passing:
            if attempts_left:
                return None
        elif self.verdicts.enter(transaction, proposal, evaluation, at_execution=True) is not evaluation:
            answer = Denial(f"It was blocked a moment ago, and must pass for {UNBLOCK_AFTER_S:g} s first.")
        if isinstance(answer, Denial):
            return transaction.add(
                facts.ExecutionStopped(reason=reason, detail=answer.detail), proposal, actor
            ), None
        undo_by_s = getattr(evaluation.verdict, "undo_by_s", None)
        intent = facts.Intent(
            reason=reason,
            commands=answer.commands,
            before=self.plant.positions(name for command in answer.commands for name in command),
            undo_at_s=None if undo_by_s is None else evaluation.snapshot.at_s + undo_by_s,
        )
        transaction.afterwards.append(self.sender.expect)
        return transaction.add(intent, proposal, actor), answer

    def _answer(self, order: _Order, read: Read, evaluation: Evaluation) -> Permit | Denial:
        proposal, approval = order.proposal, order.proposal.approval
        if self.transitions.is_overtaken(proposal) or self.verdicts.is_superseded(proposal, evaluation):
            return Denial("The plant kept changing while it was being judged. Look again.", True)
        signature = approval and PermitSignature(approval.signed.author, approval.profile, approval.until_s)
        permit = authorise(WriteCommand(order.actor, proposal.move), read, evaluation, signature)
        if isinstance(permit, Denial):
            return permit
        for name, value in (written for command in permit.commands for written in command.items()):
            if self.plant.link.as_stored(name, value) is None:
                return Denial(f"The controller's data type for {name} cannot hold {value:.10g}.")
        return permit.denial(*self.sender.present()) or permit
