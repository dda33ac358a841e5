"""Finds the tags that a server has, with their types, units and ranges."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from asyncua import ua

from plant_adapters.opcua.binding import kinds_of
from plant_adapters.opcua.failures import LinkError
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.values import SCALARS, good_value, may

MAX_NODES = 200_000
MAX_DEPTH = 40
_SERVER = ua.NodeId(ua.ObjectIds.Server)
_DESCRIBING = ("EURange", "EngineeringUnits", "EnumStrings", "EnumValues")


@dataclass(frozen=True)
class ServerTag:
    path: tuple[str, ...]
    node: str
    data_type: str
    type: str | None  # as a profile names it; None if plantgate cannot use it
    value: float | None
    unit: str
    range: tuple[float, float] | None
    values: dict[str, int]
    writable: bool
    description: str


class _Place(NamedTuple):
    node: Any
    path: tuple[str, ...]
    is_variable: bool


async def browse(session: Session, under: str | None = None) -> list[ServerTag]:
    """Every variable below a node (by default, the Objects folder), in order of path."""
    root = session.resolve(under) if under else ua.NodeId(ua.ObjectIds.ObjectsFolder)
    (found,) = await session.read([root], ua.AttributeIds.BrowseName)
    if found.to_python() is None:
        raise LinkError(f"The server has no node {under}. Copy one from `plantgate browse`.")
    places, children = await _walk(session, root)
    nodes = [place.node for place in places]
    columns = zip(
        places,
        await kinds_of(session, nodes),
        await session.read(nodes),
        await session.read(nodes, ua.AttributeIds.UserAccessLevel),
        await session.read(nodes, ua.AttributeIds.Description),
        await _properties(session, children),
        await _type_labels(session, nodes),
        strict=True,
    )
    return sorted((_tag(session, *row) for row in columns), key=lambda tag: tag.path)


async def stated_ranges(session: Session, nodes: Sequence[Any]) -> list[tuple[float, float] | None]:
    return [_range(found) for found in await _properties(session, await session.children(nodes))]


async def _walk(session: Session, root: Any) -> tuple[list[_Place], list[list[Any]]]:
    """The variables, each with what lies under it. References may form loops, so a node is visited once."""
    variables: list[_Place] = []
    under: list[list[Any]] = []
    seen, level = {root, _SERVER}, [_Place(root, (), False)]
    while level:
        if len(seen) > MAX_NODES or len(level[0].path) > MAX_DEPTH:
            raise LinkError(
                f"The server has more than {MAX_NODES:,} nodes or {MAX_DEPTH} levels. "
                "Browse one part of it, with --under NODE."
            )
        parents, level = level, []
        for parent, children in zip(parents, await session.children([p.node for p in parents]), strict=True):
            if parent.is_variable:
                variables.append(parent)
                under.append(children)
            for child in filter(_may_hold_tags, children):
                node = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex)
                if node not in seen:
                    seen.add(node)
                    path = (*parent.path, child.BrowseName.Name or "")
                    level.append(_Place(node, path, child.NodeClass == ua.NodeClass.Variable))
    return variables, under


def _may_hold_tags(child: Any) -> bool:
    is_property = child.ReferenceTypeId == ua.NodeId(ua.ObjectIds.HasProperty)
    describes = is_property and (child.BrowseName.NamespaceIndex == 0 or child.BrowseName.Name in _DESCRIBING)
    local = not getattr(child.NodeId, "ServerIndex", 0)
    return local and not describes and child.NodeClass in (ua.NodeClass.Object, ua.NodeClass.Variable)


async def _properties(session: Session, children: Sequence[list[Any]]) -> list[dict[str, Any]]:
    wanted = [[child for child in group if child.BrowseName.Name in _DESCRIBING] for group in children]
    values = iter(await session.read([child.NodeId for group in wanted for child in group]))
    return [{child.BrowseName.Name: next(values).to_python() for child in group} for group in wanted]


async def _type_labels(session: Session, nodes: Sequence[Any]) -> list[dict[str, int]]:
    """An enumeration's labels are often on its data type instead of the variable."""
    types = [data.to_python() for data in await session.read(nodes, ua.AttributeIds.DataType)]
    distinct = [data_type for data_type in dict.fromkeys(types) if data_type is not None]
    found = await _properties(session, await session.children(distinct))
    labels = dict(zip(distinct, map(_labels, found), strict=True))
    return [labels.get(data_type, {}) for data_type in types]


def _labels(properties: dict[str, Any]) -> dict[str, int]:
    values, strings = properties.get("EnumValues"), properties.get("EnumStrings")
    if isinstance(values, list):
        return {_text(v.DisplayName): v.Value for v in values if isinstance(v, ua.EnumValueType)}
    return (
        {_text(text): n for n, text in enumerate(strings) if _text(text)} if isinstance(strings, list) else {}
    )


def _range(properties: dict[str, Any]) -> tuple[float, float] | None:
    stated = properties.get("EURange")
    usable = isinstance(stated, ua.Range) and 0 < stated.High - stated.Low < math.inf
    return (float(stated.Low), float(stated.High)) if usable and stated else None


def _text(localized: object) -> str:
    return str(getattr(localized, "Text", None) or "")


def _tag(
    session: Session,
    place: _Place,
    kind: Any | None,
    data: Any,
    access: Any,
    description: Any,
    properties: dict[str, Any],
    type_labels: dict[str, int],
) -> ServerTag:
    value, is_array = good_value(data), isinstance(data.to_python(), list)
    labels = _labels(properties) or type_labels
    usable_as = "boolean" if kind is ua.VariantType.Boolean else "enumeration" if labels else "number"
    return ServerTag(
        path=place.path,
        node=session.name_of(place.node),
        data_type=(kind.name if kind else "unknown") + ("[]" if is_array else ""),
        type=usable_as if kind in SCALARS and not is_array else None,
        value=float(value) if isinstance(value, int | float) and math.isfinite(value) else None,
        unit=_text(getattr(properties.get("EngineeringUnits"), "DisplayName", None)),
        range=_range(properties),
        values=labels,
        writable=may(access, ua.AccessLevel.CurrentWrite),
        description=_text(description.to_python()),
    )
