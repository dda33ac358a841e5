"""Records when hazards come and go, so that a restart and the next shift know what has been active."""

from console.records import facts
from console.station.core.ledger import Transaction
from console.station.unit import Unit

# A reading that hovers on a threshold would otherwise make a fact on every scan.
CLEARED_AFTER_S = 10.0


class HazardLog:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._clear_since_s: dict[str, float] = {}

    def check(self, transaction: Transaction) -> None:
        recorded = self._unit.state.hazards
        for name, state in self._unit.plant.watch.hazards.items():
            is_on_record = name in recorded and recorded[name][1].now == "active"
            if state.active is False and is_on_record:
                if (
                    transaction.now_s - self._clear_since_s.setdefault(name, transaction.now_s)
                    >= CLEARED_AFTER_S
                ):
                    transaction.add(facts.HazardChanged(hazard=name, now="cleared"))
                continue
            self._clear_since_s.pop(name, None)
            if state.active and not is_on_record:
                transaction.add(facts.HazardChanged(hazard=name, now="active"))
