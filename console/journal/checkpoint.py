"""A list of the facts that still matter, so that a start need not fold them all.

It holds numbers and no state. If it is deleted or altered, or does not fit, the journal is surveyed again.
"""

import json
import os
from collections.abc import Collection
from pathlib import Path

from console.journal import layout
from console.journal.indexes import repeat_key
from console.journal.state import JournalState
from console.journal.store import PAGE, Journal
from console.journal.survey import survey
from console.records.base import Record

FILE_NAME = "journal.checkpoint"
MAX_FACTS_BEHIND = 20_000  # past this, a survey is quicker than folding the rest


class Checkpoint(Record):
    head: int
    hash: str
    proposals: list[int]
    others: list[int]
    checksum: str = ""

    @classmethod
    def of(cls, state: JournalState, journal: Journal) -> "Checkpoint":
        proposals, others = state.needs()
        return cls(head=state.head, hash=journal.hash_at(state.head), proposals=proposals, others=others)

    def summed(self) -> "Checkpoint":
        return self.model_copy(update={"checksum": layout.digest(self.model_dump_json(exclude={"checksum"}))})

    def save(self, data: Path) -> None:
        partial = data / f"{FILE_NAME}.partial"
        with open(partial, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(self.summed().model_dump_json().encode())
        partial.replace(data / FILE_NAME)

    def numbers(self, journal: Journal) -> set[int]:
        query = "SELECT number FROM facts WHERE proposal IN (SELECT value FROM json_each(?)) AND +number <= ?"
        return {*self.others, *(n for (n,) in journal.rows(query, json.dumps(self.proposals), self.head))}


def fold(journal: Journal, memory_s: float, anchored: Collection[int] = ()) -> JournalState:
    """The state at the journal's head, from facts that were each checked against the hash chain.

    The facts that the anchor holds are always among them, so that a damaged index cannot hide one.
    """
    checkpoint = _fitting(journal) or _surveyed(journal, memory_s)
    numbers = checkpoint.numbers(journal) | {number for number in anchored if number <= checkpoint.head}
    return _folded(journal, memory_s, checkpoint, numbers)


def fold_at(journal: Journal, head: int, memory_s: float, start: Checkpoint | None) -> JournalState:
    """The state just after an earlier fact, for showing. `start` is a checkpoint from before it, if any."""
    with journal.as_of(head):
        if start is None or not 0 <= head - start.head <= MAX_FACTS_BEHIND:
            start = _surveyed(journal, memory_s)
        # Dry runs count only towards a budget, and can outnumber all else.
        query = (
            "SELECT number FROM facts WHERE number IN (SELECT value FROM json_each(?)) AND +kind != 'dry_run'"
        )
        numbers = [number for (number,) in journal.rows(query, json.dumps(list(start.numbers(journal))))]
        return _folded(journal, memory_s, start, numbers)


def _folded(
    journal: Journal, memory_s: float, checkpoint: Checkpoint, numbers: Collection[int]
) -> JournalState:
    state = JournalState()
    for row in journal.numbered(numbers):
        state.apply(layout.to_fact(row))
    state.head = checkpoint.head
    for fact in journal.scan(state.head, checked=True):
        state.apply(fact)
        if fact.number % PAGE == 0:
            state.forget(state.latest_s, memory_s)
    state.forget(state.latest_s, memory_s)
    for proposal in state.proposals.values():
        proposal.repeats = journal.count(repeat_key(proposal.number)) if proposal.receipt else 0
    return state


def _fitting(journal: Journal) -> Checkpoint | None:
    try:
        checkpoint = Checkpoint.model_validate_json((journal.path.parent / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return None
    is_near = checkpoint == checkpoint.summed() and 0 <= journal.head - checkpoint.head <= MAX_FACTS_BEHIND
    return checkpoint if is_near and checkpoint.hash == journal.hash_at(checkpoint.head) else None


def _surveyed(journal: Journal, memory_s: float) -> Checkpoint:
    with journal.frozen():
        head, (proposals, others) = journal.head, survey(journal, memory_s)
        return Checkpoint(head=head, hash=journal.hash_at(head), proposals=proposals, others=others)
