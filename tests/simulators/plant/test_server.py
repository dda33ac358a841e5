import asyncio
import math
import socket

import pytest
import pytest_asyncio
from asyncua import Client, ua

from plant_adapters.interface import Command, Delivery, Quality
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.errors import InputError
from profiles.schema.simulation import Fault
from simulators.plant.plant import SimulatedPlant
from simulators.plant.server import PlantServer

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_server(mixer):
    async with PlantServer(SimulatedPlant(mixer, spread=0)) as server:
        yield server, server.plant.save()


@pytest_asyncio.fixture(loop_scope="module")
async def server(shared_server):
    server, fresh = shared_server
    server.plant.restore(fresh)
    server.speed = 1
    await server.publish()
    return server


@pytest_asyncio.fixture(loop_scope="module")
async def adapter(server):
    adapter = OpcUaAdapter(server.plant.profile, server.endpoint)
    await adapter.start()
    await until_link(adapter, is_up=True)
    yield adapter
    await adapter.close()


async def until_link(adapter, *, is_up):
    async with asyncio.timeout(60):
        while ((await adapter.read_now(["TI1"])).link_problem is None) != is_up:
            await asyncio.sleep(0.05)


async def test_every_tag_is_served_under_the_profiles_own_node(server, adapter):
    server.plant.inject(Fault(kind="stale", target="PI1"))
    server.plant.inject(Fault(kind="bad", target="LI1"))
    server.plant.advance(1)
    await server.publish()
    scan = await adapter.read_now(server.plant.profile.tags)
    samples = {sample.tag: sample for sample in scan.samples}
    assert adapter.synthetic
    assert scan.heartbeat is not None
    assert samples.keys() == server.plant.profile.tags.keys()
    assert [samples[t].value for t in ("TI1", "LAB", "MODE", "HOT", "Y")] == pytest.approx(
        [40, 40, 3, 0, 2], abs=1
    )
    assert (samples["PI1"].quality, samples["LI1"].quality) == (Quality.STALE, Quality.BAD)


async def test_a_late_result_comes_with_the_time_of_its_sample(server, adapter):
    server.plant.advance(30)
    await server.publish()
    results = []
    async with asyncio.timeout(60):
        while not results:
            results = [s for s in (await adapter.read_now(["LAB"])).samples if s.sampled_s is not None]
    assert 59 <= results[0].at_s - results[0].sampled_s <= 120


@pytest.mark.parametrize("values", [{"HEAT": 55.5}, {"GRADE": 2}, {"X": 7, "Y": 8}, {"Z": 3, "W": 4}])
async def test_a_write_or_method_call_reaches_the_plant_and_reads_back(server, adapter, values):
    assert (await adapter.send(Command(values))).delivery == Delivery.ACCEPTED
    assert await adapter.read_back(values) == values
    assert {tag: server.plant.truth()[tag] for tag in values} == values


async def test_a_stuck_valve_shows_only_at_its_read_back_node(server, adapter):
    server.plant.inject(Fault(kind="stuck", target="RAMP"))
    assert (await adapter.send(Command({"RAMP": 50}))).delivery == Delivery.ACCEPTED
    server.plant.advance(30)
    await server.publish()
    assert await adapter.read_back(["RAMP"]) == {"RAMP": 0}


async def test_an_instrument_outside_the_model_follows_the_valve_that_it_reads_back(server, adapter):
    await adapter.send(Command({"VALVE": 70}))
    server.plant.advance(1)
    await server.publish()
    assert await adapter.read_back(["VALVE"]) == {"VALVE": 70}


async def test_an_unanswered_write_is_unknown(server, adapter):
    server.plant.inject(Fault(kind="no_answer", target="HEAT"))
    assert (await adapter.send(Command({"HEAT": 50}))).delivery == Delivery.UNKNOWN
    await until_link(adapter, is_up=True)
    assert await adapter.read_back(["HEAT"]) == {"HEAT": 40}


async def test_a_lost_link_drops_clients_until_it_is_back(server, adapter):
    server.plant.inject(Fault(kind="link_lost"))
    await until_link(adapter, is_up=False)
    server.plant.clear("link_lost")
    await until_link(adapter, is_up=True)
    assert await adapter.read_back(["HEAT"]) == {"HEAT": 40}


@pytest.mark.parametrize(
    ("name", "value", "status"),
    [
        ("Heat", ua.Variant(math.nan), "BadOutOfRange"),
        ("Heat", ua.Variant(100.5), "BadOutOfRange"),
        ("Heat", ua.Variant("50"), "BadTypeMismatch"),
        ("Heat", ua.Variant([50.0]), "BadTypeMismatch"),
        ("TI1", ua.Variant(50.0), "BadNotWritable"),
        ("Missing", ua.Variant(50.0), "BadNodeIdUnknown"),
    ],
)
async def test_a_bad_write_is_refused_and_changes_nothing(server, name, value, status):
    async with Client(server.endpoint) as client:
        node = client.get_node(ua.NodeId(name, await client.get_namespace_index("urn:test:mixer")))
        with pytest.raises(ua.UaStatusCodeError, match=status):
            await node.write_value(value)
    assert server.plant.inputs["heat"] == 40


async def test_a_paused_plant_stands_still_and_a_running_one_does_not(server):
    server.speed = 0
    paused_s = server.plant.now_s
    await server.run_for(0.3)
    assert server.plant.now_s == paused_s
    server.speed = 500
    async with asyncio.timeout(60):
        while server.plant.now_s < paused_s + 100:
            await server.run_for(0.05)


async def test_a_port_in_use_is_one_clear_message(plant):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        async with PlantServer(plant, port=taken.getsockname()[1]):
            pass
