"""Folds proposals of any age straight from the journal."""

from console.journal.cases import Case
from console.journal.keys import repeat_key
from console.journal.store import Journal


def read_case(journal: Journal, number: int, *, before: int | None = None) -> Case | None:
    """A proposal as it is, or as it was before a fact. None if that number is not a proposal's."""
    case = Case.folded(journal.facts(proposal=number, before=before))
    if case:
        case.repeats = journal.count(repeat_key(number))
    return case
