"""When a proposal's state allows each step, and why not."""

from dataclasses import dataclass
from typing import get_args

from console.journal.cases import Case
from console.journal.state import JournalState
from console.records.refusals import Conflict, Forbidden, Refusal
from console.records.views import Actor, Verb
from console.station.accounts.roles import ROLES, forbidden
from console.station.core.plant import Plant
from console.station.core.wording import verdict_in_words
from console.station.proposals.live_verdicts import LiveVerdicts
from profiles.durations import spoken


@dataclass(frozen=True)
class Transitions:
    plant: Plant
    state: JournalState
    verdicts: LiveVerdicts
    allow_writes: bool

    def require(self, actor: Actor, case: Case, verb: Verb, step: int | None = None) -> None:
        """`step` is the one that the person saw, since a procedure keeps its number from step to step."""
        if refusal := self._obstacle(actor, case, verb):
            raise refusal
        if step is not None and case.step != step:
            raise _conflict(case, f"is at step {case.step + 1}, not step {step + 1}. Look at it again")

    def open_to(self, actor: Actor, case: Case) -> tuple[Verb, ...]:
        """The steps worth offering. An execute that the gate would stop is not among them."""
        if case.is_over:
            return ()
        allowed = (verb for verb in get_args(Verb) if actor.role in ROLES[verb])
        return tuple(verb for verb in allowed if self._why_not_offered(actor, case, verb) is None)

    def obstacles(self, actor: Actor, case: Case) -> dict[Verb, str]:
        """Why each of the other steps is not offered."""
        found = {v: forbidden(actor, v) or self._why_not_offered(actor, case, v) for v in get_args(Verb)}
        return {verb: str(refusal) for verb, refusal in found.items() if refusal}

    def _why_not_offered(self, actor: Actor, case: Case, verb: Verb) -> Refusal | None:
        refusal = self._obstacle(actor, case, verb)
        if refusal or verb != "execute" or (verdict := self.verdicts.verdict(case)).outcome == "eligible":
            return refusal
        return Conflict(f"Proposal {case.number} cannot be executed now: {verdict_in_words(verdict)}")

    def is_overtaken(self, case: Case) -> bool:
        """Whether the next cycle will close it, or lapse its signature."""
        plant = self.plant
        return bool(plant.now_s >= case.expires_s or self.lapse_reason(case) or plant.moved_from(case.stood))

    def lapse_reason(self, case: Case) -> str | None:
        """Why its signature no longer stands, if it has one and that is so."""
        if case.state != "approved" or case.approval is None:
            return None
        signed = case.approval.signed
        if self.plant.now_s >= case.approval.until_s:
            return f"It stood for {spoken(case.approval.until_s - signed.plant_s)}."
        change = self.state.distrusted_signers.get(signed.author)
        return change.summary if change and change.number > signed.number else None

    def _obstacle(self, actor: Actor, case: Case, verb: Verb) -> Refusal | None:
        """Why this person cannot take this step now. Their role has been checked already."""
        if verb == "withdraw" and actor.name != case.proposed.proposer.name:
            return Forbidden(f"Only {case.proposed.proposer.name}, who proposed it, may withdraw it.")
        if verb == "settle":
            return None if case.state == "unknown" else _conflict(case, "has no write of unknown outcome")
        if verb == "clear":
            can_be_cleared = case.failed_s is not None or case.is_undo_due
            return None if can_be_cleared else _conflict(case, "is not a failed move, nor due to be undone")
        if not case.is_live:
            return _conflict(case, f"is {case.state.replace('_', ' ')}, so it is too late to {verb} it")
        if verb == "escalate" and case.state != "open":
            return _conflict(case, f"is {case.state} already")
        if verb == "instruct" and case.state != "escalated":
            return _conflict(case, "is not before a supervisor, so there is nothing to reply to")
        if verb == "answer" and case.proposed.decision != "ask_human":
            return _conflict(case, "is not a question")
        if verb == "approve":
            return self._obstacle_to_approval(case)
        return self._obstacle_to_execution(actor, case) if verb == "execute" else None

    def _obstacle_to_approval(self, case: Case) -> Refusal | None:
        verdict = self.verdicts.verdict(case)
        if case.state == "approved":
            return _conflict(case, "is approved already")
        if verdict.outcome == "blocked":
            return Conflict(f"No signature overrides a block, and it is {verdict_in_words(verdict)}")
        if case.move is None or (verdict.outcome == "eligible" and case.state == "open"):
            return _conflict(case, "needs no approval")
        return None

    def _obstacle_to_execution(self, actor: Actor, case: Case) -> Refusal | None:
        if case.approval and case.approval.signed.author == actor.name:
            return Forbidden("It takes two people: you approved this, so someone else must execute it.")
        if not self.allow_writes:
            return Conflict(
                "This station is read-only: it was started without --allow-writes. Nothing was sent."
            )
        if case.move is None and case.proposed.decision != "invalid":
            return _conflict(case, "is not a move")
        if self.state.recovered and case.number < self.state.recovered.number:
            return _conflict(case, "was made before the journal was recovered. Propose it again")
        if (early_s := case.due_s - self.plant.now_s) > 0:
            return _conflict(
                case, f"has step {case.step + 1} due in {spoken(early_s)}, as the plan was judged"
            )
        if flight := self.state.in_flight():
            return Conflict(
                f"Proposal {flight.number} is still in flight. Wait for its read-back, then look again."
            )
        return None


def _conflict(case: Case, predicate: str) -> Conflict:
    return Conflict(f"Proposal {case.number} {predicate}.")
