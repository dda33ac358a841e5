import pytest

from console.records.refusals import Conflict, Forbidden, NotFound
from tests.console.station.rig import ADVISOR, OPERATOR, RELIEF, example, routine


async def test_a_flag_blocks_at_once_and_outlasts_a_restart(calm):
    fact = await calm.propose(routine(41))
    await calm.station.flag(OPERATOR, "FI102", "The impulse line is plugged.")
    assert await calm.codes(fact) == ["INSTRUMENT_SUSPECT"]
    await calm.restart()
    [view] = await calm.station.instruments(RELIEF, problems_only=True)
    assert (view.name, view.flagged_by, view.blocks) == ("FI102", "operator", ("adjust_steam",))
    assert "plugged" in view.message
    await calm.station.unflag(RELIEF, "FI102", "Blown through.")
    assert await calm.station.instruments(RELIEF, problems_only=True) == []


async def test_a_flag_can_expire_and_only_a_person_sets_one(calm):
    await calm.station.flag(OPERATOR, "FI102", "Being calibrated.", for_s=5)
    await calm.run(5)
    with pytest.raises(Conflict, match="not flagged"):
        await calm.station.unflag(OPERATOR, "FI102", "Done.")
    with pytest.raises(Forbidden):
        await calm.station.flag(ADVISOR, "FI102", "It disagrees with me.")
    with pytest.raises(NotFound, match="FI102"):
        await calm.station.flag(OPERATOR, "FI-102", "A slip.")


async def test_a_lost_link_is_one_line(calm):
    calm.fault("link_lost")
    await calm.run(20)
    overview = await calm.station.overview(OPERATOR)
    assert (overview.link_problem, overview.distrusted) == ("LINK_LOST", ())
    assert {view.problem for view in await calm.station.instruments(OPERATOR)} == {"LINK_LOST"}


async def test_a_hazard_shows_its_fallback_while_nothing_is_eligible(hot):
    await hot.propose(example("too-little"))
    [hazard] = (await hot.station.overview(OPERATOR)).hazards
    assert hazard.nothing_eligible
    assert "SOP-12" in hazard.fallback
    await hot.propose(example("halve-steam"))
    assert not (await hot.station.overview(OPERATOR)).hazards[0].nothing_eligible


async def test_history_has_gaps_where_a_reading_was_distrusted_and_marks_moves(calm):
    calm.fault("bad", "TI104", lasts="5s")
    await calm.do("execute", await calm.propose(routine(41)))
    await calm.run(10)
    history = await calm.station.history(OPERATOR, "TI104", span_s=12)
    assert history.times_s == list(range(13, 26))
    assert 4 <= history.values.count(None) <= 5
    assert [words for _, words in history.moves] == ["FV103 → 41 %"]


async def test_a_forecast_shows_the_move_beside_no_action(hot):
    forecast = await hot.station.forecast(OPERATOR, await hot.propose(example("halve-steam")))
    series = forecast.series[0]
    assert series.with_action.high[-1] < series.max < series.no_action.middle[-1]
    assert (await hot.station.forecast(OPERATOR)).series[0].with_action is None


async def test_the_journal_is_searched_as_plain_text(calm):
    fact = await calm.propose(routine(41))
    declined = await calm.station.verb(OPERATOR, fact, "decline", "100% sure; it's fine_")
    for text, found in (("100% IT'S", [declined]), ("1%sure", []), ("f_ne", []), ("' OR 1=1 --", [])):
        assert [view.fact for view in await calm.station.facts(OPERATOR, text=text)] == found
    newest = await calm.station.facts(OPERATOR, proposal=fact, newest_first=True, limit=2)
    assert [view.kind for view in newest] == ["receipt", "declined"]


async def test_any_fact_leads_to_its_verdict_readings_and_signature(hot):
    fact = await hot.approved(example("quench"))
    detail = await hot.station.fact(OPERATOR, await hot.do("execute", fact))
    assert detail.verdict["outcome"] == "eligible"
    assert next(r.value for r in detail.readings if r.name == "TI101") > 70
    assert "approved" in [view.kind for view in detail.related]
    assert (await hot.station.fact(OPERATOR, fact)).verdict["outcome"] == "needs_approval"
    assert all(view.synthetic for view in detail.related)


async def test_readings_that_have_yet_to_be_polled_raise_no_false_alarm(calm):
    calm.plant.advance(30)
    await calm.station.step()
    calm.adapter.now_s = lambda: calm.plant.now_s + 30  # a fast plant's clock runs on between two cycles
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("console.station.core.plant.POLL_STANDS_FOR_S", 3600)
        assert (await calm.station.overview(OPERATOR)).link_problem is None
        patch.setattr("console.station.core.plant.POLL_STANDS_FOR_S", 0)
        assert (await calm.station.overview(OPERATOR)).link_problem == "CONTROLLER_STOPPED"
