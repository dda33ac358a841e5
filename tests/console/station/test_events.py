"""Trips, limit crossings and failures are recorded once each, in the order that they began."""

import pytest

from console.journal.checkpoint import FILE_NAME
from console.records.facts import EVENT_KINDS
from console.records.refusals import Conflict, Forbidden
from tests.console.journal.test_survey import check_every_memory
from tests.console.station.rig import ADVISOR, ENGINEER, OPERATOR, RELIEF, Rig, tank_model

TRIP = """
[instruments.XS110]
description = "Tank trip"
type = "boolean"
trip = true
initial = false
"""
UNMEASURED = ('of = "T"\nunit = "degC"\nmax = 90', 'of = "T + 273"\nunit = "K"\nmax = 338')


def limited_at(bound):
    return "max = 90", f"max = {bound}"


async def kinds(rig):
    return [fact.kind for fact in await rig.facts(*EVENT_KINDS)]


async def events(rig):
    return (await rig.station.overview(OPERATOR, proposals=False)).events


async def test_a_calm_plant_has_no_event_across_a_restart(tmp_path):
    rig = await Rig(tmp_path, tank_model(extra=TRIP)).open()
    await rig.run(30)
    await rig.restart(down_for_s=600)
    async with rig.station:
        await rig.run(30)
        assert await kinds(rig) == []


@pytest.mark.parametrize("limit", [limited_at(65), UNMEASURED])
async def test_a_crossing_a_trip_and_their_ends_are_neither_lost_nor_doubled_by_restarts(tmp_path, limit):
    rig = await Rig(tmp_path, tank_model(limit, extra=TRIP)).open()
    await rig.run(10)
    rig.plant.write("FV103", 60)
    while rig.plant.truth()["T"] < 66:
        await rig.run(4, step_s=2)
    await rig.run(12, step_s=2)
    await rig.restart()
    rig.fault("change", "XS110", value=1)
    await rig.restart(down_for_s=5)
    await rig.run(20, step_s=2)
    assert await kinds(rig) == ["limit_crossed", "tripped"]
    assert [(e.names, e.active) for e in await events(rig)] == [
        (("tank_temperature",), True),
        (("XS110",), True),
    ]

    await rig.station.shift.acknowledge(OPERATOR, rig.station.head)
    rig.plant.write("FV103", 30)
    rig.fault("change", "XS110", value=0)
    await rig.station.close()
    (tmp_path / FILE_NAME).unlink()
    await rig.open()
    async with rig.station:
        assert all(event.acknowledged for event in await events(rig))
        await rig.run(600, step_s=5)
        assert (await kinds(rig))[2:] == ["acknowledged", "trip_reset", "limit_regained"]
        assert await events(rig) == ()
        check_every_memory(tmp_path)


@pytest.mark.parametrize("above_sd", [-1, 0, 1, 2])
async def test_a_noisy_reading_at_its_limit_does_not_chatter(tmp_path, above_sd):
    limit = f'[envelope.valve]\nof = "opening"\nmax = {40 + 0.1 * above_sd}'  # ZI103 has 0.1 of noise
    rig = await Rig(tmp_path, tank_model(extra=limit)).open()
    async with rig.station:
        await rig.run(900, step_s=2)
        found = await kinds(rig)
    assert 1 <= found.count("limit_crossed") <= (1 if above_sd < 2 else 3)


async def test_an_instrument_that_keeps_failing_soon_stays_failed(tmp_path):
    rig = await Rig(tmp_path, tank_model()).open()
    async with rig.station:
        for _ in range(12):
            rig.fault("bad", "LI106", lasts="10s")
            await rig.run(40, step_s=2)
        assert (await kinds(rig)).count("instrument_failed") == 3
        await rig.run(60, step_s=2)
        assert (await kinds(rig))[-1] == "instrument_restored"


async def test_tags_that_fail_together_are_one_event_and_a_flag_or_a_lost_link_adds_none(tmp_path):
    rig = await Rig(tmp_path, tank_model()).open()
    async with rig.station as station:
        await station.flag(OPERATOR, "TI104", "It is being calibrated.")
        rig.fault("bad", "LI106")
        rig.fault("bad", "ZI103")
        await rig.run(10)
        rig.fault("link_lost", lasts="30s")
        await rig.run(50)
        assert await kinds(rig) == ["instrument_failed", "link_lost", "link_restored"]
        failed, lost = await events(rig)
        assert (set(failed.names), failed.active, lost.active) == ({"LI106", "ZI103"}, True, False)


async def test_the_first_out_is_the_first_to_begin_and_not_the_first_recorded(tmp_path):
    rig = await Rig(tmp_path, tank_model(extra=TRIP)).open()
    async with rig.station:
        rig.fault("bad", "LI106", lasts="10s")
        await rig.run(2)
        rig.fault("change", "XS110", value=1)
        await rig.run(6)
        assert await kinds(rig) == ["tripped", "instrument_failed"]
        assert [event.topic for event in await events(rig)] == ["instrument", "trip"]
        await rig.station.shift.acknowledge(OPERATOR, rig.station.head)
        await rig.run(20)
        assert [(event.topic, event.first_out) for event in await events(rig)] == [("trip", "LI106 failed")]


async def test_an_acknowledgement_is_the_crews_and_covers_only_what_they_saw(tmp_path):
    rig = await Rig(tmp_path, tank_model(extra=TRIP)).open()
    async with rig.station as station:
        rig.fault("bad", "LI106")
        await rig.run(6)
        seen = station.head
        rig.fault("change", "XS110", value=1)
        await rig.run(2)
        for outsider in (ADVISOR, ENGINEER):
            with pytest.raises(Forbidden):
                await station.shift.acknowledge(outsider, seen)
        await station.shift.acknowledge(OPERATOR, seen)
        with pytest.raises(Conflict):
            await station.shift.acknowledge(RELIEF, seen)
        assert [event.acknowledged for event in await events(rig)] == [True, False]


async def test_an_event_that_a_full_disk_held_up_is_recorded_once_there_is_room(tmp_path):
    rig = await Rig(tmp_path, tank_model(extra=TRIP)).open()
    async with rig.station:
        await rig.run(3)
        with rig.full_disk():
            rig.fault("change", "XS110", value=1, lasts="4s")
            await rig.run(15)
        await rig.run(10)
        assert await kinds(rig) == ["tripped", "trip_reset"]
