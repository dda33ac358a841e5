"""Opens a SQLite file, also in a read-only folder or on a full disk, and says what its errors mean."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from profiles.errors import InputError, TemporaryError

BUSY_TIMEOUT_S = 10.0
OLDEST_SQLITE = (3, 34)  # the first with the trigram index that a search uses

_PASSING = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_NOMEM,
)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_ACCESS = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM)


class JournalError(InputError):
    """The file could not be read or written."""


class Damaged(JournalError):
    """What was recorded has been lost or altered."""


class DiskError(JournalError, TemporaryError):
    """The disk is full, busy or failing."""


def log_of(path: Path) -> Path:
    """The write-ahead log, which holds the latest commits."""
    return path.with_name(f"{path.name}-wal")


def with_logs(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "-journal", "")]


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0


def connect(path: Path, *, read_only: bool, durable: bool = True) -> sqlite3.Connection:
    """Only a writer creates the file."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise InputError(
            f"plantgate needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this Python has "
            f"{sqlite3.sqlite_version}. Install a newer Python, which brings a newer SQLite."
        )
    if not read_only:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Opening and closing a file that exists would drop the locks that SQLite holds on it in this process.
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
        return _opened(path, "mode=rw", f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
    try:
        return _opened(path, "mode=ro")
    except sqlite3.OperationalError as error:
        if is_damage(error) or _code(error) == sqlite3.SQLITE_BUSY:
            raise
    # Processes share the log through an index file. That cannot be made here, so nobody is writing either.
    return connect_unshared(path, with_log=size_of(log_of(path)) > 0)


def connect_unshared(path: Path, *, with_log: bool) -> sqlite3.Connection:
    """Read-only. It needs no other file and takes no lock, and so sees no later commit."""
    vfs = "win32-none" if os.name == "nt" else "unix-none"
    options = f"mode=ro&vfs={vfs}" if with_log else "immutable=1"
    # With a writable schema, SQLite also opens a file that was cut short.
    return _opened(path, options, "PRAGMA locking_mode = EXCLUSIVE", "PRAGMA writable_schema = ON")


def _opened(path: Path, options: str, *settings: str) -> sqlite3.Connection:
    # An empty authority, or SQLite would refuse a Windows network path.
    address = path.resolve().as_uri().removeprefix("file://")
    address = f"file://{'' if address.startswith('/') else '//'}{address}?{options}"
    connection = sqlite3.connect(
        address, BUSY_TIMEOUT_S, uri=True, isolation_level=None, check_same_thread=False
    )
    try:
        for statement in (*settings, "PRAGMA schema_version"):
            connection.execute(statement).fetchall()
    except BaseException:
        connection.close()
        raise
    return connection


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_passing(error: Exception) -> bool:
    return error.errno in _NO_ROOM if isinstance(error, OSError) else _code(error) in _PASSING


def is_damage(error: Exception) -> bool:
    if isinstance(error, OSError | sqlite3.ProgrammingError | sqlite3.IntegrityError | sqlite3.DataError):
        return False
    is_cut = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHORT_READ
    return is_cut or _code(error) not in (*_PASSING, *_NO_ACCESS)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    # SQLite's own message may quote damaged text.
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        kind = Damaged if is_damage(error) else DiskError if is_passing(error) else JournalError
        cause = error.strerror if isinstance(error, OSError) else error
        raise kind(f"Cannot use {path}: {cause!s:.200}.") from error


def flush(path: Path) -> None:
    """Make a closed file, or the names in a folder, survive a power cut."""
    is_folder = path.is_dir()
    if is_folder and os.name == "nt":  # which cannot open a folder, nor flush a file opened for reading
        return
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Database:
    """One connection. Use it from one thread at a time."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path = path
        self.connection = connection

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def rows(self, query: str, *parameters: object, **named: object) -> list[Any]:
        with explained(self.path):
            return self.connection.execute(query, named or parameters).fetchall()

    def value(self, query: str, *parameters: object) -> Any:
        return next((row[0] for row in self.rows(query, *parameters)), None)

    @property
    def is_blank(self) -> bool:
        return not self.value("SELECT count(*) FROM sqlite_master")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with explained(self.path):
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
