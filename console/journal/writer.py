"""Appends to a data folder's journal, keeps its anchor up to date, and stops for good on damage."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from console.journal import anchor as anchoring
from console.journal import folder, layout
from console.journal.anchor import Anchor
from console.journal.checkpoint import Checkpoint
from console.journal.database import (
    Damaged,
    DiskError,
    connect,
    connect_unshared,
    explained,
    log_of,
)
from console.journal.rollback import note_head
from console.journal.store import Journal
from console.journal.verifying import check_quickly, walk
from console.records.facts import Fact, Intent

# The audit reads the whole journal over and over, with a hundredth of one core at most.
AUDIT_EVERY_S, AUDIT_FOR_S, AUDIT_PAUSE_S = 2.0, 0.02, 30.0


class Writer:
    """The station's. One thread at a time. It connects when it can, since the disk may be full at first."""

    def __init__(self, data: Path, start: Checkpoint, *, durable: bool) -> None:
        self.damage: Damaged | None = None
        self._data, self._start, self._durable = data, start, durable
        self._path = data / layout.FILE_NAME
        self._files = ExitStack()
        self._open: tuple[Journal, Anchor] | None = None
        self._readers: list[Journal] = []
        self._identities = {self._path: _identity(self._path)}
        self._schema_version = 0
        self._written: object = None  # the file's size and time after this writer last touched it
        self._data_version: object = None  # changes when another connection commits
        self._audited, self._audit_s = 0, 0.0

    def close(self) -> None:
        self._files.close()

    def open_reader(self) -> Journal:
        self._readers.append(reader := self._files.enter_context(Journal.open(self._data, read_only=True)))
        return reader

    def append(
        self, facts: Sequence[Fact], keys: Mapping[int, str], blobs: Mapping[str, str]
    ) -> DiskError | None:
        """If this returns on an intent, the journal and the anchor that are in the folder both have it.

        Other facts stand once they are in the journal, as after a kill at that point. If the anchor then
        cannot follow, this gives the reason, and nothing more is recorded until it can.
        """
        has_intent = any(isinstance(fact.body, Intent) for fact in facts)
        with self._guarded() as (journal, anchor):
            if has_intent:
                self._check()
            anchor.follow(journal)
            try:
                journal.append(facts, keys, blobs)
            finally:
                self._written = self._stamp()
            lag = None
            try:
                anchor.follow(journal)
            except DiskError as error:
                if has_intent:
                    raise
                lag = error
            self._require_same_files()
            note_head(journal)
        return lag

    def save(self, checkpoint: Checkpoint) -> None:
        with self._guarded() as (journal, anchor):
            anchor.follow(journal)
            anchor.keep(journal, checkpoint.head, checkpoint.numbers(journal))
            with explained(self._data):
                checkpoint.save(self._data)

    def audit(self) -> None:
        """Call it often. It raises what an append would, and now and then verifies a little more."""
        with self._guarded():
            if time.monotonic() < self._audit_s:
                return
            until_s, pause_s = time.monotonic() + AUDIT_FOR_S, AUDIT_EVERY_S
            with Journal.open(self._data, read_only=True) as fresh, fresh.frozen():
                for self._audited, _ in walk(fresh, self._audited):  # noqa: B020 - it goes on from there
                    if time.monotonic() > until_s:
                        break
                else:
                    self._audited, pause_s = 0, AUDIT_PAUSE_S
            self._audit_s = time.monotonic() + pause_s

    def stop(self, damage: Damaged) -> Damaged:
        if self.damage is None:
            self.damage = folder.with_advice(self._data, damage)
            folder.note_damage(self._data, damage)
        return self.damage

    @contextmanager
    def _guarded(self) -> Iterator[tuple[Journal, Anchor]]:
        if self.damage:
            raise self.damage.with_traceback(None)
        try:
            self._require_same_files()
            self._open = journal, anchor = self._open or self._connect()
            seen = self._stamp(), journal.value("PRAGMA data_version")
            if seen != (self._written, self._data_version):
                self._check()
                self._written, self._data_version = seen
            yield journal, anchor
        except Damaged as damage:
            raise self.stop(damage) from damage

    def _connect(self) -> tuple[Journal, Anchor]:
        with ExitStack() as files:
            journal = files.enter_context(Journal.open(self._data, durable=self._durable))
            if journal.format < layout.FORMAT:
                if folder.read_anchor(self._data) is None:
                    Anchor.create(self._data, journal, self._start.head, self._start.numbers(journal))
                journal.rows(f"PRAGMA user_version = {layout.FORMAT}")  # which 0.2.0 will not append to
            anchor = Anchor.find(self._data, read_only=False, durable=self._durable)
            if anchor is None:
                raise Damaged(f"{self._data / anchoring.FILE_NAME} is missing.")
            files.enter_context(anchor)
            anchor.follow(journal)
            journal.rows("PRAGMA wal_checkpoint(PASSIVE)")
            self._schema_version = self._schema_version_on_disk()
            with explained(self._path):
                for reader in self._readers:  # one that was opened on a full disk sees no later fact
                    self._files.callback(reader.connection.close)
                    reader.connection = connect(self._path, read_only=True)
            paths = (log_of(self._path), anchor.path, log_of(anchor.path))
            self._identities |= {path: _identity(path) for path in paths}
            self._files.push(files.pop_all())
        return journal, anchor

    def _require_same_files(self) -> None:
        """An open file that is deleted or replaced goes on taking writes, which nobody can read."""
        for path, identity in self._identities.items():
            if _identity(path) != identity:
                raise Damaged(f"{path} was deleted or replaced while the station ran.")

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = self._path.stat()
            return status.st_size, status.st_mtime_ns
        return None

    def _schema_version_on_disk(self) -> int:
        with explained(self._path), closing(connect_unshared(self._path, with_log=False)) as alone:
            return int(alone.execute("PRAGMA schema_version").fetchone()[0])

    def _check(self) -> None:
        """On new connections, since the open ones answer from their caches."""
        # The log hides a file that was overwritten in place. But SQLite restarts this count in a backup.
        if self._schema_version_on_disk() < self._schema_version:
            raise Damaged(f"{self._path} was emptied or overwritten while the station ran.")
        anchored = folder.read_anchor(self._data)
        if anchored is None:
            raise Damaged(f"{self._data / anchoring.FILE_NAME} was emptied while the station ran.")
        with Journal.open(self._data, read_only=True) as fresh:
            check_quickly(fresh, anchored)


def _identity(path: Path) -> tuple[int, int] | None:
    with explained(path), suppress(FileNotFoundError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
