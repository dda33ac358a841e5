"""The file of password and token hashes. It is apart from the journal, which is exported and copied."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from profiles.errors import InputError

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


class Store:
    """Any thread and any number of processes may use it. A read never waits for a write."""

    def __init__(self, data: Path) -> None:
        self._path = data / FILE_NAME
        self._reading, self._writing = threading.Lock(), threading.Lock()
        with self._explained():
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Closing any other handle on the file would drop the locks that SQLite holds in this process.
            if not self._path.exists():
                self._path.touch(mode=0o600)
            self._writer, self._reader = self._connect(), self._connect()
        try:
            self._prepare()
        except StoreError:
            self.close()
            raise

    def close(self) -> None:
        with self._reading, self._writing:
            self._reader.close()
            self._writer.close()

    def read(self, query: str, *values: object) -> list[Any]:
        with self._reading, self._explained():
            return self._reader.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing, self._explained(), self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)

    def _prepare(self) -> None:
        with self.transaction() as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise StoreError(
                    f"{self._path} has format {found}, newer than this plantgate reads. Upgrade plantgate."
                )
            if found == 0:
                for table in _TABLES:
                    database.execute(table)
                database.execute(f"PRAGMA user_version = {FORMAT}")
        with self._explained():
            self._writer.execute("PRAGMA synchronous = FULL")
            try:
                self._writer.execute("PRAGMA journal_mode = WAL")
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
        except OSError as error:
            raise StoreError(f"Cannot use {self._path}: {error.strerror}.") from None
        except sqlite3.Error as error:
            raise StoreError(f"Cannot use {self._path}: {error}.") from None
