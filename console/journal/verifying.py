"""Finds the first fact that was altered or is missing, by the hash chain and by the anchor."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache
from typing import NamedTuple

from console.journal import layout
from console.journal.anchor import Anchor, Head, require_head
from console.journal.database import Damaged, explained
from console.journal.layout import COLUMNS, Row
from console.journal.store import Journal
from console.records.base import Record
from console.records.facts import JournalRecovered

RECENT_FACTS = 1000


class Verification(Record):
    ok: bool
    facts: int  # found intact, from the first on
    head: str  # the hash of the last of those
    first_bad: int | None = None
    message: str


class Anchored(NamedTuple):
    """What an anchor held at one moment. Read it before the journal, which may then only be further on."""

    head: Head
    copies: list[tuple[Row, str]]

    @classmethod
    def of(cls, anchor: Anchor) -> "Anchored":
        with anchor.frozen():
            return cls(anchor.head, anchor.copies())

    def require_in(self, journal: Journal) -> None:
        require_head(journal, self.head)
        query = f"SELECT {COLUMNS} FROM facts WHERE number IN (SELECT value FROM json_each(?))"
        found = {
            row[0]: row for row in journal.rows(query, json.dumps([row.number for row, _ in self.copies]))
        }
        for row, _ in self.copies:
            if found.get(row.number) != row:
                how = "differs from its copy in the anchor" if row.number in found else "is missing"
                raise Damaged(f"Fact {row.number} {how}.")


def walk(journal: Journal, after: int = 0, *, blobs: bool = True) -> Iterator[Head]:
    """Each intact fact after this one, up to the first that is not, which raises `Damaged`."""
    is_intact = lru_cache(maxsize=256)(lambda digest: journal.blobs.get(digest) is not None)
    query = f"SELECT {COLUMNS}, hash FROM facts WHERE number > ? ORDER BY number"
    number = journal.value("SELECT max(number) FROM facts WHERE number <= ?", after) or 0
    previous, end = journal.hash_at(number), journal.head
    with explained(journal.path), closing(journal.connection.execute(query, (after,))) as rows:
        for *fields, stored in rows:
            row = Row.read(fields)
            if row.number != number + 1 and (number + 1, row.number - 1) not in _recorded_losses(journal):
                raise Damaged(f"Fact {number + 1} is missing.")
            if not layout.is_linked(previous, row, stored):
                raise Damaged(f"Fact {row.number} was altered.")
            if blobs and not all(map(is_intact, row.rests_on.split())):
                raise Damaged(
                    f"Fact {row.number} points at a profile or snapshot that was altered or is missing."
                )
            number, previous = row.number, stored
            yield Head(number, stored)
    if end > number:
        raise Damaged(f"Fact {number + 1} is missing: the end of the journal was cut off.")


def _recorded_losses(journal: Journal) -> list[tuple[int, int]]:
    """The last recovery lists every gap that there was by then."""
    last = journal.facts(kinds=[JournalRecovered.kind], newest_first=True, limit=1, checked=True)
    return [run for fact in last if isinstance(fact.body, JournalRecovered) for run in fact.body.lost]


def check_quickly(journal: Journal, anchored: Anchored | None) -> None:
    """The latest facts and those that the anchor holds, or every fact if there is no anchor to go by."""
    with journal.frozen():
        for _ in walk(journal, max(0, journal.head - RECENT_FACTS) if anchored else 0, blobs=False):
            pass
        if anchored:
            anchored.require_in(journal)


def verify(journal: Journal, kept_head: str | None = None, anchored: Anchored | None = None) -> Verification:
    """`kept_head` is the head's hash at some earlier time, which the chain must still pass through."""
    count, last, is_passed = 0, Head(), kept_head in (None, layout.GENESIS)

    def ending(ok: bool, message: str, first_bad: int | None = None) -> Verification:
        return Verification(ok=ok, facts=count, head=last.hash, first_bad=first_bad, message=message)

    with journal.frozen():
        try:
            for last in walk(journal):
                count, is_passed = count + 1, is_passed or last.hash == kept_head
        except Damaged as error:
            message = f"Fact {last.number + 1} cannot be read. {error}" if error.__cause__ else str(error)
            return ending(False, message, last.number + 1)
        if not is_passed:
            why = "or the journal was rewritten: no fact has the head hash that you gave."
            return ending(False, f"Fact {last.number + 1} is missing, {why}", last.number + 1)
        try:
            if anchored:
                anchored.require_in(journal)
        except Damaged as error:
            is_cut = anchored is not None and anchored.head.number > last.number
            return ending(False, str(error), last.number + 1 if is_cut else None)
        found = "it cannot be checked"
        with suppress(Damaged):
            found = journal.value("PRAGMA integrity_check(1)")
    if found != "ok":
        return ending(False, f"Every fact is intact, but the file is damaged: {found}.")
    lost = f" ({last.number - count} more are recorded as lost)" if last.number > count else ""
    return ending(True, f"The journal is intact: {count} facts{lost}, head {last.hash}")
