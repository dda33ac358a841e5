"""The journal's file: facts are appended durably and read back, by any number of processes."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from console.journal import indexes, layout
from console.journal.layout import COLUMNS, Row
from console.records.facts import Fact, Note
from profiles.errors import InputError

BUSY_TIMEOUT_S = 10.0
PAGE = 2000
LARGEST_NUMBER = 2**63 - 1


class JournalError(InputError):
    """The file could not be read or written."""


class HeadMoved(Exception):
    """Another process appended first, so these facts have the wrong numbers."""


def wall_time() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Journal:
    """One connection. Use it from one thread at a time."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path = path
        self.connection = connection

    @classmethod
    def open(cls, data: Path, *, read_only: bool = False, durable: bool = True) -> Self:
        """The journal in a data folder, or a journal file. Only a writer creates one."""
        path = data if read_only and data.is_file() else data / layout.FILE_NAME
        if read_only and not os.path.exists(path):  # noqa: PTH110 - Path.exists raises in a closed folder
            raise InputError(f"There is no journal in {data}. Give the folder that `plantgate serve` uses.")
        with _explained(path):
            if not read_only:
                _create_privately(path)
            address = f"{path.resolve().as_uri()}?mode={'ro' if read_only else 'rw'}"
            connection = sqlite3.connect(
                address, BUSY_TIMEOUT_S, uri=True, isolation_level=None, check_same_thread=False
            )
            journal = cls(path, connection)
            try:
                journal._prepare(read_only, durable)
            except BaseException:
                connection.close()
                raise
        return journal

    def _prepare(self, read_only: bool, durable: bool) -> None:
        if not read_only and self._is_blank():
            with self.transaction():
                for statement in layout.SCHEMA if self._is_blank() else ():
                    self.connection.execute(statement)
        if self.value("PRAGMA application_id") != layout.APPLICATION_ID:
            raise InputError(f"{self.path} is not a plantgate journal.")
        if (found := self.value("PRAGMA user_version")) > layout.FORMAT:
            raise InputError(
                f"{self.path} has format {found}, which is newer than this plantgate's {layout.FORMAT}. "
                "Upgrade plantgate."
            )
        if not read_only:
            self.connection.execute("PRAGMA journal_mode = WAL")
            self.connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            if indexes.missing(self.connection):
                with self.transaction():
                    for statement in indexes.missing(self.connection):
                        self.connection.execute(statement)

    def _is_blank(self) -> bool:
        return not self.value("SELECT count(*) FROM sqlite_master")

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def rows(self, query: str, *parameters: object, **named: object) -> list[Any]:
        with _explained(self.path):
            return self.connection.execute(query, named or parameters).fetchall()

    def value(self, query: str, *parameters: object) -> Any:
        return next((row[0] for row in self.rows(query, *parameters)), None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with _explained(self.path):
            self.connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.connection.execute("COMMIT")
            except BaseException:
                with suppress(sqlite3.Error):  # SQLite rolls back by itself after some errors
                    self.connection.execute("ROLLBACK")
                raise

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """One view of the file, while other processes go on appending."""
        self.connection.execute("BEGIN")
        try:
            yield
        finally:
            self.connection.rollback()

    @property
    def head(self) -> int:
        """The last number given out."""
        return int(self.value("SELECT seq FROM sqlite_sequence WHERE name = 'facts'") or 0)

    def append(
        self, facts: Sequence[Fact], keys: Mapping[int, str] = {}, blobs: Mapping[str, str] = {}
    ) -> None:
        """All of them, durably, or none. They must be numbered from the head on."""
        rows = [layout.to_row(fact, keys.get(fact.number)) for fact in facts]
        with self.transaction():
            if rows[0].number != self.head + 1:
                raise HeadMoved
            previous = self.value("SELECT hash FROM facts ORDER BY number DESC LIMIT 1") or layout.GENESIS
            self.connection.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", blobs.items())
            insert = f"INSERT INTO facts VALUES (?{', ?' * len(Row._fields)})"
            for row in rows:
                previous = layout.link(previous, row)
                self.connection.execute(insert, (*row, previous))
            indexes.add_facts_from(self.connection, rows[0].number)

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
    ) -> list[Fact]:
        """Each filter narrows the result. Each word of `text` must be in the summary, author or kind."""
        source, number = "facts", "number"
        tests: list[tuple[str, object]] = []
        if proposal is None and (narrowing := self._narrowing(text, author, kinds)):
            source, number = "trigrams CROSS JOIN facts ON number = trigrams.rowid", "trigrams.rowid"
            tests.append(("trigrams MATCH ?", narrowing))
        tests.append((f"{number} > ?", _bounded(after)))
        if before is not None:
            tests.append((f"{number} < ?", _bounded(before)))
        if proposal is not None:
            tests.append(("proposal = ?", _bounded(proposal)))
        if key is not None:
            tests.append(("key = ?", key))
        # The + keeps SQLite to the proposal's index, which is far narrower than the author's or the kind's.
        wide = "" if proposal is None else "+"
        if author:
            tests.append((f"{wide}author = ?", author))
        for word in text.split():
            tests.append((f"{indexes.SEARCHED} LIKE ? ESCAPE '\\'", _pattern(word)))
        where = " AND ".join(test for test, _ in tests)
        if kinds:
            where += f" AND {wide}kind IN ({', '.join('?' * len(kinds))})"
        order = "DESC" if newest_first else "ASC"
        query = f"SELECT {COLUMNS} FROM {source} WHERE {where} ORDER BY {number} {order} LIMIT ?"
        found = self.rows(query, *(parameter for _, parameter in tests), *kinds, _bounded(limit))
        return [layout.to_fact(Row._make(row)) for row in found]

    def _narrowing(self, text: str, author: str, kinds: Sequence[str]) -> str:
        if not (text or (author and kinds)):
            return ""
        with _explained(self.path):
            return indexes.narrowing(self.connection, [*text.split(), *author.split()], kinds)

    def fact(self, number: int) -> Fact | None:
        return next(iter(self.facts(after=number - 1, before=number + 1)), None)

    def scan(self, after: int = 0) -> Iterator[Fact]:
        """Every fact up to the present head, a page at a time."""
        end = self.head + 1
        while page := self.facts(after=after, before=end, limit=PAGE):
            yield from page
            after = page[-1].number

    def count(self, key: str) -> int:
        return int(self.value("SELECT count(*) FROM facts WHERE key = ?", key))

    def blob(self, digest: str) -> str:
        """A stored profile or snapshot."""
        text = self.value("SELECT text FROM blobs WHERE digest = ?", digest)
        if text is None:
            raise JournalError(f"{self.path} has lost a profile or snapshot. Run `plantgate journal verify`.")
        return str(text)


def record_note(data: Path, author: str, note: Note) -> int:
    """Append from outside the station, running or not. The plant time is the last one recorded."""
    with Journal.open(data) as journal:
        while True:
            number = journal.head + 1
            plant_s = journal.value("SELECT plant_s FROM facts ORDER BY number DESC LIMIT 1") or 0.0
            with suppress(HeadMoved):
                fact = Fact(number, author, None, wall_time(), plant_s, None, False, note.says(author), note)
                journal.append([fact])
                return number


def _bounded(number: int) -> int:
    return max(-1, min(number, LARGEST_NUMBER))


def _pattern(word: str) -> str:
    return "%" + word.translate({ord(special): "\\" + special for special in "\\%_"}) + "%"


def _create_privately(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Opening and closing a file that exists would drop the locks that SQLite holds on it in this process.
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise JournalError(f"Cannot use the journal {path}: {cause}.") from error
