"""Actuators: the value written to each, and where it really is."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from profiles.schema.profile import Profile

# A healthy actuator arrives in this share of the time that its read-back allows.
TRAVEL_SHARE = 0.4


class ActuatorRamp(NamedTuple):
    start: float
    end: float
    start_s: float
    lasts_s: float

    def at(self, now_s: float) -> float:
        if now_s >= self.start_s + self.lasts_s:
            return self.end
        return self.start + (self.end - self.start) * (now_s - self.start_s) / self.lasts_s


class Controls:
    def __init__(self, profile: Profile, start: Mapping[str, float]) -> None:
        self._profile = profile
        self.written = {name: start.get(name, tag.start) for name, tag in profile.actuators.items()}
        self.actual = dict(self.written)
        # Where the read-back is an instrument of the model, the equations already say how it moves.
        by_node = {i.address: name for name, i in profile.instruments.items() if i.node and i.measures}
        apart = {name: at for name, a in profile.actuators.items() if (at := a.readback_address)}
        self.read_back_by = {name: by_node.get(node) for name, node in apart.items()}
        self._ramps: dict[str, ActuatorRamp] = {}
        self._pulse_ends_s: dict[str, float] = {}

    def write(self, name: str, value: float, now_s: float) -> None:
        self.written[name] = value
        self._ramps.pop(name, None)
        if self._profile.actuators[name].momentary:
            self._pulse_ends_s[name] = now_s + self._profile.actuators[name].pulse

    def force(self, name: str, value: float) -> None:
        self.written[name] = self.actual[name] = value

    def next_pulse_end_s(self) -> float:
        return min(self._pulse_ends_s.values(), default=float("inf"))

    def move(self, now_s: float, stuck: Collection[str]) -> None:
        """Bring each actuator that is free towards its written value."""
        for name in [name for name, end_s in self._pulse_ends_s.items() if end_s <= now_s]:
            self.written[name] = 0.0
            del self._pulse_ends_s[name]
        if self.written == self.actual:
            self._ramps.clear()
            return
        for name, value in self.written.items():
            if name in stuck or value == self.actual[name]:
                self._ramps.pop(name, None)
                continue
            tag = self._profile.actuators[name]
            ramps = name in self.read_back_by and self.read_back_by[name] is None and not tag.choices
            travel_s = TRAVEL_SHARE * tag.readback.within if ramps else 0.0
            ramp = self._ramps.setdefault(name, ActuatorRamp(self.actual[name], value, now_s, travel_s))
            self.actual[name] = ramp.at(now_s)
