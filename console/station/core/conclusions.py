"""What every end of a write has in common."""

from collections.abc import Mapping
from typing import Any

from console.journal.proposal_state import ProposalState
from console.records import facts
from console.records.facts import STATION
from console.records.views import Actor
from console.station.core.ledger import Transaction
from console.station.core.plant import Plant
from profiles.schema.authority import Action


def action_of(plant: Plant, proposal: ProposalState) -> Action | None:
    """None if a newer profile no longer has it."""
    return plant.profile.actions.get(proposal.move.action) if proposal.move else None


def retry_rule(plant: Plant, proposal: ProposalState) -> bool | None:
    action = action_of(plant, proposal)
    return plant.truth(action.retry_when) if action else None


def outcome_fields(
    plant: Plant, proposal: ProposalState, found: Mapping[str, float | None]
) -> dict[str, Any]:
    return {
        "found": dict(found),
        "positions": plant.positions(proposal.write.values if proposal.write else ()),
        "retry_rule_held": retry_rule(plant, proposal) is True,
    }


def conclude(
    transaction: Transaction, proposal: ProposalState, body: facts.WriteOutcome, by: Actor | str = STATION
) -> int:
    number = transaction.add(body, proposal, by)
    if isinstance(body, facts.NotConfirmed) or (isinstance(body, facts.Settled) and not body.landed):
        stop_procedure(transaction, proposal, "was not confirmed")
    return number


def stop_procedure(transaction: Transaction, proposal: ProposalState, because: str) -> None:
    if proposal.has_steps and proposal.move:
        where = f"step {proposal.step + 1} of {len(proposal.proposed.moves)} ({proposal.move.action})"
        transaction.add(facts.ProcedureStopped(reason=f"stopped at {where}, which {because}."), proposal)
