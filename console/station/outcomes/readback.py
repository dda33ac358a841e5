"""Confirms a write by reading it back twice, and settles one whose outcome was unknown."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

from console.journal.proposal_state import ProposalState, WriteState
from console.records import facts
from console.records.refusals import Conflict
from console.records.views import Actor
from console.station.core.conclusions import conclude, outcome_fields
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.core.wording import values_in_words
from console.station.proposals.transitions import Transitions

HOLD_S = 1.0  # a program may put the old value back on its next scan
GRACE_S = 2.0
READS_APART_S = 0.25

Finding = Literal["there", "elsewhere", "unreadable"]


@dataclass(slots=True)
class _Progress:
    """A run of read-backs that all found the same."""

    began_s: float
    finding: Finding | None = None
    since_s: float = 0.0
    heartbeat: float | None = None  # at the start of the run
    next_s: float = 0.0


class ReadbackChecks:
    def __init__(self, plant: Plant, ledger: Ledger, transitions: Transitions) -> None:
        self._plant, self._ledger, self._transitions = plant, ledger, transitions
        self._progress: dict[tuple[int, int, str], _Progress] = {}

    async def run(self) -> None:
        awaited = {
            (proposal.number, proposal.step, proposal.state): (proposal, proposal.write)
            for proposal in self._ledger.state.unfinished.values()
            if proposal.write
            and (proposal.state == "unknown" or (proposal.state == "sent" and proposal.write.is_delivered))
        }
        now_s = self._plant.now_s
        self._progress = {key: self._progress.get(key) or _Progress(now_s, next_s=now_s) for key in awaited}
        for key, (proposal, write) in awaited.items():
            if now_s >= self._progress[key].next_s and proposal.state == key[-1]:
                await self._look(proposal, write, self._progress[key])

    async def _look(self, proposal: ProposalState, write: WriteState, progress: _Progress) -> None:
        state = proposal.state
        wanted = self._checkable(write.held if state == "unknown" else write.values)
        if state == "unknown" and not wanted:
            return  # a command that resets itself leaves nothing to find, so a person settles it
        found, heartbeat = await self._read(write)
        now_s, finding = self._plant.now_s, self._finding(wanted, found)
        if finding != progress.finding:
            progress.finding, progress.since_s, progress.heartbeat = finding, now_s, heartbeat
        progress.next_s = now_s + (HOLD_S if state == "unknown" else READS_APART_S)
        # A stopped controller takes writes and reads them back, so its heartbeat must move between the reads.
        is_alive = self._plant.profile.connection.heartbeat is None or heartbeat not in (
            None,
            progress.heartbeat,
        )
        is_steady = now_s - progress.since_s >= HOLD_S and is_alive
        waited_s = now_s - progress.began_s

        def decide(transaction: Transaction) -> None:
            if proposal.state != state:
                return
            if finding == "there" and is_steady:
                conclude(transaction, proposal, self._success(proposal, write, found))
            elif state == "sent":
                self._give_up(
                    transaction, proposal, write, found, finding == "elsewhere" and is_steady, waited_s
                )

        await self._ledger.commit(decide)

    def _success(
        self, proposal: ProposalState, write: WriteState, found: Mapping[str, float | None]
    ) -> facts.WriteOutcome:
        fields, words = outcome_fields(self._plant, proposal, found), self._in_words(found)
        if proposal.state == "unknown":
            return self._settlement(
                proposal, write, found, True, f"The write landed: {words}, read back twice."
            )
        if not found:
            return facts.Confirmed(detail="The command was taken. It has no value to read back.", **fields)
        return facts.Confirmed(detail=f"Read back twice: {words}.", **fields)

    def _give_up(
        self,
        transaction: Transaction,
        proposal: ProposalState,
        write: WriteState,
        found: Mapping[str, float | None],
        is_elsewhere: bool,
        waited_s: float,
    ) -> None:
        profile = self._plant.profile
        ramps_s = (profile.actuators[name].readback.within for name in found)
        allowed_s, heartbeat = max(ramps_s, default=0.0) + GRACE_S, profile.connection.heartbeat
        if is_elsewhere and waited_s >= allowed_s:
            detail = f"Found {self._in_words(found)}; wrote {self._in_words(write.values)}."
            conclude(
                transaction,
                proposal,
                facts.NotConfirmed(detail=detail, **outcome_fields(self._plant, proposal, found)),
            )
        elif waited_s >= allowed_s + max(profile.connection.timeout, heartbeat.within if heartbeat else 0.0):
            detail = (
                f"{', '.join(write.values)} gave no steady read-back from a running controller. "
                "Check its position, then settle it."
            )
            transaction.add(facts.Unknown(detail=detail, held=write.values), proposal)

    async def settle(self, actor: Actor, proposal: ProposalState, reason: str, landed: bool | None) -> int:
        """A person's word ends the wait, but it cannot stand against a read-back."""
        self._transitions.require(actor, proposal, "settle")
        write = proposal.write
        if write is None:
            raise Conflict(f"Proposal {proposal.number} has no write.")
        found, _ = await self._read(write)
        wanted = self._checkable(write.held)
        finding = self._finding(wanted, found) if wanted else "unreadable"
        if landed is not None and finding == ("elsewhere" if landed else "there"):
            raise Conflict(f"The read-back says otherwise: {self._in_words(found)}. Look again.")
        has_landed = finding == "there" or bool(landed)
        seen = "on their word" if finding == "unreadable" else self._in_words(found)
        detail = f"It {'landed' if has_landed else 'is not shown to have landed'} ({seen}): {reason}"
        return await self._ledger.commit(
            partial(self._settled, actor, proposal, write, found, has_landed, detail)
        )

    def _settled(
        self,
        actor: Actor,
        proposal: ProposalState,
        write: WriteState,
        found: Mapping[str, float | None],
        has_landed: bool,
        detail: str,
        transaction: Transaction,
    ) -> int:
        self._transitions.require(actor, proposal, "settle")
        for name in write.held if has_landed else ():
            if (actuator := self._plant.profile.actuators.get(name)) and actuator.momentary:
                transaction.afterwards.append(partial(self._plant.note, ("pulse", name), write.at_s))
        return conclude(
            transaction, proposal, self._settlement(proposal, write, found, has_landed, detail), actor
        )

    def _settlement(
        self,
        proposal: ProposalState,
        write: WriteState,
        found: Mapping[str, float | None],
        has_landed: bool,
        detail: str,
    ) -> facts.Settled:
        was_last = write.intent.commands[-1].keys() <= write.held.keys()
        is_whole = was_last and self._finding(self._checkable(write.values), found) != "elsewhere"
        if has_landed and not is_whole:
            detail += " The rest of the move was not made."
        fields = outcome_fields(self._plant, proposal, found)
        return facts.Settled(landed=has_landed and is_whole, detail=detail, **fields)

    async def _read(self, write: WriteState) -> tuple[dict[str, float | None], float | None]:
        plant, names = self._plant, list(self._checkable(write.values))
        values = await plant.link.read_back(names)
        scan = await plant.read_now(names)
        return {name: values.get(name) for name in names}, scan.heartbeat

    def _checkable(self, values: Mapping[str, float]) -> dict[str, float]:
        declared = self._plant.profile.actuators
        return {
            name: value
            for name, value in values.items()
            if name in declared and (not declared[name].momentary or declared[name].readback.is_apart)
        }

    def _finding(self, wanted: Mapping[str, float], found: Mapping[str, float | None]) -> Finding:
        plant = self._plant
        values = {name: value for name in wanted if (value := found.get(name)) is not None}
        if plant.link_state.problem or len(values) < len(wanted):
            return "unreadable"
        differs = any(plant.differs(name, value, wanted[name]) for name, value in values.items())
        return "elsewhere" if differs else "there"

    def _in_words(self, values: Mapping[str, float | None]) -> str:
        return values_in_words(self._plant.profile, values)
