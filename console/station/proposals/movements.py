"""Notices actuators that have moved: records outside changes, and closes the proposals tied to them."""

from functools import partial

from console.journal.cases import Case
from console.records import facts
from console.station.core.ledger import Transaction
from console.station.core.wording import values_in_words
from console.station.unit import Unit

# An actuator that the control system keeps moving makes one fact in this time, not one a scan.
CHANGES_APART_S = 10.0


class Movements:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._first_seen: dict[str, float] = {}

    def check(self, transaction: Transaction) -> None:
        plant = self._unit.plant
        dealt_with = [name for name in sorted(plant.resampled) if self._record_change(transaction, name)]
        transaction.afterwards.append(partial(plant.resampled.difference_update, dealt_with))
        for case in self._unit.state.live():
            if moved := moved_from_under(self._unit, case):
                transaction.add(self._closure(case, moved), case)

    def _record_change(self, transaction: Transaction, name: str) -> bool:
        """False if it must be looked at again."""
        unit, actuator = self._unit, self._unit.profile.actuators[name]
        value, last = unit.plant.trusted(name), unit.state.positions.get(name)
        if actuator.momentary or value is None:
            return actuator.momentary
        before = last.after if last else self._first_seen.setdefault(name, value)
        if not unit.plant.differs(name, before, value):
            return True
        is_too_soon = (
            last is not None
            and isinstance(last.source.body, facts.OutsideChange)
            and 0 <= transaction.now_s - last.source.plant_s < CHANGES_APART_S
        )
        if is_too_soon or self._writer_of(name, value):
            return False
        shown = f"{actuator.show(before)} → {actuator.show(value)}"
        transaction.add(facts.OutsideChange(actuator=name, before=before, after=value, shown=shown))
        return True

    def _writer_of(self, name: str, value: float) -> int | None:
        """The proposal whose write accounts for this value, if it is one of ours."""
        unit = self._unit
        for case in unit.state.unfinished.values():
            written = case.write.values.get(name) if case.write else None
            if written is not None and (
                case.state == "sent"
                or (case.state == "unknown" and not unit.plant.differs(name, written, value))
            ):
                return case.number
        last = unit.state.positions.get(name)
        return last.source.proposal if last and not unit.plant.differs(name, last.after, value) else None

    def _closure(self, case: Case, moved: dict[str, float]) -> facts.Body:
        plant, now = self._unit.plant, values_in_words(self._unit.profile, moved)
        if writer := next(filter(None, map(self._writer_of, moved, moved.values())), None):
            return facts.Superseded(reason=f"Proposal {writer} moved its actuator: {now}.")
        wanted = case.move.values if case.move else {}
        found = plant.positions(wanted)
        if all(name in found and not plant.differs(name, found[name], wanted[name]) for name in wanted):
            return facts.DoneOutside(reason=f"It now reads {now}.")
        return facts.Superseded(reason=f"Its actuator was moved outside plantgate: {now}.")


def moved_from_under(unit: Unit, case: Case) -> dict[str, float]:
    """Its actuators that no longer stand where they did, with their values now."""
    now = unit.plant.positions(case.stood)
    return {name: value for name, value in now.items() if unit.plant.differs(name, case.stood[name], value)}
