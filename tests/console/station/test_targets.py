"""A temporary target changes ranking and advice and no limit; declined advice stays away."""

import pytest

from console.engineering.replay.replayer import Replayer
from console.engineering.replay.stored import StoredVerdicts
from console.journal.store import Journal
from console.records.refusals import Conflict, NotFound, Unusable
from tests.console.journal.test_survey import check_every_memory
from tests.console.station.rig import ADVISOR, ENGINEER, OPERATOR, Rig, example, routine, tank_model

TARGET = "product_temperature"


@pytest.fixture
async def calm(tmp_path):
    rig = await Rig(tmp_path, tank_model()).open()
    await rig.run(20)
    yield rig
    await rig.station.close()


@pytest.fixture
async def warm(tmp_path):
    """A person has opened the steam valve, so the tank is off its target and has no hazard."""
    rig = await Rig(tmp_path, tank_model(), start={"FV103": 46, "opening": 46, "T": 66}).open()
    await rig.run(30)
    yield rig
    await rig.station.close()


async def aim(rig, value, lasts_s=7200):
    return await rig.station.shift.set_target(OPERATOR, TARGET, value, lasts_s, "Grade B today.")


async def band(rig):
    gauges = (await rig.station.overview(OPERATOR)).gauges
    return {gauge.name: (gauge.min, gauge.max) for gauge in gauges}


async def test_it_turns_the_ranking_outlasts_a_restart_ends_on_time_and_replays(calm):
    up, down = await calm.propose(routine(46)), await calm.propose(routine(39))

    async def best():
        return next(view.fact for view in (await calm.station.overview(OPERATOR)).proposals if view.rank == 1)

    assert await best() == down
    await aim(calm, 66, lasts_s=100)
    assert await best() == up
    await calm.restart(down_for_s=5)
    await calm.run(30, step_s=2)
    assert await best() == up
    assert await band(calm) == {"tank_temperature": (None, 90), TARGET: (63, 69)}
    assert (await calm.station.way_forward(ADVISOR)).proposal["set"]["FV103"] > 43
    await calm.station.dry_run(ADVISOR, routine(45))
    check_every_memory(calm.data)
    await calm.run(70, step_s=2)
    assert await best() == down
    assert [fact.summary for fact in await calm.facts("target_ended")] == [
        f"The temporary target for {TARGET} has ended. Its time is up."
    ]
    with Journal.open(calm.data, read_only=True) as journal:
        replayer = Replayer()
        replayed = [replayer.replay(each) for each in StoredVerdicts(journal)]
    assert any(each.stored.snapshot.targets for each in replayed)
    assert [each.differences for each in replayed if each.differences] == []


async def test_a_move_that_breaches_a_limit_stays_blocked_whatever_the_target(calm):
    fact = await calm.propose(routine(70))
    codes = await calm.codes(fact)
    await aim(calm, 89)
    assert await calm.codes(fact) == codes != []


@pytest.mark.parametrize(
    ("value", "lasts_s", "words"),
    [
        (90, 60, "below 90"),
        (-5, 60, "range of TI101"),
        (float("nan"), 60, "finite"),
        (62, 0, "needs an end"),
        (62, 8 * 86400, "next 7 days"),
    ],
)
async def test_a_target_outside_the_envelope_or_without_an_end_is_refused(calm, value, lasts_s, words):
    head = calm.station.head
    with pytest.raises(Unusable, match=words):
        await aim(calm, value, lasts_s)
    assert calm.station.head == head


async def test_a_limit_on_the_same_quantity_in_another_unit_bounds_it_too(tmp_path):
    kelvin = ('of = "T"\nunit = "degC"\nmax = 90', 'of = "T + 273"\nunit = "K"\nmax = 363')
    rig = await Rig(tmp_path, tank_model(kelvin)).open()
    async with rig.station:
        with pytest.raises(Unusable, match="tank_temperature"):
            await aim(rig, 91)
        await aim(rig, 89)


async def test_it_ends_early_by_hand_or_under_a_profile_that_rules_it_out(calm):
    shift = calm.station.shift
    with pytest.raises(NotFound, match=TARGET):
        await shift.set_target(OPERATOR, "product_temp", 62, 60, "Why not.")
    with pytest.raises(Conflict):
        await shift.end_target(OPERATOR, TARGET, "Done.")
    await aim(calm, 66)
    await shift.end_target(OPERATOR, TARGET, "The batch is done.")
    assert (await band(calm))[TARGET] == (57, 63)
    await aim(calm, 85)
    await calm.station.activate(ENGINEER, tank_model(("max = 90", "max = 80")).profile, "Tighter.")
    await calm.run(1)
    assert (await band(calm))[TARGET] == (57, 63)


async def test_declined_advice_stays_away_at_a_like_size_until_the_target_changes(warm):
    first = await warm.propose((await warm.station.way_forward(ADVISOR)).proposal)
    await warm.do("decline", first)
    await warm.run(3900, step_s=30)
    await warm.restart()
    await warm.run(10)
    again, other_way, own = [
        await warm.propose(routine(steam), actor)
        for steam, actor in ((42, ADVISOR), (47, ADVISOR), (43, OPERATOR))
    ]
    assert (await warm.view(again)).repeat_of == first
    assert await warm.listed() == [other_way, own]
    assert (await warm.station.way_forward(ADVISOR)).proposal is None
    assert (await warm.station.way_forward(OPERATOR)).proposal is not None
    assert [(each.fact, each.by) for each in warm.station.declined(ADVISOR)] == [(first, "operator")]

    await aim(warm, 55)
    await warm.run(2)
    assert (await warm.station.way_forward(ADVISOR)).proposal is not None
    assert await warm.propose(routine(41)) in await warm.listed()
    assert again not in await warm.listed()


async def test_declined_advice_may_return_once_the_plant_is_further_off(warm):
    await warm.do("decline", await warm.propose(routine(40)))
    await warm.run(60, step_s=5)
    assert await warm.facts("grounds_changed") == []
    warm.fault("change", "feed", value=44.5, over="5min")
    await warm.run(1200, step_s=10)
    [changed] = await warm.facts("grounds_changed")
    assert "further off target" in changed.summary
    assert await warm.facts("missed_opportunity") == []  # it is still 20 degC inside its limit
    assert warm.station.declined(ADVISOR) == []


async def test_a_changed_response_to_a_hazard_is_never_held_back(tmp_path):
    rig = await Rig(tmp_path, tank_model(), start={"T": 72, "feed": 25}).open()
    async with rig.station:
        await rig.run(20)
        await rig.do("decline", await rig.propose(example("halve-steam")))
        assert await rig.propose(example("halve-steam", set={"FV103": 22})) in await rig.listed()
