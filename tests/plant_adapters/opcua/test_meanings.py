"""Units, ranges and labels that the server states, against those of the profile."""

import pytest

from plant_adapters.interface import Delivery
from plant_adapters.opcua import link
from tests.plant_adapters.opcua.rig import ACTUATORS, MODES, NODES, eventually, number, write_profile

SEMANTICS_CHANGED = 0x4000


@pytest.fixture(autouse=True)
def restored(controller):
    yield
    for name in ("TI1", "SP"):
        controller.order("describe", name=name, unit=NODES[name]["unit"], range=NODES[name]["range"])


async def test_a_tag_in_another_unit_or_with_other_numbers_is_bad_and_not_written(controller, connect):
    controller.order("describe", name="SP", unit="psi", range=[0, 100])
    instruments = {
        "SAME": number("TI1", unit="°C"),
        "OTHER": number("TI1", unit="degF"),
        "NONE": number("TI1"),
    }
    actuators = {
        "SP": ACTUATORS["SP"] | {"unit": "bar"},
        "Mode": ACTUATORS["Mode"] | {"values": MODES | {"CAS": 2}},
    }
    rig = await connect(instruments=instruments, actuators=actuators)
    assert rig.tag_problems == {"OTHER", "SP", "Mode"}
    assert rig.reading("SP").message == "SP is bad: the server gives its unit as psi, and the profile as bar."
    assert "numbers CAS as 4, and the profile as 2" in rig.reading("Mode").message
    assert [(await rig.send(**{name: 1})).delivery for name in actuators] == [Delivery.REFUSED] * 2
    assert controller.writes == []


def test_doctor_fails_a_setpoint_in_another_unit(controller, plantgate, tmp_path):
    controller.order("describe", name="SP", unit="psi", range=[0, 100])
    for unit, code in [("bar", 1), ("lbf/in²", 0)]:
        path = write_profile(tmp_path, controller.endpoint, {}, {"SP": ACTUATORS["SP"] | {"unit": unit}})
        assert plantgate("doctor", path).code == code


async def test_a_unit_that_changes_unannounced_is_seen_by_the_read_before_a_write(controller, connect):
    rig = await connect(instruments={}, actuators={"SP": ACTUATORS["SP"] | {"unit": "%"}}, scan="30s")
    controller.order("describe", name="SP", unit="bar", range=[0, 100])
    assert (await rig.read("SP")).problem == "INSTRUMENT_BAD"
    controller.order("describe", name="SP", unit="%", range=[0, 100])
    assert (await rig.read("SP")).trusted == 50


async def test_every_tag_is_checked_in_turn_even_where_the_profile_gives_no_unit(
    controller, connect, monkeypatch
):
    monkeypatch.setattr(link, "REBIND_EVERY_S", 0.1)
    counted = number("SP", raw_range=[0, 100], range=[0, 5], unit="m")
    rig = await connect(instruments={"TI1": number("TI1"), "COUNTED": counted}, actuators={})
    assert rig.tag_problems == set()
    controller.order("describe", name="TI1", unit="degF", range=[0, 150])
    controller.order("describe", name="SP", unit="%", range=[0, 200])
    await eventually(lambda: "changed its unit from degC to degF" in rig.reading("TI1").message)
    await eventually(lambda: "changed its range to 0 to 200" in rig.reading("COUNTED").message)


async def test_an_announced_change_is_doubted_at_once_and_then_checked(controller, connect, monkeypatch):
    monkeypatch.setattr(link, "REBIND_EVERY_S", 1e9)
    rig = await connect(instruments={"TI1": number("TI1", unit="degC")}, actuators={})
    controller.set("TI1", 61, bits=SEMANTICS_CHANGED)
    await eventually(lambda: rig.reading("TI1").problem == "INSTRUMENT_SUSPECT")
    controller.set("TI1", 62)
    await eventually(lambda: rig.reading("TI1").trusted == 62)
    controller.order("describe", name="TI1", unit="degF", range=[0, 150])
    controller.set("TI1", 99, bits=SEMANTICS_CHANGED)
    await eventually(lambda: rig.reading("TI1").problem == "INSTRUMENT_BAD")
    assert [sample for sample in rig.of("TI1") if sample.value == 99 and sample.quality == "good"] == []


async def test_an_actuator_at_its_limit_is_still_where_it_says(controller, connect):
    controller.set("SP", 100, bits=0x0600)
    assert (await connect()).reading("SP").trusted == 100
