"""Notices actuators that have moved: records outside changes, and closes the proposals tied to them."""

from functools import partial

from console.journal.proposal_state import ProposalState
from console.journal.state import OUTSIDE_CHANGES_APART_S, JournalState
from console.records import facts
from console.records.events import MOVED_BY_TRIP_WITHIN_S
from console.station.core.ledger import Transaction
from console.station.core.plant import Plant
from console.station.core.wording import values_in_words


class Movements:
    def __init__(self, plant: Plant, state: JournalState) -> None:
        self._plant, self._state = plant, state
        self._first_seen: dict[str, float] = {}

    def check(self, transaction: Transaction) -> None:
        plant = self._plant
        dealt_with = [name for name in sorted(plant.resampled) if self._record_change(transaction, name)]
        transaction.afterwards.append(partial(plant.resampled.difference_update, dealt_with))
        for proposal in self._state.live():
            if moved := self._plant.moved_from(proposal.stood):
                transaction.add(self._closure(proposal, moved), proposal)

    def _record_change(self, transaction: Transaction, name: str) -> bool:
        """False if it must be looked at again."""
        actuator = self._plant.profile.actuators[name]
        value, last = self._plant.trusted(name), self._state.positions.get(name)
        if actuator.momentary or value is None:
            return actuator.momentary
        before = last.after if last else self._first_seen.setdefault(name, value)
        if not self._plant.differs(name, before, value):
            self._plant.in_place_s[name] = transaction.now_s
            return True
        is_too_soon = (
            last is not None
            and isinstance(last.source.body, facts.OutsideChange)
            and 0 <= transaction.now_s - last.source.plant_s < OUTSIDE_CHANGES_APART_S
        )
        if is_too_soon or self._writer_of(name, value):
            return False
        shown = f"{actuator.show(before)} → {actuator.show(value)}"
        since_s = self._plant.in_place_s[name]
        transaction.add(
            facts.OutsideChange(actuator=name, before=before, after=value, shown=shown, since_s=since_s)
        )
        transaction.afterwards.append(partial(self._plant.in_place_s.__setitem__, name, transaction.now_s))
        return True

    def _writer_of(self, name: str, value: float) -> int | None:
        """The proposal whose write accounts for this value, if it is one of ours."""
        for proposal in self._state.unfinished.values():
            written = proposal.write.values.get(name) if proposal.write else None
            if written is not None and (
                proposal.state == "sent"
                or (proposal.state == "unknown" and not self._plant.differs(name, written, value))
            ):
                return proposal.number
        last = self._state.positions.get(name)
        return last.source.proposal if last and not self._plant.differs(name, last.after, value) else None

    def _closure(self, proposal: ProposalState, moved: dict[str, float]) -> facts.Body:
        plant, now = self._plant, values_in_words(self._plant.profile, moved)
        if writer := next(filter(None, map(self._writer_of, moved, moved.values())), None):
            return facts.Superseded(reason=f"Proposal {writer} moved its actuator: {now}.")
        if trip := self._trip_just_begun():
            return facts.Superseded(reason=f"Its actuator moved as {trip} tripped: {now}.")
        wanted = proposal.move.values if proposal.move else {}
        found = plant.positions(wanted)
        if all(name in found and not plant.differs(name, found[name], wanted[name]) for name in wanted):
            return facts.DoneOutside(reason=f"It now reads {now}.")
        return facts.Superseded(reason=f"Its actuator was moved outside plantgate: {now}.")

    def _trip_just_begun(self) -> str | None:
        """What a trip does is no one's carrying out of a proposal, even if the value is the same."""
        plant, recorded = self._plant, self._state.events.active["trip"]
        for name in (
            name for name, tag in plant.profile.instruments.items() if tag.trip and plant.trusted(name)
        ):
            if name not in recorded or plant.now_s - recorded[name].body.since_s <= MOVED_BY_TRIP_WITHIN_S:
                return name
        return None
