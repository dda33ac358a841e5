"""What every end of a write has in common."""

from collections.abc import Mapping
from typing import Any

from console.journal.cases import Case
from console.records import facts
from console.records.facts import STATION
from console.records.views import Actor
from console.station.core.ledger import Transaction
from console.station.core.plant import Plant
from profiles.schema.authority import Action


def action_of(plant: Plant, case: Case) -> Action | None:
    """None if a newer profile no longer has it."""
    return plant.profile.actions.get(case.move.action) if case.move else None


def retry_rule(plant: Plant, case: Case) -> bool | None:
    action = action_of(plant, case)
    return plant.truth(action.retry_when) if action else None


def outcome_fields(plant: Plant, case: Case, found: Mapping[str, float | None]) -> dict[str, Any]:
    return {
        "found": dict(found),
        "positions": plant.positions(case.write.values if case.write else ()),
        "retry_rule_held": retry_rule(plant, case) is True,
    }


def conclude(
    transaction: Transaction, case: Case, body: facts.WriteOutcome, by: Actor | str = STATION
) -> int:
    number = transaction.add(body, case, by)
    if isinstance(body, facts.NotConfirmed) or (isinstance(body, facts.Settled) and not body.landed):
        stop_procedure(transaction, case, "was not confirmed")
    return number


def stop_procedure(transaction: Transaction, case: Case, because: str) -> None:
    if case.has_steps and case.move:
        where = f"step {case.step + 1} of {len(case.proposed.moves)} ({case.move.action})"
        transaction.add(facts.ProcedureStopped(reason=f"stopped at {where}, which {because}."), case)
