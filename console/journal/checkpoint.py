"""A list of the facts that still matter, so that a start need not fold them all.

It holds numbers and no state. If it is deleted, or does not fit the journal, the journal is surveyed again.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from console.journal.keys import repeat_key
from console.journal.state import State
from console.journal.store import PAGE, Journal
from console.journal.survey import survey
from console.records.base import Record
from console.records.facts import Fact

FILE_NAME = "journal.checkpoint"
MAX_FACTS_BEHIND = 20_000  # past this, a survey is quicker than folding the rest


class Checkpoint(Record):
    head: int
    hash: str
    proposals: list[int]
    others: list[int]

    @classmethod
    def of(cls, state: State, journal: Journal) -> "Checkpoint":
        proposals, others = state.needs()
        return cls(head=state.head, hash=_hash_of(journal, state.head), proposals=proposals, others=others)

    def save(self, data: Path) -> None:
        partial = data / f"{FILE_NAME}.partial"
        with open(partial, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(self.model_dump_json())
        partial.replace(data / FILE_NAME)

    def facts(self, journal: Journal) -> Iterator[Fact]:
        for number in self.proposals:
            yield from journal.facts(proposal=number, before=self.head + 1)
        yield from filter(None, map(journal.fact, self.others))


def fold(journal: Journal, memory_s: float) -> State:
    """The state at the journal's head."""
    state = State()
    checkpoint = _fitting(journal) or _surveyed(journal, memory_s)
    for _, fact in sorted({fact.number: fact for fact in checkpoint.facts(journal)}.items()):
        state.apply(fact)
    state.head = checkpoint.head
    for fact in journal.scan(state.head):
        state.apply(fact)
        if fact.number % PAGE == 0:
            state.forget(state.latest_s, memory_s)
    state.forget(state.latest_s, memory_s)
    for case in state.cases.values():
        case.repeats = journal.count(repeat_key(case.number)) if case.receipt else 0
    return state


def _fitting(journal: Journal) -> Checkpoint | None:
    try:
        checkpoint = Checkpoint.model_validate_json((journal.path.parent / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return None
    fits = checkpoint.hash and checkpoint.hash == _hash_of(journal, checkpoint.head)
    return checkpoint if fits and journal.head - checkpoint.head <= MAX_FACTS_BEHIND else None


def _surveyed(journal: Journal, memory_s: float) -> Checkpoint:
    with journal.frozen():
        head, (proposals, others) = journal.head, survey(journal, memory_s)
        return Checkpoint(head=head, hash=_hash_of(journal, head), proposals=proposals, others=others)


def _hash_of(journal: Journal, number: int) -> str:
    return str(journal.value("SELECT hash FROM facts WHERE number = ?", number) or "")
