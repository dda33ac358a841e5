import math

import pytest

from console.journal.store import Journal
from console.judging.evaluator import Judge
from console.records.refusals import Conflict, Forbidden, NotFound, Unusable
from console.records.snapshot import Snapshot
from profiles.loading import restore_profile
from tests.console.station.rig import ADVISOR, ENGINEER, OPERATOR, SUPERVISOR, example, routine


async def test_proposals_have_verdicts_at_once_and_the_eligible_are_ranked(hot):
    names = ("trim-steam", "halve-steam", "quench", "short-horizon", "wrong-cause", "too-big", "too-little")
    numbers = [await hot.propose(example(name)) for name in names]
    views = [await hot.view(number) for number in numbers]
    assert [view.rank for view in views] == [2, 1, None, None, None, None, None]
    assert [view.first_failed_tier for view in views] == [None, None, "T3", "T0", "T2", "T3", "T4"]
    assert {view.state for view in views} == {"open"}


async def test_the_same_id_and_content_give_the_same_fact_across_a_restart(calm):
    first = await calm.propose(routine(41, id="one"))
    await calm.restart()
    assert await calm.propose(dict(reversed(routine(41.0, id="one").items()))) == first
    with pytest.raises(Conflict, match="other content"):
        await calm.propose(routine(42, id="one"))
    assert await calm.propose(routine(42, id="one"), OPERATOR) != first


@pytest.mark.parametrize("value", [math.nan, "\ud800", "\x1b[2J", [[]], 10**400, True])
async def test_a_bad_value_is_journalled_and_fails_t0(calm, value):
    fact = await calm.propose(routine(value))
    await calm.restart()
    assert (await calm.view(fact)).first_failed_tier == "T0"


async def test_unusable_calls_are_refused_and_leave_no_fact(calm):
    fact = await calm.propose(routine(41))
    head = calm.station.head
    for refusal, call in (
        (Unusable, calm.propose("shut the steam")),
        (Forbidden, calm.propose(routine(41), ENGINEER)),
        (Unusable, calm.station.verb(OPERATOR, fact, "decline", "  ")),
        (Unusable, calm.do("decline", fact, look_again="soon")),
        (NotFound, calm.view(1)),
        (NotFound, calm.view(10**30)),
    ):
        with pytest.raises(refusal):
            await call
    assert calm.station.head == head


async def test_a_proposal_is_blocked_at_once_and_unblocked_after_two_seconds_of_passes(calm):
    fact = await calm.propose(routine(41))
    calm.fault("bad", "FI102")
    await calm.run(1)
    assert await calm.codes(fact) == ["INSTRUMENT_BAD"]
    calm.plant.clear("FI102")
    outcomes = []
    for _ in range(3):
        await calm.run(1)
        outcomes.append((await calm.view(fact)).outcome)
    assert outcomes == ["blocked", "blocked", "eligible"]


async def test_a_verdict_is_appended_only_when_its_codes_change(calm):
    fact = await calm.propose(routine(41))
    await calm.run(60)
    assert await calm.kinds(fact) == ["proposed", "judged"]
    assert (await calm.view(fact)).verdict_age_s <= 10


async def test_a_recorded_verdict_can_be_reproduced_from_the_journal_alone(hot):
    fact = await hot.propose(example("too-little"))
    with Journal.open(hot.data, read_only=True) as journal:
        proposed, judged = (each.body for each in journal.facts(proposal=fact, limit=2))
        judge = Judge(restore_profile(journal.blob(judged.profile)), hot.model)
        evaluator = judge.evaluator_for(Snapshot.model_validate_json(journal.blob(judged.snapshot)))
    assert evaluator.verdict(judge.read(proposed.record, proposed.id), judged.standing) == judged.verdict


async def test_observed_values_are_compared_once_on_arrival(calm):
    fact = await calm.propose(routine(39, observed={"FI102": calm.plant.truth()["FI102"]}))
    calm.fault("change", "feed", value=60)
    await calm.run(30)
    assert "OBSERVATION_MISMATCH" not in await calm.codes(fact)


async def test_a_proposal_expires_after_its_lifetime(calm):
    fact = await calm.propose(routine(41))
    await calm.run(595, step_s=5)
    assert await calm.state(fact) == "open"
    calm.plant.advance(5)
    with pytest.raises(Conflict, match="expired"):
        await calm.do("execute", fact)
    assert calm.sent == []


async def test_an_outside_move_supersedes_or_completes_what_was_proposed(calm):
    same, other = await calm.propose(routine(42)), await calm.propose(routine(41))
    calm.plant.write("FV103", 42)
    await calm.run(20)
    assert await calm.state(other) == "superseded"
    view = await calm.view(same)
    assert (view.state, view.effect) == ("done_outside", "met")
    [change] = await calm.facts("outside_change")
    assert (change.data["before"], change.data["after"]) == (40, 42)


async def test_our_own_write_is_never_called_an_outside_change(calm):
    fact, twin = await calm.propose(routine(42)), await calm.propose(routine(42))
    await calm.do("execute", fact)
    await calm.run(30)
    assert await calm.state(twin) == "superseded"
    assert await calm.facts("outside_change", "done_outside") == []


async def test_an_actuator_that_keeps_moving_does_not_flood_the_journal(calm):
    for step in range(40):
        calm.plant.write("FV103", 41 + step / 10)
        await calm.run(1)
    await calm.run(10)
    changes = await calm.facts("outside_change")
    assert len(changes) == 5
    assert changes[-1].data["after"] == pytest.approx(44.9)


async def test_only_the_proposer_withdraws(calm):
    fact = await calm.propose(routine(41))
    with pytest.raises(Forbidden):
        await calm.do("withdraw", fact, SUPERVISOR)
    await calm.do("withdraw", fact, ADVISOR)
    assert await calm.state(fact) == "withdrawn"


async def test_seen_by_and_presence_come_only_from_reports(calm):
    fact = await calm.propose(routine(41))
    assert (await calm.view(fact)).seen_by == ()
    for _ in range(2):
        await calm.station.seen(SUPERVISOR, [fact])
    assert (await calm.kinds(fact)).count("seen") == 1
    assert [p.name for p in (await calm.station.overview(OPERATOR)).present] == [
        "advisor",
        "operator",
        "supervisor",
    ]
    await calm.restart()
    assert (await calm.view(fact)).seen_by == ("supervisor",)
    assert [p.name for p in (await calm.station.overview(OPERATOR)).present] == ["operator"]


async def test_an_advisor_is_not_shown_an_action_that_it_may_not_use(make_rig):
    rig = await make_rig(('authority = "supervisor"', 'authority = "supervisor"\nproposers = ["operator"]'))
    fact = await rig.propose(example("quench"), OPERATOR)
    station = rig.station
    page = await station.facts(ADVISOR)
    shown = [
        *page,
        *await station.facts(ADVISOR, text="quench"),
        *await station.non_actions(ADVISOR),
        *await station.instruments(ADVISOR),
        await station.overview(ADVISOR),
        await station.capabilities(ADVISOR),
        await station.fact(ADVISOR, fact),
    ]
    assert not any("open_quench" in view.model_dump_json() for view in shown)
    assert [view.fact for view in page] == list(range(1, station.head + 1))
    with pytest.raises(Forbidden):
        await rig.view(fact, ADVISOR)
