"""The equipment as all but the sender see it: it can be read, not written, on a clock that outlasts a run."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from console.records import facts
from console.records.facts import Fact
from plant_adapters.interface import Adapter, Scan
from plant_adapters.opcua.clock import uptime_s

__all__ = ["PlantLink", "Scan", "uptime_s"]

CLOCK_TOLERANCE_S = 2.0
CLOCK_DRIFT = 1e-4  # of the time of day against the time since boot


class Resumption(NamedTuple):
    now_s: float
    unproved_s: float  # how much of the time since the last run rests on the time of day alone
    is_sure: bool  # the adapter's clock has kept pace since the last run


class PlantLink:
    def __init__(self, adapter: Adapter) -> None:
        self.__adapter = adapter
        self.offset_s = 0.0  # the station's plant clock less the adapter's
        self.warnings: tuple[str, ...] = ()  # the station's own, about this connection
        self.resumed = Resumption(0.0, 0.0, True)

    async def start(self, last_start: Fact | None, latest_s: float) -> None:
        """`latest_s` is the last plant time that was recorded."""
        await self.__adapter.start()
        given_s = self.__adapter.now_s()
        self.resumed = resumption(given_s, self.synthetic, last_start, latest_s)
        self.offset_s = self.resumed.now_s - given_s

    def clock_marks(self) -> dict[str, Any]:
        """What a start records, for the next one to carry the clock on from."""
        return {"monotonic_s": uptime_s(), "boot": boot_id(), "unproved_s": self.resumed.unproved_s}

    @property
    def synthetic(self) -> bool:
        return self.__adapter.synthetic

    @property
    def speed(self) -> float:
        return self.__adapter.speed

    @property
    def notices(self) -> tuple[str, ...]:
        return (*getattr(self.__adapter, "notices", ()), *self.warnings)  # a site's adapter may have none

    def now_s(self) -> float:
        return self.__adapter.now_s() + self.offset_s

    async def poll(self) -> Scan:
        return self._shifted(await self.__adapter.poll())

    async def read_now(self, tags: Collection[str]) -> Scan:
        return self._shifted(await self.__adapter.read_now(tags))

    async def read_back(self, actuators: Collection[str]) -> Mapping[str, float | None]:
        return await self.__adapter.read_back(actuators) if actuators else {}

    def as_stored(self, actuator: str, value: float) -> float | None:
        """The value at the precision of the actuator's node, or None if it does not fit that type."""
        return self.__adapter.as_stored(actuator, value)

    def _shifted(self, scan: Scan) -> Scan:
        if not (by_s := self.offset_s):
            return scan
        samples = [
            s._replace(at_s=s.at_s + by_s, sampled_s=None if s.sampled_s is None else s.sampled_s + by_s)
            for s in scan.samples
        ]
        return replace(scan, at_s=scan.at_s + by_s, samples=samples)


def resumption(given_s: float, synthetic: bool, last_start: Fact | None, latest_s: float) -> Resumption:
    """The plant time at a start, if the adapter says `given_s`. It is never before `latest_s`.

    An adapter's clock starts from the time of day, which may have been set since the last run. The time
    since boot cannot be set, so it decides for as long as the machine has stayed up.
    """
    believed_s = max(given_s, latest_s)
    if synthetic or last_start is None or not isinstance(last_start.body, facts.StationStarted):
        return Resumption(believed_s, 0.0, given_s >= latest_s - CLOCK_TOLERANCE_S)
    since_start_s = uptime_s() - last_start.body.monotonic_s
    by_uptime_s = max(last_start.plant_s + since_start_s, latest_s)
    if since_start_s > 0 and abs(believed_s - by_uptime_s) <= CLOCK_TOLERANCE_S + CLOCK_DRIFT * since_start_s:
        return Resumption(believed_s, 0.0, True)
    if boot_id() and boot_id() == last_start.body.boot and not last_start.synthetic:
        return Resumption(by_uptime_s, 0.0, False)
    return Resumption(believed_s, believed_s - latest_s, False)


def boot_id() -> str:
    """Empty on a system that has none."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
    return ""
