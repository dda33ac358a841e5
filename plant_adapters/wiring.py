"""All that an adapter takes from a profile. An adapter serves any profile that has the same wiring."""

import math
import re
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from plant_adapters.health import max_age_s
from profiles.schema.connection import Connection
from profiles.schema.parts import Address, Scale
from profiles.schema.profile import Profile
from profiles.schema.tags import Actuator, Instrument, Method, Success, Tag

SIMULATION = "nsu=urn:plantgate:simulation;s="
READ_ALL_UP_TO = 200  # tags; a larger plant has only those read that no notification has lately proved
PROOFS_IN_MAX_AGE = 3
_FOR_THE_STATION = ("no_heartbeat", "permit_lasts")  # keys of [connection] that no adapter reads


@dataclass(frozen=True)
class Point:
    """Where a value lies on the server, and what it means."""

    address: Address
    type: Literal["number", "boolean", "enumeration"] = "number"
    values: Mapping[str, int] = field(default_factory=dict)
    unit: str = ""
    scale: Scale | None = None


@dataclass(frozen=True)
class InstrumentWiring:
    point: Point
    read_after_s: float  # without a notification
    stamped: bool
    is_result: bool  # of an analyser or a laboratory, so the same value again is no new measurement
    sample_time: Address | None
    timed_within: float | None
    oldest_stamp_s: float | None  # for one that is dated by its stamp
    read_only: bool  # a notification that lagged a Read would part its value from its time


@dataclass(frozen=True)
class ActuatorWiring:
    sent_as: Point
    readback: Point
    point: Point  # where it is read: the read-back, if a method moves it and it has no node
    momentary: bool
    method: Method | None
    success: Success | None
    callers: tuple[str, ...]  # every actuator of that method, in the order of its arguments
    element: int | None  # its place in an array that the method takes
    is_bare: bool  # a momentary method with nothing to read: it is at rest whenever the link is up


@dataclass(frozen=True)
class Wiring:
    """`max_age` shows here only through the pace that it sets, so most changes to it change no wiring."""

    connection: Connection
    instruments: Mapping[str, InstrumentWiring]
    actuators: Mapping[str, ActuatorWiring]
    period_s: float  # between Reads
    patience_s: float  # of silence, before the link counts as lost
    folder: Path = field(compare=False)  # a profile that is sent to a station has no folder of its own

    @cached_property
    def points(self) -> dict[str, Point]:
        points = {name: instrument.point for name, instrument in self.instruments.items()}
        return points | {name: actuator.point for name, actuator in self.actuators.items()}

    @cached_property
    def targets(self) -> dict[str, str]:
        """What each actuator writes, spelled in one way. Bits and members are written with their whole word
        or structure, so they share its name."""
        return {name: _target(actuator) for name, actuator in self.actuators.items()}


def wiring_of(profile: Profile) -> Wiring:
    connection = profile.connection
    ages_s = [max_age_s(profile, tag) for tag in profile.tags.values()]
    beat_s = connection.heartbeat.within if connection.heartbeat else math.inf
    period_s = min(connection.scan, min(*ages_s, connection.timeout, beat_s) / PROOFS_IN_MAX_AGE)
    share = 0.0 if len(ages_s) <= READ_ALL_UP_TO else 1 / PROOFS_IN_MAX_AGE
    typical_s = statistics.median(ages_s) if ages_s else math.inf
    callers: dict[Method, list[str]] = {}
    for name, actuator in profile.actuators.items():
        if method := actuator.method:
            callers.setdefault(method, []).append(name)
    return Wiring(
        connection.model_copy(update=dict.fromkeys(_FOR_THE_STATION)),
        {name: _instrument(name, tag, share) for name, tag in profile.instruments.items()},
        {name: _actuator(name, tag, callers) for name, tag in profile.actuators.items()},
        period_s,
        # Silence must be called a lost link before it makes most of the instruments stale.
        min(connection.timeout, typical_s * (1 - share) - period_s),
        profile.folder,
    )


def differences(connected: Wiring, wanted: Wiring) -> list[str]:
    """Where an adapter that was made for `connected` would not serve `wanted`. It may have tags to spare."""
    found = []
    for key in (each.name for each in fields(Wiring) if each.compare):
        old, new = getattr(connected, key), getattr(wanted, key)
        if isinstance(new, Mapping):
            found += [name for name, tag in new.items() if old.get(name) != tag]
        elif old != new:
            found.append("[connection]" if key == "connection" else "how often the plant is read")
    return list(dict.fromkeys(found))


def _point(address: Address, tag: Tag, counts: tuple[float, float] | None) -> Point:
    scale = Scale(counts, tag.bounds) if counts and counts != tag.bounds else None
    return Point(address, tag.type, dict(tag.values), tag.unit, scale)


def _instrument(name: str, tag: Instrument, share: float) -> InstrumentWiring:
    read_only, sampled = bool(tag.sampled_at or tag.timed_within), tag.sampled_at
    return InstrumentWiring(
        point=_point(tag.within_node(tag.node or SIMULATION + name), tag, tag.raw_range),
        read_after_s=0.0 if read_only else share * tag.max_age,
        stamped=tag.stamped,
        is_result=bool(tag.period or sampled),
        sample_time=sampled.within_node(sampled.node) if sampled and sampled.node else None,
        timed_within=tag.timed_within,
        oldest_stamp_s=tag.max_age if tag.timed_within else None,
        read_only=read_only,
    )


def _actuator(name: str, tag: Actuator, callers: Mapping[Method, list[str]]) -> ActuatorWiring:
    method, back = tag.method, tag.readback
    own = tag.within_node(tag.node or SIMULATION + name)
    apart = back.within_node(back.node or own.node) if back.is_apart else own
    readback = _point(apart, tag, back.raw_range or tag.raw_range)
    sent_as = _point(own, tag, tag.raw_range)
    return ActuatorWiring(
        point=readback if method and back.node and not tag.node else sent_as,
        sent_as=sent_as,
        readback=readback,
        momentary=tag.momentary,
        method=method,
        success=tag.success,
        callers=tuple(callers[method]) if method else (),
        element=tag.index if method else None,
        is_bare=bool(method and tag.momentary and not (tag.node or back.node)),
    )


def _target(actuator: ActuatorWiring) -> str:
    if actuator.method:
        return f"{_spelled(actuator.method.object)} {_spelled(actuator.method.node)}"
    at = actuator.point.address
    return _spelled(at.node) + ("" if at.index is None or at.member else f" [{at.index}]")


def _spelled(node: str) -> str:
    """Only the server knows which URI a namespace's number stands for, so those two spellings stay apart."""
    found = re.fullmatch(r"\s*(?:(nsu?)\s*=([^;]*);)?\s*([isgb])\s*=(.*)", node, re.DOTALL)
    if found is None:
        return node
    key, namespace, kind, name = found.groups("")
    namespace = unquote(namespace) if key == "nsu" else namespace.strip().lstrip("0")
    name = {"i": name.strip().lstrip("0"), "g": name.strip().lower()}.get(kind, name)
    return f"{namespace};{kind}={name}"
