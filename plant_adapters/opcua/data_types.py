"""What a server's data types come to on the wire: a built-in type, or the layout of a structure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asyncua import ua

from plant_adapters.opcua.session import Session

MAX_DEPTH = 30  # of supertypes, and of structures within structures
_TYPES, _FORMS = ua.VariantType, ua.StructureType
_STRUCTURE = ua.NodeId(ua.ObjectIds.Structure)
_BUILT_IN = {ua.NodeId(number): _TYPES(number) for number in range(1, 26)}
_BUILT_IN |= {
    ua.NodeId(n): _TYPES.Variant for n in (ua.ObjectIds.Number, ua.ObjectIds.Integer, ua.ObjectIds.UInteger)
}
_BUILT_IN[ua.NodeId(ua.ObjectIds.Enumeration)] = _TYPES.Int32


class Member(NamedTuple):
    name: str
    kind: Any  # a VariantType or a Layout
    dimensions: int  # 0 for a single value
    optional: bool
    data_type: Any


@dataclass(eq=False)
class StructureLayout:
    """A structure's members, in the order of their bytes."""

    encoding: Any  # the NodeId that its values carry
    is_union: bool
    members: list[Member] = field(default_factory=list)


class DataTypes:
    """Kept apart from asyncua's own classes, which are shared by every server that a process talks to."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._kinds: dict[Any, Any | None] = dict(_BUILT_IN)
        self._layouts: dict[Any, StructureLayout | None] = {}

    async def kind(self, data_type: Any | None, depth: int = 0) -> Any | None:
        """The VariantType of its values, or None if the server does not say."""
        if data_type is None or depth > MAX_DEPTH:
            return None
        if data_type not in self._kinds:
            self._kinds[data_type] = await self.kind(await self._above(data_type), depth + 1)
        return self._kinds[data_type]

    async def kinds_of(self, nodes: Sequence[Any | None]) -> list[Any | None]:
        """The VariantType that each variable takes."""
        declared = [data.to_python() for data in await self._session.read(nodes, ua.AttributeIds.DataType)]
        kinds = [_BUILT_IN.get(data_type) for data_type in declared]
        vague = [i for i, kind in enumerate(kinds) if declared[i] and kind in (None, _TYPES.Variant)]
        # For Number or a vendor's subtype, the value that it holds shows what it takes.
        for i, held in zip(vague, await self._session.read([nodes[i] for i in vague]), strict=True):
            kinds[i] = await self.kind(declared[i]) if held.to_python() is None else held.Value.VariantType
        return kinds

    async def layout_of(self, data_type: Any | None, encoding: Any | None) -> StructureLayout | None:
        """For a variable of this declared type whose value has this encoding, which may be a subtype's."""
        layout = await self._layout(data_type, 0) if data_type else None
        if encoding is not None and (layout is None or layout.encoding != encoding):
            return await self._layout(await self._above(encoding, ua.ObjectIds.HasEncoding), 0) or layout
        return layout

    async def _above(self, node: Any, reference: int = ua.ObjectIds.HasSubtype) -> Any | None:
        (found,) = await self._session.children([node], reference, inverse=True)
        return next((plain_id(each.NodeId) for each in found.references), None)

    async def _layout(self, data_type: Any | None, depth: int) -> StructureLayout | None:
        if data_type in self._layouts or depth > MAX_DEPTH:
            return self._layouts.get(data_type)
        (stated,) = await self._session.read([data_type], ua.AttributeIds.DataTypeDefinition)
        self._layouts[data_type] = None
        if not isinstance(definition := stated.to_python(), ua.StructureDefinition):
            return None
        form, own = definition.StructureType, definition.Fields or []
        layout = StructureLayout(
            definition.DefaultEncodingId, form in (_FORMS.Union, _FORMS.UnionWithSubtypedValues)
        )
        # Some servers leave out the members that a structure inherits.
        base = await self._layout(definition.BaseDataType, depth + 1)
        names = {each.Name for each in own}
        layout.members += [member for member in (base.members if base else ()) if member.name not in names]
        self._layouts[data_type] = layout  # already, since a structure may hold an array of itself
        subtyped = form in (_FORMS.StructureWithSubtypedValues, _FORMS.UnionWithSubtypedValues)
        for each in own:
            kind = await self.kind(each.DataType)
            is_boxed = each.DataType == _STRUCTURE or (subtyped and each.IsOptional)
            if kind is _TYPES.ExtensionObject and not is_boxed:
                kind = await self._layout(each.DataType, depth + 1)
            if kind is None:
                self._layouts[data_type] = None
                return None
            optional = form == _FORMS.StructureWithOptionalFields and each.IsOptional
            layout.members.append(
                Member(each.Name or "", kind, max(each.ValueRank, 0), optional, each.DataType)
            )
        return layout


def plain_id(node: Any) -> Any:
    """Browse answers with ExpandedNodeIds."""
    return ua.NodeId(node.Identifier, node.NamespaceIndex)
