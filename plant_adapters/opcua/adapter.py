"""The Adapter for an OPC UA server or a redundant set. It owns the reconnect loop."""

import asyncio
import contextlib
import math
import time
from collections.abc import Collection, Mapping
from functools import cached_property, partial

from plant_adapters.interface import Answer, Command, Scan
from plant_adapters.opcua import sending
from plant_adapters.opcua.access import load_access
from plant_adapters.opcua.binding import bind
from plant_adapters.opcua.endpoints import identities_of, urls_of
from plant_adapters.opcua.failures import LinkError, explain, silence
from plant_adapters.opcua.link import ServerLink
from plant_adapters.opcua.reader import Reader
from plant_adapters.opcua.servers import Outage, Server, ServerSet
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.values import stored
from plant_adapters.wiring import wiring_of
from profiles.errors import InputError
from profiles.schema.profile import Profile

FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 2.0
RETRY_REFUSED_USER_S = 60.0  # quick retries of a wrong password would lock the account
SPARE_CHECK_S = 0.5  # the longest time between looks at a server that is not in use


class OpcUaAdapter:
    def __init__(self, profile: Profile, endpoint: str | None = None) -> None:
        """Raises InputError for a connection that is unsafe or lacks a file or secret. Opens nothing."""
        self.wiring = wiring = wiring_of(profile)
        urls = urls_of(wiring.connection, endpoint)
        for url in urls:
            load_access(wiring.connection, wiring.folder, url)
        self._timeout_s = wiring.connection.timeout
        self._servers = ServerSet(urls, wiring.patience_s)
        self._server = self._servers.members[0]  # the one in use, or last used
        self._reader = Reader(wiring)
        self._first_seen: dict[int, str] = {}
        self._link: ServerLink | None = None
        self._links = 0
        self._kinds: Mapping[str, object] = {}
        self._waiting = "Not yet connected to the plant."  # said while there is a server but no link yet
        self._one_link = asyncio.Lock()
        self._settled = asyncio.Event()
        self._polled_s, self._told_s = math.inf, -math.inf
        self._closing = False
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def endpoint(self) -> str:
        return self._server.url

    @property
    def synthetic(self) -> bool:
        return self._reader.synthetic

    @property
    def speed(self) -> float:
        return self._reader.clock.speed

    @cached_property
    def identities(self) -> tuple[str, ...]:
        return tuple(sorted({name for server in self._servers.members for name in identities_of(server.url)}))

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(self._servers.notices(None if self._outage() else self._server))

    def now_s(self) -> float:
        """A simulation's time is handed over with its readings, or a late poll would find them all old."""
        now_s = self._reader.clock.now_s()
        if self.synthetic:
            now_s = min(now_s, self._polled_s + self.wiring.period_s)
        self._told_s = max(self._told_s, now_s)
        return self._told_s

    async def start(self) -> None:
        """Returns once the first attempt has succeeded or failed, so that the clock is the plant's."""
        if not self._tasks:
            self._closing = False
            self._servers.wait_for_all_until = time.monotonic() + self._timeout_s / 2
            self._tasks = [asyncio.create_task(self._stay_connected(each)) for each in self._servers.members]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._timeout_s):
                await self._settled.wait()
        for server in self._servers.members:
            server.failure = server.failure or silence(server.url, self._timeout_s)

    async def close(self) -> None:
        tasks, self._tasks, self._closing = self._tasks, [], True
        # asyncua can swallow a cancellation; the wait leaves time to give the sessions back.
        while running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running, timeout=self._timeout_s)
        for server in self._servers.members:
            self._lose(server, f"The connection to {server.url} is closed.")

    async def poll(self) -> Scan:
        return self._scan(self._outage())

    async def read_now(self, tags: Collection[str]) -> Scan:
        if (outage := self._outage()) or (link := self._link) is None:
            return self._scan(outage)
        try:
            async with asyncio.timeout(self._timeout_s):
                was_read = await link.read_now(tags)
        except Exception as error:
            return self._scan(Outage(str(explain(error, link.session.access.url, self._timeout_s))))
        if not was_read or self._link is not link:
            return self._scan(self._outage() or Outage("The connection changed during the Read."))
        return await self.poll()

    async def read_back(self, actuators: Collection[str]) -> Mapping[str, float | None]:
        found: dict[str, float | None] = dict.fromkeys(actuators)
        if self._link and not self._outage():
            with contextlib.suppress(Exception):
                async with asyncio.timeout(self._timeout_s):
                    found |= await self._link.read_back(list(found))
        return found

    def as_stored(self, actuator: str, value: float) -> float | None:
        """Until the node's type is known the value is taken to fit; nothing can be sent to it either."""
        kind = (self._link.binding.kinds if self._link else self._kinds).get(actuator)
        return value if kind is None else stored(value, kind, self.wiring.actuators[actuator].sent_as)

    async def send(self, command: Command) -> Answer:
        link = self._link
        objection = partial(self._objection, command, link)
        if (why := objection()) or link is None:
            return sending.not_sent(why or "there is no link.")
        return await sending.send(command, link.session, link.binding, self._reader, objection)

    def _objection(self, command: Command, link: ServerLink | None) -> str | None:
        if outage := self._outage():
            return outage.message if outage.not_ready else f"there is no link. {outage.message}"
        if self._link is not link or command.session not in (None, self._links):
            return "the connection was made again after the Read that it was judged on."
        if self.now_s() > command.expires_s:
            return "the Read that it was judged on had become too old."
        return None

    def _scan(self, outage: Outage | None) -> Scan:
        self._polled_s = self._reader.clock.now_s()
        now_s, samples, beats = self.now_s(), self._reader.take(), self._reader.pulse.count
        if outage:
            return Scan(now_s, samples, outage.message, beats, not_ready=outage.not_ready)
        return Scan(now_s, samples, None, beats, session=self._links)

    def _outage(self) -> Outage | None:
        own = self._servers.outage(self._server)
        if self._link and not own:
            return None
        return self._servers.total_outage() or (own if self._link else None) or Outage(self._waiting)

    def _lose(self, server: Server, why: str) -> None:
        server.session, server.failure = None, why
        self._note_if_hopeless()

    def _note_if_hopeless(self) -> None:
        if self._servers.all_tried and self._servers.total_outage():
            self._settled.set()

    async def _stay_connected(self, server: Server) -> None:
        retry_s = FIRST_RETRY_S
        while not self._closing:
            began_at = time.monotonic()
            try:
                # Read afresh, so that a newly trusted certificate or a new password needs no restart.
                access = load_access(self.wiring.connection, self.wiring.folder, server.url)
                async with Session.open(access, self._first_seen) as session:
                    await self._hold(server, session)
            except InputError as error:
                self._lose(server, str(error))
                if isinstance(error, LinkError) and error.user_refused and not self._closing:
                    await asyncio.sleep(RETRY_REFUSED_USER_S)
            lasted = time.monotonic() - began_at > LONGEST_RETRY_S
            retry_s = FIRST_RETRY_S if lasted else min(2 * retry_s, LONGEST_RETRY_S)
            if not self._closing:
                await asyncio.sleep(retry_s)

    async def _hold(self, server: Server, session: Session) -> None:
        """Until the session fails. The loss is known at once, not only after the session has been closed."""
        server.session = session
        try:
            while not self._closing:
                if self._is_chosen(server) and not self._one_link.locked():
                    async with self._one_link:
                        await self._use(server, session)
                self._note_if_hopeless()
                await asyncio.sleep(min(self.wiring.period_s, SPARE_CHECK_S))
                await session.read_in_service([])
        except Exception as error:
            self._lose(server, str(explain(error, server.url, self._timeout_s)))
            raise

    def _is_chosen(self, server: Server) -> bool:
        return not self._closing and self._servers.choose() is server

    async def _use(self, server: Server, session: Session) -> None:
        self._server, self._waiting = server, f"Connected to {server.url}; looking up the profile's nodes."
        link = ServerLink(
            session, await bind(self.wiring, session), self._reader, partial(self._is_chosen, server)
        )
        try:
            await link.subscribe()
            if self.wiring.connection.heartbeat:
                self._waiting = f"Connected to {server.url}; waiting for the controller's heartbeat."
            if await link.prove() and self._is_chosen(server):
                self._link, self._links = link, self._links + 1
                self._settled.set()
                await link.keep_reading()
        finally:
            self._link, self._kinds = None, link.binding.kinds
            self._waiting = f"Stopped using {server.url}; changing to the server that is in service."
            self._reader.clock.run_on()
        await link.close()
