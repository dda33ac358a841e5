"""What people record during a shift, besides their steps on a proposal. Each gives the fact that it made."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from console.records import facts
from console.records.refusals import Conflict, Unavailable, Unusable
from console.records.views import Actor, TargetView
from console.station.accounts import roles
from console.station.core.ledger import Ledger, Transaction
from console.station.core.wording import given_words
from console.station.proposals.rejudging import Rejudging
from console.station.shift.targets import TemporaryTargets


@dataclass(frozen=True)
class ShiftCommands:
    _ledger: Ledger
    _targets: TemporaryTargets
    _rejudging: Rejudging

    async def note(self, actor: Actor, text: str) -> int:
        roles.require(actor, "write a note")
        note = facts.Note(text=given_words(text, "the note's text"))
        return await self._ledger.commit(lambda transaction: transaction.add(note, by=actor))

    async def acknowledge(self, actor: Actor, through: int) -> int:
        """The events up to that fact, so that one which the person has yet to see goes on calling."""
        roles.require(actor, "acknowledge events")
        self._require_fact(through)

        def add(transaction: Transaction) -> int:
            events = self._ledger.state.events
            if not any(events.acknowledged_through < o.fact.number <= through for o in events.began.values()):
                raise Conflict("There is no event to acknowledge. Someone may just have done it.")
            return transaction.add(facts.Acknowledged(through=through), by=actor)

        return await self._ledger.commit(add)

    async def accept_handover(self, actor: Actor, through: int, remark: str = "") -> int:
        roles.require(actor, "accept a handover")
        self._require_fact(through)
        detail = f" {given_words(remark, 'the remark')}" if remark.strip() else ""
        accepted = facts.HandoverAccepted(through=through, detail=detail)
        return await self._ledger.commit(lambda transaction: transaction.add(accepted, by=actor))

    def targets(self) -> list[TargetView]:
        return self._targets.views()

    async def set_target(self, actor: Actor, name: str, value: float, lasts_s: float, reason: str) -> int:
        roles.require(actor, "change a target")
        change = partial(self._targets.change, actor, name, value, lasts_s, given_words(reason))
        return await self._ranked_again(await self._ledger.commit(change))

    async def end_target(self, actor: Actor, name: str, reason: str) -> int:
        roles.require(actor, "change a target")
        end = partial(self._targets.end, actor, name, given_words(reason))
        return await self._ranked_again(await self._ledger.commit(end))

    async def _ranked_again(self, number: int) -> int:
        with suppress(Unavailable):
            await self._rejudging.run()
        return number

    def _require_fact(self, number: int) -> None:
        if not 0 < number <= self._ledger.state.head:
            raise Unusable(f"There is no fact {number}. Give the `head` of the overview that you read.")
