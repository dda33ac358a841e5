"""Copies a journal, also while a station writes to it."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from console.journal import layout
from console.journal.database import flush
from console.journal.store import Journal
from profiles.errors import InputError

FILE_SUFFIXES = (".sqlite", ".sqlite3", ".db")


def back_up(journal: Journal, destination: Path) -> Path:
    """Copy into a folder, which is then a data folder, or to a file named like a database."""
    is_file = destination.suffix in FILE_SUFFIXES and not destination.is_dir()
    target = destination if is_file else destination / layout.FILE_NAME
    try:
        if target.exists():
            raise InputError(f"{target} exists, and a backup never overwrites. Choose another place.")
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
            partial = Path(scratch) / target.name
            partial.touch(mode=0o600)
            with closing(sqlite3.connect(partial)) as copy:
                journal.connection.backup(copy)
                # Without a log it is one file, and a station knows it for a backup.
                copy.execute("PRAGMA journal_mode = DELETE")
            flush(partial)
            partial.rename(target)
        flush(target.parent)
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"Cannot write the backup {target}: {cause}.") from error
    return target
