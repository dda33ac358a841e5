"""The two ways into a data folder's journal: a station's start, and a note from a command."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from console.journal import folder
from console.journal.anchor import Anchor
from console.journal.checkpoint import Checkpoint, fold
from console.journal.database import Damaged, DiskError
from console.journal.recovery import awaits_review, rebuild
from console.journal.state import JournalState
from console.journal.store import HeadMoved, Journal
from console.journal.writer import Writer
from console.records.facts import STATION, Ancillary, Body, Flagged

REVIEW = (
    "Part of the journal may be lost. Check where it stands and how far it has moved lately, which moves "
    "failed and which instruments were suspect, and then clear this flag."
)


def open_journal(
    data: Path, files: ExitStack, *, memory_s: float, actuators: Collection[str], durable: bool = True
) -> tuple[Writer, JournalState]:
    """Take the folder for one station, check its journal and fold it. `files` closes what this opens."""
    files.enter_context(folder.claimed(data))
    with _advised(data), folder.opening(data):
        match folder.examine(data):
            case "nothing":
                _create(data, durable)
            case "copy":
                rebuild(data, STATION, "The station was started on a backup or an older copy.")
        state, start = _folded(data, memory_s)
        if awaits_review(state):
            _append(data, STATION, [Flagged(tag=name, reason=REVIEW) for name in actuators])
            state, start = _folded(data, memory_s)
        writer = Writer(data, start, durable=durable)
    files.callback(writer.close)
    with suppress(DiskError), folder.opening(data):  # people can look all the same, and it tries again
        writer.save(start)
    return writer, state


def record_note(data: Path, author: str, note: Ancillary) -> int:
    """Append from outside the station, running or not."""
    with _advised(data), folder.opening(data):
        holding = folder.examine(data, facts_too=False)
        if holding == "nothing":
            _create(data)
        return _append(data, author, [note], is_anchored=holding != "copy")


@contextmanager
def _advised(data: Path) -> Iterator[None]:
    try:
        yield
    except Damaged as damage:
        raise folder.with_advice(data, damage) from damage


def _create(data: Path, durable: bool = True) -> None:
    if folder.read_anchor(data) is None:
        Anchor.create(data, durable=durable)
    Journal.open(data, durable=durable).close()


def _folded(data: Path, memory_s: float) -> tuple[JournalState, Checkpoint]:
    anchored = folder.read_anchor(data)
    with Journal.open(data, read_only=True) as journal:
        state = fold(journal, memory_s, [row.number for row, _ in anchored.copies] if anchored else ())
        return state, Checkpoint.of(state, journal)


def _append(data: Path, author: str, bodies: Sequence[Body], *, is_anchored: bool = True) -> int:
    """A copy, or a journal of 0.2.0, stays what it is until a station starts on it."""
    with Journal.open(data) as journal, Anchor.find(data, read_only=False) or nullcontext() as anchor:
        # Only a station moves the log into the file, so that it can tell when something else has.
        journal.rows("PRAGMA wal_autocheckpoint = 0")
        while bodies:
            with suppress(HeadMoved):
                journal.append(
                    facts := [journal.next_fact(author, body, ahead) for ahead, body in enumerate(bodies)]
                )
                if anchor and is_anchored:
                    anchor.follow(journal)
                return facts[-1].number
        return journal.head
