"""The only caller of an adapter's `send`. It checks the permit before each command."""

import asyncio
import logging
from collections.abc import Collection
from functools import partial

from console.journal.proposal_state import ProposalState, WriteState
from console.records import facts
from console.station.core.conclusions import conclude, outcome_fields
from console.station.core.evaluation import Freshness
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.core.wording import values_in_words
from console.station.write.permit import Denial, Instant, Permit
from plant_adapters.interface import Adapter, Answer, Command, Delivery

ANSWER_AWAITED_S = 0.1  # so that a prompt controller's answer is on record when `execute` returns

log = logging.getLogger("plantgate.station")


class CommandSender:
    """A permit lives in memory alone, so an intent that is found in the journal at a start is never sent."""

    def __init__(self, adapter: Adapter, plant: Plant, ledger: Ledger, scheduler: Scheduler) -> None:
        self._adapter, self._plant, self._ledger, self._scheduler = adapter, plant, ledger, scheduler
        self._is_sending = False
        self._unrecorded: Answer | Denial | None = None

    def now(self) -> Instant:
        return Instant(self._plant.now_s, self._scheduler.real_s())

    def present(self) -> tuple[Instant, Freshness, Collection[str]]:
        """What a permit is checked against."""
        plant = self._plant
        return self.now(), plant.freshness, plant.profile.tags if plant.link_state.problem else plant.problems

    def expect(self) -> None:
        """An intent has been recorded, and `send` will follow."""
        self._is_sending = True

    async def send(self, proposal: ProposalState, write: WriteState, permit: Permit) -> int | None:
        """Returns once the first command is on its way. If none went, gives the fact that says why."""
        stopped: asyncio.Queue[int | None] = asyncio.Queue()
        await self._scheduler.start("sending", partial(self._send_all, proposal, write, permit, stopped))
        number = await stopped.get()
        await self._scheduler.wait_for("sending", ANSWER_AWAITED_S)
        return number

    async def _send_all(
        self, proposal: ProposalState, write: WriteState, permit: Permit, stopped: asyncio.Queue[int | None]
    ) -> None:
        try:
            for _ in permit.commands:
                await self._plant.poll()
                command = permit.next_command(*self.present())
                if isinstance(command, Denial):
                    self._unrecorded = command
                    stopped.put_nowait(
                        await self._ledger.commit(partial(self._record, proposal, write, command))
                    )
                    return
                stopped.put_nowait(None)
                self._unrecorded = answer = await self._send(command, permit)
                await self._ledger.commit(partial(self._record, proposal, write, answer))
                if answer.delivery is not Delivery.ACCEPTED:
                    return
        finally:
            self._is_sending = False
            stopped.put_nowait(None)

    async def _send(self, values: dict[str, float], permit: Permit) -> Answer:
        plant = self._plant
        command = Command(values, permit.expires.plant_s - plant.link.offset_s, permit.read.session)
        try:
            answer = await self._adapter.send(command)
        except Exception as error:
            log.exception("The adapter failed during a write.")
            answer = Answer(Delivery.UNKNOWN, f"the adapter failed: {error!r:.100}")
        for name in values:
            if answer.delivery is Delivery.ACCEPTED and plant.profile.actuators[name].momentary:
                plant.note(("pulse", name))
        return answer

    def tidy_up(self, transaction: Transaction) -> None:
        """Account for a sending that a crash or a full disk cut short."""
        proposal = self._ledger.state.in_flight()
        if proposal is None or proposal.write is None or self._is_sending or proposal.write.is_delivered:
            return
        if self._unrecorded:
            self._record(proposal, proposal.write, self._unrecorded, transaction)
        else:
            command = proposal.write.intent.commands[len(proposal.write.answers)]
            detail = (
                f"The station stopped before it recorded an answer to {', '.join(command)}, which may have "
                "been sent. Check its position, then settle it."
            )
            transaction.add(facts.Unknown(detail=detail, held=command), proposal)

    def _record(
        self, proposal: ProposalState, write: WriteState, result: Answer | Denial, transaction: Transaction
    ) -> int | None:
        """Gives the number of the fact that says that nothing was sent, if that is so."""
        transaction.afterwards.append(partial(setattr, self, "_unrecorded", None))
        command, *later = write.intent.commands[len(write.answers) :]
        if isinstance(result, Denial) and not write.answers:
            return transaction.add(
                facts.ExecutionStopped(reason=write.intent.reason, detail=result.detail), proposal
            )
        shown = values_in_words(self._plant.profile, command)
        unsent = f" Not sent: {', '.join(name for each in later for name in each)}." if later else ""
        status = result.detail.rstrip(".")
        if isinstance(result, Denial):
            self._fail(transaction, proposal, f"It stopped before {shown}. {result.detail}{unsent}")
        elif result.delivery is Delivery.REFUSED:
            self._fail(transaction, proposal, f"{shown} was not taken ({status or 'refused'}).{unsent}")
        elif result.delivery is Delivery.UNKNOWN:
            detail = f"No definite answer ({status or 'unknown'})."
            transaction.add(facts.Sent(shown=shown, answer="unknown", detail=detail), proposal)
            detail = f"{shown} may yet land. Check its position, then settle it.{unsent}"
            transaction.add(facts.Unknown(detail=detail, held=command), proposal)
        else:
            detail = f"The answer was {status or 'accepted'}."
            transaction.add(facts.Sent(shown=shown, answer="accepted", detail=detail), proposal)
            self._supersede_pulses(transaction, proposal, command)
            if later and not self._is_sending:
                self._fail(
                    transaction,
                    proposal,
                    f"The journal could not be written, so it stopped part-way.{unsent}",
                )
        return None

    def _fail(self, transaction: Transaction, proposal: ProposalState, detail: str) -> None:
        conclude(
            transaction,
            proposal,
            facts.NotConfirmed(detail=detail, **outcome_fields(self._plant, proposal, {})),
        )

    def _supersede_pulses(
        self, transaction: Transaction, proposal: ProposalState, command: dict[str, float]
    ) -> None:
        """A momentary command leaves no trace in the readings, so proposals to repeat it are closed here."""
        pulsed = {name for name in command if self._plant.profile.actuators[name].momentary}
        for other in self._ledger.state.live():
            if other.move and pulsed & other.move.values.keys():
                transaction.add(
                    facts.Superseded(reason=f"Proposal {proposal.number} gave that command."), other
                )
