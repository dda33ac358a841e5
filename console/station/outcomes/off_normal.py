"""Actuators that must go back: those that a response moved, and moves that are safe only for a time."""

from dataclasses import dataclass
from functools import partial

from console.gate.hazard import is_back, response_actuators
from console.journal.state import JournalState, Movement
from console.records import facts
from console.station.core.ledger import Transaction
from console.station.core.plant import Plant
from console.station.core.wording import values_in_words
from profiles.durations import spoken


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


# People are called this share of the time before it is up. That is at least two minutes, or else half of it.
NOTICE_SHARE, SHORTEST_NOTICE_S = 0.2, 120.0


def check_undoing(plant: Plant, state: JournalState, transaction: Transaction) -> None:
    for proposal in state.to_undo.values():
        if proposal.undo is None or proposal.state in ("sent", "unknown"):
            continue
        span_s, left_s = proposal.undo.by_s - proposal.undo.made_s, proposal.undo.by_s - transaction.now_s
        if _is_back(plant, proposal.undo.moves):
            reason = f"It is back: {values_in_words(plant.profile, plant.positions(proposal.undo.moves))}."
            transaction.add(facts.UndoEnded(reason=reason), proposal)
        elif not proposal.undo.is_due and left_s <= min(
            span_s / 2, max(NOTICE_SHARE * span_s, SHORTEST_NOTICE_S)
        ):
            back = {
                name: before
                for name, (before, _) in proposal.undo.moves.items()
                if name in plant.profile.tags
            }
            when = f"within {spoken(left_s)}" if left_s > 0 else "now"
            detail = (
                f"undo it {when}, or a limit may be passed later: {values_in_words(plant.profile, back)}."
            )
            transaction.add(facts.UndoDue(detail=detail), proposal)


def _is_back(plant: Plant, moves: dict[str, tuple[float, float]]) -> bool:
    """Part of the way is not enough, even on a verdict: that only shows it to be no worse than staying."""
    now = plant.positions(moves)
    return bool(moves) and all(
        name in now
        and ((now[name] - before) * (after - before) <= 0 or not plant.differs(name, now[name], before))
        for name, (before, after) in moves.items()
    )
