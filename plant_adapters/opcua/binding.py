"""A profile's node names, resolved for one session, with the type that each actuator takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from asyncua import ua
from asyncua.common.ua_utils import data_type_to_variant_type

from plant_adapters.opcua.session import Session
from plant_adapters.opcua.values import SCALARS
from plant_adapters.wiring import SIMULATION, Wiring
from profiles.schema.tags import Method

_CONCRETE = {ua.NodeId(kind.value): kind for kind in (*SCALARS, ua.VariantType.String)}


@dataclass(frozen=True)
class Call:
    owner: Any
    node: Any
    arguments: tuple[str, ...]  # actuators, in the order in which the method takes them


@dataclass(frozen=True)
class Binding:
    """A node is None where the server lacks its namespace."""

    nodes: dict[str, Any | None]  # every tag
    readbacks: dict[str, Any | None]  # every actuator
    sample_times: dict[str, Any | None]
    heartbeat: Any | None
    clock: tuple[Any | None, Any | None]  # a simulated plant's time and speed
    kinds: dict[str, Any]  # the VariantType of each actuator for which it is known
    calls: dict[str, Call]  # each actuator whose method was found and takes the profile's arguments


def methods_of(wiring: Wiring) -> dict[Method, tuple[str, ...]]:
    """Each method, with the actuators that call it."""
    return {actuator.method: actuator.callers for actuator in wiring.actuators.values() if actuator.method}


async def bind(wiring: Wiring, session: Session) -> Binding:
    resolve, heartbeat = session.resolve, wiring.connection.heartbeat
    nodes = {tag: resolve(point.address.node) for tag, point in wiring.points.items()}
    written = [name for name, actuator in wiring.actuators.items() if not actuator.method]
    found = await kinds_of(session, [nodes[name] for name in written])
    kinds = {name: kind for name, kind in zip(written, found, strict=True) if kind is not None}
    calls: dict[str, Call] = {}
    for method, callers in methods_of(wiring).items():
        arguments = tuple(name for name in callers if not wiring.actuators[name].momentary)
        owner, node = resolve(method.object), resolve(method.node)
        taken = await argument_kinds(session, node)
        if owner is not None and taken is not None and len(taken) == len(arguments):
            calls |= dict.fromkeys(callers, Call(owner, node, arguments))
            kinds |= dict.fromkeys(callers, ua.VariantType.Boolean) | dict(zip(arguments, taken, strict=True))
    return Binding(
        nodes,
        {n: resolve(a.readback.address.node) for n, a in wiring.actuators.items()},
        {
            name: resolve(instrument.sample_time.node)
            for name, instrument in wiring.instruments.items()
            if instrument.sample_time
        },
        resolve(heartbeat.node) if heartbeat else None,
        (resolve(SIMULATION + "PlantTime"), resolve(SIMULATION + "Speed")),
        kinds,
        calls,
    )


async def kinds_of(session: Session, nodes: Sequence[Any | None]) -> list[Any | None]:
    """Each node's VariantType, or None where it cannot be told."""
    declared = await session.read(nodes, ua.AttributeIds.DataType)
    kinds = [_CONCRETE.get(data.to_python()) for data in declared]
    vague = [i for i, data in enumerate(declared) if kinds[i] is None and data.to_python() is not None]
    # For Number, an enumeration or a vendor's subtype, the value that it holds shows what it takes.
    for i, held in zip(vague, await session.read([nodes[i] for i in vague]), strict=True):
        if held.to_python() is None:
            kinds[i] = await _inherited_kind(session, declared[i].to_python())
        else:
            kinds[i] = held.Value.VariantType
    return kinds


async def argument_kinds(session: Session, method: Any | None) -> list[Any | None] | None:
    """The VariantType of each input, or None if there is no such method."""
    (node_class,) = await session.read([method], ua.AttributeIds.NodeClass)
    if node_class.to_python() != ua.NodeClass.Method:
        return None
    (children,) = await session.children([method])
    listed = await session.read([c.NodeId for c in children if c.BrowseName.Name == "InputArguments"])
    return [
        _CONCRETE.get(argument.DataType) or await _inherited_kind(session, argument.DataType)
        for data in listed
        for argument in data.to_python() or []
    ]


async def _inherited_kind(session: Session, data_type: Any) -> Any | None:
    try:
        return await data_type_to_variant_type(session.client.get_node(data_type))
    except (ua.UaError, ValueError):
        return None
