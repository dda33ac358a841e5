"""Is a reading current? Each test runs against asyncua and against node-opcua."""

import time

import pytest

from plant_adapters import wiring
from plant_adapters.opcua import sampling
from tests.plant_adapters.opcua.rig import MODES, eventually, node, number

HEARTBEAT = {"node": node("Beat"), "within": "1s"}


async def test_each_status_and_value_gives_its_problem(controller, connect):
    rig = await connect()
    cases = [
        (25, {"status": "BadSensorFailure"}, "INSTRUMENT_BAD"),
        (None, {}, "INSTRUMENT_BAD"),
        ("NaN", {}, "INSTRUMENT_BAD"),
        ("Infinity", {}, "INSTRUMENT_BAD"),
        (102.5, {}, "INSTRUMENT_BAD"),
        (101.5, {}, None),
        (25, {"status": "UncertainLastUsableValue"}, "INSTRUMENT_STALE"),
        (25, {"status": "UncertainLastUsableValue", "bits": 0x0480}, "INSTRUMENT_STALE"),
        (25, {"status": "UncertainNoCommunicationLastUsableValue"}, "INSTRUMENT_STALE"),
        (25, {"status": "UncertainSensorNotAccurate"}, "INSTRUMENT_SUSPECT"),
        (25, {"status": "GoodLocalOverride"}, "INSTRUMENT_SUSPECT"),
        (25, {"status": "GoodFaultStateActive"}, "INSTRUMENT_SUSPECT"),
        (25, {"bits": 0x0500}, "INSTRUMENT_SUSPECT"),
        (25, {"bits": 0x0600}, "INSTRUMENT_SUSPECT"),
        (25, {"bits": 0x0700}, "INSTRUMENT_SUSPECT"),
        (25, {"bits": 0x0480}, None),
    ]
    for value, status, problem in cases:
        controller.set("FI2", value, **status)
        assert (await rig.read("FI2")).problem == problem, (value, status)
    assert rig.tag_problems == {"FI2"}


async def test_a_missing_or_mistyped_node_spoils_only_its_own_tag(connect):
    spoiled = {
        "GONE": number("Nothing"),
        "ELSEWHERE": number("TI1", node="nsu=urn:example:nowhere;s=TI1"),
        "GARBLED": number("TI1", node="TI1"),
        "TEXT": number("Note"),
        "FLAG": number("Run"),
    }
    labelled = {"node": node("Note"), "type": "enumeration", "values": MODES}
    rig = await connect(instruments=spoiled | {"TI1": number("TI1"), "LABELLED": labelled})
    assert rig.tag_problems == spoiled.keys()
    assert {rig.reading(tag).problem for tag in spoiled} == {"INSTRUMENT_BAD"}
    assert rig.reading("GONE").message == "GONE is bad: the server has no such node."
    assert (rig.reading("TI1").trusted, rig.reading("LABELLED").trusted) == (60, MODES["AUTO"])
    assert not rig.adapter.synthetic


async def test_a_steady_value_and_a_wrong_clock_raise_no_alarm(controller, connect, monkeypatch):
    monkeypatch.setattr(sampling, "REPEAT_AFTER_S", 0.3)
    controller.set("TI1", 60, stamp_s=time.time() - 3 * 365 * 86400)
    controller.clock_error_s = 5 * 3600
    controller.program = lambda: controller.set("FI2", 25)
    rig = await connect(instruments={"TI1": number("TI1"), "FI2": number("FI2", stamped=True)})
    await rig.proofs("TI1", 8)
    await rig.proofs("FI2", 1)
    assert rig.tag_problems == set()
    assert all(abs(rig.of(tag)[-1].at_s - time.time()) < 60 for tag in ("TI1", "FI2"))
    assert 2 <= sum(sample.is_new for sample in rig.of("TI1")) < len(rig.of("TI1"))


async def test_a_stamped_tag_is_stale_while_its_stamp_stands_still(controller, connect):
    rig = await connect(instruments={"FI2": number("FI2", stamped=True, max_age="500ms")})
    await eventually(lambda: rig.reading("FI2").problem == "INSTRUMENT_STALE")
    controller.program = lambda: controller.set("FI2", 25)
    await eventually(lambda: rig.reading("FI2").problem is None)


async def test_a_value_that_never_changes_is_frozen(connect):
    rig = await connect(instruments={"FI2": number("FI2", frozen_after="300ms")})
    await eventually(lambda: rig.reading("FI2").problem == "INSTRUMENT_FROZEN")


async def test_a_stopped_controller_that_serves_good_values_is_called_stopped(controller, connect):
    rig = await connect(heartbeat=HEARTBEAT)
    await rig.linked()
    controller.running = False
    await eventually(lambda: rig.reading("TI1").problem == "CONTROLLER_STOPPED")
    assert rig.tag_problems == set()
    controller.running = True
    await rig.linked()


async def test_a_controller_that_is_stopped_when_we_connect_is_never_trusted(controller, connect):
    controller.running = False
    rig = await connect(heartbeat=HEARTBEAT | {"within": "300ms"})
    await rig.proofs("TI1", 2)
    assert rig.link_history == ["CONTROLLER_STOPPED"]


async def test_a_heartbeat_that_wraps_raises_nothing(controller, connect):
    controller.set("Beat", 32760)
    rig = await connect(heartbeat=HEARTBEAT | {"within": "20s"})
    await eventually(lambda: controller.values["Beat"] < 0)
    before = (await rig.adapter.read_now([])).heartbeat
    await rig.proofs("TI1", 3)
    assert (await rig.adapter.read_now([])).heartbeat > before
    assert rig.link_history == [None]


@pytest.mark.parametrize("read_all_up_to", [1000, 0], ids=["small plant", "large plant"])
async def test_a_frozen_subscription_is_put_right_by_read(controller, connect, monkeypatch, read_all_up_to):
    monkeypatch.setattr(wiring, "READ_ALL_UP_TO", read_all_up_to)
    rig = await connect(instruments={"FI2": number("FI2", max_age="1500ms")}, actuators={})
    assert controller.order("monitored") == 1
    controller.order("mute")
    controller.set("FI2", 31)
    await eventually(lambda: rig.reading("FI2").trusted == 31)


async def test_in_a_large_plant_a_change_arrives_without_a_read(controller, connect, monkeypatch):
    monkeypatch.setattr(wiring, "READ_ALL_UP_TO", 0)
    rig = await connect(instruments={"FI2": number("FI2", max_age="1h")})
    controller.set("FI2", 31)
    await eventually(lambda: rig.reading("FI2").trusted == 31)


async def test_an_analyser_result_is_new_only_once(controller, connect, monkeypatch):
    monkeypatch.setattr(sampling, "REPEAT_AFTER_S", 0)
    controller.program = lambda: controller.set("Lab", controller.values["Lab"])
    rig = await connect(instruments={"LAB": number("Lab", period="10min")})
    await rig.proofs("LAB", 3)
    controller.program = lambda: controller.set("Lab", 96)
    await eventually(lambda: rig.reading("LAB").trusted == 96)
    await rig.proofs("LAB", 3)
    assert [sample.value for sample in rig.of("LAB") if sample.is_new] == [95, 96]


async def test_a_late_result_carries_the_time_of_its_sample(controller, connect):
    sampled_at = {"node": node("LabTime"), "ago": "1h"}
    rig = await connect(instruments={"LAB": number("Lab", sampled_at=sampled_at)})
    await rig.proofs("LAB", 2)
    controller.set("LabTime", time.time() - 1800)
    await rig.proofs("LAB", 5)
    _, again = [sample for sample in rig.of("LAB") if sample.is_new]
    assert again.value == 95
    assert again.at_s - again.sampled_s == pytest.approx(1800, abs=30)
