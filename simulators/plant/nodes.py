"""A profile's tags as OPC UA nodes, under the profile's own node ids and namespaces."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from asyncua import Server, ua

from profiles.errors import InputError
from profiles.schema.profile import Profile
from profiles.schema.tags import Tag

SIMULATION_URI = "urn:plantgate:simulation"
MAX_NAMESPACE_INDEX = 1000
VARIANT_TYPES = {
    "number": ua.VariantType.Double,
    "boolean": ua.VariantType.Boolean,
    "enumeration": ua.VariantType.Int32,
}

# Takes actuators and the variants sent for them, and gives a status code.
Send = Callable[[Mapping[str, Any]], Awaitable[Any]]


def own_node(name: str) -> str:
    return f"nsu={SIMULATION_URI};s={name}"


def variant(tag: Tag, value: float) -> Any:
    typed = {"number": float(value), "boolean": bool(value), "enumeration": round(value)}[tag.type]
    return ua.Variant(typed, VARIANT_TYPES[tag.type])


class Nodes:
    """The ids of a plant's nodes. Two names for one node share it."""

    def __init__(self, server: Server, profile: Profile) -> None:
        self._server = server
        self._profile = profile
        self._namespaces: dict[str, int] = {}
        self.tags: dict[str, Any] = {}
        self.positions: dict[str, Any] = {}
        self.sample_times: dict[str, Any] = {}
        self.writable: dict[Any, str] = {}

    async def build(self, send: Send) -> None:
        profile, beat = self._profile, self._profile.connection.heartbeat
        self._folder = await self._object(own_node("/Plant"), profile.name)
        for name, tag in profile.tags.items():
            self.tags[name] = await self._tag(tag.node or own_node(name), name, tag)
        for name, actuator in profile.actuators.items():
            if actuator.readback.node:
                position = await self._tag(actuator.readback.node, f"{name}.readback", actuator)
                self.positions |= {name: position} if position not in self.tags.values() else {}
            if not actuator.method:
                self.writable[self.tags[name]] = name
                await self._server.get_node(self.tags[name]).set_writable()
        for name, instrument in profile.instruments.items():
            if instrument.sampled_at and (node := instrument.sampled_at.node):
                never = ua.Variant(ua.get_win_epoch(), ua.VariantType.DateTime)
                self.sample_times[name] = await self._variable(node, f"{name}.sampled_at", never)
        await self._methods(send)
        count = ua.Variant(0, ua.VariantType.UInt32)
        self.heartbeat = await self._variable(
            beat.node if beat else own_node("/Heartbeat"), "Heartbeat", count
        )
        self.plant_time = await self._variable(own_node("PlantTime"), "PlantTime", ua.Variant(0.0))
        self.speed = await self._variable(own_node("Speed"), "Speed", ua.Variant(0.0))

    async def _id(self, text: str) -> Any:
        try:
            parsed = ua.NodeId.from_string(text)
        except ua.UaError:
            raise InputError(f"{text!r} is not an OPC UA node id. Write it as nsu=URI;s=NAME.") from None
        index = parsed.NamespaceIndex
        if uri := getattr(parsed, "NamespaceUri", None):
            if uri not in self._namespaces:
                self._namespaces[uri] = await self._server.register_namespace(uri)
            index = self._namespaces[uri]
        elif index > MAX_NAMESPACE_INDEX:
            raise InputError(f"The namespace index of {text!r} is above the limit of {MAX_NAMESPACE_INDEX}.")
        elif index > max(self._namespaces.values(), default=1):
            for spare in range(len(await self._server.get_namespace_array()), index + 1):
                await self._server.register_namespace(f"{SIMULATION_URI}:{spare}")
        return ua.NodeId(parsed.Identifier, index)

    def _exists(self, node_id: Any) -> bool:
        return node_id in self._server.iserver.aspace

    async def _object(self, text: str, name: str) -> Any:
        node_id = await self._id(text)
        if not self._exists(node_id):
            await self._server.nodes.objects.add_object(
                node_id, ua.QualifiedName(name, node_id.NamespaceIndex)
            )
        return self._server.get_node(node_id)

    async def _variable(self, text: str, name: str, value: Any) -> Any:
        node_id = await self._id(text)
        if not self._exists(node_id):
            await self._folder.add_variable(node_id, ua.QualifiedName(name, node_id.NamespaceIndex), value)
        return node_id

    async def _tag(self, text: str, name: str, tag: Tag) -> Any:
        """A variable, with the description, range, unit and labels that a browsing client looks for."""
        if self._exists(node_id := await self._id(text)):
            return node_id
        node = self._server.get_node(await self._variable(text, name, variant(tag, tag.start)))
        description = ua.DataValue(ua.Variant(ua.LocalizedText(tag.description)))
        await node.write_attribute(ua.AttributeIds.Description, description)
        properties: dict[str, Any] = {}
        if tag.range:
            properties["EURange"] = ua.Range(*tag.range)
        if tag.unit:
            properties["EngineeringUnits"] = ua.EUInformation(
                UnitId=-1, DisplayName=ua.LocalizedText(tag.unit)
            )
        if tag.values:
            properties["EnumValues"] = [
                ua.EnumValueType(n, ua.LocalizedText(t)) for t, n in tag.values.items()
            ]
        for key, value in properties.items():
            await node.add_property(await self._id(own_node(f"/{name}/{key}")), ua.QualifiedName(key), value)
        return node_id

    async def _methods(self, send: Send) -> None:
        members: dict[tuple[str, str], list[str]] = {}
        for name, actuator in self._profile.actuators.items():
            if actuator.method:
                members.setdefault((actuator.method.object, actuator.method.node), []).append(name)
        for (owner, node), names in members.items():
            await self._method(await self._object(owner, _last_word(owner)), node, names, send)

    async def _method(self, owner: Any, text: str, names: list[str], send: Send) -> None:
        actuators = self._profile.actuators
        passed = [name for name in names if not actuators[name].momentary]
        pulses = {name: ua.Variant(True) for name in names if name not in passed}

        async def call(_owner: Any, *arguments: Any) -> Any:
            return await send(pulses | dict(zip(passed, arguments, strict=True)))

        arguments = [
            ua.Argument(
                Name=name, DataType=ua.NodeId(VARIANT_TYPES[actuators[name].type].value), ValueRank=-1
            )
            for name in passed
        ]
        node_id = await self._id(text)
        name = ua.QualifiedName(_last_word(text), node_id.NamespaceIndex)
        await owner.add_method(node_id, name, call, arguments, [])


def _last_word(node: str) -> str:
    return node.rpartition("=")[2].rpartition("/")[2]
