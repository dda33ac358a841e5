"""Lists each actuator that a response to a hazard has moved, until it is back."""

from dataclasses import dataclass
from functools import partial

from console.gate.hazard import is_back, response_actuators
from console.journal.state import JournalState, Movement
from console.records import facts
from console.station.core.ledger import Transaction
from console.station.core.plant import Plant


@dataclass
class OffNormalList:
    plant: Plant
    state: JournalState
    _checked_at_fact: int = -1

    def check(self, transaction: Transaction) -> None:
        plant, state = self.plant, self.state
        if state.last_change == self._checked_at_fact:
            return
        transaction.afterwards.append(partial(setattr, self, "_checked_at_fact", state.last_change))
        for name, movement in state.positions.items():
            tag, (fact, listed) = (
                plant.profile.actuators.get(name),
                state.normal_changes.get(name, (None, None)),
            )
            if tag is None or movement.before is None or (fact and fact.number > movement.source.number):
                continue
            if isinstance(listed, facts.OffNormal):
                if _is_settled(plant, state, movement, listed.normal):
                    transaction.add(facts.BackToNormal(actuator=name, shown=tag.show(movement.after)))
            elif (hazard := _answered(plant, state, movement)) and not _is_settled(
                plant, state, movement, movement.before
            ):
                shown = tag.show(movement.before)
                transaction.add(
                    facts.OffNormal(actuator=name, normal=movement.before, hazard=hazard, shown=shown)
                )


def _answered(plant: Plant, state: JournalState, movement: Movement) -> str | None:
    """The hazard that it was made against: the proposal's, or for a move by hand, one that was active."""
    source = movement.source
    if proposal := state.proposals.get(source.proposal or 0):
        return proposal.proposed.hazard
    for name, (fact, change) in state.hazards.items():
        was_active = change.now == "active" and fact.number < source.number
        if (
            was_active
            and name in plant.profile.hazards
            and movement.actuator in response_actuators(plant.profile, name)
        ):
            return name if source.proposal is None else None
    return None


def _is_settled(plant: Plant, state: JournalState, movement: Movement, normal: float) -> bool:
    """It is back, or at its value in the calm plant, or has since been set on purpose for a target."""
    tag, proposal = (
        plant.profile.actuators[movement.actuator],
        state.proposals.get(movement.source.proposal or 0),
    )
    return is_back(tag, movement.after, normal) or bool(proposal and proposal.proposed.objective)
