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
from plant_adapters.opcua.meanings import Meanings
from plant_adapters.opcua.parts import PartWriter, is_written_back
from plant_adapters.opcua.sampling import Feed, HeartbeatFeed
from plant_adapters.opcua.session import MAX_NODES_A_REQUEST, Session
from plant_adapters.opcua.subscription import Sampling
from plant_adapters.opcua.values import MEANING_CHANGED, good_value, status_code
from plant_adapters.wiring import READ_ALL_UP_TO, Wiring

MAX_WAITING_SAMPLES = 500_000
HEARTBEAT_SAMPLING_S = 0.1  # quick, so that a bit that toggles in step with our Reads is still seen to change
_SERVER_TIME = ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime)


class Reader:
    """Collects samples and heartbeats from one session after another."""

    def __init__(self, wiring: Wiring) -> None:
        self.clock = PlantClock(wiring.period_s)
        self.pulse = HeartbeatFeed()
        self.meanings = Meanings(wiring)
        self.parts = PartWriter()
        self.synthetic = False
        self.skew: Skew | None = None  # as of the last Read
        self._scan_s = wiring.connection.scan
        self._skew_meter = SkewMeter()
        instruments = wiring.instruments
        self._feeds = {name: Feed(name, tag, self.meanings.objection) for name, tag in instruments.items()}
        self._feeds |= {
            name: Feed(name, tag, self.meanings.objection) for name, tag in wiring.actuators.items()
        }
        self._bare = {name for name, actuator in wiring.actuators.items() if actuator.is_bare}
        self._samples: deque[Sample] = deque(maxlen=MAX_WAITING_SAMPLES)
        self._one_read = asyncio.Lock()  # so that an older answer never follows a newer one
        # An actuator is only Read: a notification that lagged a Read would look like a move.
        self._notified = {name for name, instrument in instruments.items() if not instrument.read_only}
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

    def items(self, binding: Binding) -> dict[Any, Sampling]:
        """Every node is monitored, even where we use Reads alone: some servers refresh no other."""
        nodes = [*binding.tags_at, *(source.node for source in binding.sample_times.values())]
        items = dict.fromkeys(nodes, Sampling(self._scan_s))
        items[binding.heartbeat.node] = Sampling(HEARTBEAT_SAMPLING_S, queue=4)
        return {node: sampling for node, sampling in items.items() if node is not None}

    def notify(self, binding: Binding, changes: list[tuple[Any, Any]]) -> None:
        now_s, beat = self.clock.now_s(), binding.heartbeat
        # In a hurried simulation the moment of a notification is too vague to be of use.
        notified = self._notified if self.clock.speed <= 1 else ()
        for node, data in changes:
            if beat.node is not None and node == beat.node:
                self.pulse.note("subscription", good_value(data, beat))
            for name in binding.tags_at.get(node, ()):
                if name in notified:
                    self.meanings.note(name, data)
                    if sample := self._feeds[name].notified(data, binding.tags[name], now_s):
                        self._samples.append(sample)
                elif status_code(data) & MEANING_CHANGED:
                    self.meanings.note(name, data)

    async def read(self, session: Session, binding: Binding, tags: Collection[str]) -> bool:
        """Read the heartbeat, the clocks and these tags. False if the server is not in service."""
        names = [name for name in tags if name in self._feeds]
        size = MAX_NODES_A_REQUEST - 6
        if self.synthetic and (self.clock.speed > 1 or len(self._feeds) <= READ_ALL_UP_TO):
            # Its clock may leap at any Read, and would leave behind whichever tags were not read with it.
            names, size = list(self._feeds), len(self._feeds) + 1
        for start in range(0, max(len(names), 1), size):
            async with self._one_read:
                if not await self._read(session, binding, names[start : start + size]):
                    return False
        return True

    async def _read(self, session: Session, binding: Binding, names: list[str]) -> bool:
        sources, times, beat = binding.tags, binding.sample_times, binding.heartbeat
        places: dict[Any, int] = {}  # parts of one node come from one answer
        tag_places = [places.setdefault(sources[name].node, len(places)) for name in names]
        time_places = {n: places.setdefault(times[n].node, len(places)) for n in names if n in times}
        asked_s = self.clock.now_s()
        answers = await session.read_in_service([*binding.clock, beat.node, _SERVER_TIME, *places])
        if answers is None:
            return False
        plant_time, speed, heartbeat, server_time, *found = answers
        self._keep_time(good_value(plant_time), good_value(speed))
        self.pulse.note("read", good_value(heartbeat, beat))
        now_s = self.clock.now_s()
        skew = self.skew = self._skew(good_value(server_time), asked_s, now_s)
        for name, place in zip(names, tag_places, strict=True):
            feed, source, data = self._feeds[name], sources[name], found[place]
            self.meanings.note(name, data)
            if name in binding.kinds and is_written_back(source):
                self.parts.note(source, data)
            sample: Sample | None
            if name in self._bare:
                sample = Sample(name, 0.0, now_s, is_new=False)
            elif name in times:
                when = good_value(found[time_places[name]], times[name])
                sample = feed.read_with_time(data, source, when, now_s, skew)
            else:
                sample = feed.read(data, source, now_s, skew)
            if sample:
                self._samples.append(sample)
        return True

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
