"""Turns what a server says into samples: what each answer proves, and whether it is a new measurement."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

from plant_adapters.interface import Quality, Sample
from plant_adapters.opcua.clock import Skew
from plant_adapters.opcua.sources import Source
from plant_adapters.opcua.values import decode, limit_of
from plant_adapters.wiring import ActuatorWiring, InstrumentWiring

REPEAT_AFTER_S = 1.5  # a value that stays the same is still a measurement, but not at every read


class Feed:
    """One tag's stream of answers. It outlives sessions, so a reconnection repeats no result."""

    __slots__ = (
        "_delivered",
        "_delivered_s",
        "_is_actuator",
        "_is_measured",
        "_is_result",
        "_objection",
        "_previous",
        "_stamp",
        "_stamped",
        "_tag",
        "heard_s",
        "name",
    )

    def __init__(
        self,
        name: str,
        tag: InstrumentWiring | ActuatorWiring,
        objection: Callable[[str], tuple[Quality, str] | None],
    ) -> None:
        self.name = name
        self.heard_s = -math.inf
        self._tag = tag
        self._is_actuator = not isinstance(tag, InstrumentWiring)
        self._is_measured = not self._is_actuator and tag.point.type == "number"
        self._objection = objection
        self._stamped = isinstance(tag, InstrumentWiring) and tag.stamped
        self._is_result = isinstance(tag, InstrumentWiring) and tag.is_result
        self._stamp: datetime | None = None
        self._previous: object = None
        self._delivered: object = None
        self._delivered_s = -math.inf

    def notified(self, data: Any, source: Source, at_s: float) -> Sample | None:
        """A change that a subscription reports, unless a Read has overtaken it."""
        stamp = data.SourceTimestamp
        if stamp is not None and self._stamp is not None and stamp < self._stamp:
            return None
        return self.read(data, source, at_s)

    def read(self, data: Any, source: Source, at_s: float, skew: Skew | None = None) -> Sample | None:
        """None if the answer proves nothing: a tag that should be restamped has not been."""
        value, quality, detail = decode(data, self._tag.point, source, as_written=self._is_actuator)
        if quality is Quality.GOOD and self._is_measured and (limit := limit_of(data)):
            quality, detail = Quality.SUSPECT, limit
        if quality is not Quality.BAD and (objection := self._objection(self.name)):
            quality, detail = objection
            value = None if quality is Quality.BAD else value  # in another unit it would mislead
        stamp, previous = data.SourceTimestamp, self._stamp
        first = self.heard_s == -math.inf
        self.heard_s, self._stamp = at_s, stamp
        if self._stamped and stamp == previous and quality is Quality.GOOD and not first:
            return None
        repeats = not self._is_result and at_s - self._delivered_s >= REPEAT_AFTER_S
        is_new = quality is Quality.GOOD and (value != self._delivered or repeats)
        if is_new:
            self._delivered, self._delivered_s = value, at_s
        sampled_s = self._dated(stamp, at_s, skew) if skew and stamp and stamp != previous else None
        return Sample(self.name, value, at_s, quality, is_new, sampled_s, detail)

    def _dated(self, stamp: datetime, at_s: float, skew: Skew) -> float | None:
        """A fresh stamp on our clock, if the profile vouches for it and the clocks are matched as closely."""
        tag = self._tag
        if not isinstance(tag, InstrumentWiring) or not tag.timed_within or skew.doubt_s > tag.timed_within:
            return None
        age_s = at_s - skew.seconds - stamp.timestamp()
        # A stamp from the future or from long ago comes from some other clock than the server's.
        return at_s - max(age_s, 0.0) if -tag.timed_within <= age_s <= (tag.oldest_stamp_s or 0.0) else None

    def read_with_time(
        self, data: Any, source: Source, when: object, at_s: float, skew: Skew | None
    ) -> Sample | None:
        """A late result and the time of its sample."""
        if not isinstance(when, datetime) or when.year < 1970:  # an unset DateTime reads as 1601
            return self.read(data, source, at_s)
        delivered = self._delivered
        sample = self.read(data, source, at_s)
        self._delivered = delivered
        if sample is None:
            return None
        # The two nodes are not written at one instant, so a pair counts once it has been read twice.
        result, previous = (sample.value, when), self._previous
        self._previous = result
        if sample.quality is not Quality.GOOD or result != previous or result == delivered:
            return sample._replace(is_new=False)
        self._delivered = result
        sampled_s = None if skew is None else min(at_s, when.timestamp() + skew.seconds)
        return sample._replace(is_new=True, sampled_s=sampled_s)


class HeartbeatFeed:
    """Counts a heartbeat's changes, so that one that wraps or toggles always gives a new number."""

    def __init__(self) -> None:
        self.count: float | None = None
        self.seen = False  # whether it has changed in this session
        self._last: dict[str, object] = {}

    def restart(self) -> None:
        """A value that differs from the last session's does not show that the controller runs now."""
        self.seen, self._last = False, {}

    def note(self, source: str, value: object) -> None:
        """Reads and notifications are compared apart, since either may lag the other."""
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return
        if self._last.setdefault(source, value) != value:
            self._last[source] = value
            self.beat()

    def beat(self) -> None:
        self.count, self.seen = (self.count or 0.0) + 1, True
