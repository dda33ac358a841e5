"""The simulated server, for a profile whose tags are elements, members, bits and counts."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plant_adapters.interface import Command, Delivery
from plant_adapters.opcua.adapter import OpcUaAdapter
from plant_adapters.opcua.doctor import examine
from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import load_profile, parse_profile
from profiles.schema.parts import Scale
from profiles.schema.simulation import Fault
from simulators.plant.plant import SimulatedPlant
from simulators.plant.server import PlantServer
from simulators.twin.model import Model

PACKER = Path(__file__).with_name("packer.toml")
MOVES = [
    {"FEED": 100 / 7},
    {"MODE": 2},
    {"HORN": 1},
    {"BELT": 7},
    {"HEAT_1": 210},
    {"X": 1, "Y": 2},
    {"HORN": 0},
]


async def test_each_part_is_served_and_a_write_moves_only_its_own():
    profile = load_profile(PACKER)
    async with PlantServer(SimulatedPlant(Model(profile), spread=0)) as server:
        plant, adapter = server.plant, OpcUaAdapter(profile, server.endpoint)
        assert [c async for c in examine(profile, server.endpoint) if c.result == "problem"] == []
        await adapter.start()
        try:
            for values in MOVES:
                before = {name: plant.truth()[name] for name in profile.actuators}
                assert (await adapter.send(Command(values))).delivery is Delivery.ACCEPTED
                stored = {name: adapter.as_stored(name, value) for name, value in values.items()}
                assert {name: plant.truth()[name] for name in before} == before | stored
                assert await adapter.read_back(values) == stored
            plant.inject(Fault(kind="bad", target="ZONE_1"))
            plant.inject(Fault(kind="stuck", target="BELT"))
            await adapter.send(Command({"BELT": 1}))
            plant.advance(2)
            await server.publish()
            assert await adapter.read_back(["BELT", "HEAT_1"]) == {"BELT": 7, "HEAT_1": 210}
            read = {sample.tag: sample.value for sample in (await adapter.read_now(profile.tags)).samples}
            assert (read["LEVEL"], read["JAMMED"], str(read["ZONE_1"])) == (
                pytest.approx(40, abs=3),
                1,
                "nan",
            )
        finally:
            await adapter.close()


@pytest.mark.parametrize(("old", "new"), [('member = "Actual"', ""), ("index = 2", "index = 2000000")])
async def test_a_node_that_cannot_be_served_is_named(old, new):
    profile = parse_profile(Document("packer", PACKER.read_text().replace(old, new)))
    with pytest.raises(InputError, match="nsu=urn:test:packer;s="):
        async with PlantServer(SimulatedPlant(Model(profile), spread=0)):
            pass


@given(st.integers(-27648, 27648), st.floats(-1e4, 1e4), st.floats(0.01, 1e4), st.booleans())
def test_every_count_is_reached_again_from_the_value_that_it_stands_for(count, low, span, reverse):
    scale = Scale((27648.0, -27648.0) if reverse else (-27648.0, 27648.0), (low, low + span))
    assert round(scale.to_count(scale.to_value(count))) == count
    assert [scale.to_value(end) for end in scale.counts] == list(scale.values)
