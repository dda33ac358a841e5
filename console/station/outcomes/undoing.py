"""Follows a move that is safe only if it is undone in time, and calls a person before that time is up."""

from console.journal.state import JournalState
from console.records import facts
from console.station.core.ledger import Transaction
from console.station.core.plant import Plant
from console.station.core.wording import values_in_words
from profiles.durations import spoken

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
