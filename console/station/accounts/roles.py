"""Who may do what, and who may see what. Every call passes through here."""

from typing import Any

from console.journal.proposal_state import ProposalState
from console.records.base import Role
from console.records.refusals import Forbidden
from console.records.views import Actor
from profiles.schema.profile import Profile

_CREW: tuple[Role, ...] = ("operator", "supervisor")
_PEOPLE: tuple[Role, ...] = (*_CREW, "engineer", "instructor")

ROLES: dict[str, tuple[Role, ...]] = {
    "propose": ("advisor", *_CREW),
    "make a dry run": ("advisor", *_CREW),
    "preview a move": _CREW,  # an advisor's trials are journalled and budgeted
    "withdraw": ("advisor", *_CREW),
    **dict.fromkeys(("escalate", "decline", "execute", "answer", "settle", "clear"), _CREW),
    **dict.fromkeys(("approve", "refuse", "instruct"), ("supervisor",)),
    **dict.fromkeys(("flag an instrument", "report a screen"), _PEOPLE),
    **dict.fromkeys(("acknowledge events", "accept a handover", "change a target"), _CREW),
    "write a note": _PEOPLE,
    "make a drill": ("instructor", "engineer", "supervisor"),  # its files hold the whole model
    "activate a profile": ("engineer",),
}


def require(actor: Actor, act: str) -> None:
    if refusal := forbidden(actor, act):
        raise refusal


def forbidden(actor: Actor, act: str) -> Forbidden | None:
    if actor.role in ROLES[act]:
        return None
    return Forbidden(f"The {actor.role} role may not {act}. That is for: {', '.join(ROLES[act])}.")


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
