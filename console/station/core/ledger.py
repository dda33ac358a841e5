"""The one way that the station's state changes: decide, append durably, and only then fold."""

import asyncio
from collections import deque
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Protocol, Self, TypeVar

from console.journal import layout
from console.journal.checkpoint import Checkpoint
from console.journal.database import Damaged, JournalError
from console.journal.opening import open_journal
from console.journal.proposal_state import ProposalState
from console.journal.reading import read_proposal
from console.journal.rollback import is_latest_copy
from console.journal.state import JournalState
from console.journal.store import HeadMoved, Journal, wall_time
from console.journal.writer import Writer
from console.records.facts import STATION, Body, Fact, Proposed
from console.records.refusals import NotFound, Unavailable
from console.records.views import Actor
from console.station.core.scheduler import Scheduler

T = TypeVar("T")
FACTS_BETWEEN_CHECKPOINTS = 2000


class FactClock(Protocol):
    """The plant's time, and whether the plant is a simulated one."""

    @property
    def synthetic(self) -> bool: ...

    def now_s(self) -> float: ...


class Transaction:
    """Facts that will be appended together, or not at all."""

    def __init__(self, head: int, now_s: float, synthetic: bool) -> None:
        self.now_s = now_s
        self.next_number = head + 1
        self.facts: list[Fact] = []
        self.keys: dict[int, str] = {}
        self.blobs: dict[str, str] = {}
        self.afterwards: list[Callable[[], object]] = []  # run with the fold, before anyone else can look
        self._synthetic = synthetic
        self._wall_time = ""  # one for all, so that no time falls between its facts

    def add(
        self,
        body: Body,
        about: ProposalState | None = None,
        by: Actor | str = STATION,
        key: str | None = None,
    ) -> int:
        """Its number. The state does not change until the whole transaction is durable."""
        proposal = (about.number, about.proposed.title) if about else None
        return self._add(body, proposal, by, key).number

    def open(self, body: Proposed, by: Actor | str, key: str | None) -> ProposalState:
        """Add a proposal. Its state serves only to add more facts about it to this transaction."""
        return ProposalState.opened_by(self._add(body, (self.next_number, body.title), by, key), body)

    def store(self, text: str) -> str:
        """Keep a profile or a snapshot, once, and give the digest that points at it."""
        digest = layout.digest(text)
        self.blobs[digest] = text
        return digest

    def _add(self, body: Body, proposal: tuple[int, str] | None, by: Actor | str, key: str | None) -> Fact:
        name, role, scripted = (by, None, False) if isinstance(by, str) else (by.name, by.role, by.synthetic)
        self._wall_time = self._wall_time or wall_time()
        fact = Fact(
            number=self.next_number,
            author=name,
            role=role,
            wall_time=self._wall_time,
            plant_s=self.now_s,
            proposal=proposal[0] if proposal else None,
            synthetic=self._synthetic or scripted,
            summary=f"{proposal[1]} – {body.says(name)}" if proposal else body.says(name),
            body=body,
        )
        self.facts.append(fact)
        self.next_number += 1
        if key:
            self.keys[fact.number] = key
        return fact


class LedgerReader:
    """The journal up to one fact, and its fold."""

    def __init__(self, state: JournalState, reader: Journal) -> None:
        self.state = state
        self.reader = reader  # for quick, indexed reads on the event loop
        self.trouble: str | None = None

    def proposal(self, number: int) -> ProposalState:
        proposal = self.state.proposals.get(number) or read_proposal(
            self.reader, number, before=self.state.head + 1
        )
        if proposal is None:
            raise NotFound(f"Fact {number} is not a proposal.")
        return proposal


class Ledger(LedgerReader):
    def __init__(self, writer: Writer, state: JournalState, clock: FactClock, work: Scheduler) -> None:
        super().__init__(state, writer.open_reader())
        self.is_latest_copy = is_latest_copy(self.reader)  # as the station found the folder
        self._writer, self._clock, self._work = writer, clock, work
        self._pen = asyncio.Lock()
        self._news = asyncio.Event()
        self._checkpointed = state.head
        self._overdue: deque[Callable[[Transaction], object]] = deque()

    @classmethod
    async def open(
        cls,
        data: Path,
        files: ExitStack,
        clock: FactClock,
        work: Scheduler,
        *,
        memory_s: float,
        actuators: Collection[str],
    ) -> Self:
        """Take the data folder, check its journal and fold it. `files` closes all that this opens."""
        # A rehearsal on a simulated plant must survive the process, but need not survive the machine.
        durable = not (work.lockstep and clock.synthetic)
        opened = partial(open_journal, data, files, memory_s=memory_s, actuators=actuators, durable=durable)
        return cls(*await work.run("disk", opened), clock, work)

    def open_reader(self) -> Journal:
        """A connection for another thread."""
        return self._writer.open_reader()

    async def commit_first(self, decide: Callable[[Transaction], object]) -> None:
        """Commit now or, on a full disk, ahead of any other fact once there is room."""
        self._overdue.append(decide)
        with suppress(Unavailable):
            await self.commit(lambda _: None)

    async def commit(self, decide: Callable[[Transaction], T]) -> T:
        """`decide` sees the state as it is, and no other fact can come between it and its own.

        It runs again if another process appends first, so it must leave its effects to `afterwards`.
        """
        await self._pen.acquire()
        if self._overdue:
            return await self._work.protect(self._append(decide, None))
        try:
            transaction, result = drafted = self._drafted(decide)
        except BaseException:
            self._pen.release()
            raise
        if transaction.facts:
            return await self._work.protect(self._append(decide, drafted))
        self._finish(transaction)
        self._pen.release()
        return result

    def _drafted(self, decide: Callable[[Transaction], T]) -> tuple[Transaction, T]:
        transaction = Transaction(self.state.head, self._clock.now_s(), self._clock.synthetic)
        return transaction, decide(transaction)

    async def _append(self, decide: Callable[[Transaction], T], drafted: tuple[Transaction, T] | None) -> T:
        try:
            while self._overdue:
                await self._record(self._overdue[0], None)
                self._overdue.popleft()
            return await self._record(decide, drafted)
        except JournalError as error:
            raise Unavailable(self._note_trouble(error)) from error
        finally:
            self._pen.release()

    async def _record(self, decide: Callable[[Transaction], T], drafted: tuple[Transaction, T] | None) -> T:
        transaction, result = drafted or self._drafted(decide)
        while transaction.facts:
            append = partial(self._writer.append, transaction.facts, transaction.keys, transaction.blobs)
            with suppress(HeadMoved):
                lag = await self._work.run("disk", append)
                self.trouble = self._note_trouble(lag) if lag else None
                break
            self._fold_others()
            transaction, result = self._drafted(decide)
        self._finish(transaction)
        return result

    def _note_trouble(self, error: JournalError) -> str:
        advice = "Nothing can be recorded, so nothing is written to the plant. Check its disk space."
        self.trouble = str(self._writer.stop(error)) if isinstance(error, Damaged) else f"{error} {advice}"
        return self.trouble

    def _finish(self, transaction: Transaction) -> None:
        for fact in transaction.facts:
            self.state.apply(fact)
        for effect in transaction.afterwards:
            effect()
        if transaction.facts:
            self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    def _fold_others(self) -> None:
        head = self.reader.head
        if head != self.state.head:
            for fact in self.reader.facts(after=self.state.head, before=head + 1, checked=True):
                self.state.apply(fact)
            self.state.head = head
            self._announce()

    async def catch_up(self) -> None:
        """Fold what other processes have appended, such as a change of account, and look for damage."""
        async with self._pen:
            try:
                await self._work.run("disk", self._writer.audit)
                self._fold_others()
            except Damaged as damage:
                self._note_trouble(damage)
            except JournalError:
                pass  # if it lasts, the next commit reports it

    async def wait_past(self, number: int, timeout_s: float) -> int:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while self.state.head <= number:
                    await self._news.wait()
        return self.state.head

    async def save_checkpoint(self, *, only_if_due: bool = True) -> None:
        if only_if_due and self.state.head - self._checkpointed < FACTS_BETWEEN_CHECKPOINTS:
            return
        self._checkpointed = self.state.head
        # Without it the next start is only slower, and the writer remembers any damage that it finds.
        with suppress(JournalError):
            await self._work.run("disk", partial(self._writer.save, Checkpoint.of(self.state, self.reader)))
