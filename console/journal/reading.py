"""Folds proposals of any age straight from the journal."""

from console.journal.indexes import repeat_key
from console.journal.proposal_state import ProposalState
from console.journal.store import Journal


def read_proposal(journal: Journal, number: int, *, before: int | None = None) -> ProposalState | None:
    """A proposal as it is, or as it was before a fact. None if that number is not a proposal's."""
    proposal = ProposalState.folded(journal.facts(proposal=number, before=before))
    if proposal:
        proposal.repeats = journal.count(repeat_key(number))
    return proposal
