"""Reads whatever can still be trusted from a damaged journal and its anchor."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from heapq import merge
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from console.journal import layout
from console.journal.anchor import Anchor, Head
from console.journal.blobs import Blobs
from console.journal.database import Damaged, Database, connect, connect_unshared, explained, log_of, size_of
from console.journal.folder import is_backup
from console.journal.layout import COLUMNS, GENESIS, Row
from console.journal.rollback import forgotten_head
from console.journal.store import PAGE, Journal
from profiles.errors import InputError

MOST_UNREADABLE = 20_000  # facts in a row, after which the rest of the file is given up

_number = attrgetter("number")


class Salvage:
    def __init__(self, data: Path, files: ExitStack) -> None:
        self.journals: list[Database] = []
        self.head: Head | None = None  # the anchor's
        self.copies: list[Row] = []
        self.has_all_copies = False
        self._blobs: list[Blobs] = []
        self.is_backup, self.forgotten_head = False, 0
        with suppress(InputError), Journal.open(data, read_only=True) as journal:
            self.is_backup = is_backup(journal)
            self.forgotten_head = forgotten_head(journal)
        with suppress(Damaged):
            self._read_anchor(data, files)
        path = data / layout.FILE_NAME
        if size_of(path) and size_of(log_of(path)):
            with suppress(Damaged), explained(path):
                self._add(files.enter_context(Database(path, connect(path, read_only=True))))
        if size_of(path):  # the log may belong to another file, and hide what this one holds
            with suppress(Damaged), explained(path):
                self._add(files.enter_context(Database(path, connect_unshared(path, with_log=False))))

    def _add(self, journal: Database) -> None:
        journal.connection.text_factory = lambda data: data.decode(errors="replace")
        journal.rows(f"SELECT {COLUMNS}, hash FROM facts LIMIT 0")
        self.journals.append(journal)
        self._blobs.append(Blobs(journal))

    def _read_anchor(self, data: Path, files: ExitStack) -> None:
        if anchor := Anchor.find(data):
            files.enter_context(anchor).connection.text_factory = lambda data: data.decode(errors="replace")
            self._blobs.append(anchor.blobs)
            self.head, copies = anchor.head, anchor.copies()
            self.copies = [row for row, stored in copies if layout.is_linked(GENESIS, row, stored)]
            is_whole = len(self.copies) == len(copies) and all(map(self.has_blobs_of, self.copies))
            self.has_all_copies = is_whole and anchor.value("PRAGMA integrity_check(1)") == "ok"

    def blob(self, digest: str) -> str | None:
        return next(
            (text for blobs in reversed(self._blobs) if (text := blobs.get(digest)) is not None), None
        )

    def has_blobs_of(self, row: Row) -> bool:
        return all(self.blob(digest) is not None for digest in row.rests_on.split())

    def rows(self) -> Iterator[Row]:
        """The journal's facts that fit the hash before them, in order."""
        return first_of_each(*(_intact(journal, self.last_number()) for journal in self.journals))

    def last_number(self) -> int:
        """The last that is known to have been given out."""
        numbers = [self.head.number if self.head else 0, self.forgotten_head]
        for journal in self.journals:
            with suppress(Damaged, TypeError, ValueError):
                numbers.append(int(journal.value("SELECT seq FROM sqlite_sequence WHERE name = 'facts'")))
        return max(numbers)


def first_of_each(*sources: Iterator[Row]) -> Iterator[Row]:
    """One row for each number, from the first source that has it."""
    return (next(same) for _, same in groupby(merge(*sources, key=_number), _number))


def _intact(journal: Database, last: int) -> Iterator[Row]:
    """It steps over what cannot be read, up to the last number, if that is known."""
    after, size, unreadable = 0, PAGE, 0
    previous: list[object] = [GENESIS]
    query = f"SELECT {COLUMNS}, hash FROM facts WHERE number > ? ORDER BY number"
    while unreadable < MOST_UNREADABLE:
        try:
            page = journal.rows(f"{query} LIMIT {size}", after)
        except Damaged:
            if 0 < last <= after:
                return
            after, unreadable, size = after + (size == 1), unreadable + 1, 1
            continue
        if not page:
            return
        start = after
        for *fields, stored in page:
            row = Row.read(fields)
            if row.number > after and any(layout.is_linked(each, row, stored) for each in previous):
                after = row.number
                previous = [stored]
                yield row
            else:  # either its fields or its hash may be what was altered
                is_readable = isinstance(previous[0], str) and bytes not in map(type, row)
                previous = [stored, *([layout.link(str(previous[0]), row)] if is_readable else [])]
                after += 1 if row.number > after + 1 else row.number > after
        after, unreadable, size = max(after, start + 1), 0, min(PAGE, 2 * size)
