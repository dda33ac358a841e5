"""A list of the facts that still matter, so that a start need not fold them all.

It holds numbers and no state. If it is deleted, or does not fit the journal, every fact is folded again.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from console.journal.keys import repeat_key
from console.journal.state import State
from console.journal.store import PAGE, Journal
from console.records.base import Record
from console.records.facts import Fact

FILE_NAME = "journal.checkpoint"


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
    if checkpoint := _fitting(journal):
        for fact in sorted(checkpoint.facts(journal), key=lambda fact: fact.number):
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
    return checkpoint if checkpoint.hash and checkpoint.hash == _hash_of(journal, checkpoint.head) else None


def _hash_of(journal: Journal, number: int) -> str:
    return str(journal.value("SELECT hash FROM facts WHERE number = ?", number) or "")
