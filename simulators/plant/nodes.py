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
    """The ids of a plant's nodes.

    Where two tags name one node, the first serves it: actuators come first.
    """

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
        self.plant_time = await self._variable(own_node("PlantTime"), "PlantTime", ua.Variant(0.0))
        self.speed = await self._variable(own_node("Speed"), "Speed", ua.Variant(0.0))
        count = ua.Variant(0, ua.VariantType.UInt32)
        self.heartbeat = await self._variable(
            beat.node if beat else own_node("/Heartbeat"), "Heartbeat", count
        )
        for name, tag in {**profile.actuators, **profile.instruments}.items():
            self.tags |= await self._tag(tag.node or own_node(name), name, tag)
        for name, actuator in profile.actuators.items():
            if actuator.readback.node:
                self.positions |= await self._tag(actuator.readback.node, name, actuator, ".readback")
            if name in self.tags and not actuator.method:
                self.writable[self.tags[name]] = name
                await self._server.get_node(self.tags[name]).set_writable()
        for name, instrument in profile.instruments.items():
            if instrument.sampled_at and (node := instrument.sampled_at.node):
                never = ua.Variant(ua.get_win_epoch(), ua.VariantType.DateTime)
                self.sample_times[name] = await self._variable(node, f"{name}.sampled_at", never)
        await self._methods(send)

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

    async def _tag(self, text: str, name: str, tag: Tag, suffix: str = "") -> dict[str, Any]:
        """The name with its new variable, which has all that a browsing client looks for, if it is new."""
        if self._exists(node_id := await self._id(text)):
            return {}
        node = self._server.get_node(await self._variable(text, name + suffix, variant(tag, tag.start)))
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
            await node.add_property(
                await self._id(own_node(f"/{name}{suffix}/{key}")), ua.QualifiedName(key), value
            )
        return {name: node_id}

    async def _methods(self, send: Send) -> None:
        """Several objects may share one method node, as they do when it belongs to their type."""
        calls: dict[str, dict[Any, list[str]]] = {}
        for name, actuator in self._profile.actuators.items():
            if method := actuator.method:
                owner = await self._object(method.object, _last_word(method.object))
                calls.setdefault(method.node, {}).setdefault(owner.nodeid, []).append(name)
        for text, by_owner in calls.items():
            await self._method(text, by_owner, send)

    async def _method(self, text: str, by_owner: Mapping[Any, list[str]], send: Send) -> None:
        actuators = self._profile.actuators

        def passed(owner: Any) -> list[str]:
            return [name for name in by_owner[owner] if not actuators[name].momentary]

        async def call(owner: Any, *arguments: Any) -> Any:
            if owner not in by_owner:
                return ua.StatusCode(ua.StatusCodes.BadMethodInvalid)
            pulses = dict.fromkeys(by_owner[owner], ua.Variant(True))
            return await send(pulses | dict(zip(passed(owner), arguments, strict=True)))

        first = next(iter(by_owner))
        types = {name: ua.NodeId(VARIANT_TYPES[actuators[name].type].value) for name in passed(first)}
        arguments = [ua.Argument(Name=name, DataType=kind, ValueRank=-1) for name, kind in types.items()]
        if self._exists(node_id := await self._id(text)):
            raise InputError(
                f"{text!r} is given both as a method and as something else. Give it its own node."
            )
        name = ua.QualifiedName(_last_word(text), node_id.NamespaceIndex)
        await self._server.get_node(first).add_method(node_id, name, call, arguments, [])


def _last_word(node: str) -> str:
    return node.rpartition("=")[2].rpartition("/")[2]
