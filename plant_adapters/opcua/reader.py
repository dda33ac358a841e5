"""Keeps every tag proved, by subscription where that does it and by Read where it does not."""

import asyncio
import math
from collections import deque
from collections.abc import Collection
from datetime import datetime
from typing import Any

from asyncua import ua

from plant_adapters.interface import Sample
from plant_adapters.opcua.binding import Binding
from plant_adapters.opcua.clock import PlantClock, Skew, SkewMeter
from plant_adapters.opcua.sampling import Feed, Pulse
from plant_adapters.opcua.session import MAX_NODES_A_REQUEST, Session
from plant_adapters.opcua.subscription import Item
from plant_adapters.opcua.values import good_value
from plant_adapters.wiring import READ_ALL_UP_TO, Wiring

MAX_WAITING_SAMPLES = 500_000
HEARTBEAT_SAMPLING_S = 0.1  # quick, so that a bit that toggles in step with our Reads is still seen to change
_HEARTBEAT_HANDLE = 0
_SERVER_TIME = ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime)


class Reader:
    """Collects samples and heartbeats from one session after another."""

    def __init__(self, wiring: Wiring) -> None:
        self.clock = PlantClock(wiring.period_s)
        self.pulse = Pulse()
        self.synthetic = False
        self.skew: Skew | None = None  # as of the last Read
        self._scan_s = wiring.connection.scan
        self._skew_meter = SkewMeter()
        instruments = wiring.instruments
        self._feeds = {name: Feed(name, tag) for name, tag in instruments.items()}
        self._feeds |= {name: Feed(name, tag) for name, tag in wiring.actuators.items()}
        self._bare = {name for name, actuator in wiring.actuators.items() if actuator.is_bare}
        self._samples: deque[Sample] = deque(maxlen=MAX_WAITING_SAMPLES)
        self._one_read = asyncio.Lock()  # so that an older answer never follows a newer one
        # An actuator is only Read: a notification that lagged a Read would look like a move.
        self._notified = {
            handle: feed
            for handle, (name, feed) in enumerate(self._feeds.items(), 1)
            if name in instruments and not instruments[name].read_only
        }
        self._waits = [
            (feed, instruments[name].read_after_s if name in instruments else 0.0)
            for name, feed in self._feeds.items()
        ]

    def take(self) -> list[Sample]:
        samples = list(self._samples)
        self._samples.clear()
        return samples

    def due(self) -> list[str]:
        now_s = self.clock.now_s()
        return [feed.name for feed, wait_s in self._waits if now_s - feed.heard_s >= wait_s]

    def items(self, binding: Binding) -> dict[int, Item]:
        """Every node is monitored, even where we use Reads alone: some servers refresh no other."""
        items = {_HEARTBEAT_HANDLE: Item(binding.heartbeat, HEARTBEAT_SAMPLING_S, queue=4)}
        apart = [None if node == binding.nodes[name] else node for name, node in binding.readbacks.items()]
        nodes = [None if name in self._bare else binding.nodes[name] for name in self._feeds]
        for handle, node in enumerate([*nodes, *apart, *binding.sample_times.values()], 1):
            items[handle] = Item(node, self._scan_s)
        return {handle: item for handle, item in items.items() if item.node is not None}

    def notify(self, notifications: list[Any]) -> None:
        now_s = self.clock.now_s()
        # In a hurried simulation the moment of a notification is too vague to be of use.
        feeds = self._notified if self.clock.speed <= 1 else {}
        for notification in notifications:
            if feed := feeds.get(notification.ClientHandle):
                if sample := feed.notified(notification.Value, now_s):
                    self._samples.append(sample)
            elif notification.ClientHandle == _HEARTBEAT_HANDLE:
                self.pulse.note("subscription", notification.Value)

    async def read(self, session: Session, binding: Binding, tags: Collection[str]) -> None:
        """Read the heartbeat, the clocks and these tags."""
        names = [name for name in tags if name in self._feeds]
        size = MAX_NODES_A_REQUEST - 4
        if self.synthetic and (self.clock.speed > 1 or len(self._feeds) <= READ_ALL_UP_TO):
            # Its clock may leap at any Read, and would leave behind whichever tags were not read with it.
            names, size = list(self._feeds), len(self._feeds) + 1
        for start in range(0, max(len(names), 1), size):
            async with self._one_read:
                await self._read(session, binding, names[start : start + size])

    async def _read(self, session: Session, binding: Binding, names: list[str]) -> None:
        timed = [name for name in names if name in binding.sample_times]
        nodes = [binding.nodes[name] for name in names] + [binding.sample_times[name] for name in timed]
        asked_s = self.clock.now_s()
        plant_time, speed, heartbeat, server_time, *found = await session.read(
            [*binding.clock, binding.heartbeat, _SERVER_TIME, *nodes]
        )
        self._keep_time(good_value(plant_time), good_value(speed))
        self.pulse.note("read", heartbeat)
        now_s = self.clock.now_s()
        skew = self.skew = self._skew(good_value(server_time), asked_s, now_s)
        times = dict(zip(timed, found[len(names) :], strict=True))
        for name, data in zip(names, found, strict=False):
            sample: Sample | None
            if name in self._bare:
                sample = Sample(name, 0.0, now_s, is_new=False)
            elif name in times:
                sample = self._feeds[name].read_with_time(data, times[name], now_s, skew)
            else:
                sample = self._feeds[name].read(data, now_s, skew)
            if sample:
                self._samples.append(sample)

    def _keep_time(self, plant_time: object, speed: object) -> None:
        if isinstance(plant_time, float) and isinstance(speed, float) and math.isfinite(plant_time + speed):
            self.synthetic = True
            self.clock.follow(plant_time, speed)
            if speed == 0 and not self.pulse.seen:  # a paused simulation cannot show that it runs
                self.pulse.beat()
        else:
            self.synthetic = False
            self.clock.run_on(speed=1.0)

    def _skew(self, server_time: object, asked_s: float, now_s: float) -> Skew | None:
        if self.synthetic:
            return Skew(self.clock.offset_s, 0.0)
        if isinstance(server_time, datetime):
            return self._skew_meter.measure(asked_s, now_s, server_time.timestamp())
        return None
