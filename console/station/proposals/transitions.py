"""When a proposal's state allows each step, and why not."""

from dataclasses import dataclass
from typing import get_args

from console.journal.proposal_state import ProposalState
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

    def require(self, actor: Actor, proposal: ProposalState, verb: Verb, step: int | None = None) -> None:
        """`step` is the one that the person saw, since a procedure keeps its number from step to step."""
        if refusal := self._why_not(actor, proposal, verb):
            raise refusal
        if step is not None and proposal.step != step:
            raise _conflict(
                proposal, f"is at step {proposal.step + 1}, not step {step + 1}. Look at it again"
            )

    def open_to(self, actor: Actor, proposal: ProposalState) -> tuple[Verb, ...]:
        """The steps worth offering. An execute that the gate would stop is not among them."""
        if proposal.is_over:
            return ()
        allowed = (verb for verb in get_args(Verb) if actor.role in ROLES[verb])
        return tuple(verb for verb in allowed if self._why_not_offered(actor, proposal, verb) is None)

    def obstacles(self, actor: Actor, proposal: ProposalState) -> dict[Verb, str]:
        """Why each of the other steps is not offered."""
        found = {v: forbidden(actor, v) or self._why_not_offered(actor, proposal, v) for v in get_args(Verb)}
        return {verb: str(refusal) for verb, refusal in found.items() if refusal}

    def _why_not_offered(self, actor: Actor, proposal: ProposalState, verb: Verb) -> Refusal | None:
        refusal = self._why_not(actor, proposal, verb)
        if refusal or verb != "execute" or (verdict := self.verdicts.verdict(proposal)).outcome == "eligible":
            return refusal
        return Conflict(f"Proposal {proposal.number} cannot be executed now: {verdict_in_words(verdict)}")

    def is_overtaken(self, proposal: ProposalState) -> bool:
        """Whether the next cycle will close it, or lapse its signature."""
        plant = self.plant
        return bool(
            plant.now_s >= proposal.expires_s
            or self.lapse_reason(proposal)
            or plant.moved_from(proposal.stood)
        )

    def lapse_reason(self, proposal: ProposalState) -> str | None:
        """Why its signature no longer stands, if it has one and that is so."""
        if proposal.state != "approved" or proposal.approval is None:
            return None
        signed = proposal.approval.signed
        if self.plant.now_s >= proposal.approval.until_s:
            return f"It stood for {spoken(proposal.approval.until_s - signed.plant_s)}."
        change = self.state.distrusted_signers.get(signed.author)
        return change.summary if change and change.number > signed.number else None

    def _why_not(self, actor: Actor, proposal: ProposalState, verb: Verb) -> Refusal | None:
        """Why this person cannot take this step now. Their role has been checked already."""
        if verb == "withdraw" and actor.name != proposal.proposed.proposer.name:
            return Forbidden(f"Only {proposal.proposed.proposer.name}, who proposed it, may withdraw it.")
        if verb == "settle":
            return (
                None
                if proposal.state == "unknown"
                else _conflict(proposal, "has no write of unknown outcome")
            )
        if verb == "clear":
            can_be_cleared = proposal.failed_s is not None or proposal.is_undo_due
            return (
                None if can_be_cleared else _conflict(proposal, "is not a failed move, nor due to be undone")
            )
        if not proposal.is_live:
            return _conflict(
                proposal, f"is {proposal.state.replace('_', ' ')}, so it is too late to {verb} it"
            )
        if verb == "escalate" and proposal.state != "open":
            return _conflict(proposal, f"is {proposal.state} already")
        if verb == "instruct" and proposal.state != "escalated":
            return _conflict(proposal, "is not before a supervisor, so there is nothing to reply to")
        if verb == "answer" and proposal.proposed.decision != "ask_human":
            return _conflict(proposal, "is not a question")
        if verb == "approve":
            return self._why_not_approve(proposal)
        return self._why_not_execute(actor, proposal) if verb == "execute" else None

    def _why_not_approve(self, proposal: ProposalState) -> Refusal | None:
        verdict = self.verdicts.verdict(proposal)
        if proposal.state == "approved":
            return _conflict(proposal, "is approved already")
        if verdict.outcome == "blocked":
            return Conflict(f"No signature overrides a block, and it is {verdict_in_words(verdict)}")
        if proposal.move is None or (verdict.outcome == "eligible" and proposal.state == "open"):
            return _conflict(proposal, "needs no approval")
        return None

    def _why_not_execute(self, actor: Actor, proposal: ProposalState) -> Refusal | None:
        if proposal.approval and proposal.approval.signed.author == actor.name:
            return Forbidden("It takes two people: you approved this, so someone else must execute it.")
        if not self.allow_writes:
            return Conflict(
                "This station is read-only: it was started without --allow-writes. Nothing was sent."
            )
        if proposal.move is None and proposal.proposed.decision != "invalid":
            return _conflict(proposal, "is not a move")
        if self.state.recovered and proposal.number < self.state.recovered.number:
            return _conflict(proposal, "was made before the journal was recovered. Propose it again")
        if (early_s := proposal.due_s - self.plant.now_s) > 0:
            return _conflict(
                proposal, f"has step {proposal.step + 1} due in {spoken(early_s)}, as the plan was judged"
            )
        if flight := self.state.in_flight():
            return Conflict(
                f"Proposal {flight.number} is still in flight. Wait for its read-back, then look again."
            )
        return None


def _conflict(proposal: ProposalState, predicate: str) -> Conflict:
    return Conflict(f"Proposal {proposal.number} {predicate}.")
