import random

import pytest

from plant_adapters import stillness, wiring
from tests.plant_adapters.opcua.rig import eventually, number


@pytest.mark.parametrize("read_all_up_to", [1000, 0], ids=["polled", "changes only"])
async def test_a_noisy_signal_that_stops_dead_is_found_on_a_live_link(
    controller, connect, monkeypatch, read_all_up_to
):
    monkeypatch.setattr(wiring, "READ_ALL_UP_TO", read_all_up_to)
    monkeypatch.setattr(stillness, "LEAST_S", 1.0)
    chance, seen = random.Random(0), set()
    controller.program = lambda: controller.set("FI2", chance.gauss(30.0, 0.3))
    rig = await connect(instruments={"FI2": number("FI2", max_age="1500ms")}, actuators={})
    await eventually(lambda: seen.add(rig.reading("FI2").trusted) or len(seen) > 50, 30)
    controller.program = lambda: None
    await eventually(lambda: rig.reading("FI2").problem == "INSTRUMENT_FROZEN", 60)
    assert "until then it changed about every" in rig.reading("FI2").message
