"""The adapter on our own simulated plant, whose clock it follows."""

import asyncio
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plant_adapters.health import HealthMonitor
from plant_adapters.opcua.adapter import OpcUaAdapter
from plant_adapters.opcua.clock import PlantClock
from simulators.plant.plant import SimulatedPlant
from simulators.plant.server import PlantServer
from simulators.twin.model import Model
from tests.conftest import DATA
from tests.plant_adapters.opcua.rig import eventually, watching


@pytest.fixture(scope="module")
def model(tank):
    return Model(tank)


async def test_the_clock_follows_a_simulation_as_it_hurries_and_pauses_with_no_false_alarm(model):
    async with (
        PlantServer(SimulatedPlant(model), speed=0) as server,
        watching(DATA / "heated_tank.toml", server.endpoint) as rig,
    ):
        assert (rig.adapter.synthetic, rig.adapter.speed, rig.link.problem) == (True, 0, None)
        began_s, plant_began_s = rig.adapter.now_s(), server.plant.now_s
        server.speed = 300
        await eventually(lambda: rig.adapter.now_s() > began_s + 200)
        server.speed = 0
        await eventually(lambda: rig.adapter.speed == 0)
        assert rig.adapter.now_s() - began_s == pytest.approx(server.plant.now_s - plant_began_s, abs=2)
        await rig.send(FV103=30)
        await eventually(lambda: rig.reading("FV103").trusted == 30)
        assert (rig.link_history, rig.tag_problems) == ([None], set())


async def test_a_late_poll_of_a_hurried_simulation_ages_no_reading(tank, model):
    async with PlantServer(SimulatedPlant(model), speed=300) as server:
        adapter, health = OpcUaAdapter(tank, server.endpoint), HealthMonitor(tank)
        await adapter.start()
        while (scan := await adapter.poll()).link_problem:
            await asyncio.sleep(0.05)
        health.update(await adapter.read_now(["FV103"]))
        later_s = server.plant.now_s + 100
        await eventually(lambda: server.plant.now_s > later_s)
        assert {health.reading(tag, adapter.now_s()).problem for tag in tank.tags} == {None}
        health.update(await adapter.read_now(["FV103"]))
        assert adapter.now_s() > scan.at_s + 90
        assert {health.reading(tag, adapter.now_s()).problem for tag in tank.tags} == {None}
        await adapter.close()


async def test_the_clock_runs_on_while_the_link_is_lost_and_through_a_restart(model):
    server = await PlantServer(SimulatedPlant(model), speed=100).__aenter__()
    async with watching(DATA / "heated_tank.toml", server.endpoint) as rig:
        await server.__aexit__()
        await eventually(lambda: rig.link.problem == "LINK_LOST")
        await eventually(lambda: rig.reading("TI101").age_s > 30, within_s=20)
        async with PlantServer(SimulatedPlant(model), port=server.port, speed=10):
            await rig.linked()
            await rig.proofs("TI101", 3)
            times = [sample.at_s for sample in rig.samples]
            assert (times, rig.reading("TI101").problem) == (sorted(times), None)
            assert times[-1] > times[-3 * len(model.profile.tags)]


def test_the_clock_ignores_a_jump_in_the_time_of_day(monkeypatch):
    clock = PlantClock(lead_s=1)
    before_s = clock.now_s()
    monkeypatch.setattr(time, "time", lambda: before_s - 86400)
    assert before_s < clock.now_s() < before_s + 60


@given(st.lists(st.none() | st.tuples(st.floats(0, 4e9), st.floats(0, 1000))))
def test_the_clock_never_goes_back(reports):
    clock, times = PlantClock(lead_s=1), []
    for report in reports:
        clock.follow(*report) if report else clock.run_on()
        times.append(clock.now_s())
    assert times == sorted(times)
