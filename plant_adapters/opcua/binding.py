"""A wiring resolved for one session, with the type that each actuator takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from asyncua import ua

from plant_adapters.opcua.data_types import DataTypes
from plant_adapters.opcua.methods import MethodCall, MethodError, bind_call
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.sources import Source, find_sources
from plant_adapters.wiring import SIMULATION, Wiring
from profiles.schema.parts import Address


@dataclass(frozen=True)
class Binding:
    wiring: Wiring
    sources: dict[Address, Source]
    heartbeat: Source
    clock: tuple[Any | None, Any | None]  # a simulated plant's time and speed
    kinds: dict[str, Any]  # the VariantType of each actuator for which it is known
    calls: dict[str, MethodCall]  # each actuator whose method was found and takes the profile's arguments
    uncallable: dict[str, str]  # why not, for the others that have a method

    @cached_property
    def tags(self) -> dict[str, Source]:
        return {name: self.sources[point.address] for name, point in self.wiring.points.items()}

    @cached_property
    def readbacks(self) -> dict[str, Source]:
        return {name: self.sources[each.readback.address] for name, each in self.wiring.actuators.items()}

    @cached_property
    def sample_times(self) -> dict[str, Source]:
        instruments = self.wiring.instruments.items()
        return {name: self.sources[each.sample_time] for name, each in instruments if each.sample_time}

    @cached_property
    def tags_at(self) -> dict[Any, list[str]]:
        """Each node, with the tags that are read or read back there."""
        found: dict[Any, dict[str, None]] = {}
        for name, source in (*self.tags.items(), *self.readbacks.items()):
            actuator = self.wiring.actuators.get(name)
            if source.node is not None and not (actuator and actuator.is_bare):
                found.setdefault(source.node, {})[name] = None
        return {node: list(names) for node, names in found.items()}

    @property
    def is_complete(self) -> bool:
        described = all(source.layout for source in self.sources.values() if source.has_members)
        return described and len(self.kinds) == len(self.wiring.actuators)


async def bind(wiring: Wiring, session: Session) -> Binding:
    types, beat, actuators = DataTypes(session), wiring.connection.heartbeat, wiring.actuators
    addresses = [point.address for point in wiring.points.values()]
    addresses += [actuator.readback.address for actuator in actuators.values()]
    addresses += [each.sample_time for each in wiring.instruments.values() if each.sample_time]
    sources = await find_sources(session, types, addresses + ([beat.within_node(beat.node)] if beat else []))
    await _drop_argument_indexes(wiring, session, sources)
    written = {name: sources[each.point.address] for name, each in actuators.items() if not each.method}
    kinds = await _written_kinds(session, types, written)
    calls: dict[str, MethodCall] = {}
    uncallable: dict[str, str] = {}
    for callers in dict.fromkeys(actuator.callers for actuator in actuators.values() if actuator.method):
        try:
            call = await bind_call(session, types, {name: actuators[name] for name in callers})
        except MethodError as error:
            uncallable |= dict.fromkeys(callers, str(error))
            continue
        calls |= dict.fromkeys(callers, call)
        kinds |= {name: ua.VariantType.Boolean for name in callers if actuators[name].momentary}
        kinds |= {name: each.kind for each in call.inputs for name in each.actuators if each.kind}
    clock = (session.resolve(SIMULATION + "PlantTime"), session.resolve(SIMULATION + "Speed"))
    heartbeat = sources[beat.within_node(beat.node)] if beat else Source(None)
    return Binding(wiring, sources, heartbeat, clock, kinds, calls, uncallable)


async def _written_kinds(session: Session, types: DataTypes, written: dict[str, Source]) -> dict[str, Any]:
    nodes, kinds = [source.node for source in written.values()], {}
    columns = zip(written.items(), await types.kinds_of(nodes), await session.read(nodes), strict=True)
    for (name, source), node_kind, data in columns:
        # Some servers would take a single value in place of a whole array.
        if (kind := source.kind(node_kind)) and (source.steps or not isinstance(data.to_python(), list)):
            kinds[name] = kind if source.bit is None else ua.VariantType.Boolean
    return kinds


async def _drop_argument_indexes(wiring: Wiring, session: Session, sources: dict[Address, Source]) -> None:
    """`index` may place an actuator in a method's array, while the node that shows it holds one value."""
    addresses = [each.point.address for each in wiring.actuators.values() if each.element is not None]
    addresses = [address for address in addresses if len(sources[address].steps) == 1]
    for address, data in zip(
        addresses, await session.read([sources[a].node for a in addresses]), strict=True
    ):
        if isinstance(data.to_python(), int | float):
            sources[address] = replace(sources[address], steps=())
