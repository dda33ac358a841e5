"""Which proposals a console lists. An advisor in a loop must not bury the one that matters."""

from collections import Counter
from collections.abc import Hashable

from console.journal.proposal_state import ProposalState
from console.journal.state import JournalState
from console.records.views import Actor
from console.station.accounts.roles import may_see
from console.station.core.plant import Plant
from console.station.proposals.live_verdicts import LiveVerdicts
from console.station.proposals.receipts import blocked_grounds

MAX_CLOSED = 20
MAX_INVALID_PER_PROPOSER = 5
CLOSED_SHOWN_FOR_S = 1800.0


def listed(plant: Plant, state: JournalState, verdicts: LiveVerdicts, actor: Actor) -> list[ProposalState]:
    """Oldest first: whatever may need a person, and the latest of the rest."""
    since_s = plant.now_s - CLOSED_SHOWN_FOR_S
    alike: set[Hashable] = set()
    invalid, chosen, closed = Counter[str](), list[ProposalState](), list[ProposalState]()
    for proposal in state.proposals.values():
        if proposal.is_over and (
            proposal.touched_s < since_s or proposal.proposed.decision in ("observe", "invalid")
        ):
            continue
        if not may_see(plant.profile, actor, proposal):
            continue
        likeness = (
            proposal.is_live or proposal.state,
            blocked_grounds(proposal.proposed, verdicts.verdict(proposal)),
        )
        if _is_unheeded_advice(proposal) and (
            likeness in alike or _is_turned_down_already(state, verdicts, proposal)
        ):
            continue
        alike.add(likeness)
        (closed if proposal.is_over else chosen).append(proposal)
    for proposal in [proposal for proposal in reversed(chosen) if proposal.proposed.decision == "invalid"]:
        invalid[proposal.proposed.proposer.name] += 1
        if proposal.state == "open" and invalid[proposal.proposed.proposer.name] > MAX_INVALID_PER_PROPOSER:
            chosen.remove(proposal)
    closed.sort(key=lambda proposal: proposal.touched_s)
    return sorted((*chosen, *closed[-MAX_CLOSED:]), key=lambda proposal: proposal.number)


def _is_unheeded_advice(proposal: ProposalState) -> bool:
    """It is an advisor's, and no person has seen or done anything with it."""
    was_handled = proposal.seen_by or proposal.escalation or proposal.approval or proposal.write
    return proposal.proposed.proposer.role == "advisor" and not was_handled


def _is_turned_down_already(state: JournalState, verdicts: LiveVerdicts, proposal: ProposalState) -> bool:
    if proposal.repeat_of is None:
        return False
    if not proposal.is_live or verdicts.verdict(proposal).outcome == "blocked":
        return True
    first = state.proposals.get(proposal.repeat_of)
    return first is not None and first.state in ("declined", "refused") and first.returned_as is None
