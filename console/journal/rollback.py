"""Notices a whole data folder, anchor and all, that was put back from an older copy.

The head is also noted in the user's cache, under the folder's path. Without that note nothing is noticed,
so a failure to read or write it stops nothing.
"""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_dir

from console.journal import layout
from console.journal.store import Journal
from console.records.facts import JournalRecovered


def note_head(journal: Journal) -> None:
    path, head = _note_for(journal), journal.head
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Always the same length, and never emptied, so that a kill or a full disk leaves a whole note.
        with path.open("r+b" if path.exists() else "wb") as file:
            file.write(f"{_first_hash(journal)} {head:020} {journal.hash_at(head)}".encode())


def forgotten_head(journal: Journal) -> int:
    """A fact that this journal once had at this path and no longer has, or 0."""
    try:
        first, digits, noted = _note_for(journal).read_text(encoding="ascii").split()
        head = int(digits)
    except (OSError, ValueError):
        return 0
    if first != _first_hash(journal) or journal.hash_at(head) == noted:
        return 0
    return 0 if journal.facts(kinds=[JournalRecovered.kind], after=head, limit=1) else head


def _first_hash(journal: Journal) -> str:
    """It tells one journal from another."""
    return str(journal.value("SELECT hash FROM facts ORDER BY number LIMIT 1"))


def _note_for(journal: Journal) -> Path:
    cache = Path(os.environ.get("PLANTGATE_CACHE") or user_cache_dir("plantgate"))
    return cache / "heads" / layout.digest(ascii(os.path.normcase(journal.path.resolve())))
