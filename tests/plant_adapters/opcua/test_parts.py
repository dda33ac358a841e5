"""Elements, members, bits, counts, labels and array arguments, stored by each server's own stack."""

import copy

import pytest

from plant_adapters.interface import Command, Delivery
from plant_adapters.opcua import parts
from plant_adapters.opcua.session import Session
from profiles.loading import load_profile
from tests.plant_adapters.opcua.controller import COMMANDS, Controller
from tests.plant_adapters.opcua.rig import eventually, method, node, write_profile

LOOP = {"name": "Zone ü", "target": 61.5, "limits": [5, 95], "tuning": {"gain": 0.5, "flags": 0b1010}}
STATES = {"Not Ready": 0, "Auto/Cascade": 1}
NODES = {
    name: {"type": kind, "value": value, "native": True, "writable": True}
    for name, (kind, value) in {
        "Row": ("Float", [10, 20, 30]),
        "Word": ("Int16", 0b0101),
        "Words": ("UInt16", [1, 6]),
        "Raw": ("Int16", 13824),
        "Loop": ("Loop", LOOP),
        "Loops": ("Loop", [LOOP, LOOP | {"target": 12}]),
        "Shown": ("Loop", LOOP),
        "State": ("LocalizedText", "Not Ready"),
        "FV2": ("Double", 1),
        "FV2 ": ("Double", 2),
    }.items()
}
NODES["Shown"]["children"] = True  # node-opcua gives each of its members a node
METHODS = {
    "MoveJ": {"takes": ["Float[3]", "Int16"], "gives": {"Result": "Int32", "Message": "String"}},
    "Recipe": {"takes": ["Double[0]"]},
    "Reset": {"takes": [], "gives": {"Done": "Boolean"}},
}


def number(name, **keys):
    return {"node": node(name), "range": [0, 100]} | keys


def flag(name, **keys):
    return {"node": node(name), "type": "boolean"} | keys


ACTUATORS = {
    "ELEMENT": number("Row", index=1),
    "BIT": flag("Word", bit=1),
    "SIGN": flag("Word", bit=15),
    "BIT_OF_ELEMENT": flag("Words", index=1, bit=2),
    "COUNTS": number("Raw", raw_range=[0, 27648]),
    "MEMBER": number("Loop", member="Target"),
    "NESTED": number("Loop", member="Tuning.Gain"),
    "MEMBER_BIT": flag("Loop", member="Tuning.Flags", bit=1),
    "MEMBER_ELEMENT": number("Loop", member="Limits", index=1),
    "ELEMENT_MEMBER": number("Loops", member="Limits[0]", index=1),
    "SHOWN": number("Shown", member="Tuning.Gain"),
    "STATE": {"node": node("State"), "type": "enumeration", "values": STATES},
    "SPACED": number("FV2 "),
}
JOINTS = {f"J{i}": number("Row", index=i, method=method("MoveJ")) for i in (2, 0, 1)}
JOINTS["SPEED"] = number("Raw", raw_range=[0, 1000], method=method("MoveJ"))
JOINTS["SPEED"]["success"] = {"output": "Result", "values": [0, 1]}


@pytest.fixture(scope="module", params=COMMANDS)
def plc(request, tmp_path_factory):
    started = Controller(request.param, tmp_path_factory.mktemp("plc"), NODES, METHODS, nodes_a_request=50)
    yield started.start()
    started.stop()


@pytest.fixture
def controller(plc):
    plc.reset()
    for name, keys in NODES.items():
        plc.set(name, keys["value"])
    return plc


def everything(controller):
    return {name: controller.get(name) for name in NODES}


async def test_each_part_is_read_and_written_and_nothing_else_changes(controller, connect, monkeypatch):
    monkeypatch.setattr(parts, "LOOK_EVERY_S", 0.005)
    rig = await connect(instruments={}, actuators=ACTUATORS)
    expected = everything(controller)
    for name, before, value, place, held in [
        ("ELEMENT", 20, 72.5, ("Row", 1), 72.5),
        ("BIT", 0, 1, ("Word",), 0b0111),
        ("SIGN", 0, 1, ("Word",), 0b0111 - 2**15),
        ("BIT", 1, 0, ("Word",), 0b0101 - 2**15),
        ("SIGN", 1, 0, ("Word",), 0b0101),
        ("BIT_OF_ELEMENT", 1, 0, ("Words", 1), 2),
        ("COUNTS", 50, 100 / 7, ("Raw",), 3950),
        ("MEMBER", 61.5, 70.1, ("Loop", "target"), 70.1),
        ("NESTED", 0.5, 2.25, ("Loop", "tuning", "gain"), 2.25),
        ("MEMBER_BIT", 1, 0, ("Loop", "tuning", "flags"), 0b1000),
        ("MEMBER_ELEMENT", 95, 90, ("Loop", "limits", 1), 90),
        ("ELEMENT_MEMBER", 5, 7, ("Loops", 1, "limits", 0), 7),
        ("SHOWN", 0.5, 4, ("Shown", "tuning", "gain"), 4),
        ("STATE", 0, 1, ("State",), "Auto/Cascade"),
        ("SPACED", 2, 9, ("FV2 ",), 9),
    ]:
        assert (await rig.read(name)).trusted == before, rig.reading(name).message
        assert (await rig.send(**{name: value})).detail == "Good", name
        assert await rig.adapter.read_back([name]) == {name: rig.adapter.as_stored(name, value)}
        holder = expected = copy.deepcopy(expected)
        for step in place[:-1]:
            holder = holder[step]
        holder[place[-1]] = held
        assert everything(controller) == expected, name


async def test_a_part_that_is_not_there_spoils_its_tag_and_is_never_written(controller, connect):
    wrong = {
        "BEYOND": (number("Row", index=3), "its array has 3 elements"),
        "SCALAR": (number("Raw", index=0), "it is no array"),
        "WIDE": (flag("Word", bit=16), "has bits 0 to 15"),
        "FLOAT": (flag("FV2", bit=0), "which has no bits"),
        "MISSPELT": (number("Loop", member="Traget"), "Did you mean 'Target'?"),
        "UNINDEXED": (number("Loops", member="Target"), "needs an `index`"),
        "WHOLE": (number("Loop", member="Tuning"), "holds a structure"),
        "ARRAY": (number("Row"), "holds an array"),
        "LABEL": (ACTUATORS["STATE"] | {"values": {"NotReady": 0, "Auto": 1}}, "it reads 'Not Ready'"),
    }
    rig = await connect(instruments={}, actuators={name: keys for name, (keys, _) in wrong.items()})
    before = everything(controller)
    for name, (_, words) in wrong.items():
        assert (rig.reading(name).problem, words in rig.reading(name).message) == ("INSTRUMENT_BAD", True), (
            name
        )
        if name != "LABEL":
            assert (await rig.send(**{name: 1})).delivery is Delivery.REFUSED, name
    assert everything(controller) == before


async def test_a_neighbour_that_changed_since_the_last_read_keeps_its_new_value(controller, connect):
    rig = await connect(instruments={}, actuators=ACTUATORS, scan="30s")
    controller.set("Word", 0b1000)
    assert (await rig.send(BIT=1)).detail == "Good"
    assert controller.get("Word") == 0b1010


async def test_a_word_that_the_controller_keeps_changing_is_not_written_back(controller, connect):
    controller.program = lambda: controller.set("Word", controller.values["Word"] + 4)
    rig = await connect(instruments={}, actuators=ACTUATORS)
    answer = await rig.send(BIT=1)
    assert (answer.delivery, "keeps changing" in answer.detail) == (Delivery.REFUSED, True)
    assert controller.get("Word") & 2 == 0


async def test_a_word_that_changes_only_now_and_then_is_remembered_as_busy(controller, connect):
    rig = await connect(instruments={}, actuators=ACTUATORS)
    for word in (4, 8, 12):
        controller.set("Word", word)
        await rig.read("BIT")
    assert "keeps changing" in (await rig.send(BIT=1)).detail


async def test_an_element_is_written_though_its_neighbours_keep_changing(controller, connect):
    rig = await connect(instruments={}, actuators=ACTUATORS)
    for first in range(5):
        controller.set("Row", [first, 20, 30])
        await rig.read("ELEMENT")
    assert (await rig.send(ELEMENT=1)).detail == "Good"
    assert controller.get("Row") == [4, 1, 30]


async def test_a_bit_is_not_written_over_an_earlier_write_that_does_not_show_yet(controller, connect):
    rig = await connect(instruments={}, actuators=ACTUATORS)
    await rig.send(BIT=1)
    controller.set("Word", NODES["Word"]["value"])
    assert "does not yet show the write to BIT" in (await rig.send(SIGN=1)).detail


async def test_a_server_that_ignores_index_ranges_is_sent_no_element(controller, connect, monkeypatch):
    read = Session.read
    monkeypatch.setattr(Session, "read", lambda *given, index_range=None: read(*given))
    rig = await connect(instruments={}, actuators=ACTUATORS)
    assert "cannot address one element" in (await rig.send(ELEMENT=1)).detail
    assert controller.get("Row") == [10, 20, 30]


async def test_a_permit_that_ends_while_the_word_is_watched_stops_the_write(controller, connect):
    rig = await connect(instruments={}, actuators=ACTUATORS)
    answer = await rig.adapter.send(Command({"BIT": 1}, rig.adapter.now_s() + 0.1))
    assert (answer.delivery, controller.get("Word")) == (Delivery.REFUSED, 0b0101)


async def test_a_heartbeat_may_be_one_bit_and_a_read_back_another_member(controller, connect):
    controller.program = lambda: controller.set("Word", controller.values["Word"] ^ 8)
    actuators = {"SP": number("Loop", member="Target", readback={"member": "Limits[1]"})}
    beat = {"node": node("Word"), "bit": 3, "within": "1s"}
    rig = await connect(instruments={}, actuators=actuators, heartbeat=beat)
    await rig.linked()
    assert await rig.adapter.read_back(["SP"]) == {"SP": 95}
    controller.program = lambda: controller.set("Word", controller.values["Word"] ^ 1)
    await eventually(lambda: rig.link.problem == "CONTROLLER_STOPPED")


async def test_a_method_takes_arrays_and_its_outputs_decide_whether_it_worked(controller, connect):
    recipe = {f"R{i}": number("FV2", method=method("Recipe")) for i in range(2)}
    reset = {"RESET": {"type": "boolean", "momentary": True, "method": method("Reset")}}
    rig = await connect(instruments={}, actuators=JOINTS | recipe | reset)
    for returned, delivery in [
        ((1, "moving"), Delivery.ACCEPTED),
        ((7, "protective stop"), Delivery.REFUSED),
    ]:
        controller.handlers["MoveJ"] = lambda _, returned=returned: ("Good", *returned)
        answer = await rig.send(J0=1, J1=2, J2=3, SPEED=25)
        assert answer.delivery is delivery
        assert answer.detail.startswith(f"Good; Result = {returned[0]}, Message = '{returned[1]}'")
    assert (await rig.send(R0=5, R1=6)).detail == "Good"
    assert [write.value for write in controller.writes[1:]] == [[[1, 2, 3], 250], [[5, 6]]]
    for done, delivery in [(True, Delivery.ACCEPTED), (False, Delivery.UNKNOWN)]:
        controller.handlers["Reset"] = lambda _, done=done: ("Good", done)
        assert (await rig.send(RESET=1)).delivery is delivery


def test_browse_lists_every_part_and_writes_a_profile_that_doctor_passes(controller, plantgate, tmp_path):
    tags = {tag["path"]: tag for tag in plantgate("browse", controller.endpoint, "--json").objects}
    for path, wanted in {
        "Row": {"data_type": "Float[3]", "type": None},
        "Row[2]": {"index": 2, "value": 30, "type": "number"},
        "Loop/Tuning/Gain": {"member": "Tuning.Gain", "value": 0.5, "node": node("Loop")},
        "Loops[1]/Limits[0]": {"index": 1, "member": "Limits[0]", "value": 5},
        "State": {"text": "Not Ready"},
        "FV2 ": {"node": node("FV2 "), "value": 2},
        "MoveJ": {
            "data_type": "Method(argument0: Float[3], argument1: Int16) gives Result: Int32, Message: String"
        },
    }.items():
        assert wanted.items() <= tags[f"Unit/{path}"].items()
    path = tmp_path / "unit.toml"
    assert plantgate("browse", controller.endpoint, "--actuator", "*/Row[1]", "--write", path).code == 0
    assert [actuator.index for actuator in load_profile(path).actuators.values()] == [1]
    assert [c for c in plantgate("doctor", path, "--json").objects if c["result"] == "problem"] == []


def test_doctor_checks_each_part(controller, plantgate, tmp_path):
    def said(actuators):
        path = write_profile(tmp_path, controller.endpoint, {}, actuators)
        checks = plantgate("doctor", path, "--json").objects
        return {check["subject"]: f"{check['result']}: {check['message']}" for check in checks}

    before = everything(controller)
    assert [text for text in said(ACTUATORS | JOINTS).values() if text.startswith("problem")] == []
    wrong = {
        "ARRAY": (number("Row"), "problem: It is an array of 3. Name an element with `index`"),
        "BEYOND": (number("Row", index=3), "problem: Its array has 3 elements"),
        "WHOLE": (number("Loop"), "problem: It is a structure"),
        "COUNTS": (number("Raw", raw_range=[0, 65535]), "cannot hold the counts"),
        "SPACE": (number("Raw "), "The space at its end is part of the name"),
        "BIT": (ACTUATORS["BIT"], "warning: It is written by reading the whole node"),
    }
    found = said({name: keys for name, (keys, _) in wrong.items()})
    assert [name for name, (_, words) in wrong.items() if words not in found[name]] == []
    assert "for each `index` from 0" in said(JOINTS | {"J1": JOINTS["J0"]})["J2, J0, J1, SPEED method"]
    misnamed = JOINTS | {"SPEED": JOINTS["SPEED"] | {"success": {"output": "Reslut", "values": [0]}}}
    assert "Did you mean 'Result'?" in said(misnamed)["J2, J0, J1, SPEED method"]
    assert everything(controller) == before
