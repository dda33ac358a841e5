"""Who may do what. Every call passes through here."""

from console.records.base import Role
from console.records.refusals import Forbidden
from console.records.views import Actor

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
