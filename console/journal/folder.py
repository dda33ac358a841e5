"""What a data folder holds: no journal yet, the one that was last written there, a copy, or a damaged one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from console.journal import checkpoint, layout
from console.journal.anchor import Anchor
from console.journal.database import BUSY_TIMEOUT_S, Damaged, DiskError, explained, flush, log_of, size_of
from console.journal.rollback import forgotten_head
from console.journal.store import Journal
from console.journal.verifying import Anchored, Verification, check_quickly, verify
from profiles.errors import InputError

STATION_LOCK = "station.lock"  # held for as long as a station runs
OPENING_LOCK = "opening.lock"  # held while the files are made, replaced, or written from outside the station
DAMAGE_FILE = "station.damaged"  # says what a running station found, which a start alone might not find
_LEFT_BY_A_STATION = (checkpoint.FILE_NAME, "readings")

# "unanchored" is as release 0.2.0 left it. A "copy" is a backup, a journal that came without its anchor,
# or a whole folder that was put back.
Holding = Literal["nothing", "anchored", "unanchored", "copy"]


@contextmanager
def _locked(path: Path, wait_s: float, refusal: InputError) -> Iterator[None]:
    """The system releases the lock however the process ends, so a crash leaves nothing to clean up."""
    lock = FileLock(path, wait_s, mode=0o600, thread_local=False)
    with explained(path.parent):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise refusal from None
        give_to_owner(path)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claimed(data: Path, advice: str = "Stop it, or give another folder.") -> Iterator[None]:
    with _locked(data / STATION_LOCK, 0, InputError(f"Another station is running on {data}. {advice}")):
        yield


@contextmanager
def opening(data: Path) -> Iterator[None]:
    refusal = DiskError(f"Another command is working on the journal in {data}. Try again when it has ended.")
    with _locked(data / OPENING_LOCK, 3 * BUSY_TIMEOUT_S, refusal):
        yield


def give_to_owner(path: Path) -> None:
    """A file that root makes in the station's folder must not shut the station's own user out."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            owner = path.parent.stat()
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def read_anchor(data: Path) -> Anchored | None:
    if anchor := Anchor.find(data):
        with anchor:
            return Anchored.of(anchor)
    return None


def examine(data: Path, *, facts_too: bool = True) -> Holding:
    """Raises `Damaged`. It changes nothing, so that what is left of a damaged journal stays as it is."""
    require_no_damage_noted(data)
    anchored = read_anchor(data)
    if _is_new(data, anchored):
        return "nothing"
    with Journal.open(data, read_only=True) as journal:
        if anchored or facts_too:
            check_quickly(journal, anchored)
        if is_backup(journal) or (anchored is None and journal.format > 1) or forgotten_head(journal):
            return "copy"
    return "anchored" if anchored else "unanchored"


def _is_new(data: Path, anchored: Anchored | None) -> bool:
    """The anchor is made first, so any trace of a journal without facts in the anchor is a loss too."""
    path = data / layout.FILE_NAME
    with explained(data):
        if anchored and anchored.head.number == 0:
            return not size_of(path) or _is_blank(data)
        if path.exists():
            return False
        if anchored or log_of(path).exists() or any((data / name).exists() for name in _LEFT_BY_A_STATION):
            had = f" It had {anchored.head.number} facts." if anchored else ""
            raise Damaged(f"{path} is missing.{had}")
    return True


def _is_blank(data: Path) -> bool:
    try:
        with Journal.open(data, read_only=True) as journal:
            return journal.head == 0
    except Damaged:
        return True


def is_backup(journal: Journal) -> bool:
    """A station's journal always has a write-ahead log. A backup, of any release, is made without one."""
    is_shared = journal.value("PRAGMA locking_mode") == "normal"  # or it has a log that cannot be shared now
    return bool(is_shared and journal.value("PRAGMA journal_mode") != "wal")


def note_damage(data: Path, damage: Damaged) -> None:
    with suppress(OSError):
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        (data / DAMAGE_FILE).touch(mode=0o600)
        (data / DAMAGE_FILE).write_text(str(damage), encoding="utf-8")
        give_to_owner(data / DAMAGE_FILE)
        flush(data / DAMAGE_FILE)
        flush(data)


def require_no_damage_noted(data: Path) -> None:
    with explained(data), suppress(FileNotFoundError, NotADirectoryError):
        found = (data / DAMAGE_FILE).read_text(encoding="utf-8", errors="replace")
        raise Damaged(found or "A station found the journal damaged.")


def with_advice(data: Path, damage: Damaged) -> Damaged:
    return Damaged(
        f"The journal is damaged. {damage} Nothing is recorded or written to the plant until the station is "
        f"stopped and this is run: plantgate journal recover --data {data} --reason TEXT"
    )


def verify_folder(data: Path, kept_head: str | None = None) -> Verification:
    """Every fact of a data folder against its anchor, or those of a journal file alone."""
    try:
        anchored = read_anchor(data)
        _is_new(data, anchored)
        with Journal.open(data, read_only=True) as journal:
            result = verify(journal, kept_head, anchored)
        if result.ok:
            require_no_damage_noted(data)
    except Damaged as damage:
        return Verification(ok=False, facts=0, head=layout.GENESIS, message=str(damage))
    return result
