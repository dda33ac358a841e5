"""The Adapter for an OPC UA server. It owns the reconnect loop."""

import asyncio
import contextlib
import math
import time
from collections.abc import Collection, Mapping
from functools import cached_property

from plant_adapters.interface import Answer, Command, Quality, Scan
from plant_adapters.opcua import sending
from plant_adapters.opcua.access import load_access
from plant_adapters.opcua.binding import Binding, bind
from plant_adapters.opcua.endpoints import identities_of
from plant_adapters.opcua.failures import LinkError, explain, silence
from plant_adapters.opcua.reader import Reader
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.subscription import Subscription
from plant_adapters.opcua.values import decode, good_value, stored
from plant_adapters.wiring import wiring_of
from profiles.errors import InputError
from profiles.schema.profile import Profile

FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 2.0
RETRY_REFUSED_USER_S = 60.0  # quick retries of a wrong password would lock the account
SHORTEST_WAIT_S = 0.02  # between Reads, however fast a simulation runs
HEARTBEAT_WAIT_S = 0.1  # between Reads, until a new session has shown that the controller runs
SPEED_CHECK_S = 0.1
REBIND_EVERY_S = 5.0
_NOT_STARTED = "Not yet connected to the plant."


class OpcUaAdapter:
    def __init__(self, profile: Profile, endpoint: str | None = None) -> None:
        """Raises InputError for a connection that is unsafe or lacks a file or secret. Opens nothing."""
        self.wiring = wiring = wiring_of(profile)
        self._timeout_s = wiring.connection.timeout
        self.endpoint = load_access(wiring.connection, wiring.folder, endpoint).url
        self._reader = Reader(wiring)
        self._sessions = 0
        self._first_seen: dict[int, str] = {}
        self._session: Session | None = None
        self._binding: Binding | None = None
        self._problem: str | None = _NOT_STARTED
        self._tried = asyncio.Event()
        self._polled_s, self._told_s = math.inf, -math.inf
        self._closing = False
        self._task: asyncio.Task[None] | None = None

    @property
    def synthetic(self) -> bool:
        return self._reader.synthetic

    @property
    def speed(self) -> float:
        return self._reader.clock.speed

    @cached_property
    def identities(self) -> tuple[str, ...]:
        return tuple(sorted(identities_of(self.endpoint)))

    @property
    def notices(self) -> tuple[str, ...]:
        return ()

    def now_s(self) -> float:
        """A simulation's time is handed over with its readings, or a late poll would find them all old."""
        now_s = self._reader.clock.now_s()
        if self.synthetic:
            now_s = min(now_s, self._polled_s + self.wiring.period_s)
        self._told_s = max(self._told_s, now_s)
        return self._told_s

    async def start(self) -> None:
        """Returns once the first attempt has succeeded or failed, so that the clock is the plant's."""
        if self._task is None:
            self._closing = False
            self._task = asyncio.create_task(self._stay_connected())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._timeout_s):
                await self._tried.wait()
        if self._problem is _NOT_STARTED:
            self._problem = silence(self.endpoint, self._timeout_s)

    async def close(self) -> None:
        task, self._task, self._closing = self._task, None, True
        # asyncua can swallow a cancellation; the wait leaves time to give the session back.
        while task is not None and not task.done():
            task.cancel()
            await asyncio.wait([task], timeout=self._timeout_s)
        self._lose(f"The connection to {self.endpoint} is closed.")

    async def poll(self) -> Scan:
        return self._scan(self._link_problem())

    async def read_now(self, tags: Collection[str]) -> Scan:
        if not (link := self._link()):
            return await self.poll()
        try:
            async with asyncio.timeout(self._timeout_s):
                await self._reader.read(*link, tags)
        except Exception as error:
            return self._scan(str(explain(error, self.endpoint, self._timeout_s)))
        if self._session is not link[0]:
            return self._scan(self._problem or f"The connection to {self.endpoint} broke during the Read.")
        return await self.poll()

    async def read_back(self, actuators: Collection[str]) -> Mapping[str, float | None]:
        found: dict[str, float | None] = dict.fromkeys(actuators)
        if not (link := self._link()):
            return found
        session, binding = link
        try:
            async with asyncio.timeout(self._timeout_s):
                answers = await session.read([binding.readbacks[name] for name in found])
        except Exception:
            return found
        for name, data in zip(found, answers, strict=True):
            value, quality, _ = decode(data, self.wiring.actuators[name].readback, as_written=True)
            if self.wiring.actuators[name].is_bare:
                found[name] = 0.0
            elif quality is Quality.GOOD and value is not None and math.isfinite(value):
                found[name] = value
        return found

    def as_stored(self, actuator: str, value: float) -> float | None:
        """Until the node's type is known the value is taken to fit; nothing can be sent to it either."""
        kind = self._binding.kinds.get(actuator) if self._binding else None
        return value if kind is None else stored(value, kind, self.wiring.points[actuator])

    async def send(self, command: Command) -> Answer:
        if not (link := self._link()):
            return sending.not_sent(f"there is no link. {self._link_problem()}")
        if command.session not in (None, self._sessions):
            return sending.not_sent("the connection was made again after the Read that it was judged on.")
        if self.now_s() > command.expires_s:
            return sending.not_sent("the Read that it was judged on had become too old.")
        return await sending.send(command, self.wiring, *link)

    def _scan(self, problem: str | None) -> Scan:
        self._polled_s = self._reader.clock.now_s()
        session = None if problem else self._sessions
        return Scan(self.now_s(), self._reader.take(), problem, self._reader.pulse.count, session=session)

    def _link_problem(self) -> str | None:
        patience_s = self.wiring.patience_s
        if self._session and time.monotonic() - self._session.answered_at > patience_s:
            return silence(self.endpoint, patience_s)
        return self._problem

    def _link(self) -> tuple[Session, Binding] | None:
        if self._session and self._binding and self._link_problem() is None:
            return self._session, self._binding
        return None

    def _lose(self, problem: str) -> None:
        self._session, self._problem = None, problem
        self._reader.clock.run_on()
        self._tried.set()

    async def _stay_connected(self) -> None:
        retry_s = FIRST_RETRY_S
        while not self._closing:
            began_at = time.monotonic()
            try:
                # Read afresh, so that a newly trusted certificate or a new password needs no restart.
                access = load_access(self.wiring.connection, self.wiring.folder, self.endpoint)
                async with Session.open(access, self._first_seen) as session:
                    await self._use(session)
            except InputError as error:
                self._lose(str(error))
                if isinstance(error, LinkError) and error.user_refused and not self._closing:
                    await asyncio.sleep(RETRY_REFUSED_USER_S)
            lasted = time.monotonic() - began_at > LONGEST_RETRY_S
            retry_s = FIRST_RETRY_S if lasted else min(2 * retry_s, LONGEST_RETRY_S)
            if not self._closing:
                await asyncio.sleep(retry_s)

    async def _use(self, session: Session) -> None:
        """Until the session fails. The loss is known at once, not only after the session has been closed."""
        try:
            await self._watch(session)
        except Exception as error:
            self._lose(str(explain(error, self.endpoint, self._timeout_s)))
            raise

    async def _watch(self, session: Session) -> None:
        reader = self._reader
        # Publishing often costs little, and leaves time to show a fault within a scan of its being sampled.
        subscription = Subscription(session, self.wiring.connection.scan / 4, self._timeout_s, reader.notify)
        reader.pulse.restart()
        self._binding = binding = await bind(self.wiring, session)
        await reader.read(session, binding, ())  # sets the clock before any sample is dated by it
        items = reader.items(binding)
        await subscription.keep(items)
        await self._try_heartbeat(session, binding)
        await reader.read(session, binding, self.wiring.points)
        self._session, self._problem = session, None
        self._sessions += 1
        self._tried.set()
        bound_at = read_at = time.monotonic()
        while not self._closing:
            await self._rest(session, binding, until=read_at + self.wiring.period_s / max(self.speed, 1.0))
            read_at = time.monotonic()
            await reader.read(session, binding, reader.due())
            if read_at - bound_at > REBIND_EVERY_S:
                self._binding, bound_at = await self._rebound(session, binding), read_at
                if self._binding is not binding:
                    binding, items = self._binding, reader.items(self._binding)
                await subscription.keep(items)

    async def _rest(self, session: Session, binding: Binding, until: float) -> None:
        """Cut short when a simulation changes speed, or it could run for minutes unread."""
        while self.synthetic and until - time.monotonic() > 2 * SPEED_CHECK_S:
            await asyncio.sleep(SPEED_CHECK_S)
            (speed,) = await session.read([binding.clock[1]])
            if good_value(speed) != self.speed:
                return
        await asyncio.sleep(max(until - time.monotonic(), SHORTEST_WAIT_S))

    async def _try_heartbeat(self, session: Session, binding: Binding) -> None:
        """A stopped controller serves Good values, so the link waits until it has had time to show life."""
        if (heartbeat := self.wiring.connection.heartbeat) is None:
            return
        self._problem = f"Connected to {self.endpoint}; waiting for the controller's heartbeat."
        clock = self._reader.clock
        until_s = clock.now_s() + heartbeat.within
        while not (self._reader.pulse.seen or clock.now_s() > until_s or self._closing):
            await asyncio.sleep(max(HEARTBEAT_WAIT_S / max(self.speed, 1.0), SHORTEST_WAIT_S))
            await self._reader.read(session, binding, ())

    async def _rebound(self, session: Session, binding: Binding) -> Binding:
        """A server that is still starting adds namespaces and nodes after it has let us in."""
        before = session.namespaces
        await session.read_namespaces()
        if session.namespaces == before and len(binding.kinds) == len(self.wiring.actuators):
            return binding
        return await bind(self.wiring, session)
