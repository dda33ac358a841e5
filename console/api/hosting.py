"""Runs a station and its API inside any asyncio program: `serve`, the demo, drills and tests."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn

from console.api import notices
from console.api.app import create_app
from console.api.calls import ApiService
from console.api.listener import Listener, listening
from console.client.client import Client
from console.engineering.lint import refuse_lint_errors
from console.records.base import Role
from console.records.views import Notice
from console.station.accounts.accounts import SESSION_S, Accounts
from console.station.station import Station
from plant_adapters.interface import Adapter
from profiles.schema.profile import Profile
from simulators.twin.model import Model

# Longer than clients keep an idle connection, so that the station never closes one as it is being reused.
KEEP_CONNECTIONS_S = 120
GRACE_S = 2.0
# In lockstep the station shares its thread with the plant and with whatever compiles.
CLIENT_TIMEOUT_S = 120.0


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to the program that hosts the station."""
        yield


@dataclass(frozen=True)
class Host:
    url: str
    station: Station
    accounts: Accounts
    _tasks: list[asyncio.Task[None]]
    _closing: AsyncExitStack

    def client(
        self, name: str, role: Role, password: str | None = None, *, synthetic: bool = False
    ) -> Client:
        """A client that is signed in, and closed with the host. The account is made if it is new."""
        if self.accounts.find(name) is None:
            self.accounts.add(name, role, password, synthetic=synthetic)
        client = Client(self.url, self.accounts.issue(name, SESSION_S), timeout_s=CLIENT_TIMEOUT_S)
        self._closing.push_async_callback(client.close)
        return client

    async def watch(self) -> None:
        """Wait while all is well, and raise whatever stops the station or its API."""
        ended, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()


@asynccontextmanager
async def hosted(
    profile: Profile,
    data: Path,
    adapter: Adapter,
    *,
    allow_writes: bool = False,
    model: Model | None = None,
    drill: str | None = None,
    lockstep: bool = False,
    throwaway: bool = False,
    listener: Listener | None = None,
    **options: Any,
) -> AsyncIterator[Host]:
    """Serve on the listener, or on a free loopback port. In lockstep, the caller steps the station.

    Further keywords are the station's `Options`.
    """
    async with AsyncExitStack() as stack:
        listener = listener or stack.enter_context(listening())
        accounts = stack.enter_context(Accounts(data, throwaway=throwaway))
        unseen: asyncio.Queue[Notice] = asyncio.Queue()
        station = await Station.open(
            profile,
            data,
            adapter,
            allow_writes=allow_writes,
            model=model,
            drill=drill,
            is_private=throwaway,
            lockstep=lockstep,
            supervisors=accounts.supervisors,
            # Nobody is paged for an exercise.
            notify=None if throwaway or drill else unseen.put_nowait,
            **{"vet": refuse_lint_errors, **options},
        )
        await stack.enter_async_context(station)
        tasks = [await stack.enter_async_context(_running(notices.forward(station, unseen)))]
        if not lockstep:
            tasks.append(await stack.enter_async_context(_running(station.run())))
        tasks.append(await stack.enter_async_context(_serving(ApiService(station, accounts), listener)))
        yield Host(listener.url, station, accounts, tasks, stack)


@asynccontextmanager
async def _running(work: Coroutine[Any, Any, None]) -> AsyncIterator[asyncio.Task[None]]:
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@asynccontextmanager
async def _serving(service: ApiService, listener: Listener) -> AsyncIterator[asyncio.Task[None]]:
    config = uvicorn.Config(
        create_app(service),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,  # a forwarded address would let a guesser pose as many sources
        server_header=False,
        timeout_keep_alive=KEEP_CONNECTIONS_S,
        timeout_graceful_shutdown=int(3 * GRACE_S),
    )
    config.load()
    config.ssl = listener.tls
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener.socket]))
    try:
        yield task
    finally:
        service.closing = server.should_exit = True
        await asyncio.wait([task], timeout=GRACE_S)
        # Whoever is left has stopped reading, or is still sending.
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        await task
