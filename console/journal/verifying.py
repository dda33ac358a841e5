"""Finds the first fact that was altered or is missing."""

import sqlite3
from functools import lru_cache

from console.journal import layout
from console.journal.layout import COLUMNS, Row
from console.journal.store import Journal
from console.records.base import Record


class Verification(Record):
    ok: bool
    facts: int  # found intact, from the first on
    head: str  # the hash of the last of those
    first_bad: int | None = None
    message: str


def verify(journal: Journal, kept_head: str | None = None) -> Verification:
    """`kept_head` is the head's hash at some earlier time, which the chain must still pass through."""
    with journal.frozen():
        return _Walk(journal, kept_head).result()


class _Walk:
    def __init__(self, journal: Journal, kept_head: str | None) -> None:
        self._journal = journal
        self._awaited = None if kept_head == layout.GENESIS else kept_head
        self._count, self._head = 0, layout.GENESIS
        self._is_intact = lru_cache(maxsize=256)(self._check_blob)

    def result(self) -> Verification:
        try:
            problem = self._first_problem()
            damage = None if problem else self._journal.connection.execute("PRAGMA integrity_check(1)")
            if damage and (found := damage.fetchone()[0]) != "ok":
                return self._ending(False, f"Every fact is intact, but the file is damaged: {found}.")
        except sqlite3.Error as error:
            problem = f"cannot be read: {error}"
        if problem:
            return self._ending(False, f"Fact {self._count + 1} {problem}.", self._count + 1)
        return self._ending(True, f"The journal is intact: {self._count} facts, head {self._head}")

    def _ending(self, ok: bool, message: str, first_bad: int | None = None) -> Verification:
        return Verification(ok=ok, facts=self._count, head=self._head, first_bad=first_bad, message=message)

    def _first_problem(self) -> str | None:
        query = f"SELECT {COLUMNS}, hash FROM facts ORDER BY number"
        for *fields, stored in self._journal.connection.execute(query):
            row = Row._make(fields)
            if row.number != self._count + 1:
                return "is missing"
            if bytes in map(type, row) or layout.link(self._head, row) != stored:
                return "was altered"
            if not all(map(self._is_intact, row.rests_on.split())):
                return "points at a profile or snapshot that was altered or is missing"
            self._count, self._head = row.number, stored
            if stored == self._awaited:
                self._awaited = None
        if self._journal.head > self._count:
            return "is missing: the end of the journal was cut off"
        if self._awaited:
            return "is missing, or the journal was rewritten: no fact has the head hash that you gave"
        return None

    def _check_blob(self, digest: str) -> bool:
        query = "SELECT text FROM blobs WHERE digest = ?"
        found = self._journal.connection.execute(query, (digest,)).fetchone()
        return found is not None and isinstance(found[0], str) and layout.digest(found[0]) == digest
