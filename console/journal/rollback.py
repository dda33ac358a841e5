"""Notices a whole data folder, anchor and all, that was put back from an older copy.

The head is also noted in the user's cache, under the folder's path. Without that note nothing is noticed,
so a failure to read or write it stops nothing.
"""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_dir

from console.journal import layout
from console.journal.anchor import Head
from console.journal.store import Journal
from console.records.facts import AccountChanged, JournalRecovered

MOST_NOTES = 2000


def note_head(journal: Journal) -> None:
    path, head = _note_for(journal), journal.head
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _forget_old_notes(path.parent)
            path.touch()
        # Always the same length, and never emptied, so that a kill or a full disk leaves a whole note.
        with path.open("r+b") as file:
            file.write(f"{_first_hash(journal)} {head:020} {journal.hash_at(head)}".encode())


def _forget_old_notes(folder: Path) -> None:
    """Every drill and demo has a data folder of its own. A station's note is rewritten, and so stays new."""
    if len(notes := list(folder.iterdir())) > MOST_NOTES:
        with suppress(OSError):
            for note in sorted(notes, key=lambda note: note.stat().st_mtime)[: MOST_NOTES // 2]:
                note.unlink()


def forgotten_head(journal: Journal) -> int:
    """A fact that this journal once had at this path and no longer has, or 0."""
    noted = _noted_head(journal)
    if noted is None or journal.hash_at(noted.number) == noted.hash:
        return 0
    return 0 if journal.facts(kinds=[JournalRecovered.kind], after=noted.number, limit=1) else noted.number


def is_latest_copy(journal: Journal) -> bool:
    """Whether the note shows that the journal ends where a station at this path left it."""
    noted = _noted_head(journal)
    if noted is None or journal.hash_at(noted.number) != noted.hash:
        return False
    # Commands add changes of account and leave the note alone. Any other fact shows that it fell behind.
    query = "SELECT 1 FROM facts WHERE number > ? AND kind != ? LIMIT 1"
    return not journal.value(query, noted.number, AccountChanged.kind)


def _noted_head(journal: Journal) -> Head | None:
    try:
        first, digits, last = _note_for(journal).read_text(encoding="ascii").split()
        return Head(int(digits), last) if first == _first_hash(journal) else None
    except (OSError, ValueError):
        return None


def _first_hash(journal: Journal) -> str:
    """It tells one journal from another."""
    return str(journal.value("SELECT hash FROM facts ORDER BY number LIMIT 1"))


def _note_for(journal: Journal) -> Path:
    cache = Path(os.environ.get("PLANTGATE_CACHE") or user_cache_dir("plantgate"))
    return cache / "heads" / layout.digest(ascii(os.path.normcase(journal.path.resolve())))
