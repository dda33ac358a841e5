"""Makes a new journal from what is left of a damaged one, and records the loss in it.

Facts keep their numbers, and no number that is known to have been used is given out again.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from console.journal import anchor, checkpoint, folder, layout
from console.journal.anchor import Anchor
from console.journal.checkpoint import Checkpoint, fold
from console.journal.database import Damaged, explained, flush, with_logs
from console.journal.layout import Row
from console.journal.salvage import Salvage, first_of_each
from console.journal.state import RECENT_S, JournalState
from console.journal.store import Journal
from console.records.facts import STATION, Expired, JournalRecovered, Judged, Proposed
from profiles.errors import InputError

SCRATCH = "recovering"
RUNS_NAMED = 5


def recover(data: Path, author: str, reason: str) -> JournalRecovered | None:
    """None if nothing is wrong, and then nothing is changed."""
    if not data.is_dir():
        raise InputError(f"There is no folder {data}. Give the one that `plantgate serve` uses.")
    with folder.claimed(data, "Stop it first."), folder.opening(data):
        result = folder.verify_folder(data)
        with suppress(Damaged):
            if result.ok and folder.examine(data) != "copy":
                return None
        return rebuild(data, author, reason, "" if result.ok else result.message)


def rebuild(data: Path, author: str, reason: str, found: str = "") -> JournalRecovered:
    """The caller holds the folder's locks. The old files stay in place until the new ones are complete."""
    scratch = data / SCRATCH
    stamp = datetime.now(UTC).strftime("before-recovery-%Y%m%dT%H%M%SZ")
    kept = next(path for n in count(1) if not (path := data / f"{stamp}-{n}").exists())
    with explained(data):
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            with ExitStack() as files:
                journal = files.enter_context(Journal.open(scratch))
                copied, needs_review = _fill(journal, Salvage(data, files))
                # A second recovery must not skip the review that the first one called for.
                needs_review |= awaits_review(fold(journal, RECENT_S, copied))
                lost = _gaps(journal)
                detail = _in_words(found, lost, needs_review)
                recovered = JournalRecovered(
                    reason=reason, detail=detail, lost=lost, kept_in=kept.name, needs_review=needs_review
                )
                _conclude(journal, author, recovered, copied)
            _swap(data, scratch, kept)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return recovered


def awaits_review(state: JournalState) -> bool:
    """No station has started since a recovery that could not tell what was lost."""
    recovered = state.recovered
    if recovered is None or (state.started and state.started.number > recovered.number):
        return False
    return isinstance(recovered.body, JournalRecovered) and recovered.body.needs_review


def _fill(journal: Journal, salvage: Salvage) -> tuple[list[int], bool]:
    """The numbers of the anchor's facts, and whether something that protected the plant may be missing."""
    copies = {row.number: row for row in salvage.copies}
    last, is_foreign = salvage.last_number(), False
    for row in salvage.rows():
        last, is_foreign = max(last, row.number), is_foreign or copies.get(row.number, row) != row
    if is_foreign:  # two histories: neither may push out the other's flags and holds
        copies = {row.number + last: _renumbered(row, last) for row in copies.values()}
    with journal.transaction():
        journal.chain(_usable(journal, salvage, copies))
        last = max(last, journal.head)
        journal.rows("DELETE FROM sqlite_sequence")
        journal.rows("INSERT INTO sqlite_sequence VALUES ('facts', ?)", last)
    if salvage.head is None or salvage.forgotten_head > salvage.head.number or is_foreign:
        return list(copies), True
    covered = salvage.head.number if salvage.has_all_copies else 0
    is_anchor_older = salvage.is_backup and last > salvage.head.number
    return list(copies), is_anchor_older or any(end > covered for _, end in _gaps(journal))


def _renumbered(row: Row, by: int) -> Row:
    return row._replace(number=row.number + by, proposal=row.proposal and row.proposal + by, key=None)


def _usable(journal: Journal, salvage: Salvage, copies: dict[int, Row]) -> Iterator[Row]:
    """With their blobs stored. A proposal's facts are of no use without the proposal and a verdict on it."""
    opened: set[int] = set()
    waiting: Row | None = None  # a proposal's first verdict comes just after it
    for row in first_of_each(iter(copies.values()), salvage.rows()):
        missing = {name: salvage.blob(name) for name in row.rests_on.split() if not journal.blobs.has(name)}
        if None in missing.values():
            continue
        if row.kind == Proposed.kind and row.number in copies and salvage.has_all_copies:
            opened.add(row.number)
        elif row.kind == Proposed.kind:
            waiting = row
            continue
        if waiting and row.kind == Judged.kind and row.proposal == waiting.number:
            opened.add(waiting.number)
            yield waiting
        waiting = None
        if row.proposal is None or row.proposal in opened:
            for name, text in missing.items():
                journal.blobs.put(name, text or "")
            yield row


def _gaps(journal: Journal) -> tuple[tuple[int, int], ...]:
    query = """SELECT number + 1, next - 1 FROM (
        SELECT number, lead(number, 1, ?) OVER (ORDER BY number) AS next
        FROM (SELECT 0 AS number UNION ALL SELECT number FROM facts)) WHERE next > number + 1"""
    return tuple(journal.rows(query, journal.head + 1))


def _in_words(found: str, lost: tuple[tuple[int, int], ...], needs_review: bool) -> str:
    runs = [str(first) if first == last else f"{first} to {last}" for first, last in lost[:RUNS_NAMED]]
    more = ", and more" if len(lost) > RUNS_NAMED else ""
    outcome = (
        "What else was lost is not known, so every actuator stays flagged until a person has checked it."
        if needs_review
        else "Held actuators, flags, failed moves and travel are kept."
    )
    gone = f"Facts lost: {', '.join(runs)}{more}." if lost else ""
    return " ".join(filter(None, (found, gone, outcome)))


def _conclude(journal: Journal, author: str, recovered: JournalRecovered, copied: list[int]) -> None:
    """Record the loss, close every live proposal, and anchor the result."""
    journal.append([journal.next_fact(author, recovered)])
    state = fold(journal, RECENT_S, copied)
    for proposal in state.live():
        expired = Expired(reason="It was proposed before the journal was recovered.")
        journal.append(
            [fact := journal.next_fact(STATION, expired, about=(proposal.number, proposal.proposed.title))]
        )
        state.apply(fact)
        copied.append(fact.number)
    needed = {*copied, *Checkpoint.of(state, journal).numbers(journal)}
    Anchor.create(journal.path.parent, journal, journal.head, needed)


def _swap(data: Path, scratch: Path, kept: Path) -> None:
    """If this is cut short, the folder stays marked as damaged, and can be recovered again."""
    if not (data / folder.DAMAGE_FILE).exists():
        folder.note_damage(data, Damaged("A recovery was cut short."))
    kept.mkdir(mode=0o700)
    folder.give_to_owner(kept)
    for name in (checkpoint.FILE_NAME, layout.FILE_NAME, anchor.FILE_NAME):
        for source, target in ((data, kept), (scratch, data)):
            for path in with_logs(source / name):
                with suppress(FileNotFoundError):
                    folder.give_to_owner(path.replace(target / path.name))
    flush(kept)
    flush(data)
    with suppress(FileNotFoundError):
        (data / folder.DAMAGE_FILE).replace(kept / folder.DAMAGE_FILE)
    flush(data)
