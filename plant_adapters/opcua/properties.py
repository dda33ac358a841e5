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
        await self._find([*nodes, *types.values()])
        wanted = {node: self._found.get(types.get(node), {}) | self._found.get(node, {}) for node in nodes}
        distinct = list({each: None for found in wanted.values() for each in found.values()})
        values = dict(zip(distinct, await self._session.read(distinct), strict=True))
        return {
            node: _description({name: values[each].to_python() for name, each in found.items()})
            for node, found in wanted.items()
        }

    async def _find(self, nodes: Sequence[Any | None]) -> None:
        new = [node for node in dict.fromkeys(nodes) if node is not None and node not in self._found]
        try:
            found = await self._session.children(new)
        except ua.UaStatusCodeError:
            return  # some small servers cannot be browsed at all
        for node, children in zip(new, found, strict=True):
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
