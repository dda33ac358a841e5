"""When a proposal's state allows each step, and why not."""

from typing import get_args

from console.journal.cases import Case
from console.records.refusals import Conflict, Forbidden, Refusal
from console.records.views import Actor, Verb
from console.station.accounts.roles import ROLES
from console.station.core.wording import verdict_in_words
from console.station.unit import Unit


def obstacle(unit: Unit, actor: Actor, case: Case, verb: Verb) -> Refusal | None:
    """Why this person cannot take this step now. Their role has been checked already."""
    if verb == "withdraw" and actor.name != case.proposed.proposer.name:
        return Forbidden(f"Only {case.proposed.proposer.name}, who proposed it, may withdraw it.")
    if verb == "settle":
        return None if case.state == "unknown" else _conflict(case, "has no write of unknown outcome")
    if verb == "clear":
        return None if case.failed_s is not None else _conflict(case, "is not a failed move")
    if not case.is_live:
        return _conflict(case, f"is {case.state.replace('_', ' ')}, so it is too late to {verb} it")
    if verb == "escalate" and case.state != "open":
        return _conflict(case, f"is {case.state} already")
    if verb == "answer" and case.proposed.decision != "ask_human":
        return _conflict(case, "is not a question")
    if verb == "approve":
        return _obstacle_to_approval(unit, case)
    return _obstacle_to_execution(unit, actor, case) if verb == "execute" else None


def require_possible(unit: Unit, actor: Actor, case: Case, verb: Verb) -> None:
    if refusal := obstacle(unit, actor, case, verb):
        raise refusal


def require_step(case: Case, step: int) -> None:
    """A procedure keeps its number from step to step, and nobody commands a step that they have not seen."""
    if case.step != step:
        raise _conflict(case, f"is at step {case.step + 1}, not step {step + 1}. Look at it again")


def open_to(unit: Unit, actor: Actor, case: Case) -> tuple[Verb, ...]:
    """The steps worth offering. An execute that the gate would stop is not among them."""
    if case.is_finished and case.failed_s is None:
        return ()
    is_eligible = unit.docket.verdict(case)[0].outcome == "eligible"
    return tuple(
        verb
        for verb in get_args(Verb)
        if actor.role in ROLES[verb]
        and (is_eligible or verb != "execute")
        and obstacle(unit, actor, case, verb) is None
    )


def _obstacle_to_approval(unit: Unit, case: Case) -> Refusal | None:
    verdict, _ = unit.docket.verdict(case)
    if case.state == "approved":
        return _conflict(case, "is approved already")
    if verdict.outcome == "blocked":
        return Conflict(f"No signature overrides a block, and it is {verdict_in_words(verdict)}")
    if case.move is None or (verdict.outcome == "eligible" and case.state == "open"):
        return _conflict(case, "needs no approval")
    return None


def _obstacle_to_execution(unit: Unit, actor: Actor, case: Case) -> Refusal | None:
    if case.approval and case.approval.signed.author == actor.name:
        return Forbidden("It takes two people: you approved this, so someone else must execute it.")
    if not unit.allow_writes:
        return Conflict("This station is read-only: it was started without --allow-writes. Nothing was sent.")
    if case.move is None and case.proposed.decision != "invalid":
        return _conflict(case, "is not a move")
    if flight := unit.state.in_flight():
        return Conflict(
            f"Proposal {flight.number} is still in flight. Wait for its read-back, then look again."
        )
    return None


def _conflict(case: Case, predicate: str) -> Conflict:
    return Conflict(f"Proposal {case.number} {predicate}.")
