"""A profile's tags as OPC UA nodes, under the profile's own node ids and namespaces."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from asyncua import Server, ua
from asyncua.common.structures104 import new_struct, new_struct_field

from profiles.errors import InputError
from profiles.schema.parts import Part, steps_of
from profiles.schema.profile import Profile
from profiles.schema.tags import Tag
from simulators.plant.methods import inputs_of, outputs_of
from simulators.plant.variables import Shape, Slot, Variable, slot_for

SIMULATION_URI = "urn:plantgate:simulation"
MAX_NAMESPACE_INDEX = 1000

# Takes actuators and the values sent for them, and gives a status code.
Send = Callable[[Mapping[str, float]], Awaitable[Any]]


def own_node(name: str) -> str:
    return f"nsu={SIMULATION_URI};s={name}"


class Nodes:
    """A plant's variables. Where two tags name one value, the first serves it: actuators come first."""

    def __init__(self, server: Server, profile: Profile) -> None:
        self._server = server
        self._profile = profile
        self._namespaces: dict[str, int] = {}
        self.variables: dict[Any, Variable] = {}

    async def build(self, send: Send) -> None:
        profile, beat = self._profile, self._profile.connection.heartbeat
        self._folder = await self._object(own_node("/Plant"), profile.name)
        self.plant_time, self.speed = await self._clock("PlantTime"), await self._clock("Speed")
        count = Slot("heartbeat", "Heartbeat", ua.VariantType.UInt32)
        await self._place(beat.node if beat else own_node("/Heartbeat"), beat or Part(), count)
        for name, actuator in profile.actuators.items():
            slot = slot_for("tag", name, actuator, actuator.raw_range)
            variable = await self._place(actuator.node or own_node(name), actuator, slot)
            if variable and not actuator.method:
                variable.writable.append(variable.slots[-1])
        for name, instrument in profile.instruments.items():
            slot = slot_for("tag", name, instrument, instrument.raw_range)
            await self._place(instrument.node or own_node(name), instrument, slot)
            if (sampled := instrument.sampled_at) and sampled.node:
                await self._place(sampled.node, sampled, Slot("sample time", name, ua.VariantType.DateTime))
        for name, actuator in profile.actuators.items():
            if (back := actuator.readback).is_apart:
                slot = slot_for("position", name, actuator, back.raw_range or actuator.raw_range)
                await self._place(back.node or actuator.node or own_node(name), back, slot)
        for variable in self.variables.values():
            await self._add(variable)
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

    async def _clock(self, name: str) -> Any:
        node_id = await self._id(own_node(name))
        await self._folder.add_variable(node_id, ua.QualifiedName(name, node_id.NamespaceIndex), 0.0)
        return node_id

    async def _place(self, text: str, part: Part, slot: Slot) -> Variable | None:
        """Its variable, unless something else is served there. An `index` comes before a `member`."""
        if self._exists(node_id := await self._id(text)):
            return None
        variable = self.variables.setdefault(node_id, Variable(node_id, text))
        steps = [*([] if part.index is None else [part.index]), *steps_of(part.member)]
        return variable if variable.add(slot._replace(steps=tuple(steps), bit=part.bit)) else None

    async def _add(self, variable: Variable) -> None:
        """With all that a browsing client looks for."""
        node_id, slot, shape = variable.node, variable.slots[0], variable.shape
        suffix = {"position": ".readback", "sample time": ".sampled_at"}.get(slot.role, "")
        name = slot.name + suffix if variable.is_plain else str(node_id.Identifier).rpartition("/")[2]
        for number, structure in enumerate(shape.structures()):
            await self._define(structure, f"{name}Type{number or ''}", node_id.NamespaceIndex)
        node = await self._folder.add_variable(
            node_id,
            ua.QualifiedName(name, node_id.NamespaceIndex),
            variable.show({}),
            datatype=_data_type(shape),
        )
        if shape.element:
            await node.write_value_rank(ua.ValueRank.OneDimension)
        if variable.writable:
            await node.set_writable()
        if variable.is_plain and slot.role in ("tag", "position"):
            await self._describe(node, name, self._profile.tags[slot.name], slot)

    async def _define(self, structure: Shape, name: str, namespace: int) -> None:
        fields = [
            new_struct_field(member, _data_type(shape), array=shape.element is not None)
            for member, shape in structure.members.items()
        ]
        type_id = await self._id(own_node(f"/Types/{len(self._server.iserver.aspace.keys())}"))
        data_type, (encoding,) = await new_struct(
            self._server, type_id, ua.QualifiedName(name, namespace), fields
        )
        structure.data_type, structure.encoding = data_type.nodeid, encoding.nodeid

    async def _describe(self, node: Any, name: str, tag: Tag, slot: Slot) -> None:
        description = ua.DataValue(ua.Variant(ua.LocalizedText(tag.description)))
        await node.write_attribute(ua.AttributeIds.Description, description)
        properties: dict[str, Any] = {}
        if tag.range:
            properties["EURange"] = ua.Range(*(sorted(slot.scale.counts) if slot.scale else tag.range))
        if tag.unit and not slot.scale:
            properties["EngineeringUnits"] = ua.EUInformation(
                UnitId=-1, DisplayName=ua.LocalizedText(tag.unit)
            )
        if tag.values:
            properties["EnumValues"] = [
                ua.EnumValueType(n, ua.LocalizedText(t)) for t, n in tag.values.items()
            ]
        for key, value in properties.items():
            await node.add_property(await self._id(own_node(f"/{name}/{key}")), ua.QualifiedName(key), value)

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
        inputs = {
            owner: inputs_of({name: actuators[name] for name in names}) for owner, names in by_owner.items()
        }
        first = next(iter(by_owner))
        outputs = outputs_of([actuators[name] for name in by_owner[first]])

        async def call(owner: Any, *given: Any) -> Any:
            if owner not in by_owner:
                return ua.StatusCode(ua.StatusCodes.BadMethodInvalid)
            values = dict.fromkeys(by_owner[owner], 1.0)
            try:
                for each, variant in zip(inputs[owner], given, strict=True):
                    values |= each.taken(variant)
            except ValueError:
                return ua.StatusCode(ua.StatusCodes.BadTypeMismatch)
            status = await send(values)
            return list(outputs.values()) if status.is_good() else status

        takes = [each.argument for each in inputs[first]]
        gives = [ua.Argument(key, ua.NodeId(value.VariantType.value), -1) for key, value in outputs.items()]
        if self._exists(node_id := await self._id(text)):
            raise InputError(
                f"{text!r} is given both as a method and as something else. Give it its own node."
            )
        name = ua.QualifiedName(_last_word(text), node_id.NamespaceIndex)
        await self._server.get_node(first).add_method(node_id, name, call, takes, gives)


def _data_type(shape: Shape) -> Any:
    each = shape.element or shape
    return each.data_type or ua.NodeId(each.kind.value)


def _last_word(node: str) -> str:
    return node.rpartition("=")[2].rpartition("/")[2]
