import pytest

from tests.console.station.crashing import crash_and_recover

POINTS = {
    "inside the intent's transaction": (13, "approved"),
    "after the first write, before its answer is recorded": (16, "unknown"),
    "after both answers, before the read-back": (24, "sent"),
}


@pytest.mark.parametrize("where", POINTS)
async def test_a_killed_station_loses_no_fact_and_sends_nothing_again(tmp_path, where):
    point, state = POINTS[where]
    assert await crash_and_recover(tmp_path, seed=point, point=point) == state
