"""What a server states about its variables: unit, range, labels and the names of bits."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from asyncua import ua

from plant_adapters.opcua.data_types import plain_id
from plant_adapters.opcua.session import Children, Session
from plant_adapters.opcua.values import text_of
from profiles.units import unit_of_code

DESCRIBING = ("EURange", "EngineeringUnits", "EnumStrings", "EnumValues", "OptionSetValues")
# A definition under one of these types names bits, not values.
_WORDS = {ua.NodeId(ua.VariantType[name].value) for name in ("Byte", "UInt16", "UInt32", "UInt64")}


class Description(NamedTuple):
    """Empty where the server states nothing."""

    unit: str = ""  # as it is displayed
    coded_unit: str = ""  # as its UnitId has it
    range: tuple[float, float] | None = None
    labels: Mapping[str, int] = {}
    bits: Mapping[str, int] = {}


class Properties:
    """Finds each node's properties once in a session, and reads their values afresh each time."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._found: dict[Any, dict[str, Any]] = {}

    def learn(self, node: Any, children: Children) -> None:
        if children.failure is None:
            named = ((each.BrowseName.Name, each.NodeId) for each in children.references)
            self._found[node] = {name: plain_id(child) for name, child in named if name in DESCRIBING}

    def forget(self, nodes: Collection[Any]) -> None:
        for node in nodes:
            self._found.pop(node, None)

    async def describe(self, nodes: Sequence[Any], typed: Sequence[Any] = ()) -> dict[Any, Description]:
        """For the nodes in `typed` the data type is asked too, since labels are often kept there."""
        declared = await self._session.read(typed, ua.AttributeIds.DataType)
        types = {node: data.to_python() for node, data in zip(typed, declared, strict=True)}
        of_types = await self.describe_types([each for each in types.values() if each is not None])
        found = await self._own(nodes)
        for node, data_type in types.items():
            if (own := found.get(node)) and (inherited := of_types.get(data_type)):
                found[node] = own._replace(
                    labels=own.labels or inherited.labels, bits=own.bits or inherited.bits
                )
        return found

    async def describe_types(self, types: Sequence[Any]) -> dict[Any, Description]:
        """An enumeration may have its labels in properties, or only in its definition."""
        found = await self._own(types)
        bare = [each for each, stated in found.items() if each.NamespaceIndex and stated == Description()]
        for each, data in zip(
            bare, await self._session.read(bare, ua.AttributeIds.DataTypeDefinition), strict=True
        ):
            if isinstance(definition := data.to_python(), ua.EnumDefinition):
                named = {text_of(f.DisplayName) or f.Name or "": f.Value for f in definition.Fields or ()}
                (above,) = await self._session.children([each], ua.ObjectIds.HasSubtype, inverse=True)
                is_bits = any(plain_id(parent.NodeId) in _WORDS for parent in above.references)
                found[each] = Description(bits=named) if is_bits else Description(labels=named)
        return found

    async def _own(self, nodes: Sequence[Any]) -> dict[Any, Description]:
        await self._find(nodes)
        wanted = {node: self._found.get(node, {}) for node in nodes}
        distinct = list({each: None for found in wanted.values() for each in found.values()})
        values = dict(zip(distinct, await self._session.read(distinct), strict=True))
        return {
            node: _description({name: values[each].to_python() for name, each in found.items()})
            for node, found in wanted.items()
        }

    async def _find(self, nodes: Sequence[Any | None]) -> None:
        new = [node for node in dict.fromkeys(nodes) if node is not None and node not in self._found]
        for node, children in zip(new, await self._session.children(new), strict=True):
            self.learn(node, children)


def _description(stated: Mapping[str, Any]) -> Description:
    if not stated:
        return Description()
    unit, ends, values = stated.get("EngineeringUnits"), stated.get("EURange"), stated.get("EnumValues")
    labels = _numbered(stated.get("EnumStrings"))
    if isinstance(values, list):
        labels = {
            text_of(each.DisplayName): each.Value for each in values if isinstance(each, ua.EnumValueType)
        }
    is_range = isinstance(ends, ua.Range) and 0 < ends.High - ends.Low < math.inf
    return Description(
        text_of(getattr(unit, "DisplayName", unit)).strip(),  # some servers give it as plain text
        unit_of_code(getattr(unit, "UnitId", -1)),
        (float(ends.Low), float(ends.High)) if ends and is_range else None,
        labels,
        _numbered(stated.get("OptionSetValues")),
    )


def _numbered(texts: object) -> dict[str, int]:
    return {text_of(t): n for n, t in enumerate(texts) if text_of(t)} if isinstance(texts, list) else {}
