"""The past is checked against what the same station showed while it was the present."""

import asyncio
import random
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from console.historian import recorder
from console.records.refusals import Forbidden, NotFound, Unusable
from console.station.views import playback_recording
from tests.conftest import DATA
from tests.console.station.rig import (
    ADVISOR,
    ENGINEER,
    OPERATOR,
    SUPERVISOR,
    Rig,
    example,
    routine,
    tank_model,
)

OWN_VIEW = {"fact", "state", "effect", "outcome", "first_failed_tier", "title", "seen_by"}


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    """With many short files and key frames, so that a few minutes cross several of each."""
    monkeypatch.setattr(recorder, "SEGMENT_S", 70.0)
    monkeypatch.setattr(playback_recording, "SAMPLES_BETWEEN_KEY_FRAMES", 4000)
    rig = await Rig(tmp_path, tank_model()).open()
    yield rig
    await rig.station.close()


async def mark():
    """A time with nothing else in the same millisecond."""
    await asyncio.sleep(0.002)
    now = datetime.now(UTC)
    await asyncio.sleep(0.002)
    return now


async def picture(views):
    overview = await views.overview(OPERATOR)
    return {
        "head": overview.head,
        "version": overview.profile_version,
        "hazards": overview.hazards,
        "events": overview.events,
        "link": overview.link_problem,
        "distrusted": [(tag.name, tag.problem, tag.flagged_by) for tag in overview.distrusted],
        "proposals": [view.model_dump(include=OWN_VIEW) for view in overview.proposals],
        "tags": [(tag.name, tag.value, tag.problem) for tag in await views.instruments(OPERATOR)],
        "facts": await views.facts(OPERATOR, newest_first=True, limit=60),
        "receipts": [(r.proposal, r.fact, r.how) for r in await views.non_actions(OPERATOR)],
        "trend": (await views.history(OPERATOR, "TI101")).values,
    }, overview


async def test_every_moment_of_a_shift_is_shown_as_it_stood_also_after_a_restart(rig):
    seen = []

    async def look(after_s):
        await rig.run(after_s)
        seen.append((*await picture(rig.station), await mark()))

    await look(20)
    declined = await rig.propose(routine(41))
    await look(3)
    await rig.do("decline", declined)
    await rig.station.flag(OPERATOR, "TI104", "It looks odd.")
    await look(50)
    await rig.station.unflag(OPERATOR, "TI104", "It was checked.")
    rig.fault("stale", "LI106", lasts="60s")
    await look(40)
    rig.fault("change", "feed", value=20)
    for _ in range(6):
        await look(40)
    await rig.propose(example("too-big"))
    await look(1)
    rig.fault("link_lost", lasts="20s")
    await look(10)
    await rig.restart(down_for_s=30)
    await look(20)
    assert any(shown["hazards"] for shown, *_ in seen)
    assert any(shown["distrusted"] for shown, *_ in seen)
    for shown, overview, time in reversed(seen):
        again, past = await picture(await rig.station.playback.at(OPERATOR, time))
        assert again == shown
        assert past.now_s == pytest.approx(overview.now_s, abs=0.5)
        assert (past.playback.has_readings, past.model_problem is None) == (
            True,
            overview.model_problem is None,
        )
        assert [gauge.name for gauge in past.gauges] == [gauge.name for gauge in overview.gauges]
        assert [g.value for g in past.gauges] == pytest.approx([g.value for g in overview.gauges], rel=0.02)


async def test_a_facts_own_time_shows_it_and_nothing_later_and_offers_no_step(rig):
    await rig.run(15)
    fact = await rig.propose(routine(41))
    await mark()
    await rig.do("decline", fact)
    time = datetime.fromisoformat((await rig.station.fact(OPERATOR, fact)).fact.wall_time)
    past = await rig.station.playback.at(OPERATOR, time)
    view = await past.proposal(OPERATOR, fact)
    assert (view.state, view.verbs, [each.kind for each in view.timeline]) == (
        "open",
        (),
        ["proposed", "judged"],
    )
    assert "execute" in view.verbs_then
    assert (await past.forecast(OPERATOR, fact)).series[0].with_action
    assert (await past.explore(OPERATOR, fact)).safe_range["FV103"]
    assert await past.non_actions(OPERATOR) == []
    with pytest.raises(NotFound):
        await past.fact(OPERATOR, rig.station.head)


async def test_playback_shows_who_was_present_and_makes_nobody_so(rig):
    await rig.station.heartbeat(SUPERVISOR)
    await rig.run(2)
    time = await mark()
    await rig.station.leave(SUPERVISOR)
    past = await (await rig.station.playback.at(ENGINEER, time)).overview(ENGINEER)
    assert [person.name for person in past.present] == ["supervisor"]
    assert [person.name for person in (await rig.station.overview(OPERATOR)).present] == ["operator"]


async def test_a_time_outside_the_record_is_refused_with_its_bounds(rig):
    with pytest.raises(NotFound, match="The record begins at"):
        await rig.station.playback.at(OPERATOR, datetime.now(UTC) - timedelta(hours=1))
    with pytest.raises(Unusable, match="in the future"):
        await rig.station.playback.at(OPERATOR, datetime.now(UTC) + timedelta(minutes=1))


async def test_while_the_station_was_stopped_no_reading_passes_for_fresh(rig, monkeypatch):
    monkeypatch.setattr("console.station.views.past_plant.GAP_AFTER_S", -1.99)
    await rig.run(15)
    await rig.station.close()
    await asyncio.sleep(0.05)
    time = await mark()
    await rig.open()
    past = await (await rig.station.playback.at(OPERATOR, time)).overview(OPERATOR)
    assert (past.playback.has_readings, past.gauges) == (False, ())
    assert "not running" in past.link_message


async def test_without_readings_the_journal_still_shows_proposals_and_hazards(rig):
    rig.fault("change", "feed", value=20)
    await rig.run(300)
    fact = await rig.propose(example("too-big"))
    hazards, time = (await rig.station.overview(OPERATOR)).hazards, await mark()
    await rig.do("decline", fact)
    await rig.station.close()
    shutil.rmtree(rig.data / "readings")
    await rig.open()
    past = await (await rig.station.playback.at(OPERATOR, time)).overview(OPERATOR)
    assert [(view.fact, view.state) for view in past.proposals] == [(fact, "open")]
    assert [hazard.name for hazard in past.hazards] == [hazard.name for hazard in hazards] != []
    assert "No readings" in past.link_message


async def test_the_past_has_its_own_profile_but_shows_an_advisor_nothing_that_is_now_withheld(rig):
    await rig.run(15)
    time, version = await mark(), rig.station.profile.version
    edits = ("[actions.adjust_steam]", '[actions.adjust_steam]\nproposers = ["operator"]'), (version, "9.9.9")
    await rig.station.activate(ENGINEER, tank_model(*edits).profile, "People only.")
    fact = await rig.propose(routine(41), OPERATOR)
    await rig.run(2)
    later = await mark()
    assert (
        await (await rig.station.playback.at(OPERATOR, time)).overview(OPERATOR)
    ).profile_version == version
    with pytest.raises(Forbidden):
        await rig.station.playback.at(ADVISOR, time)
    past = await rig.station.playback.at(ADVISOR, later)
    assert (await past.overview(ADVISOR)).proposals == ()
    assert [view.fact for view in (await past.overview(OPERATOR)).proposals] == [fact]
    with pytest.raises(Forbidden):
        await past.proposal(ADVISOR, fact)


async def test_a_trend_older_than_memory_keeps_its_spike_and_its_gap(rig, monkeypatch):
    monkeypatch.setattr("console.station.core.trends.MAX_ROWS", 120)
    monkeypatch.setattr("console.station.core.trends.MIN_SPAN_S", 1.0)
    await rig.restart()
    await rig.run(100)
    rig.fault("shift", "FI102", value=9, lasts="2s")
    await rig.run(100)
    await rig.restart(down_for_s=4000)
    await rig.run(10)
    for decoded in (10**9, 0):
        monkeypatch.setattr("console.historian.trends.MAX_SAMPLES_DECODED", decoded)
        history = await rig.station.history(OPERATOR, "FI102", 30 * 86_400)
        values = [value for value in history.values if value is not None]
        assert max(values) - values[0] == pytest.approx(9, abs=2)
        assert None in history.values[5:]
        assert history.times_s == sorted(history.times_s)
        assert len(history.wall_times_s) == len(history.times_s)


async def test_a_journal_of_release_0_2_0_plays_back_at_each_of_its_facts(tmp_path):
    rig = Rig(shutil.copytree(DATA / "release_0_2_0", tmp_path / "data"), tank_model())
    rig.plant.advance(70)
    async with (await rig.open()).station as station:
        stored = await station.facts(OPERATOR, before=21)
        first = next(fact.fact for fact in stored if fact.kind == "profile_activated")
        shown = []
        for fact in stored[first - 1 :]:
            past = await station.playback.at(OPERATOR, datetime.fromisoformat(fact.wall_time))
            shown.append(await past.overview(OPERATOR))
            assert (shown[-1].head >= fact.fact, shown[-1].playback.has_readings) == (True, False)
    assert {overview.profile_version for overview in shown} == {"1.0.0", "1.1.0"}
    assert {view.fact: view.state for view in shown[-1].proposals}[13] == "unknown"


@pytest.mark.parametrize("seed", range(6))
async def test_a_damaged_record_gives_the_true_reading_or_says_that_it_has_none(rig, seed):
    dice, seen = random.Random(seed), []
    for _ in range(8):
        await rig.run(25)
        seen.append(((await rig.station.instruments(OPERATOR, ["TI101"]))[0].value, await mark()))
    await rig.run(5)
    for path in dice.sample(sorted((rig.data / "readings").glob("0*")), 3):
        content = path.read_bytes()
        cut = dice.randrange(len(content))
        path.write_bytes(content[:cut] + dice.choice([b"", dice.randbytes(40) + content[cut + 40 :]]))
    for value, time in seen:
        past = await rig.station.playback.at(OPERATOR, time)
        (shown,) = await past.instruments(OPERATOR, ["TI101"])
        assert shown.value == value or shown.problem
        assert (await past.overview(OPERATOR)).playback
        assert (await past.history(OPERATOR, "TI101", 1e7)).model_dump_json()
