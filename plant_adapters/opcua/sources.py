"""An address resolved for one session: the variable to read, and the way to the part of it that is meant."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from asyncua import ua

from plant_adapters.opcua.data_types import DataTypes, StructureLayout, plain_id
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.structures import Leaf, PartError, members_of, raw
from profiles.errors import nearest
from profiles.schema.parts import Address, steps_of

_TYPES = ua.VariantType
WIDTHS = {_TYPES.SByte: 8, _TYPES.Byte: 8, _TYPES.Int16: 16, _TYPES.UInt16: 16}
WIDTHS |= {_TYPES.Int32: 32, _TYPES.UInt32: 32, _TYPES.Int64: 64, _TYPES.UInt64: 64}


@dataclass(frozen=True, slots=True)
class Source:
    node: Any | None  # None where the server lacks its namespace
    steps: tuple[str | int, ...] = ()  # members by name, and elements by number
    bit: int | None = None
    layout: StructureLayout | None = None

    @property
    def has_members(self) -> bool:
        return any(isinstance(step, str) for step in self.steps)

    def part(self, variant: Any) -> Leaf:
        """The value that is meant. Raises PartError."""
        leaf = self.word(variant)
        if self.bit is None:
            return leaf
        if leaf.kind not in WIDTHS or not isinstance(leaf.value, int):
            raise PartError(f"its node holds {held_as(leaf)}, which has no bits")
        if self.bit >= WIDTHS[leaf.kind]:
            raise PartError(f"its {leaf.kind.name} has bits 0 to {WIDTHS[leaf.kind] - 1}, not {self.bit}")
        return Leaf(bool(leaf.value >> self.bit & 1), _TYPES.Boolean)

    def word(self, variant: Any) -> Leaf:
        """As `part`, but short of taking a bit."""
        at: Any = Leaf(variant.Value, variant.VariantType)
        for step in self.steps:
            at = _element(at, step) if isinstance(step, int) else _member(at, step, self.layout)
        if isinstance(at, Leaf):
            return Leaf(at.value.Value, at.value.VariantType) if isinstance(at.value, ua.Variant) else at
        return Leaf(at, _TYPES.ExtensionObject)

    def kind(self, node_kind: Any | None) -> Any | None:
        """The VariantType of the word, given that of the node."""
        if not self.has_members:
            return _TYPES.Byte if self.steps and node_kind is _TYPES.ByteString else node_kind
        kind: Any = self.layout
        for name in (step for step in self.steps if isinstance(step, str)):
            members = kind.members if isinstance(kind, StructureLayout) else ()
            kind = next((member.kind for member in members if member.name == name), None)
        return _TYPES.ExtensionObject if isinstance(kind, StructureLayout) else kind


def held_as(leaf: Leaf) -> str:
    if isinstance(leaf.value, list):
        return "an array"
    return "a structure" if leaf.kind is _TYPES.ExtensionObject else f"a value of type {leaf.kind.name}"


async def find_sources(
    session: Session, types: DataTypes, addresses: Iterable[Address]
) -> dict[Address, Source]:
    finder = _Finder(session, types)
    return {address: await finder.source(address) for address in dict.fromkeys(addresses)}


class _Finder:
    def __init__(self, session: Session, types: DataTypes) -> None:
        self._session, self._types = session, types
        self._children: dict[Any, dict[str, Any]] = {}
        self._shapes: dict[Any, tuple[bool, StructureLayout | None]] = {}

    async def source(self, address: Address) -> Source:
        node, steps = self._session.resolve(address.node), steps_of(address.member)
        if address.index is not None:  # of an array of structures, or else of the member
            is_array = bool(steps) and node is not None and (await self._shape(node))[0]
            steps.insert(0 if is_array else len(steps), address.index)
        # A member with a node of its own can be written alone. Elements' nodes may not be numbered from 0.
        while steps and node is not None and (child := (await self._named(node, steps[0]))) is not None:
            node, steps = child, steps[1:]
        has_members = node is not None and any(isinstance(step, str) for step in steps)
        return Source(node, tuple(steps), address.bit, (await self._shape(node))[1] if has_members else None)

    async def _named(self, node: Any, step: str | int) -> Any | None:
        if isinstance(step, int):
            return None
        if node not in self._children:
            (found,) = await self._session.children([node])
            self._children[node] = {each.BrowseName.Name: plain_id(each.NodeId) for each in found.references}
        return self._children[node].get(step)

    async def _shape(self, node: Any) -> tuple[bool, StructureLayout | None]:
        """Whether it is an array, and the layout of the structures that it holds."""
        if node not in self._shapes:
            wanted = (ua.AttributeIds.Value, ua.AttributeIds.ValueRank, ua.AttributeIds.DataType)
            value, rank, data_type = [
                (await self._session.read([node], each))[0].to_python() for each in wanted
            ]
            is_array = isinstance(value, list) or (value is None and (rank or 0) > 0)
            self._shapes[node] = is_array, await layout_for(self._types, data_type, value)
        return self._shapes[node]


async def layout_for(types: DataTypes, data_type: Any | None, value: Any) -> StructureLayout | None:
    whole = raw(value[0] if isinstance(value, list) and value else value)
    return await types.layout_of(data_type, whole.TypeId if whole else None)


def _element(at: Any, index: int) -> Any:
    elements = at.value if isinstance(at, Leaf) else at
    if not isinstance(elements, list | bytes) or (isinstance(elements, bytes) and at.span):
        raise PartError("`index` is given, but it is no array")
    if index >= len(elements):
        raise PartError(f"its array has {len(elements)} elements, counted from 0, so none at {index}")
    if not isinstance(at, Leaf):
        return elements[index]
    if isinstance(elements[index], list):
        raise PartError("its array has more than one dimension")
    return Leaf(elements[index], _TYPES.Byte if isinstance(elements, bytes) else at.kind)


def _member(at: Any, name: str, layout: StructureLayout | None) -> Any:
    if isinstance(at, list) or (isinstance(at, Leaf) and isinstance(at.value, list)):
        raise PartError(f"it is an array, so {name} needs an `index`")
    if isinstance(at, Leaf):
        if at.span or at.kind is not _TYPES.ExtensionObject:
            raise PartError(f"it has no member {name}")
        if layout is None:
            raise PartError(f"the server neither describes its structure nor gives {name} a node of its own")
        at = members_of(at.value, layout)
    if name not in at:
        raise PartError(f"its structure has no member {name}.{nearest(name, at)}".removesuffix("."))
    return at[name]
