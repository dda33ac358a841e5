import copy

import pytest
import tomlkit

from plant_adapters.opcua.adapter import OpcUaAdapter
from plant_adapters.wiring import differences, wiring_of
from profiles.documents import Document
from profiles.loading import parse_profile

MOVE = {"object": "ns=2;s=Arm", "node": "ns=2;s=Move"}
TABLE = {
    "format": 1,
    "name": "rig",
    "version": "1",
    "connection": {"endpoint": "opc.tcp://127.0.0.1:4841", "security": "none"},
    "instruments": {"TI": {"node": "ns=2;s=TI", "range": [0, 100], "unit": "degC"}},
    "actuators": {
        "PUMP": {"node": "ns=2;s=Pump", "type": "enumeration", "values": {"SLOW": 1, "FAST": 2}},
        "FV": {"node": "ns=2;s=FV", "range": [0, 100], "raw_range": [0, 27648]},
        "X": {"range": [0, 1], "method": MOVE},
        "Y": {"range": [0, 1], "method": MOVE},
    },
}


def profile_with(changes):
    table = copy.deepcopy(TABLE)
    for dotted, value in changes.items():
        *path, key = dotted.split(".")
        place = table
        for step in path:
            place = place[step]
        place[key] = value
    return parse_profile(Document("rig.toml", tomlkit.dumps(table)))


def changed(changes):
    return differences(wiring_of(profile_with({})), wiring_of(profile_with(changes)))


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("actuators.PUMP.values", {"SLOW": 2, "FAST": 1}, ["PUMP"]),
        ("actuators.FV.range", [0, 50], ["FV"]),
        ("actuators.FV.index", 1, ["FV"]),
        ("actuators.FV.readback", {"member": "Position"}, ["FV"]),
        ("instruments.TI.unit", "degF", ["TI"]),
        ("instruments.TI.timed_within", "5ms", ["TI"]),
        ("instruments.TI.max_age", "1s", ["how often the plant is read"]),
        ("instruments.FI", {"range": [0, 1]}, ["FI"]),
        ("connection.policy", "Aes256Sha256RsaPss", ["[connection]"]),
        ("actuators", dict(reversed(TABLE["actuators"].items())), ["Y", "X"]),
    ],
)
def test_a_change_to_how_the_plant_is_reached_is_named(key, value, named):
    assert changed({key: value}) == named


def test_what_no_adapter_reads_changes_no_wiring():
    changes = {"version": "2", "connection.permit_lasts": "3s", "actuators.FV.readback": {"tolerance": 1}}
    keys = {"description": "Outlet", "noise": 1, "range": [0, 200], "max_age": "30s", "frozen_after": "1h"}
    changes |= {f"instruments.TI.{key}": value for key, value in keys.items()}
    assert wiring_of(profile_with(changes)) == wiring_of(profile_with({}))
    assert changed(changes) == changed({"instruments": {}}) == []


def test_every_spelling_of_one_server_has_one_identity():
    hosts = ("127.0.0.1:4840", "localhost", "LOCALHOST:4840/path", "[::1]:4840", "127.0.0.2:4840")
    found = {OpcUaAdapter(profile_with({}), f"opc.tcp://{host}").identities for host in hosts}
    assert found == {("localhost:4840",)}
    assert OpcUaAdapter(profile_with({})).identities == ("localhost:4841",)


def test_targets_are_the_same_exactly_when_two_writes_could_collide():
    def target(node, **part):
        return wiring_of(profile_with({"actuators.A": {"node": node, "type": "boolean"} | part})).targets["A"]

    assert target("nsu=urn:a b;i=07") == target(" nsu=urn:a%20b; i=7 ")
    assert target("ns=2;s=Word", bit=1) == target("ns=2;s=Word", bit=2)
    assert target("ns=2;s=Row", index=1) != target("ns=2;s=Row", index=2)
    assert target("ns=2;s=FV2") != target("ns=2;s=FV2 ")
