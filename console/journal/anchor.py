"""A second file beside the journal, with its head and a copy of the facts that the state is folded from.

The head shows a journal that was lost, cut short or replaced. The copy keeps held actuators, flags, failed
moves and travel through a recovery.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from console.journal import layout
from console.journal.blobs import Blobs
from console.journal.database import BUSY_TIMEOUT_S, Damaged, Database, DiskError, connect, explained, size_of
from console.journal.layout import COLUMNS, GENESIS, Row
from console.journal.store import Journal
from console.records.facts import DryRun, Judged, Proposed, Receipt, Seen

FILE_NAME = "station.anchor"  # not "journal.*", so that a command which removes those leaves it
PAGES_IN_LOG = 50

_ROUTINE = {kind.kind for kind in (DryRun, Proposed, Judged, Receipt, Seen)}  # losing one releases nothing
_LISTED = "(SELECT value FROM json_each(?))"


class Head(NamedTuple):
    number: int = 0
    hash: str = GENESIS


class Anchor(Database):
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        super().__init__(path, connection)
        self.blobs = Blobs(self)

    @classmethod
    def find(cls, data: Path, *, read_only: bool = True, durable: bool = True) -> Self | None:
        """None if the folder has none."""
        path = data / FILE_NAME
        with explained(path):
            if not size_of(path):
                return None
            anchor = cls(path, connect(path, read_only=read_only, durable=durable))
        try:
            anchor.rows(f"PRAGMA wal_autocheckpoint = {PAGES_IN_LOG}")
            if not anchor.is_blank:
                return anchor
        except BaseException:
            anchor.close()
            raise
        anchor.close()
        return None

    @classmethod
    def create(
        cls,
        data: Path,
        journal: Journal | None = None,
        head: int = 0,
        needed: Collection[int] = (),
        *,
        durable: bool = True,
    ) -> None:
        """At this head, with a copy of these facts. Without a journal, for one that is about to be made."""
        path = data / FILE_NAME
        with explained(path), cls(path, connect(path, read_only=False, durable=durable)) as anchor:
            anchor.rows("PRAGMA journal_mode = WAL")
            with anchor.transaction():
                for statement in (*layout.TABLES, "CREATE TABLE head (number INTEGER, hash TEXT)"):
                    anchor.rows(statement)
                anchor.rows(
                    "INSERT INTO head VALUES (?, ?)", head, journal.hash_at(head) if journal else GENESIS
                )
                if journal:
                    anchor._copy(journal, journal.numbered(needed))

    @property
    def head(self) -> Head:
        match self.rows("SELECT number, hash FROM head"):
            case [(int(number), str(digest))]:
                return Head(number, digest)
        raise Damaged(f"{self.path} has lost its head.")

    def numbers(self) -> list[int]:
        return [number for (number,) in self.rows("SELECT number FROM facts")]

    def copies(self) -> list[tuple[Row, str]]:
        """Each with a hash of its own, which does not depend on the facts before it."""
        found = self.rows(f"SELECT {COLUMNS}, hash FROM facts ORDER BY number")
        return [(Row._make(row[:-1]), row[-1]) for row in found]

    def follow(self, journal: Journal) -> None:
        """Move up to the journal's head. It is behind after each append, or after a kill during one."""
        with self.transaction(), journal.frozen():
            head, end = self.head, journal.head
            require_head(journal, head)
            rows = journal.checked_rows("facts WHERE number > ? ORDER BY number", head.number)
            if rows:
                self._copy(journal, rows)
                self.rows("UPDATE head SET number = ?, hash = ?", end, journal.hash_at(end))
        if any(row.kind not in _ROUTINE for row in rows):
            self._empty_log()

    def _empty_log(self) -> None:
        """Or the loss of both files' logs would take both back to the same moment, and go unnoticed."""
        self.rows("PRAGMA busy_timeout = 0")  # a reader must not hold up a write to the plant
        with suppress(DiskError):
            self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        self.rows(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_S * 1000:.0f}")

    def keep(self, journal: Journal, head: int, needed: Collection[int]) -> None:
        """Of the facts up to this head, hold these and no others."""
        with self.transaction():
            self._copy(journal, journal.numbered({*needed} - {*self.numbers()}))
            self.rows(
                f"DELETE FROM facts WHERE number <= ? AND number NOT IN {_LISTED}",
                head,
                json.dumps([*needed]),
            )
            used = {name for (names,) in self.rows("SELECT rests_on FROM facts") for name in names.split()}
            self.rows(f"DELETE FROM blobs WHERE digest NOT IN {_LISTED}", json.dumps([*used]))

    def _copy(self, journal: Journal, rows: Iterable[Row]) -> None:
        for row in rows:
            if row.kind == DryRun.kind:  # they are many and large, and protect nothing
                continue
            self.rows(layout.INSERT, *row, layout.link(GENESIS, row))
            for digest in row.rests_on.split():
                if not self.blobs.has(digest) and (text := journal.blobs.get(digest)) is not None:
                    self.blobs.put(digest, text, alone=True)


def require_head(journal: Journal, head: Head) -> None:
    if journal.head < head.number:
        raise Damaged(
            f"Fact {journal.head + 1} is missing: the journal had {head.number} facts. "
            "Its end was lost, or an older copy was put in its place."
        )
    if journal.hash_at(head.number) != head.hash:
        raise Damaged(
            f"Fact {head.number} is not the one that was recorded: the journal was altered or replaced."
        )
