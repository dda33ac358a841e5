"""Where the station's slow work runs. In lockstep it all runs at once, in order, on the caller's thread."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal, Protocol, TypeVar, get_args

from console.records.refusals import Conflict, Unavailable
from plant_adapters.opcua.clock import uptime_s

T = TypeVar("T")
Job = Callable[[], Coroutine[Any, Any, None]]
# Each lane has a thread of its own, so that nothing waits in line behind less urgent work.
Lane = Literal[
    "disk", "record", "estimate", "execute", "arrivals", "preview", "routine", "spare", "pages", "search"
]

log = logging.getLogger("plantgate.station")


class Submit(Protocol):
    def __call__(self, function: Callable[[], T], /) -> Future[T]: ...


def at_once(function: Callable[[], T]) -> Future[T]:
    done: Future[T] = Future()
    done.set_result(function())
    return done


class Scheduler:
    def __init__(self, lockstep: bool) -> None:
        self.lockstep = lockstep
        self._lanes = {lane: ThreadPoolExecutor(1, f"station-{lane}") for lane in get_args(Lane)}
        self._jobs: dict[Hashable, asyncio.Task[None]] = {}
        self._protected: set[asyncio.Task[Any]] = set()
        self._faults: dict[Hashable, str] = {}

    @property
    def fault(self) -> str | None:
        """A job whose latest run ended in an error that nobody foresaw."""
        return next(iter(self._faults.values()), None)

    def real_s(self) -> float:
        """Real time, which stands still in lockstep."""
        return 0.0 if self.lockstep else uptime_s()

    def submit(self, lane: Lane, function: Callable[[], T]) -> Future[T]:
        """A lane does its work in the order given."""
        return at_once(function) if self.lockstep else self._lanes[lane].submit(function)

    async def result(self, future: Future[T]) -> T:
        return future.result() if self.lockstep else await asyncio.wrap_future(future)

    async def run(self, lane: Lane, function: Callable[[], T]) -> T:
        return await self.result(self.submit(lane, function))

    async def protect(self, work: Coroutine[Any, Any, T]) -> T:
        """Finish this even if the caller goes away, as one does when its connection drops."""
        if self.lockstep:
            return await work
        task = asyncio.create_task(work)
        self._protected.add(task)
        task.add_done_callback(self._protected.discard)
        return await asyncio.shield(task)

    async def start(self, name: Hashable, job: Job) -> None:
        """Run a job in the background, unless its last run is still going."""
        if self.lockstep:
            await self.attempt(name, job)
        elif name not in self._jobs:
            self._jobs[name] = task = asyncio.create_task(self.attempt(name, job))
            task.add_done_callback(lambda _: self._jobs.pop(name))

    async def attempt(self, name: Hashable, job: Job) -> None:
        """One job's failure must not stop the others. Whatever it left undone is due again next time."""
        try:
            with suppress(Unavailable, Conflict):  # a full disk is reported by the ledger
                await job()
        except Exception as error:
            if self.lockstep:
                raise
            if name not in self._faults:
                log.exception("The station's %s job failed.", name)
            self._faults[name] = f"The station's {name} job failed: {error!r:.200}. See its log."
        else:
            self._faults.pop(name, None)

    async def wait_for(self, name: Hashable, timeout_s: float) -> None:
        if job := self._jobs.get(name):
            await asyncio.wait([job], timeout=timeout_s)

    async def close(self) -> None:
        while tasks := [*self._jobs.values(), *self._protected]:
            for job in self._jobs.values():
                job.cancel()
            await asyncio.wait(tasks)
        for name, lane in self._lanes.items():
            lane.shutdown(cancel_futures=name != "record")
