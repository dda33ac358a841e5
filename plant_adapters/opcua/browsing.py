"""Finds the tags that a server has, with their types, units and ranges."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from asyncua import ua

from plant_adapters.opcua.data_types import DataTypes, StructureLayout, plain_id
from plant_adapters.opcua.failures import LinkError
from plant_adapters.opcua.methods import Argument, signature_of
from plant_adapters.opcua.properties import DESCRIBING, Description, Properties
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.sources import WIDTHS, layout_for
from plant_adapters.opcua.structures import Leaf, PartError, members_of
from plant_adapters.opcua.values import SCALARS, TEXTS, good_value, may, text_of
from profiles.schema.parts import Address

MAX_NODES = 200_000
MAX_DEPTH = 40
MAX_PARTS = 1000  # listed for one node; a profile may name the others all the same
_SERVER = ua.NodeId(ua.ObjectIds.Server)
_TYPES, _CLASSES = ua.VariantType, ua.NodeClass


@dataclass(frozen=True)
class ServerTag:
    path: tuple[str, ...]
    node: str
    data_type: str
    type: str | None  # as a profile names it; None if plantgate cannot use it as it is
    value: float | None
    unit: str
    range: tuple[float, float] | None
    values: dict[str, int]
    writable: bool
    description: str
    index: int | None = None
    member: str | None = None
    bit: int | None = None
    text: str | None = None  # the value of a String or LocalizedText

    @property
    def address(self) -> Address:
        return Address(self.node, self.index, self.member, self.bit)


class TagListing(NamedTuple):
    tags: list[ServerTag]  # in order of path, each node followed by its parts
    gaps: list[str]  # what could not be listed, as whole sentences


class _Place(NamedTuple):
    node: Any
    path: tuple[str, ...]
    node_class: Any


async def browse(session: Session, under: str | None = None) -> TagListing:
    """Every variable and method below a node, by default the Objects folder."""
    root = session.resolve(under) if under else ua.NodeId(ua.ObjectIds.ObjectsFolder)
    (found,) = await session.read([root], ua.AttributeIds.BrowseName)
    if found.to_python() is None:
        raise LinkError(f"The server has no node {under}. Copy one from `plantgate browse`.")
    browser = _Browser(session)
    places = sorted(await browser.walk(root), key=lambda place: place.path)
    tags = await browser.variables([place for place in places if place.node_class == _CLASSES.Variable])
    tags += [await browser.method(place) for place in places if place.node_class == _CLASSES.Method]
    return TagListing(tags, browser.gaps)


class _Browser:
    def __init__(self, session: Session) -> None:
        self.gaps: list[str] = []
        self._session, self._types, self._properties = session, DataTypes(session), Properties(session)
        self._paths: set[tuple[str, ...]] = set()
        self._of_types: dict[Any, Description] = {}

    async def walk(self, root: Any) -> list[_Place]:
        """References may form loops, so a node is visited once."""
        places: list[_Place] = []
        seen, level = {root, _SERVER}, [_Place(root, (), _CLASSES.Object)]
        while level:
            if len(seen) > MAX_NODES or len(level[0].path) > MAX_DEPTH:
                raise LinkError(
                    f"The server has more than {MAX_NODES:,} nodes or {MAX_DEPTH} levels. "
                    "Browse one part of it, with --under NODE."
                )
            places += level
            parents, level = [place for place in level if place.node_class != _CLASSES.Method], []
            for parent, found in zip(
                parents, await self._session.children([p.node for p in parents]), strict=True
            ):
                self._properties.learn(parent.node, found)
                if found.failure:
                    where = f"{'/'.join(parent.path) or 'the top'} ({self._session.name_of(parent.node)})"
                    self.gaps.append(f"The server did not list all that is under {where}: {found.failure}.")
                for child in filter(_may_hold_tags, found.references):
                    if (node := plain_id(child.NodeId)) not in seen:
                        seen.add(node)
                        level.append(
                            _Place(node, (*parent.path, child.BrowseName.Name or ""), child.NodeClass)
                        )
        self._paths = {place.path for place in places}
        return places

    async def variables(self, places: list[_Place]) -> list[ServerTag]:
        session, nodes, tags = self._session, [place.node for place in places], []
        stated = await self._properties.describe(nodes, typed=nodes)
        for place, kind, data, data_type, access, words in zip(
            places,
            await self._types.kinds_of(nodes),
            await session.read(nodes),
            await session.read(nodes, ua.AttributeIds.DataType),
            await session.read(nodes, ua.AttributeIds.UserAccessLevel),
            await session.read(nodes, ua.AttributeIds.Description),
            strict=True,
        ):
            writable, description = may(access, ua.AccessLevel.CurrentWrite), text_of(words.to_python())
            blank = replace(self._blank(place), writable=writable, description=description)
            layout, held = None, data.to_python()
            if kind is _TYPES.ExtensionObject:
                layout = await layout_for(self._types, data_type.to_python(), held)
                await self._describe_members(layout)
            rows = self._rows(blank, Leaf(held, kind), layout, stated[place.node])
            known = good_value(data) is not None
            tags += [row if known else replace(row, value=None) for row in islice(rows, MAX_PARTS + 1)]
        return tags

    async def method(self, place: _Place) -> ServerTag:
        signature = await signature_of(self._session, self._types, place.node)
        takes, gives = (", ".join(map(_argument, each)) for each in signature or ((), ()))
        shown = (f"Method({takes})" + (f" gives {gives}" if gives else "")) if signature else "Method"
        (right,) = await self._session.read([place.node], ua.AttributeIds.UserExecutable)
        return replace(self._blank(place), data_type=shown, writable=right.to_python() is True)

    def _blank(self, place: _Place) -> ServerTag:
        return ServerTag(
            place.path, self._session.name_of(place.node), "", None, None, "", None, {}, False, ""
        )

    async def _describe_members(self, layout: StructureLayout | None) -> None:
        new = [
            member for member in (layout.members if layout else ()) if member.data_type not in self._of_types
        ]
        self._of_types |= await self._properties.describe_types([member.data_type for member in new])
        for member in new:
            await self._describe_members(member.kind if isinstance(member.kind, StructureLayout) else None)

    def _rows(
        self, tag: ServerTag, at: Any, layout: StructureLayout | None, stated: Description
    ) -> Iterator[ServerTag]:
        """A value, then its parts. `at` is a Leaf, or a structure's members or elements."""
        if isinstance(at, Leaf) and isinstance(at.value, list):
            at = [Leaf(element, at.kind) for element in at.value]
        elif isinstance(at, Leaf) and layout and not at.span:
            with suppress(PartError):
                at = members_of(at.value, layout)
        if isinstance(at, list):
            is_flat = not any(isinstance(each, Leaf) and isinstance(each.value, list) for each in at[:1])
            yield replace(tag, data_type=f"{_type_name(at[0]) if at else ''}[{len(at) if is_flat else ','}]")
            for index, element in enumerate(at if is_flat else ()):
                part = {"member": f"{tag.member}[{index}]"} if tag.member else {"index": index}
                path = (*tag.path[:-1], f"{tag.path[-1]}[{index}]")
                yield from self._rows(replace(tag, path=path, **part), element, layout, stated)
        elif isinstance(at, dict):
            yield replace(tag, data_type="Structure")
            for member in layout.members if layout else ():
                if member.name in at and (path := (*tag.path, member.name)) not in self._paths:
                    inner = replace(tag, path=path, member=".".join(filter(None, (tag.member, member.name))))
                    kind = member.kind if isinstance(member.kind, StructureLayout) else None
                    yield from self._rows(inner, at[member.name], kind, self._of_types[member.data_type])
        else:
            yield _single(tag, at, stated)
            for name, bit in stated.bits.items() if at.kind in WIDTHS else ():
                is_set = Leaf(None if at.value is None else at.value >> bit & 1, _TYPES.Boolean)
                yield _single(replace(tag, path=(*tag.path, name), bit=bit), is_set, Description())


def _may_hold_tags(child: Any) -> bool:
    is_property = child.ReferenceTypeId == ua.NodeId(ua.ObjectIds.HasProperty)
    describes = is_property and (child.BrowseName.NamespaceIndex == 0 or child.BrowseName.Name in DESCRIBING)
    local = not getattr(child.NodeId, "ServerIndex", 0)
    is_standard = child.NodeClass == _CLASSES.Method and child.NodeId.NamespaceIndex == 0
    wanted = child.NodeClass in (_CLASSES.Object, _CLASSES.Variable, _CLASSES.Method)
    return local and wanted and not describes and not is_standard


def _single(tag: ServerTag, leaf: Leaf, stated: Description) -> ServerTag:
    value, kind, _ = leaf
    usable_as = "boolean" if kind is _TYPES.Boolean else "enumeration" if stated.labels else "number"
    return replace(
        tag,
        data_type=_type_name(leaf),
        type=usable_as if kind in SCALARS or (kind in TEXTS and stated.labels) else None,
        value=float(value) if isinstance(value, int | float) and math.isfinite(value) else None,
        text=text_of(value) if kind in TEXTS else None,
        unit=stated.unit or stated.coded_unit,
        range=stated.range,
        values=dict(stated.labels),
    )


def _type_name(at: Any) -> str:
    if not isinstance(at, Leaf) or at.kind is _TYPES.ExtensionObject:
        return "Structure"
    return str(at.kind.name) if at.kind else "unknown"


def _argument(argument: Argument) -> str:
    length = f"[{argument.length or ''}]" if argument.rank > 0 else ""
    return f"{argument.name}: {_type_name(Leaf(None, argument.kind))}{length}"
