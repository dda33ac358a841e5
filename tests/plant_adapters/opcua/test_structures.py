"""The less usual kinds of value, against asyncua's own encoding of them."""

import pytest
from asyncua import Server, ua
from asyncua.common.structures104 import new_enum, new_struct, new_struct_field

from plant_adapters.opcua.access import load_access
from plant_adapters.opcua.browsing import browse
from plant_adapters.opcua.session import Session
from profiles.schema.connection import Connection
from tests.plant_adapters.opcua.controller import NAMESPACE, free_port
from tests.plant_adapters.opcua.rig import node, watching, write_profile

TYPES = ua.VariantType


def number(name, **keys):
    return {"node": node(name), "range": [0, 100]} | keys


@pytest.fixture
async def served(monkeypatch):
    # asyncua keeps a server's classes for the whole process, where they would decode other servers' values.
    for registry in ("extension_objects_by_typeid", "extension_objects_by_datatype", "enums_by_datatype"):
        monkeypatch.setattr(ua.uatypes, registry, kept := dict(getattr(ua, registry)))
        monkeypatch.setattr(ua, registry, kept)
    url, server = f"opc.tcp://127.0.0.1:{free_port()}", Server()
    await server.init()
    server.set_endpoint(url)
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    own = await server.register_namespace(NAMESPACE)
    phase = await new_enum(server, own, "BatchPhase", ["Idle", "Mixing"])
    either = [new_struct_field("Mass", TYPES.Float), new_struct_field("Count", TYPES.Int16)]
    amount, _ = await new_struct(server, own, "BatchAmount", either, is_union=True)
    fields = [new_struct_field(name, TYPES.Double, optional=True) for name in ("Low", "High")]
    fields += [new_struct_field("Phase", phase), new_struct_field("Amount", amount)]
    await new_struct(server, own, "BatchStep", fields)
    await server.load_data_type_definitions()
    step = ua.BatchStep(High=80.0, Phase=ua.BatchPhase(1))
    step.Amount.Count = 7
    values = {"Step": step, "Bytes": b"\x01\x02\x03", "Grid": [[1.0, 2.0], [3.0, 4.0]], "Alarms": 2}
    nodes = {}
    for name, value in values.items():  # Step is declared as any structure, so its value must show its type
        declared = ua.NodeId(ua.ObjectIds.Structure) if name == "Step" else None
        nodes[name] = await server.nodes.objects.add_variable(
            ua.NodeId(name, own), name, value, datatype=declared
        )
        await nodes[name].set_writable()
    await nodes["Alarms"].add_property(
        ua.NodeId("Names", own), "0:OptionSetValues", [ua.LocalizedText(t) for t in ("Low", "High")]
    )
    async with server:
        yield url, nodes


async def test_optional_members_unions_enumerations_and_bytes(served, tmp_path):
    url, nodes = served
    actuators = {name: number("Step", member=name) for name in ("Low", "High", "Amount.Count", "Amount.Mass")}
    actuators["Phase"] = {
        "node": node("Step"),
        "member": "Phase",
        "type": "enumeration",
        "values": {"I": 0, "M": 1},
    }
    actuators |= {"Byte": number("Bytes", index=1), "Cell": number("Grid", index=1)}
    async with watching(write_profile(tmp_path, url, {}, actuators)) as rig:
        assert [rig.reading(name).trusted for name in actuators] == [None, 80, 7, None, 1, 2, None]
        answers = [(await rig.send(**{name: 0})).delivery for name in actuators]
    assert [answer == "accepted" for answer in answers] == [False, True, True, False, True, True, False]
    step = await nodes["Step"].read_value()
    assert (step.Low, step.High, step.Amount.Count, step.Phase) == (None, 0, 0, 0)
    assert [await nodes[name].read_value() for name in ("Bytes", "Grid")] == [
        b"\x01\x00\x03",
        [[1, 2], [3, 4]],
    ]


async def test_browse_names_a_words_bits_and_a_members_labels(served, tmp_path):
    access = load_access(Connection(security="none", timeout="20s"), tmp_path, served[0])
    async with Session.open(access) as session:
        tags = {"/".join(tag.path): tag for tag in (await browse(session)).tags}
    assert (tags["Alarms/High"].bit, tags["Alarms/High"].value, tags["Alarms/Low"].value) == (1, 1, 0)
    assert (tags["Step/Phase"].values, tags["Grid"].type) == ({"Idle": 0, "Mixing": 1}, None)
