"""An advisor is never shown an action that it may not use."""

from typing import Any

from console.journal.proposal_state import ProposalState
from console.records.views import Actor
from profiles.schema.profile import Profile


def may_see(profile: Profile, actor: Actor, proposal: ProposalState) -> bool:
    return proposal.proposed.proposer.name == actor.name or may_see_record(
        profile, actor, proposal.proposed.record
    )


def may_see_record(profile: Profile, actor: Actor, record: dict[str, Any]) -> bool:
    if actor.role != "advisor":
        return True
    parts = (record.get("alternatives"), record.get("steps"))
    moves = [record, *(move for part in parts if isinstance(part, list) for move in part)]
    names = [str(move.get("action")) for move in moves if isinstance(move, dict)]
    if procedure := profile.procedures.get(str(record.get("procedure"))):
        names += [step.action for step in procedure.steps]
    return all("advisor" in profile.actions[name].proposers for name in names if name in profile.actions)
