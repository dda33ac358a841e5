"""Writes and method calls. The controller refuses any write that carries a timestamp."""

import asyncio
import struct
import threading

import pytest

from plant_adapters.interface import Answer, Command, Delivery
from plant_adapters.opcua import channel
from tests.plant_adapters.opcua.controller import Write
from tests.plant_adapters.opcua.rig import ACTUATORS, eventually, method, node, watching, write_profile
from tests.plant_adapters.opcua.wire import Wire


async def test_each_node_is_written_bare_and_in_its_own_type(controller, connect):
    rig = await connect()
    moves = {"SP": 72.3, "Count": -7.0, "Run": 1.0, "Mode": 4.0}
    for name, value in moves.items():
        assert await rig.send(**{name: value}) == Answer(Delivery.ACCEPTED, "Good")
    assert controller.writes == [
        Write("SP", pytest.approx(72.3), "Float", False),
        Write("Count", -7, "Int16", False),
        Write("Run", True, "Boolean", False),
        Write("Mode", 4, "Int32", False),
    ]
    assert await rig.adapter.read_back(moves) == moves
    assert (await rig.read("SP")).trusted == 72.3


async def test_a_write_carries_no_status(controller, connect):
    async with Wire(controller.port) as wire:
        rig = await connect(wire.endpoint)
        await rig.send(SP=72.3)
        await rig.adapter.close()
    value_alone, float_type = 1, 10
    assert struct.pack("<BBf", value_alone, float_type, 72.3) in wire.sent


async def test_a_value_is_compared_at_the_precision_of_its_node(connect):
    rig = await connect()
    await rig.send(SP=100 / 3)
    assert (await rig.adapter.read_back(["SP"]))["SP"] == rig.adapter.as_stored("SP", 100 / 3) != 100 / 3


async def test_a_value_that_does_not_fit_its_node_is_never_sent(controller, connect):
    rig = await connect()
    for name, value in [("Count", 32768), ("Count", 1.5), ("SP", 1e39), ("SP", float("nan")), ("Run", 2)]:
        assert rig.adapter.as_stored(name, value) is None
        answer = await rig.send(**{name: value})
        assert (answer.delivery, "does not fit" in answer.detail) == (Delivery.REFUSED, True)
    assert (await rig.send(TI1=5)).delivery is Delivery.REFUSED
    assert (await rig.send(SP=5, Count=5)).delivery is Delivery.REFUSED
    assert controller.writes == []


async def test_the_status_of_a_write_is_kept_and_only_a_clear_refusal_counts_as_one(controller, connect):
    rig = await connect()
    for status, delivery in [
        ("GoodClamped", Delivery.ACCEPTED),
        ("GoodCompletesAsynchronously", Delivery.UNKNOWN),
        ("BadOutOfRange", Delivery.REFUSED),
        ("BadUserAccessDenied", Delivery.REFUSED),
        ("Bad", Delivery.UNKNOWN),
        ("BadOutOfService", Delivery.UNKNOWN),
        ("BadTimeout", Delivery.UNKNOWN),
        ("BadCommunicationError", Delivery.UNKNOWN),
    ]:
        controller.handlers["SP"] = lambda _, status=status: status
        assert await rig.send(SP=70) == Answer(delivery, status)


async def test_a_bad_code_that_has_no_name_is_unknown_and_keeps_its_number(servers, tmp_path):
    controller = servers("asyncua")
    controller.handlers["SP"] = lambda value: controller.set("SP", value) or 0x8FEE0000
    async with watching(write_profile(tmp_path, controller.endpoint)) as rig:
        assert await rig.send(SP=70) == Answer(Delivery.UNKNOWN, "Bad 0x8FEE0000")


async def test_a_command_is_refused_once_it_has_expired_or_on_another_session(controller, connect):
    rig = await connect()
    scan = await rig.adapter.read_now(["SP"])
    for late in ({"expires_s": scan.at_s - 0.001}, {"session": scan.session + 1}):
        assert (await rig.adapter.send(Command({"SP": 70}, **late))).delivery is Delivery.REFUSED
    assert controller.writes == []
    assert (await rig.adapter.send(Command({"SP": 70}, scan.at_s + 60, scan.session))).detail == "Good"


async def test_a_read_only_or_missing_node_refuses_its_own_write(connect):
    spoiled = {"FI2": {"node": node("FI2"), "range": [0, 9]}, "GONE": {"node": node("No"), "range": [0, 9]}}
    rig = await connect(instruments={}, actuators=ACTUATORS | spoiled)
    assert [(await rig.send(**{name: 1.0})).delivery for name in ("FI2", "GONE", "SP")] == [
        Delivery.REFUSED,
        Delivery.REFUSED,
        Delivery.ACCEPTED,
    ]
    assert await rig.adapter.read_back(["GONE", "SP"]) == {"GONE": None, "SP": 1}


async def test_a_separate_read_back_is_read_apart_from_the_written_node(controller, connect):
    rig = await connect(actuators={"SP": ACTUATORS["SP"] | {"readback": {"node": node("WorkingSP")}}})
    await rig.send(SP=70)
    controller.set("WorkingSP", 55)
    assert ((await rig.read("SP")).trusted, await rig.adapter.read_back(["SP"])) == (70, {"SP": 55})
    controller.set("WorkingSP", 70, status="UncertainLastUsableValue")
    assert await rig.adapter.read_back(["SP"]) == {"SP": None}


async def test_a_write_that_is_answered_late_is_unknown_and_never_sent_again(controller, connect):
    released = threading.Event()
    controller.handlers["SP"] = lambda value: released.wait(60) and controller.set("SP", value)
    rig = await connect(timeout="1500ms")
    await rig.linked()
    assert (await rig.send(SP=70)).delivery is Delivery.UNKNOWN
    released.set()
    await eventually(lambda: rig.reading("SP").trusted == 70)
    await rig.proofs("SP", 2)
    assert len(controller.writes) == 1


async def test_nothing_is_sent_or_queued_while_the_link_is_lost(controller, connect):
    async with Wire(controller.port) as wire:
        rig = await connect(wire.endpoint, instruments={}, actuators={"SP": ACTUATORS["SP"]}, timeout="1s")
        await rig.linked()
        wire.flowing.clear()
        await eventually(lambda: rig.link.problem)
        assert (await rig.send(SP=70)).delivery is Delivery.REFUSED
        assert await rig.adapter.read_back(["SP"]) == {"SP": None}
        wire.flowing.set()
        await rig.linked()
        await rig.adapter.close()
    assert controller.writes == []


async def test_a_write_in_flight_when_the_link_closes_is_unknown(controller, connect, monkeypatch):
    monkeypatch.setattr(channel, "CLOSE_WITHIN_S", 0.2)
    released = threading.Event()
    controller.handlers["SP"] = lambda _: released.wait(60) and "Good"
    async with Wire(controller.port) as wire:
        rig = await connect(wire.endpoint)
        sending = asyncio.create_task(rig.send(SP=70))
        await eventually(lambda: controller.writes)
        wire.answering = False
        released.set()
        await rig.adapter.close()
        assert (await sending).delivery is Delivery.UNKNOWN


async def test_a_method_takes_its_actuators_in_the_profiles_order_and_its_own_types(controller, connect):
    rig = await connect()
    assert (await rig.send(Tool=2, X=0.5)).delivery is Delivery.ACCEPTED
    assert (await rig.send(Home=1)).delivery is Delivery.ACCEPTED
    assert [(write.name, write.value) for write in controller.writes] == [("Move", [0.5, 2]), ("Home", [])]
    assert rig.reading("Home").trusted == 0
    controller.handlers["Home"] = lambda _: "BadInvalidState"
    assert await rig.send(Home=1) == Answer(Delivery.REFUSED, "BadInvalidState")


async def test_a_method_is_not_called_with_the_wrong_arguments(controller, connect):
    rig = await connect(actuators=ACTUATORS | {"SP": ACTUATORS["SP"] | {"method": method("Missing")}})
    for values in ({"X": 0.5}, {"X": 0.5, "Tool": 1.5}, {"Home": 0}, {"SP": 1}):
        assert (await rig.send(**values)).delivery is Delivery.REFUSED
    assert controller.writes == []
