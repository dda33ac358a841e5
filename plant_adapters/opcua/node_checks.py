"""Whether each node and method that a profile names is there, of the right type, and open to our user."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from asyncua import ua

from plant_adapters.interface import Quality, Sample
from plant_adapters.opcua.binding import Binding
from plant_adapters.opcua.data_types import DataTypes
from plant_adapters.opcua.meanings import conflict, stated_unit
from plant_adapters.opcua.parts import check_writable, is_written_back
from plant_adapters.opcua.properties import Description, Properties
from plant_adapters.opcua.sampling import Feed
from plant_adapters.opcua.session import Session, parse_node
from plant_adapters.opcua.sources import Source
from plant_adapters.opcua.structures import PartError
from plant_adapters.opcua.values import SCALARS, TEXTS, WHOLE, decode, is_absent, may, quality_of, stored
from plant_adapters.tracks import HealthTrack
from plant_adapters.wiring import SIMULATION, Point
from profiles.errors import nearest
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument, Tag
from profiles.units import Likeness, compare_units

COARSE_COUNTS = 100  # with fewer than these, going to the nearest count is a noticeable move


class Check(NamedTuple):
    result: Literal["ok", "warning", "problem"]
    subject: str
    message: str


class _Use(NamedTuple):
    """One node, and what the profile needs of it."""

    subject: str
    point: Point
    tag: Tag | None  # None for the time of a sample
    written: bool = False


class _Found(NamedTuple):
    source: Source
    data: Any
    kind: Any | None  # of the part that is meant
    access: Any
    stated: Description


async def check_nodes(
    profile: Profile, binding: Binding, session: Session, *, synthetic: bool
) -> list[Check]:
    uses = list(_uses(profile, binding))
    sources = [binding.sources[use.point.address] for use in uses]
    nodes = list(dict.fromkeys(source.node for source in sources if source.node is not None))
    stated = await Properties(session).describe(nodes, typed=nodes)
    read = [None, *nodes]
    columns = zip(
        await session.read(read),
        await DataTypes(session).kinds_of(read),
        await session.read(read, ua.AttributeIds.UserAccessLevel),
        strict=True,
    )
    rows = dict(zip(read, columns, strict=True))
    checks = []
    for use, source in zip(uses, sources, strict=True):
        held, kind, rights = rows[source.node]
        own = Description() if is_written_back(source) else stated.get(source.node, Description())
        found = _Found(
            source, held, source.kind(kind) if source.bit is None else ua.VariantType.Boolean, rights, own
        )
        problem = _absence(use, found, session) or _misuse(use, found)
        if use.written and not problem and not synthetic:
            problem = await _part_problem(session, source)
        if problem:
            checks.append(Check("problem", use.subject, problem))
        elif warnings := [*_cautions(use, found, session), *_doubts(use, found, binding)]:
            checks += [Check("warning", use.subject, text) for text in warnings]
        else:
            rights = "readable and writable" if use.written else "readable"
            checks.append(Check("ok", use.subject, f"{_type_name(found.kind)}, {rights}."))
    return checks


async def check_methods(profile: Profile, binding: Binding, session: Session) -> list[Check]:
    checks = []
    for callers in dict.fromkeys(each.callers for each in binding.wiring.actuators.values() if each.method):
        subject, call = f"{', '.join(callers)} method", binding.calls.get(callers[0])
        if problem := await _method_problem(profile, binding, session, callers):
            checks.append(Check("problem", subject, problem))
        elif call and call.outputs and not call.success:
            advice = "If one of them can report a failure, name it in the actuator's `success`."
            checks.append(Check("warning", subject, f"It gives {', '.join(call.outputs)}. {advice}"))
        else:
            checks.append(Check("ok", subject, "Callable."))
    return checks


def _uses(profile: Profile, binding: Binding) -> Iterator[_Use]:
    for name, instrument in binding.wiring.instruments.items():
        yield _Use(name, instrument.point, profile.tags[name])
        if instrument.sample_time:
            yield _Use(f"{name} sampled_at", Point(instrument.sample_time), None)
    for name, actuator in binding.wiring.actuators.items():
        if not actuator.is_bare:
            yield _Use(name, actuator.point, profile.tags[name], written=actuator.method is None)
        if actuator.readback != actuator.sent_as:
            yield _Use(f"{name} readback", actuator.readback, profile.tags[name])


def _absence(use: _Use, found: _Found, session: Session) -> str | None:
    if not is_absent(found.data):
        return None
    address = use.point.address
    text, browse = address.node, "`plantgate browse` lists the server's nodes."
    if text.startswith(SIMULATION):
        return f"The profile gives it no `node`. {browse}"
    if (parsed := parse_node(text)) is None:
        return f"{text!r} is not a node. Write it as nsu=URI;s=NAME. {browse}"
    if session.resolve(text) is None and (uri := getattr(parsed, "NamespaceUri", None)):
        return f"The server has no namespace {uri}.{nearest(uri, session.namespaces)}"
    if text != text.rstrip():
        return f"The server has no variable {text!r}. The space at its end is part of the name. {browse}"
    member = f" with a member {address.member}" if address.member else ""
    return f"The server has no variable {text}{member}. {browse}"


def _misuse(use: _Use, found: _Found) -> str | None:
    if quality_of(found.data)[1] in ("BadNotReadable", "BadUserAccessDenied"):
        return "Our user may not read it. Grant that right on the server."
    try:
        held = None if found.data.to_python() is None else found.source.part(found.data.Value).value
    except PartError as error:
        return f"{_sentence(error)} `plantgate browse` lists a node's parts."
    if isinstance(held, list):
        return f"It is an array of {len(held)}. Name an element with `index`, counted from 0."
    if found.kind is ua.VariantType.ExtensionObject:
        return "It is a structure. Name one value in it with `member`."
    if use.tag is None:
        is_time = found.kind is ua.VariantType.DateTime
        return None if is_time else f"It is {_type_name(found.kind)}. Name a DateTime node."
    if mismatch := _mismatch(use.tag, use.point, found.kind, use.written):
        return mismatch
    if contradiction := conflict(use.point, found.stated):
        return f"{_sentence(contradiction)} It is not trusted or written until they agree."
    if use.written and not may(found.access, ua.AccessLevel.CurrentWrite):
        return "Our user may not write it. Grant that right on the server before using --allow-writes."
    if isinstance(use.tag, Instrument) and use.tag.stamped and found.data.SourceTimestamp is None:
        return "The server gives it no source timestamp, so it would always be stale. Remove `stamped`."
    return None


async def _part_problem(session: Session, source: Source) -> str | None:
    try:
        if source.steps or source.bit is not None:
            await check_writable(session, source)
    except PartError as error:
        return f"It cannot be written: {error}."
    return None


def _mismatch(tag: Tag, point: Point, kind: Any | None, written: bool) -> str | None:
    labelled = kind in TEXTS and tag.type == "enumeration"
    if not labelled and (kind not in SCALARS or (kind is ua.VariantType.Boolean and tag.type == "number")):
        return f"It is {_type_name(kind)}, which is no {tag.type}. Correct its `type` or its node."
    low, high = tag.bounds
    ends = tag.choices or (tag.bounds if point.scale else (float(math.ceil(low)), float(math.floor(high))))
    if written and any(stored(value, kind, point) is None for value in ends):
        wanted = "the counts of `raw_range`" if point.scale else tag.allowed
        return f"It is {_type_name(kind)}, which cannot hold {wanted}. Narrow that in the profile."
    return None


def _cautions(use: _Use, found: _Found, session: Session) -> Iterator[str]:
    """About how the profile reaches it."""
    text, scale = use.point.address.node, use.point.scale
    parsed = parse_node(text)
    if parsed and parsed.NamespaceIndex and not getattr(parsed, "NamespaceUri", None):
        lasting = session.name_of(session.resolve(text))
        yield f"A namespace's number can change when the server restarts. Write its node as {lasting}."
    if use.written and is_written_back(found.source):
        yield (
            "It is written by reading the whole node and writing it back, so a change that the controller "
            "makes to the rest in that instant would be lost. A node of its own is safer."
        )
    if (
        use.written
        and scale
        and found.kind in WHOLE
        and abs(scale.counts[1] - scale.counts[0]) < COARSE_COUNTS
    ):
        yield "It has few counts, and a value is sent as the nearest one. Check `raw_range`."
    if isinstance(use.tag, Instrument) and use.tag.timed_within and found.data.SourceTimestamp is None:
        yield "The server gives it no source timestamp, so `timed_within` has no effect."


def _doubts(use: _Use, found: _Found, binding: Binding) -> Iterator[str]:
    """About what it holds."""
    if use.tag is None:
        return
    if instrument := binding.wiring.instruments.get(use.subject):
        sample = Feed(use.subject, instrument, lambda _: None).read(found.data, found.source, 0.0)
    else:
        value, quality, detail = decode(found.data, use.point, found.source)
        sample = Sample(use.subject, value, 0.0, quality, detail=detail)
    track = HealthTrack("It", use.tag, math.inf)
    if sample:
        track.take(sample)
    if (reading := track.reading(0.0)).problem:
        state = (
            f"It is marked stale ({sample.detail})." if sample and sample.quality is Quality.STALE else None
        )
        yield f"{state or reading.message} Check the instrument, and its range and unit in the profile."
    if use.tag.type == "number":
        yield from _differences(use.tag, use.point, found.stated)


def _differences(tag: Tag, point: Point, stated: Description) -> Iterator[str]:
    unit = stated_unit(point, stated)
    if unit and point.unit and compare_units(point.unit, unit) is not Likeness.SAME:
        advice = "`raw_range` converts one to the other" if point.scale else "they are the same"
        yield f"The server gives its unit as {unit}, and the profile as {point.unit}. Check that {advice}."
    if stated.range is None:
        return
    given, (low, high), slack = f"{stated.range[0]:g} to {stated.range[1]:g}", tag.bounds, 1e-6 * tag.span
    if point.scale:
        if stated.range != tuple(sorted(point.scale.counts)):
            yield f"The server gives its range as {given}, not as `raw_range`. Check that it holds counts."
    elif low < stated.range[0] - slack or high > stated.range[1] + slack:
        yield (
            f"The server gives its range as {given}, and the profile as {tag.allowed}. "
            "Check that they use the same unit."
        )


async def _method_problem(
    profile: Profile, binding: Binding, session: Session, callers: tuple[str, ...]
) -> str | None:
    if (call := binding.calls.get(callers[0])) is None:
        return binding.uncallable[callers[0]]
    for each in call.inputs:
        for name in each.actuators:
            point = binding.wiring.actuators[name].sent_as
            if mismatch := _mismatch(profile.actuators[name], point, each.kind, written=True):
                return f"The argument for {name}: {mismatch}"
    if (await session.read([call.node], ua.AttributeIds.UserExecutable))[0].to_python() is False:
        return "Our user may not call it. Grant that right on the server before using --allow-writes."
    return None


def _type_name(kind: Any | None) -> str:
    return "of an unknown type" if kind is None else str(kind.name)


def _sentence(clause: object) -> str:
    text = str(clause)
    return text[0].upper() + text[1:] + ("" if text.endswith("?") else ".")
