"""Sends the commands of a recorded intent, each once, and records each answer before the next."""

import logging
from functools import partial

from console.journal.cases import Case, Write
from console.records import facts
from console.station.core.ledger import Transaction
from console.station.core.wording import values_in_words
from console.station.unit import Unit
from console.station.write.outcomes import conclude, outcome_fields
from plant_adapters.interface import Answer, Command, Delivery

ANSWER_AWAITED_S = 0.1  # so that a prompt controller's answer is on record when `execute` returns

log = logging.getLogger("plantgate.station")


class Courier:
    """Only an intent made by this process is ever sent. One found in the journal at a start never is."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._accepted: Case | None = None
        self._sending: Case | None = None
        self._unrecorded: Answer | None = None

    def accept(self, case: Case) -> None:
        self._accepted = self._sending = case

    async def dispatch(self) -> None:
        case, self._accepted = self._accepted, None
        if case and case.write:
            await self._unit.work.start("sending", partial(self._send, case, case.write))
            await self._unit.work.wait_for("sending", ANSWER_AWAITED_S)

    async def _send(self, case: Case, write: Write) -> None:
        try:
            for command in write.intent.commands:
                self._unrecorded = answer = await self._ask(command)
                await self._unit.ledger.commit(partial(self._record, case, write, answer, True))
                if answer.delivery is not Delivery.ACCEPTED:
                    break
        finally:
            self._sending = None

    async def _ask(self, command: dict[str, float]) -> Answer:
        plant = self._unit.plant
        try:
            answer = await plant.adapter.send(Command(command))
        except Exception as error:
            log.exception("The adapter failed during a write.")
            return Answer(Delivery.UNKNOWN, f"the adapter failed: {error!r:.100}")
        for name in command if answer.delivery is Delivery.ACCEPTED else ():
            if plant.profile.actuators[name].momentary:
                plant.watch.pulse(name, plant.now_s)
        return answer

    def tidy_up(self, transaction: Transaction) -> None:
        """Account for a sending that a crash or a full disk cut short."""
        case = self._unit.state.in_flight()
        if case is None or case.write is None or self._sending or is_delivered(case.write):
            return
        if self._unrecorded:
            self._record(case, case.write, self._unrecorded, False, transaction)
        else:
            command = case.write.intent.commands[len(case.write.answers)]
            detail = (
                f"The station stopped before it recorded an answer to {', '.join(command)}, which may have "
                "been sent. Check its position, then settle it."
            )
            transaction.add(facts.Unknown(detail=detail, held=command), case)

    def _record(
        self, case: Case, write: Write, answer: Answer, goes_on: bool, transaction: Transaction
    ) -> None:
        unit, planned = self._unit, write.intent.commands
        index = len(write.answers)
        shown = values_in_words(unit.profile, planned[index])
        rest = ", ".join(name for command in planned[index + 1 :] for name in command)
        unsent = f" Not sent: {rest}." if rest else ""
        status = answer.detail.rstrip(".") or answer.delivery.value
        transaction.afterwards.append(partial(setattr, self, "_unrecorded", None))
        if answer.delivery is Delivery.UNKNOWN:
            transaction.add(
                facts.Sent(shown=shown, answer="unknown", detail=f"No definite answer ({status})."), case
            )
            detail = f"{shown} may yet land. Check its position, then settle it.{unsent}"
            transaction.add(facts.Unknown(detail=detail, held=planned[index]), case)
            return
        if answer.delivery is Delivery.REFUSED:
            detail = f"{shown} was not taken ({status}).{unsent}"
        else:
            transaction.add(
                facts.Sent(shown=shown, answer="accepted", detail=f"The answer was {status}."), case
            )
            self._supersede_pulses(transaction, case, planned[index])
            if goes_on or not rest:
                return
            detail = f"The journal could not be written, so the move stopped part-way.{unsent}"
        conclude(transaction, case, facts.NotConfirmed(detail=detail, **outcome_fields(unit, case, {})))

    def _supersede_pulses(self, transaction: Transaction, case: Case, command: dict[str, float]) -> None:
        """A momentary command leaves no trace in the readings, so proposals to repeat it are closed here."""
        pulsed = {name for name in command if self._unit.profile.actuators[name].momentary}
        for other in self._unit.state.live():
            if other.move and pulsed & other.move.values.keys():
                transaction.add(facts.Superseded(reason=f"Proposal {case.number} gave that command."), other)


def is_delivered(write: Write) -> bool:
    return len(write.answers) == len(write.intent.commands)
