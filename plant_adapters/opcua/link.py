"""The one session that is in use: it is bound, subscribed and read until its server is no longer chosen."""

import asyncio
import math
import time
from collections.abc import Callable, Collection

from plant_adapters.interface import Quality
from plant_adapters.opcua.binding import Binding, bind
from plant_adapters.opcua.meanings import TAGS_A_ROUND
from plant_adapters.opcua.reader import Reader
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.subscription import Subscription
from plant_adapters.opcua.values import decode, good_value

SHORTEST_WAIT_S = 0.02  # between Reads, however fast a simulation runs
HEARTBEAT_WAIT_S = 0.1  # between Reads, until a new session has shown that the controller runs
SPEED_CHECK_S = 0.1
REBIND_EVERY_S = 5.0


class ServerLink:
    """Its methods raise whatever the session does."""

    def __init__(
        self, session: Session, binding: Binding, reader: Reader, goes_on: Callable[[], bool]
    ) -> None:
        self.session, self.binding = session, binding
        self._wiring, self._reader, self._goes_on = binding.wiring, reader, goes_on
        connection = self._wiring.connection
        # Publishing often costs little, and leaves time to show a fault within a scan of its being sampled.
        self._subscription = Subscription(
            session,
            connection.scan / 4,
            connection.timeout,
            lambda changes: reader.notify(self.binding, changes),
        )

    async def subscribe(self) -> None:
        reader = self._reader
        reader.pulse.restart()
        await reader.meanings.begin(self.session, self.binding)
        await reader.read(self.session, self.binding, ())  # sets the clock before any sample is dated by it
        await self._subscription.keep(reader.items(self.binding))

    async def prove(self) -> bool:
        """Read every tag. A stopped controller serves Good values, so it first gets time to show life."""
        reader, heartbeat = self._reader, self._wiring.connection.heartbeat
        until_s = reader.clock.now_s() + heartbeat.within if heartbeat else -math.inf
        while not reader.pulse.seen and reader.clock.now_s() <= until_s and self._goes_on():
            await asyncio.sleep(max(HEARTBEAT_WAIT_S / max(reader.clock.speed, 1.0), SHORTEST_WAIT_S))
            await reader.read(self.session, self.binding, ())
        reader.meanings.take_news()
        return await reader.read(self.session, self.binding, self._wiring.points)

    async def keep_reading(self) -> None:
        reader, meanings = self._reader, self._reader.meanings
        bound_at = read_at = time.monotonic()
        while self._goes_on():
            await self._rest(until=read_at + self._wiring.period_s / max(reader.clock.speed, 1.0))
            read_at = time.monotonic()
            if meanings.doubted:
                if any(self.binding.tags[name].has_members for name in meanings.doubted):
                    self.binding = await bind(self._wiring, self.session)
                await meanings.settle(self.binding)
            if not await reader.read(self.session, self.binding, {*reader.due(), *meanings.take_news()}):
                return
            if read_at - bound_at > REBIND_EVERY_S:
                bound_at = read_at
                await self._refresh()

    async def close(self) -> None:
        await self._subscription.close()

    async def read_now(self, tags: Collection[str]) -> bool:
        """A write may follow, so units are checked alongside, the actuators' first."""
        reader, wiring = self._reader, self._wiring
        names = sorted(wiring.points.keys() & set(tags), key=lambda name: name not in wiring.actuators)
        checked = [] if reader.synthetic else names[:TAGS_A_ROUND]
        was_read, _ = await asyncio.gather(
            reader.read(self.session, self.binding, tags), reader.meanings.check(self.binding, checked)
        )
        news = reader.meanings.take_news()
        return was_read and (not news or await reader.read(self.session, self.binding, news))

    async def read_back(self, names: Collection[str]) -> dict[str, float]:
        """Those that can be read as Good, from a server that is in service."""
        sources, found = [self.binding.readbacks[name] for name in names], {}
        answers = await self.session.read_in_service([source.node for source in sources])
        for name, source, data in zip(names, sources, answers or (), strict=False):
            actuator = self._wiring.actuators[name]
            value, quality, _ = decode(data, actuator.readback, source, as_written=True)
            if actuator.is_bare:
                found[name] = 0.0
            elif quality is Quality.GOOD and value is not None and math.isfinite(value):
                found[name] = value
        return {name: value for name, value in found.items() if not self._reader.meanings.objection(name)}

    async def _rest(self, until: float) -> None:
        """Cut short when a simulation changes speed, or it could run for minutes unread."""
        while self._reader.synthetic and until - time.monotonic() > 2 * SPEED_CHECK_S:
            await asyncio.sleep(SPEED_CHECK_S)
            (speed,) = await self.session.read([self.binding.clock[1]])
            if good_value(speed) != self._reader.clock.speed:
                return
        await asyncio.sleep(max(until - time.monotonic(), SHORTEST_WAIT_S))

    async def _refresh(self) -> None:
        """A server that is still starting adds namespaces and nodes after it has let us in."""
        before, meanings = self.session.namespaces, self._reader.meanings
        await self.session.read_namespaces()
        if self.session.namespaces != before or not self.binding.is_complete:
            self.binding = await bind(self._wiring, self.session)
        await self._subscription.keep(self._reader.items(self.binding))
        if not self._reader.synthetic:
            await meanings.check_next(self.binding)
