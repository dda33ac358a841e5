"""What `doctor` and the station say of a model that is too slow for its scan."""

import asyncio
import threading
from concurrent.futures import Future

import pytest

from console.engineering import keeping_up
from console.station.core import tracker
from console.station.views import forecast_cache
from simulators.twin.model import Model
from tests.stations import TANK, rig


@pytest.mark.parametrize(("share", "result"), [(0.1, "ok"), (0.8, "warning"), (3, "problem")])
def test_doctor_compares_the_cost_of_a_scan_with_the_scan(tank, monkeypatch, share, result):
    model, scan_s = Model(tank), tank.connection.scan
    assert keeping_up.scan_cost_s(model) >= 0
    monkeypatch.setattr(keeping_up, "scan_cost_s", lambda _: share * scan_s)
    check = keeping_up.check_keeping_up(model)
    assert check.result == result
    assert (f'scan = "{2 * share * scan_s:g}s"' in check.message) == (result != "ok")


async def test_the_station_says_so_while_estimates_come_late_and_goes_on_answering(tmp_path, monkeypatch):
    async with rig(TANK, tmp_path) as station:

        async def is_told():
            return any("cannot keep up" in notice for notice in (await station.operator.overview()).notices)

        assert not await is_told()
        plant, clock, held = station.station._plant, [0.0], []
        monkeypatch.setattr(tracker, "uptime_s", lambda: clock[0])
        prompt, plant.tracker.submit = plant.tracker.submit, lambda work: held.append(work) or Future()
        plant.tracker.estimated(plant.observed(), None)
        clock[0] += 60
        assert await is_told()
        plant.tracker.submit = prompt
        held.pop()()
        assert not await is_told()  # one late estimate is not a pattern
        plant.tracker.submit = lambda work: clock.append(clock.pop() + 5) or prompt(work)
        await station.run(60, 10)
        assert await is_told()
        plant.tracker.submit = prompt
        await station.run(60, 10)
        assert not await is_told()


async def test_the_overview_does_not_wait_for_a_stalled_estimator(tmp_path, monkeypatch):
    monkeypatch.setattr(forecast_cache, "LONGEST_WAIT_S", 0.05)
    async with rig(TANK, tmp_path, lockstep=False) as station:
        released = threading.Event()
        station.station._plant.tracker.submit(lambda: released.wait(60))
        try:
            await station.run(2)
            held = await station.operator.overview()
        finally:
            released.set()
        assert (held.gauges, held.model_problem) == ((), "It is still being worked out.")
        async with asyncio.timeout(60):
            while not (await station.operator.overview()).gauges:
                await asyncio.sleep(0.05)
