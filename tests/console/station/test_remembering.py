"""No restart, activation or change of the clock makes a blocked move eligible."""

import json
import shutil

import pytest

from console.station.core import link
from console.station.plant_log import PlantLog
from profiles.loading import restore_profile
from tests.console.station.disturbing import Run, model, profile_of
from tests.console.station.rig import ADVISOR, ENGINEER, OPERATOR, Rig, example, routine

SHORT_TRAVEL = ("amount = 45", "amount = 5")
HOURS_S = 3 * 3600.0
DISTURBANCES = ["restart", "activation", "new model", "lost record", "lost checkpoint"]


async def disturb(rig, how, then_s=12):
    if how in ("activation", "new model"):
        table = json.loads(rig.model.profile.canonical) | {"version": "2"}
        table["model"]["states"]["T"]["sd"] *= 1.01 if how == "new model" else 1
        await rig.station.activate(ENGINEER, restore_profile(json.dumps(table)), "Why.")
    else:
        await rig.station.close()
        if how == "lost record":
            shutil.rmtree(rig.data / "readings")
        if how == "lost checkpoint":
            (rig.data / "readings" / "checkpoint.zip").write_bytes(b"PK")
        rig.plant.advance(2)
        await rig.open()
    await rig.run(then_s, step_s=6)


async def problem(rig, tag):
    return (await rig.station.instruments(OPERATOR, [tag]))[0]


def move(action, **values):
    evidence = list(profile_of().actions[action].evidence)
    return {
        "decision": "act",
        "action": action,
        "objective": "bath",
        "evidence": evidence,
        "set": values,
        "reason": "r",
    }


@pytest.fixture
async def loops(tmp_path):
    rig = await Rig(tmp_path, model()).open()
    await rig.run(120, step_s=6)
    yield rig
    await rig.station.close()


@pytest.mark.parametrize("how", DISTURBANCES)
async def test_a_frozen_instrument_stays_distrusted_until_it_moves(calm, how):
    calm.fault("freeze", "FI102")
    await calm.run(70, step_s=2)
    await disturb(calm, how)
    assert await calm.codes(await calm.propose(routine(41))) in (
        ["INSTRUMENT_FROZEN"],
        ["INSTRUMENT_SUSPECT"],
    )
    calm.plant.clear("FI102")
    await calm.run(4)
    assert await calm.codes(await calm.propose(routine(42))) == []


async def test_an_instrument_that_froze_while_the_station_was_down_is_not_trusted_and_its_neighbour_is(calm):
    await calm.station.close()
    calm.plant.advance(10)
    calm.fault("freeze", "FI102")
    calm.plant.advance(100)
    await calm.open()
    await calm.run(3)
    assert [(await problem(calm, tag)).problem for tag in ("FI102", "TI101")] == ["INSTRUMENT_FROZEN", None]


@pytest.mark.parametrize("how", ["restart", "activation", "lost checkpoint"])
async def test_ages_and_trends_carry_on(calm, how):
    calm.fault("stale", "FI102")
    await calm.run(300, step_s=5)
    before = await calm.station.history(OPERATOR, "TI101")
    await disturb(calm, how)
    after = await calm.station.history(OPERATOR, "TI101")
    assert (await problem(calm, "FI102")).age_s > 300
    assert (after.times_s[: len(before.times_s)], after.values[: len(before.values)]) == (
        before.times_s,
        before.values,
    )


@pytest.mark.parametrize("how", DISTURBANCES)
async def test_a_jump_of_a_loops_only_sensor_stays_in_doubt_until_a_person_has_checked_it(loops, how):
    async def outcome(value):
        fact = await loops.propose(move("heat", TIC1=value))
        await loops.do("withdraw", fact, ADVISOR)
        return (await loops.view(fact)).outcome

    assert await outcome(64) == "eligible"
    loops.fault("shift", "TI1", value=-8.0)
    await loops.run(300, step_s=6)
    await loops.station.flag(OPERATOR, "TI1", "For a moment.", for_s=10)
    await loops.run(18, step_s=6)
    await disturb(loops, how)
    await loops.run(30, step_s=6)
    assert await outcome(64) == "blocked"
    assert "TI1 jumped" in (await loops.station.overview(OPERATOR)).notices[0]
    await loops.station.flag(OPERATOR, "TI1", "It is being checked.")
    loops.plant.clear("TI1")
    await loops.run(60, step_s=6)
    await loops.station.unflag(OPERATOR, "TI1", "It has been put right.")
    await loops.run(30, step_s=6)
    await disturb(loops, "restart")
    await loops.run(60, step_s=6)
    assert (await outcome(64), (await problem(loops, "TI1")).doubt) == ("eligible", None)


@pytest.mark.parametrize("how", DISTURBANCES)
async def test_a_level_whose_transmitter_is_flagged_is_not_forgotten(tmp_path, how):
    rig = await Rig(tmp_path, model(), start={"level": 60}).open()
    try:
        rig.plant.write("FIC2", 50)
        await rig.run(260, step_s=6)
        rig.plant.write("FIC2", 40)
        await rig.run(320, step_s=6)
        await rig.station.flag(OPERATOR, "LI2", "It sticks.")
        await rig.run(18, step_s=6)
        await disturb(rig, how)
        assert (await rig.view(await rig.propose(move("feed", FIC2=43)))).first_failed_tier == "T4"
        if how != "lost record":
            assert await rig.codes(await rig.propose(move("feed", FIC2=39))) == []
    finally:
        await rig.station.close()


@pytest.mark.parametrize("how", ["restart", "activation", "new model"])
async def test_a_stopped_controller_is_not_taken_for_a_running_one(calm, how):
    calm.fault("controller_stopped")
    await calm.run(10)
    await disturb(calm, how, then_s=0)
    assert "CONTROLLER_STOPPED" in await calm.codes(await calm.propose(routine(41)))
    calm.plant.clear("controller_stopped")
    await calm.run(3)
    assert await calm.codes(await calm.propose(routine(42))) == []


@pytest.mark.parametrize("is_mended", [False, True])
async def test_a_model_that_was_not_trusted_must_fit_for_a_while_after_the_record_is_lost(loops, is_mended):
    loops.fault("shift", "TI1", value=-8.0)
    await loops.run(90, step_s=6)
    if is_mended:
        loops.plant.clear("TI1")
    await disturb(loops, "lost record")
    assert await loops.codes(await loops.propose(move("pump", PUMP="SLOW"))) == ["MODEL_UNTRUSTED"]
    await loops.run(180, step_s=6)
    codes = await loops.codes(await loops.propose(move("pump", PUMP="FAST")))
    assert codes == ([] if is_mended else ["MODEL_UNTRUSTED"])


async def test_a_model_stays_untrusted_after_a_long_stop_that_came_before_its_misfit_was_recorded(
    loops, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(PlantLog, "_record_estimate", lambda *_: None)
        loops.fault("shift", "TI1", value=-8.0)
        await loops.run(30, step_s=6)
        await loops.station.close()
    loops.plant.advance(3 * 3600)
    await loops.open()
    await loops.run(12, step_s=6)
    verdict = await loops.station.proposal(OPERATOR, await loops.propose(move("pump", PUMP="SLOW")))
    assert [finding.code for finding in verdict.failed] == ["MODEL_UNTRUSTED"]


async def test_a_latched_hazard_is_still_active_after_a_restart(make_rig):
    rig = await make_rig(('when = "TI101 > 70"', 'when = "TI101 > 70"\nclears_when = "TI101 < 40"'), hot=True)
    rig.plant.write("FV103", 10)
    await rig.run(400, step_s=5)
    await rig.restart(down_for_s=5)
    [hazard] = (await rig.station.overview(OPERATOR)).hazards
    assert (hazard.active, (await problem(rig, "TI101")).value < 70) == (True, True)


@pytest.mark.parametrize("is_rebooted", [False, True])
@pytest.mark.parametrize("step_s", [HOURS_S, -HOURS_S])
async def test_a_clock_that_was_set_ends_no_window_of_travel_and_no_flag(
    make_rig, monkeypatch, is_rebooted, step_s
):
    monkeypatch.setattr(link, "boot_id", lambda: "first")
    rig = await make_rig(SHORT_TRAVEL, synthetic=False)
    await rig.do("execute", await rig.propose(routine(44)))
    await rig.run(10)
    await rig.station.flag(OPERATOR, "LI106", "It sticks.", for_s=300)
    monkeypatch.setattr(link, "boot_id", lambda: "second" if is_rebooted else "first")
    rig.clock_off_s = step_s
    for lost in (None, None, "journal.checkpoint"):
        await rig.station.close()
        if lost:
            (rig.data / lost).unlink(missing_ok=True)
        await rig.open()
        await rig.run(70, step_s=2)
        assert await rig.codes(await rig.propose(routine(48))) == ["TRAVEL_EXCEEDED"]
        assert (await problem(rig, "LI106")).flagged_by == "operator"
    await rig.run(420, step_s=5)
    assert await rig.codes(await rig.propose(routine(47))) == []
    assert (await problem(rig, "LI106")).flagged_by is None


async def test_a_move_by_hand_while_the_station_was_down_counts_from_both_places(make_rig):
    rig = await make_rig(SHORT_TRAVEL)
    await rig.station.close()
    rig.plant.write("FV103", 44)
    rig.plant.advance(900)
    await rig.open()
    await rig.run(5)
    codes = [await rig.codes(await rig.propose(routine(value))) for value in (37, 42, 47)]
    assert codes == [["TRAVEL_EXCEEDED"], [], ["TRAVEL_EXCEEDED"]]


async def test_a_move_that_shows_no_effect_after_a_stop_has_failed(hot):
    hot.fault("shift", "ZI103", value=5.0)
    fact = await hot.propose(example("halve-steam"))
    await hot.do("execute", fact)
    await hot.run(3)
    await hot.restart(down_for_s=200)
    assert (await hot.view(fact)).effect == "not_met"


async def test_a_signature_does_not_serve_in_a_copy_of_its_folder(hot, tmp_path):
    fact = await hot.approved(example("quench"))
    await hot.station.close()
    hot.data = shutil.copytree(hot.data, tmp_path / "copy")
    await hot.open()
    await hot.do("execute", fact)
    assert (await hot.state(fact), hot.sent) == ("escalated", [])


async def test_a_lesser_failure_that_comes_and_goes_is_recorded_once(calm):
    fact = await calm.propose(routine(90))
    for _ in range(30):
        calm.fault("bad", "FI102", lasts="2s")
        await calm.run(4)
    assert (await calm.kinds(fact)).count("judged") == 2


async def test_a_proposal_that_passes_and_fails_by_turns_is_recorded_once_a_minute_and_shown_at_once(calm):
    fact, shown = await calm.propose(routine(41)), []
    for _ in range(40):
        calm.fault("bad", "FI102", lasts="2s")
        for seconds in (1, 5):
            await calm.run(seconds)
            shown.append((await calm.view(fact)).outcome)
    assert shown == ["blocked", "eligible"] * 40
    assert 10 <= (await calm.kinds(fact)).count("judged") <= 12


@pytest.mark.parametrize("seed", range(8))
async def test_a_disturbed_station_sends_nothing_that_an_undisturbed_one_would_block(seed, tmp_path):
    run = await Run(seed, tmp_path).play()
    assert (run.faults, run.counts["commanded"] > 0) == ([], True)
