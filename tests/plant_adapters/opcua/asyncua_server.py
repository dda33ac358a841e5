"""An asyncua server on loopback with no logic of its own: the twin of tests/node/server.js.

It is made as strict as a controller about sessions and request sizes, which asyncua does not enforce.
"""

import asyncio
import dataclasses
import itertools
import json
import logging
import sys
from datetime import UTC, datetime
from pathlib import Path

from asyncua import Server, ua
from asyncua.common.connection import TransportLimits
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_session import InternalSession

from plant_adapters.opcua import certificates

TYPES = Path(__file__).parents[2] / "node/types.xml"


def tell(message):
    print(json.dumps(message), flush=True)


class Puppet:
    def __init__(self, plan):
        self.plan = plan
        self.server = Server(user_manager=self)
        self.trusted = certificates.read_certificate(Path(plan["trusted"]))
        self.held, self.writable, self.waiting = {}, {}, {}
        self.numbers = itertools.count(1)

    async def start(self):
        plan, server = self.plan, self.server
        await server.init()
        server.set_endpoint(f"opc.tcp://127.0.0.1:{plan['port']}")
        await server.set_application_uri(plan.get("application", "urn:example:server"))
        await self.secure()
        for uri in plan["namespaces"]:
            await server.register_namespace(uri)
        if size := plan.get("message_bytes"):
            server.limits = TransportLimits(size, size, 1, size)
        if any(node.get("native") for node in plan["nodes"]):
            await server.import_xml(TYPES)
            await server.load_data_type_definitions()
        own = await server.get_namespace_index(plan["namespace"])
        self.folder = await server.nodes.objects.add_object(ua.NodeId("Unit", own), f"{own}:Unit")
        for node in plan["nodes"]:
            await self.add(**node)
        for method in plan["methods"]:
            await self.add_method(own, **method)
        await server.start()
        InternalSession.max_connections = plan["sessions"]
        # The limit on Read is stated and the one on monitored items is not, so both must be obeyed.
        limit = ua.DataValue(ua.Variant(plan["nodes_a_request"], ua.VariantType.UInt32))
        stated = ua.NodeId(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead)
        await server.write_attribute_value(stated, limit)
        self.limit(server.iserver.attribute_service, "read", "NodesToRead")
        self.limit(server.iserver.subscription_service, "create_monitored_items", "ItemsToCreate")
        self.own_write, server.iserver.attribute_service.write = (
            server.iserver.attribute_service.write,
            self.write,
        )

    async def secure(self):
        folder, kinds = Path(self.plan["folder"]), ua.SecurityPolicyType
        if not (folder / "server.der").exists():
            certificates.make_certificate(folder / "server.der", folder / "server.pem", days=2)
        await self.server.load_certificate(folder / "server.der")
        await self.server.load_private_key(folder / "server.pem")
        usual = ["NoSecurity", "Basic256Sha256_SignAndEncrypt", "Aes256Sha256RsaPss_SignAndEncrypt"]
        self.server.set_security_policy([kinds[name] for name in self.plan.get("security", usual)])
        self.server.set_certificate_validator(self.validate)

    async def validate(self, certificate, application):
        if certificate != self.trusted:
            raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)
        if application.ApplicationUri != certificates.application_uri(certificate):
            raise ServiceError(ua.StatusCodes.BadCertificateUriInvalid)

    def get_user(self, _server, username=None, password=None, certificate=None):
        known = username is None or (username, password) == (self.plan["user"], self.plan["password"])
        return User(role=UserRole.User) if known else None

    def limit(self, service, name, field):
        unlimited = getattr(service, name)

        def limited(parameters, *rest, **named):
            if len(getattr(parameters, field)) > self.plan["nodes_a_request"]:
                raise ServiceError(ua.StatusCodes.BadTooManyOperations)
            return unlimited(parameters, *rest, **named)

        setattr(service, name, limited)

    async def add(self, key, name, namespace, type, value, stamp_s, writable=False, **extra):
        node_id = ua.NodeId(name, await self.server.get_namespace_index(namespace))
        labels = extra.get("labels")
        kind = ua.VariantType["Int32" if labels else "ExtensionObject" if type == "Loop" else type]
        declared = (
            ua.Loop.data_type
            if type == "Loop"
            else ua.NodeId(ua.ObjectIds.Enumeration if labels else kind.value)
        )
        node = await self.folder.add_variable(
            node_id,
            ua.QualifiedName(name, node_id.NamespaceIndex),
            self.variant(value, kind),
            datatype=declared,
        )
        self.held[key] = (node_id, kind)
        await self.set(key, value, stamp_s)
        if writable:
            await node.set_writable()
            self.writable[node_id] = None if extra.get("native") else key
        properties = {}
        if "range" in extra:
            properties["EURange"] = ua.Range(*extra["range"])
            properties["EngineeringUnits"] = ua.EUInformation(DisplayName=ua.LocalizedText(extra["unit"]))
        if labels:
            properties["EnumValues"] = [ua.EnumValueType(n, ua.LocalizedText(t)) for t, n in labels.items()]
        for label, held in properties.items():
            await node.add_property(ua.NodeId(f"{name}.{label}", node_id.NamespaceIndex), f"0:{label}", held)

    async def add_method(self, own, name, takes, gives):
        async def call(_owner, *given):
            status, outputs = await self.ask(
                name=name, value=[v.Value for v in given], type="method", decorated=False
            )
            returned = [
                ua.Variant(value, ua.VariantType[kind])
                for value, kind in zip(outputs, gives.values(), strict=False)
            ]
            return ua.CallMethodResult(status, OutputArguments=returned)

        def argument(name, written):
            kind, _, length = written.rstrip("]").partition("[")
            rank = 1 if "[" in written else -1
            return ua.Argument(
                name, ua.NodeId(ua.VariantType[kind].value), rank, [int(length)] if length else []
            )

        inputs = [argument(f"argument{i}", kind) for i, kind in enumerate(takes)]
        outputs = [argument(*each) for each in gives.items()]
        await self.folder.add_method(ua.NodeId(name, own), f"{own}:{name}", call, inputs, outputs)

    def variant(self, value, kind):
        def held(one):
            if kind is ua.VariantType.DateTime:
                return datetime.fromtimestamp(one, UTC)
            if kind is ua.VariantType.ExtensionObject:
                return ua.Loop(one["name"], one["target"], one["limits"], ua.Tuning(*one["tuning"].values()))
            return {"Float": float, "Double": float, "LocalizedText": ua.LocalizedText}.get(
                kind.name, lambda x: x
            )(one)

        if value is None:
            return ua.Variant()
        return ua.Variant(list(map(held, value)) if isinstance(value, list) else held(value), kind)

    async def get(self, name):
        def plain(held):
            if isinstance(held, list):
                return list(map(plain, held))
            if isinstance(held, ua.LocalizedText):
                return held.Text
            if dataclasses.is_dataclass(held):
                return {f.name.lower(): plain(getattr(held, f.name)) for f in dataclasses.fields(held)}
            return held

        return plain(await self.server.get_node(self.held[name][0]).read_value())

    async def service(self, level, state):
        for node, value in [
            (ua.ObjectIds.Server_ServiceLevel, ua.Variant(level, ua.VariantType.Byte)),
            (ua.ObjectIds.Server_ServerStatus_State, ua.Variant(state, ua.VariantType.Int32)),
        ]:
            await self.server.write_attribute_value(ua.NodeId(node), ua.DataValue(value))

    async def describe(self, name, unit, range):
        node = self.server.get_node(self.held[name][0])
        await (await node.get_child("0:EngineeringUnits")).write_value(
            ua.EUInformation(DisplayName=ua.LocalizedText(unit))
        )
        await (await node.get_child("0:EURange")).write_value(ua.Range(*range))

    async def set(self, name, value, stamp_s, status="Good", bits=0):
        node_id, kind = self.held[name]
        code = ua.StatusCode(getattr(ua.StatusCodes, status) + bits)
        stamp = datetime.fromtimestamp(stamp_s, UTC)
        data = ua.DataValue(self.variant(value, kind), code, SourceTimestamp=stamp)
        await self.server.write_attribute_value(node_id, data)

    async def ask(self, **event):
        asked = next(self.numbers)
        self.waiting[asked] = answer = asyncio.get_running_loop().create_future()
        tell(event | {"asked": asked})
        status, outputs = await asyncio.shield(answer)
        return ua.StatusCode(status), outputs

    async def write(self, parameters, user=None):
        (item,) = parameters.NodesToWrite
        is_native = self.writable.get(item.NodeId, "") is None or (user and user.role == UserRole.Admin)
        if is_native or item.AttributeId != ua.AttributeIds.Value or item.NodeId.NamespaceIndex == 0:
            return await self.own_write(parameters, user or User(role=UserRole.Admin))
        if item.NodeId not in self.writable:
            return [ua.StatusCode(ua.StatusCodes.BadNotWritable)]
        sent = item.Value
        decorated = bool(sent.SourceTimestamp or sent.ServerTimestamp)
        name, kind = self.writable[item.NodeId], sent.Value.VariantType.name
        return [(await self.ask(name=name, value=sent.Value.Value, type=kind, decorated=decorated))[0]]

    async def answer(self, asked, status, outputs):
        self.waiting.pop(asked).set_result((status, outputs))

    async def sessions(self):
        return [s.session_timeout for s in self.server.iserver._external_sessions.values()]

    @property
    def subscriptions(self):
        return self.server.iserver.subscription_service.subscriptions

    async def monitored(self):
        return sum(len(s.monitored_item_srv._monitored_items) for s in self.subscriptions.values())

    async def mute(self):
        for subscription in self.subscriptions.values():
            subscription.monitored_item_srv.delete_all_monitored_items()

    async def drop_subscriptions(self):
        await self.server.iserver.subscription_service.delete_subscriptions(list(self.subscriptions))


async def main(plan):
    logging.disable()
    puppet = Puppet(plan)
    await puppet.start()
    tell({"result": "ready"})
    while line := await asyncio.to_thread(sys.stdin.readline):
        fields = json.loads(line)
        tell({"result": await getattr(puppet, fields.pop("order"))(**fields)})


if __name__ == "__main__":
    asyncio.run(main(json.loads(Path(sys.argv[1]).read_text())))
