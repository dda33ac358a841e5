"""The file of password and token hashes. It is apart from the journal, which is exported and copied."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from console.journal.database import connect, is_passing, size_of
from profiles.errors import InputError, TemporaryError

FILE_NAME = "accounts.sqlite"
FORMAT = 1

_TABLES = (
    """CREATE TABLE accounts (
        key TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, synthetic INTEGER NOT NULL,
        disabled INTEGER NOT NULL DEFAULT 0, password_hash TEXT)""",
    """CREATE TABLE tokens (
        digest TEXT PRIMARY KEY, key TEXT NOT NULL REFERENCES accounts,
        issued_s REAL NOT NULL, expires_s REAL NOT NULL, revoked INTEGER NOT NULL DEFAULT 0)""",
)


class StoreError(InputError):
    """The accounts file cannot be read or written."""


class StoreUnavailable(StoreError, TemporaryError):
    """Its disk is full, busy or failing."""


class Store:
    """Any thread and any number of processes may use it. A read never waits for a write.

    On a full disk it can still be read.
    """

    def __init__(self, data: Path) -> None:
        self._path = data / FILE_NAME
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._writer: sqlite3.Connection | None = None
        self._reader: sqlite3.Connection | None = None
        try:
            self._connect()
        except StoreUnavailable:
            if not size_of(self._path):
                raise

    def close(self) -> None:
        with self._writing, self._reading:
            for connection in filter(None, (self._reader, self._writer)):
                connection.close()

    def read(self, query: str, *values: object) -> list[Any]:
        with self._reading, self._explained():
            if self._reader:
                return self._reader.execute(query, values).fetchall()
            # One that is opened on a full disk sees no later change, so it serves once.
            with closing(connect(self._path, read_only=True)) as reader:
                return reader.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing, self._explained(), self._writer or self._connect() as writer:
            writer.execute("BEGIN IMMEDIATE")
            yield writer

    def _connect(self) -> sqlite3.Connection:
        with self._reading, self._explained(), ExitStack() as opened:
            writer, reader = (
                opened.enter_context(closing(connect(self._path, read_only=False))) for _ in range(2)
            )
            self._prepare(writer)
            opened.pop_all()
            self._writer, self._reader = writer, reader
        return writer

    def _prepare(self, database: sqlite3.Connection) -> None:
        with database:
            database.execute("BEGIN IMMEDIATE")
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise StoreError(
                    f"{self._path} has format {found}, newer than this plantgate reads. Upgrade plantgate."
                )
            if found == 0:
                for table in _TABLES:
                    database.execute(table)
                database.execute(f"PRAGMA user_version = {FORMAT}")
        try:
            database.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            # SQLite does not wait here. The other command that has the new file open makes the switch.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (FileExistsError, NotADirectoryError):
            raise StoreError(f"{self._path.parent} is not a folder. Give a folder for --data.") from None
        except (OSError, sqlite3.Error) as error:
            kind = StoreUnavailable if is_passing(error) else StoreError
            cause = error.strerror if isinstance(error, OSError) else error
            raise kind(f"Cannot use {self._path}: {cause}.") from None
