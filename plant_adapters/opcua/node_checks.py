"""Whether each node and method that a profile names is there, of the right type, and open to our user."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from asyncua import ua

from plant_adapters.interface import Sample
from plant_adapters.opcua.binding import argument_kinds, kinds_of, methods_of
from plant_adapters.opcua.browsing import stated_ranges
from plant_adapters.opcua.session import Session, parse_node
from plant_adapters.opcua.values import SCALARS, decode, may, quality_of, stored
from plant_adapters.tracks import Track
from plant_adapters.wiring import SIMULATION, Address, Point, wiring_of
from profiles.errors import nearest
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument, Method, Tag


class Check(NamedTuple):
    result: Literal["ok", "warning", "problem"]
    subject: str
    message: str


class _Use(NamedTuple):
    """One node, and what the profile needs of it."""

    subject: str
    text: str
    tag: Tag | None  # None for the time of a sample
    written: bool = False


class _Found(NamedTuple):
    data: Any
    kind: Any | None
    access: Any
    range: tuple[float, float] | None


async def check_nodes(profile: Profile, session: Session) -> list[Check]:
    uses = list(_uses(profile))
    nodes = [session.resolve(use.text) for use in uses]
    ranges = iter(await stated_ranges(session, [node for node in nodes if node is not None]))
    columns = zip(
        await session.read(nodes),
        await kinds_of(session, nodes),
        await session.read(nodes, ua.AttributeIds.UserAccessLevel),
        [None if node is None else next(ranges) for node in nodes],
        strict=True,
    )
    checks = []
    for use, row in zip(uses, columns, strict=True):
        found = _Found(*row)
        if problem := _absence(use, found, session) or _misuse(use, found):
            checks.append(Check("problem", use.subject, problem))
        elif warnings := [Check("warning", use.subject, text) for text in _doubts(use, found, session)]:
            checks += warnings
        else:
            rights = "readable and writable" if use.written else "readable"
            checks.append(Check("ok", use.subject, f"{_type_name(found.kind)}, {rights}."))
    return checks


async def check_methods(profile: Profile, session: Session) -> list[Check]:
    checks = []
    for method, callers in methods_of(wiring_of(profile)).items():
        problem = await _method_problem(profile, session, method, callers)
        subject = f"{', '.join(callers)} method"
        checks.append(Check("problem", subject, problem) if problem else Check("ok", subject, "Callable."))
    return checks


def _uses(profile: Profile) -> Iterator[_Use]:
    wiring = wiring_of(profile)
    for name, instrument in profile.instruments.items():
        yield _Use(name, wiring.points[name].address.node, instrument)
        if instrument.sampled_at and instrument.sampled_at.node:
            yield _Use(f"{name} sampled_at", instrument.sampled_at.node, None)
    for name, actuator in profile.actuators.items():
        if not wiring.actuators[name].is_bare:
            yield _Use(name, wiring.points[name].address.node, actuator, written=actuator.method is None)
        if actuator.readback.node:
            yield _Use(f"{name} readback", actuator.readback.node, actuator)


def _absence(use: _Use, found: _Found, session: Session) -> str | None:
    if quality_of(found.data)[1] not in ("BadNodeIdUnknown", "BadNodeIdInvalid", "BadAttributeIdInvalid"):
        return None
    browse = "`plantgate browse` lists the server's nodes."
    if use.text.startswith(SIMULATION):
        return f"The profile gives it no `node`. {browse}"
    if (parsed := parse_node(use.text)) is None:
        return f"{use.text!r} is not a node. Write it as nsu=URI;s=NAME. {browse}"
    if session.resolve(use.text) is None and (uri := getattr(parsed, "NamespaceUri", None)):
        return f"The server has no namespace {uri}.{nearest(uri, session.namespaces)}"
    return f"The server has no variable {use.text}. {browse}"


def _misuse(use: _Use, found: _Found) -> str | None:
    if quality_of(found.data)[1] in ("BadNotReadable", "BadUserAccessDenied"):
        return "Our user may not read it. Grant that right on the server."
    if use.tag is None:
        is_time = found.kind is ua.VariantType.DateTime
        return None if is_time else f"It is {_type_name(found.kind)}. Name a DateTime node."
    if isinstance(found.data.to_python(), list):
        return "It is an array. Name a node that holds one value."
    if mismatch := _mismatch(use.tag, found.kind, use.written):
        return mismatch
    if use.written and not may(found.access, ua.AccessLevel.CurrentWrite):
        return "Our user may not write it. Grant that right on the server before using --allow-writes."
    if isinstance(use.tag, Instrument) and use.tag.stamped and found.data.SourceTimestamp is None:
        return "The server gives it no source timestamp, so it would always be stale. Remove `stamped`."
    return None


def _mismatch(tag: Tag, kind: Any | None, written: bool) -> str | None:
    labelled = kind is ua.VariantType.String and tag.type == "enumeration"
    if not labelled and (kind not in SCALARS or (kind is ua.VariantType.Boolean and tag.type == "number")):
        return f"It is {_type_name(kind)}, which is no {tag.type}. Correct its `type` or its node."
    ends = tag.choices or (float(math.ceil(tag.bounds[0])), float(math.floor(tag.bounds[1])))
    if written and any(stored(value, kind, _point(tag)) is None for value in ends):
        return f"It is {_type_name(kind)}, which cannot hold {tag.allowed}. Narrow that in the profile."
    return None


def _doubts(use: _Use, found: _Found, session: Session) -> Iterator[str]:
    parsed = parse_node(use.text)
    if parsed and parsed.NamespaceIndex and not getattr(parsed, "NamespaceUri", None):
        lasting = session.name_of(session.resolve(use.text))
        yield f"A namespace's number can change when the server restarts. Write its node as {lasting}."
    if use.tag is None:
        return
    if isinstance(use.tag, Instrument) and use.tag.timed_within and found.data.SourceTimestamp is None:
        yield "The server gives it no source timestamp, so `timed_within` has no effect."
    track = Track("It", use.tag, math.inf)
    value, quality, detail = decode(found.data, _point(use.tag))
    track.take(sample := Sample(use.subject, value, 0.0, quality, detail=detail))
    if (reading := track.reading(0.0)).problem:
        state = f"It is marked stale ({sample.detail})." if sample.quality == "stale" else None
        yield f"{state or reading.message} Check the instrument, and its range and unit in the profile."
    stated, (low, high) = found.range, use.tag.bounds
    slack = 1e-6 * use.tag.span
    if stated and use.tag.type == "number" and (low < stated[0] - slack or high > stated[1] + slack):
        yield (
            f"The server gives its range as {stated[0]:g} to {stated[1]:g}, and the profile as "
            f"{use.tag.allowed}. Check that they use the same unit."
        )


async def _method_problem(
    profile: Profile, session: Session, method: Method, callers: tuple[str, ...]
) -> str | None:
    owner, node = session.resolve(method.object), session.resolve(method.node)
    kinds = await argument_kinds(session, node)
    if kinds is None:
        return f"The server has no method {method.node}. Correct `method.node`."
    if (await session.read([owner], ua.AttributeIds.NodeClass))[0].to_python() is None:
        return f"The server has no object {method.object}. Correct `method.object`."
    arguments = [name for name in callers if not profile.actuators[name].momentary]
    if len(kinds) != len(arguments):
        return (
            f"It takes {len(kinds)} arguments and the profile passes {len(arguments)}. Give each an actuator."
        )
    for name, kind in zip(arguments, kinds, strict=True):
        if mismatch := _mismatch(profile.actuators[name], kind, written=True):
            return f"The argument for {name}: {mismatch}"
    if (await session.read([node], ua.AttributeIds.UserExecutable))[0].to_python() is False:
        return "Our user may not call it. Grant that right on the server before using --allow-writes."
    return None


def _point(tag: Tag) -> Point:
    return Point(Address(""), tag.type, tag.values)


def _type_name(kind: Any | None) -> str:
    return "of an unknown type" if kind is None else str(kind.name)
