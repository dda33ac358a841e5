"""The one way that the station's state changes: decide, append durably, and only then fold."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from console.journal import checkpoint, layout
from console.journal.cases import Case
from console.journal.reading import read_case
from console.journal.state import State
from console.journal.store import HeadMoved, Journal, JournalError, wall_time
from console.records.facts import STATION, Body, Fact, Proposed
from console.records.refusals import NotFound, Unavailable
from console.records.views import Actor
from console.station.core.scheduler import Scheduler
from plant_adapters.interface import Adapter

T = TypeVar("T")
FACTS_BETWEEN_CHECKPOINTS = 2000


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

    def add(
        self, body: Body, about: Case | None = None, by: Actor | str = STATION, key: str | None = None
    ) -> int:
        """Its number. The state does not change until the whole transaction is durable."""
        proposal = (about.number, about.proposed.title) if about else None
        return self._add(body, proposal, by, key).number

    def open(self, body: Proposed, by: Actor | str, key: str | None) -> Case:
        """Add a proposal. The case serves only to add more facts about it to this transaction."""
        return Case.opened_by(self._add(body, (self.next_number, body.title), by, key), body)

    def store(self, text: str) -> str:
        """Keep a profile or a snapshot, once, and give the digest that points at it."""
        digest = layout.digest(text)
        self.blobs[digest] = text
        return digest

    def _add(self, body: Body, proposal: tuple[int, str] | None, by: Actor | str, key: str | None) -> Fact:
        name, role, scripted = (by, None, False) if isinstance(by, str) else (by.name, by.role, by.synthetic)
        fact = Fact(
            number=self.next_number,
            author=name,
            role=role,
            wall_time=wall_time(),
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


class Ledger:
    def __init__(
        self, writer: Journal, reader: Journal, state: State, adapter: Adapter, work: Scheduler
    ) -> None:
        self.state = state
        self.reader = reader  # for quick, indexed reads on the event loop
        self.trouble: str | None = None
        self._writer, self._adapter, self._work = writer, adapter, work
        self._pen = asyncio.Lock()
        self._news = asyncio.Event()
        self._checkpointed = 0

    async def commit(self, decide: Callable[[Transaction], T]) -> T:
        """`decide` sees the state as it is, and no other fact can come between it and its own.

        It runs again if another process appends first, so it must leave its effects to `afterwards`.
        """
        await self._pen.acquire()
        try:
            transaction, result = self._drafted(decide)
        except BaseException:
            self._pen.release()
            raise
        if transaction.facts:
            return await self._work.protect(self._append(decide, transaction, result))
        self._finish(transaction)
        self._pen.release()
        return result

    def _drafted(self, decide: Callable[[Transaction], T]) -> tuple[Transaction, T]:
        transaction = Transaction(self.state.head, self._adapter.now_s(), self._adapter.synthetic)
        return transaction, decide(transaction)

    async def _append(self, decide: Callable[[Transaction], T], transaction: Transaction, result: T) -> T:
        try:
            while transaction.facts:
                append = partial(self._writer.append, transaction.facts, transaction.keys, transaction.blobs)
                with suppress(HeadMoved):
                    await self._work.run("disk", append)
                    self.trouble = None
                    break
                self._fold_others()
                transaction, result = self._drafted(decide)
            self._finish(transaction)
        except JournalError as error:
            self.trouble = (
                f"{error} Nothing can be recorded, so nothing is written to the plant. Check its disk space."
            )
            raise Unavailable(self.trouble) from error
        finally:
            self._pen.release()
        return result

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
            for fact in self.reader.facts(after=self.state.head, before=head + 1):
                self.state.apply(fact)
            self.state.head = head
            self._announce()

    async def catch_up(self) -> None:
        """Fold what other processes have appended, such as a change of account."""
        async with self._pen:
            self._fold_others()

    async def wait_past(self, number: int, timeout_s: float) -> int:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while self.state.head <= number:
                    await self._news.wait()
        return self.state.head

    def case(self, number: int) -> Case:
        case = self.state.cases.get(number) or read_case(self.reader, number, before=self.state.head + 1)
        if case is None:
            raise NotFound(f"Fact {number} is not a proposal.")
        return case

    async def save_checkpoint(self, *, only_if_due: bool = True) -> None:
        if only_if_due and self.state.head - self._checkpointed < FACTS_BETWEEN_CHECKPOINTS:
            return
        latest = checkpoint.Checkpoint.of(self.state, self.reader)
        self._checkpointed = latest.head
        with suppress(OSError):  # without it, the next start is only slower
            await self._work.run("pages", partial(latest.save, self.reader.path.parent))
