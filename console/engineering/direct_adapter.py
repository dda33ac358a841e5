"""An adapter straight onto a simulated plant, so that a station can run in lockstep with it."""

import math
from collections.abc import Collection, Mapping

from plant_adapters.interface import Answer, Command, Delivery, Quality, Sample, Scan
from simulators.plant.signals import Equipment, Signal, WriteRefusedError

LINK_DOWN = "the simulated link is down"
QUALITIES = {quality.value: quality for quality in Quality}


class DirectAdapter:
    """Whoever holds the plant advances it. Each poll gives the tags as they stand then."""

    synthetic = True
    identities: tuple[str, ...] = ()  # no other station can reach its plant
    notices: tuple[str, ...] = ()

    def __init__(self, plant: Equipment, *, speed: float = 1.0) -> None:
        self.speed = speed
        self._plant = plant
        self._delivered_s: dict[str, float] = {}

    def now_s(self) -> float:
        return self._plant.now_s

    async def start(self) -> None:
        """There is nothing to connect."""

    async def close(self) -> None:
        """There is nothing to disconnect."""

    def scan(self) -> Scan:
        """A poll, for callers without an event loop."""
        plant = self._plant
        if not plant.link_is_up:
            return Scan(plant.now_s, link_problem=LINK_DOWN)
        samples = [self._sample(tag, signal) for tag, signal in plant.signals().items()]
        heartbeat = float(plant.heartbeat) if plant.profile.connection.heartbeat else None
        return Scan(plant.now_s, samples, heartbeat=heartbeat)

    async def poll(self) -> Scan:
        return self.scan()

    async def read_now(self, tags: Collection[str]) -> Scan:
        return self.scan()

    async def read_back(self, actuators: Collection[str]) -> Mapping[str, float | None]:
        plant = self._plant
        signals = {**plant.signals(), **plant.positions()} if plant.link_is_up else {}
        good = {tag: signal.value for tag, signal in signals.items() if signal.status == "good"}
        return {tag: good.get(tag) for tag in actuators}

    def as_stored(self, actuator: str, value: float) -> float | None:
        return value if math.isfinite(value) else None

    async def send(self, command: Command) -> Answer:
        if not self._plant.link_is_up:
            return Answer(Delivery.REFUSED, LINK_DOWN)
        if self.now_s() > command.expires_s:
            return Answer(Delivery.REFUSED, "its permit had run out")
        try:
            answered = self._plant.command(command.values)
        except WriteRefusedError as refusal:
            return Answer(Delivery.REFUSED, refusal.status)
        return Answer(Delivery.ACCEPTED, "Good") if answered else Answer(Delivery.UNKNOWN, "no answer")

    def _sample(self, tag: str, signal: Signal) -> Sample:
        is_new = signal.status == "good" and self._delivered_s.get(tag) != signal.stamp_s
        self._delivered_s[tag] = signal.stamp_s
        value = None if signal.status == "bad" else signal.value
        return Sample(tag, value, self._plant.now_s, QUALITIES[signal.status], is_new, signal.sampled_s)
