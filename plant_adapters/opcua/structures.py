"""Finds a structure's members in its bytes, so that one can be replaced and the rest left exactly as is."""

import math
import struct
from functools import lru_cache
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import Primitives, extensionobject_to_binary, pack_uatype, unpack_uatype

from plant_adapters.opcua.data_types import MAX_DEPTH, Member, StructureLayout


class PartError(Exception):
    """Why a value lacks the part that the profile names, as a clause."""


class Leaf(NamedTuple):
    value: Any
    kind: Any  # its VariantType
    span: tuple[int, int] | None = None  # its bytes within a structure


def raw(value: Any) -> Any | None:
    """A structure as an ExtensionObject, whether or not asyncua knew its type and decoded it."""
    if isinstance(value, ua.ExtensionObject):
        return value if value.Body is not None else None
    if type(value) not in ua.typeid_by_extension_objects:
        return None
    data = Buffer(extensionobject_to_binary(value))
    encoding = unpack_uatype(ua.VariantType.NodeId, data)
    data.skip(1)
    return ua.ExtensionObject(encoding, Primitives.Bytes.unpack(data))


def members_of(value: Any, layout: StructureLayout) -> dict[str, Any]:
    """Each member is a Leaf, a dict of further members, or a list of either."""
    whole = raw(value)
    if whole is None:
        raise PartError("its node holds no structure")
    found = _parsed(bytes(whole.Body), layout) if whole.TypeId == layout.encoding else None
    if found is None:
        raise PartError("its structure is not laid out as the server described it")
    return found


def with_member(value: Any, leaf: Leaf, new: Any) -> Any:
    whole = raw(value)
    assert whole is not None and leaf.span is not None
    body, (start, end) = bytes(whole.Body), leaf.span
    return ua.ExtensionObject(whole.TypeId, body[:start] + pack_uatype(leaf.kind, new) + body[end:])


@lru_cache(maxsize=256)  # many tags may be members of one value
def _parsed(body: bytes, layout: StructureLayout) -> dict[str, Any] | None:
    data = Buffer(body)
    try:
        found = _structure(data, layout, 0)
    except (ua.UaError, ValueError, struct.error):
        return None
    return None if len(data) else found


def _structure(data: Any, layout: StructureLayout, depth: int) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise ValueError("too deep")
    members = layout.members
    if layout.is_union:
        chosen = Primitives.UInt32.unpack(data)
        members = members[chosen - 1 : chosen] if chosen else []
    elif optional := [member.name for member in members if member.optional]:
        mask = Primitives.UInt32.unpack(data)
        absent = {name for place, name in enumerate(optional) if not mask >> place & 1}
        members = [member for member in members if member.name not in absent]
    return {member.name: _member(data, member, depth) for member in members}


def _member(data: Any, member: Member, depth: int) -> Any:
    def one() -> Any:
        if isinstance(member.kind, StructureLayout):
            return _structure(data, member.kind, depth + 1)
        start = data.cur_pos
        return Leaf(unpack_uatype(member.kind, data), member.kind, (start, data.cur_pos))

    def counted(count: int) -> range:
        if count > len(data):
            raise ValueError("longer than its bytes")
        return range(count)

    if not member.dimensions:
        return one()
    count = Primitives.Int32.unpack(data)
    if member.dimensions > 1:  # its elements are counted from 0 in the order of their bytes
        sizes = [max(0, Primitives.Int32.unpack(data)) for _ in counted(count)]
        count = math.prod(sizes) if sizes else 0
    return [one() for _ in counted(count)]
