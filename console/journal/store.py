"""The journal's file: facts are appended durably and read back, by any number of processes."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Self

from console.journal import indexes, layout, searching
from console.journal.blobs import Blobs
from console.journal.database import Damaged, Database, connect, explained
from console.journal.layout import COLUMNS, Row
from console.records.facts import Body, Fact
from profiles.errors import InputError

PAGE = 2000
LARGEST_NUMBER = 2**63 - 1

# From the table itself: through the view that `as_of` makes, SQLite would search back from that head.
_PREVIOUS = (
    "(SELECT hash FROM main.facts AS earlier"
    " WHERE earlier.number < facts.number ORDER BY number DESC LIMIT 1)"
)


class HeadMoved(Exception):
    """Another process appended first, so these facts have the wrong numbers."""


def wall_time(time: datetime | None = None) -> str:
    """As facts hold it. By default, now."""
    return (time or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds")


class Journal(Database):
    """The file alone. A data folder is written through `console.journal.opening`, which keeps its anchor."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        super().__init__(path, connection)
        self.blobs = Blobs(self)
        self._as_of: int | None = None

    @classmethod
    def open(cls, data: Path, *, read_only: bool = False, durable: bool = True) -> Self:
        """The journal in a data folder, or a journal file. Only a writer creates one."""
        path = data if read_only and data.is_file() else data / layout.FILE_NAME
        if read_only and not os.path.exists(path):  # noqa: PTH110 - Path.exists raises in a closed folder
            raise InputError(f"There is no journal in {data}. Give the folder that `plantgate serve` uses.")
        with explained(path):
            if read_only and not path.stat().st_size:  # on opening it, SQLite would delete its log
                raise Damaged(f"{path} is empty.")
            journal = cls(path, connect(path, read_only=read_only, durable=durable))
        try:
            journal._prepare(read_only)
        except BaseException:
            journal.close()
            raise
        return journal

    def _prepare(self, read_only: bool) -> None:
        self.rows(f"PRAGMA wal_autocheckpoint = {layout.PAGES_IN_LOG}")
        if not read_only and self.is_blank:
            self.rows(f"PRAGMA page_size = {layout.PAGE_BYTES}")
            self.rows("PRAGMA journal_mode = WAL")
            with self.transaction():
                for statement in layout.SCHEMA if self.is_blank else ():
                    self.connection.execute(statement)
        if self.value("PRAGMA application_id") != layout.APPLICATION_ID:
            raise Damaged(f"{self.path} is not a plantgate journal.")
        if self.format > layout.FORMAT:
            raise InputError(
                f"{self.path} has format {self.format}, newer than this plantgate's {layout.FORMAT}. "
                "Upgrade plantgate."
            )
        if not read_only and indexes.missing(self.connection):
            with self.transaction():
                for statement in indexes.missing(self.connection):
                    self.connection.execute(statement)

    @property
    def format(self) -> int:
        return int(self.value("PRAGMA user_version"))

    @property
    def head(self) -> int:
        """The last number given out."""
        return self._as_of or int(self.value("SELECT seq FROM sqlite_sequence WHERE name = 'facts'") or 0)

    def head_at(self, time: str) -> int:
        """The last fact made by this wall time, or 0. A proposal is never parted from its first verdict."""
        query = "SELECT number FROM facts WHERE wall_time <= ? ORDER BY wall_time DESC, number DESC LIMIT 1"
        head = int(self.value(query, time) or 0)
        query = "SELECT max(number) FROM facts WHERE kind = 'proposed' AND number <= ?"
        verdict = "SELECT min(number) FROM facts WHERE proposal = ? AND +kind = 'judged'"
        return max(head, self.value(verdict, self.value(query, head)) or 0)

    @contextmanager
    def as_of(self, head: int) -> Iterator[None]:
        """Meanwhile, this connection sees no later fact."""
        self.rows(f"CREATE TEMP VIEW facts AS SELECT * FROM main.facts WHERE number <= {head:d}")
        self._as_of = head
        try:
            yield
        finally:
            self._as_of = None
            self.rows("DROP VIEW IF EXISTS temp.facts")

    def hash_at(self, number: int) -> str:
        """Of the last fact up to this number."""
        query = "SELECT hash FROM facts WHERE number <= ? ORDER BY number DESC LIMIT 1"
        return str(self.value(query, number) or layout.GENESIS)

    def append(
        self, facts: Sequence[Fact], keys: Mapping[int, str] = {}, blobs: Mapping[str, str] = {}
    ) -> None:
        """All of them, durably, or none. They must be numbered from the head on."""
        rows = [layout.to_row(fact, keys.get(fact.number)) for fact in facts]
        with self.transaction():
            if rows[0].number != self.head + 1:
                raise HeadMoved
            for digest, text in blobs.items():
                self.blobs.put(digest, text)
            self.chain(rows)

    def next_fact(
        self, author: str, body: Body, ahead: int = 0, about: tuple[int, str] | None = None
    ) -> Fact:
        """One that is made without a plant, and so has the last recorded plant time."""
        plant_s = self.value("SELECT plant_s FROM facts ORDER BY number DESC LIMIT 1") or 0.0
        proposal, summary = (
            (about[0], f"{about[1]} – {body.says(author)}") if about else (None, body.says(author))
        )
        return Fact(self.head + 1 + ahead, author, None, wall_time(), plant_s, proposal, False, summary, body)

    def chain(self, rows: Iterable[Row]) -> None:
        """Within a transaction, link these rows to the last one."""
        head = self.head
        previous = self.hash_at(head)
        for row in rows:
            previous = layout.link(previous, row)
            self.connection.execute(layout.INSERT, (*row.stored(), previous))
        indexes.add_facts_from(self.connection, head + 1)

    def facts(
        self,
        *,
        after: int = 0,
        before: int | None = None,
        limit: int = -1,
        newest_first: bool = False,
        kinds: Sequence[str] = (),
        proposal: int | None = None,
        key: str | None = None,
        author: str = "",
        text: str = "",
        zone: tzinfo | None = None,
        checked: bool = False,
    ) -> list[Fact]:
        """Each filter narrows the result. `searching` says how each word of `text` must match.

        With `checked`, an altered fact raises `Damaged`.
        """
        source, number, words = "facts", "number", searching.words_of(text)
        tests: list[searching.Condition] = []
        # A number or a time picks out few facts by itself.
        is_narrow = proposal is not None or not all(map(searching.is_only_text, words))
        with explained(self.path):
            if not is_narrow and (narrowing := self._narrowing(words, author, kinds)):
                source, number = indexes.NARROWED, "text_index.rowid"
                tests.append((indexes.MATCHING, [narrowing]))
            tests += [searching.condition_for(self.connection, word, zone) for word in words]
        tests.append((f"{number} > ?", [_bounded(after)]))
        if before is not None:
            tests.append((f"{number} < ?", [_bounded(before)]))
        if proposal is not None:
            tests.append(("proposal = ?", [_bounded(proposal)]))
        if key is not None:
            tests.append(("key = ?", [key]))
        # The + keeps SQLite to the narrow index, and away from the author's or the kind's.
        wide = "+" if is_narrow else ""
        if author:
            tests.append((f"{wide}author = ?", [author]))
        if kinds:
            tests.append((f"{wide}kind IN ({', '.join('?' * len(kinds))})", kinds))
        where, order = " AND ".join(test for test, _ in tests), "DESC" if newest_first else "ASC"
        rest = f"{source} WHERE {where} ORDER BY {number} {order} LIMIT ?"
        parameters = (*(parameter for _, given in tests for parameter in given), _bounded(limit))
        if checked:
            return [layout.to_fact(row) for row in self.checked_rows(rest, *parameters)]
        return [
            layout.to_fact(Row.read(row)) for row in self.rows(f"SELECT {COLUMNS} FROM {rest}", *parameters)
        ]

    def checked_rows(self, source: str, *parameters: object) -> list[Row]:
        """The rows of `SELECT FROM source`, each checked against the hash of the one before."""
        found = []
        for *fields, stored, previous in self.rows(
            f"SELECT {COLUMNS}, hash, {_PREVIOUS} FROM {source}", *parameters
        ):
            found.append(row := Row.read(fields))
            if not layout.is_linked(previous or layout.GENESIS, row, stored):
                raise Damaged(f"Fact {row.number} was altered, or the one before it is missing.")
        return found

    def numbered(self, numbers: Iterable[int]) -> list[Row]:
        """Checked, and in order."""
        source = "facts WHERE number IN (SELECT value FROM json_each(?)) ORDER BY number"
        return self.checked_rows(source, json.dumps(list(numbers)))

    def _narrowing(self, words: Sequence[str], author: str, kinds: Sequence[str]) -> str:
        if not (words or (author and kinds)):
            return ""
        return indexes.narrowing(self.connection, [*words, *author.split()], kinds)

    def fact(self, number: int) -> Fact | None:
        return next(iter(self.facts(after=number - 1, before=number + 1)), None)

    def scan(self, after: int = 0, *, checked: bool = False) -> Iterator[Fact]:
        """Every fact up to the present head, a page at a time."""
        end = self.head + 1
        while page := self.facts(after=after, before=end, limit=PAGE, checked=checked):
            yield from page
            after = page[-1].number

    def count(self, key: str) -> int:
        return int(self.value("SELECT count(*) FROM facts WHERE key = ?", key))

    def blob(self, digest: str) -> str:
        """A stored profile or snapshot."""
        text = self.blobs.get(digest)
        if text is None:
            raise Damaged(f"{self.path} has lost a profile or snapshot. Run `plantgate journal verify`.")
        return text


def _bounded(number: int) -> int:
    return max(-1, min(number, LARGEST_NUMBER))
