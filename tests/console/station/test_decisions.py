import pytest

from console.records.refusals import Conflict, TooMany
from console.records.views import Actor
from tests.console.station.rig import ADVISOR, OPERATOR, SUPERVISOR, example, routine

PROCEDURE = """
[procedures.cool_down]
steps = [
    { action = "adjust_steam", set = { FV103 = 25 } },
    { action = "adjust_steam", set = { FV103 = 18 } },
]
"""
COOL_DOWN = {
    "decision": "run_procedure",
    "procedure": "cool_down",
    "hazard": "overheating",
    "cause": "feed_loss",
    "evidence": ["TI101", "FI102"],
    "reason": "Cool it in two steps.",
}
SMALL_BUDGET = '[advisors]\ndecisions = 3\ndry_runs = 1\nwindow = "30s"'


def decision(kind, **fields):
    return {"decision": kind, "reason": "Because.", **fields}


async def test_observe_is_answered_at_once_with_health(calm):
    calm.fault("bad", "FI102")
    await calm.run(1)
    view = await calm.view(await calm.propose(decision("observe", instruments=["TI101", "FI102"])))
    assert view.state == "answered"
    assert [(r.name, r.problem) for r in view.readings] == [("TI101", None), ("FI102", "INSTRUMENT_BAD")]


async def test_a_question_waits_for_a_person_and_cannot_be_executed(calm):
    fact = await calm.propose(decision("ask_human", question="Is the pump running?"))
    assert fact in await calm.listed()
    with pytest.raises(Conflict, match="not a move"):
        await calm.do("execute", fact)
    await calm.station.verb(OPERATOR, fact, "answer", "It is.")
    view = await calm.station.wait_for_end(ADVISOR, fact, 30)
    assert (view.state, view.answer) == ("answered", "It is.")


async def test_a_wait_has_a_receipt_and_ends_on_its_event_across_a_restart(calm):
    fact = await calm.propose(decision("wait", until="FV103 > 41", at_most="5min"))
    assert (await calm.receipt(fact)).how == "wait"
    await calm.restart()
    await calm.run(5)
    assert await calm.state(fact) == "open"
    calm.plant.write("FV103", 42)
    await calm.run(1)
    assert "came true" in (await calm.view(fact)).answer
    assert (await calm.receipt(fact)).returned_as == fact


async def test_a_wait_ends_at_its_deadline(calm):
    fact = await calm.propose(decision("wait", until="TI101 > 100", at_most="10s"))
    await calm.run(10)
    assert "without its condition" in (await calm.view(fact)).answer


async def test_an_unsafe_wait_wakes_its_advisor_at_once(hot):
    fact = await hot.propose(decision("wait", until="TI101 < 70", at_most="55min"))
    assert (await hot.station.wait_for_end(ADVISOR, fact, 600)).failed[0].code == "UNSAFE_DELAY"


async def test_a_false_stop_stays_blocked_and_a_true_one_needs_no_memory_but_the_journals(hot):
    claim = decision("stop_success", hazard="overheating")
    false = await hot.propose(claim)
    await hot.do("execute", await hot.propose(example("halve-steam", set={"FV103": 12})))
    while hot.plant.truth()["T"] > 68:
        await hot.run(20, step_s=4)
    await hot.restart()
    await hot.run(3)
    assert await hot.codes(false) == ["STOP_UNSUPPORTED"]
    view = await hot.view(await hot.propose(claim))
    assert (view.outcome, view.state) == ("eligible", "ended")


async def test_each_step_of_a_procedure_waits_for_a_person(make_rig):
    rig = await make_rig(extra=PROCEDURE, hot=True)
    fact = await rig.propose(COOL_DOWN)
    await rig.do("execute", fact)
    await rig.run(60)
    await rig.restart()
    await rig.run(5)
    view = await rig.view(fact)
    assert (view.state, view.step, view.outcome, rig.sent) == ("open", (2, 2), "eligible", [{"FV103": 25}])
    assert "→ 18" in view.title
    assert "OUT_OF_PROCEDURE" in await rig.codes(await rig.propose(example("halve-steam")))
    with pytest.raises(Conflict, match="at step 2"):
        await rig.do("execute", fact, step=1)
    await rig.do("execute", fact, step=2)
    await rig.run(60)
    assert ((await rig.view(fact)).effect, rig.sent[1:]) == ("met", [{"FV103": 18}])


async def test_a_failed_step_stops_the_procedure_and_says_where(make_rig):
    rig = await make_rig(extra=PROCEDURE, hot=True)
    rig.fault("stuck", "FV103")
    fact = await rig.propose(COOL_DOWN)
    await rig.do("execute", fact)
    await rig.run(130, step_s=2)
    view = await rig.view(fact)
    assert "stopped at step 1 of 2" in view.answer
    assert "execute" not in view.verbs


async def test_each_step_needs_its_own_signature(make_rig):
    rig = await make_rig(('authority = "operator"', 'authority = "supervisor"'), extra=PROCEDURE, hot=True)
    fact = await rig.propose(COOL_DOWN)
    await rig.do("approve", fact, SUPERVISOR)
    await rig.do("execute", fact)
    await rig.run(60)
    view = await rig.view(fact)
    assert (view.step, view.outcome, view.signature) == ((2, 2), "needs_approval", None)


async def test_a_budget_is_per_advisor_outlasts_a_restart_and_leaves_room_to_ask(make_rig):
    rig = await make_rig(extra=SMALL_BUDGET)
    for _ in range(3):
        await rig.propose(decision("replan"))
    await rig.restart()
    assert (await rig.station.budget(ADVISOR)).decisions == 0
    for _ in range(5):
        with pytest.raises(TooMany):
            await rig.propose(routine(41))
    assert len(await rig.facts("budget_spent")) == 1
    await rig.propose(decision("ask_human", question="What now?"))
    await rig.propose(routine(41), Actor(name="second", role="advisor"))
    await rig.run(30)
    await rig.propose(routine(41))
    assert [view.decision for view in await rig.station.tried(ADVISOR, 2)] == ["act", "ask_human"]


async def test_an_advisor_has_only_so_many_live_proposals(make_rig):
    rig = await make_rig(extra="[advisors]\nlive = 1")
    first = await rig.propose(routine(41))
    with pytest.raises(TooMany, match="Withdraw"):
        await rig.propose(routine(42))
    await rig.do("withdraw", first, ADVISOR)
    await rig.propose(routine(42))


async def test_a_dry_run_is_journalled_and_budgeted_and_disturbs_nobody(make_rig):
    rig = await make_rig(extra=SMALL_BUDGET, hot=True)
    result = await rig.station.dry_run(ADVISOR, example("too-little"))
    assert result.verdict["first_failed_tier"] == "T4"
    assert result.exploration.nearest["FV103"] < 38
    assert [fact.fact for fact in await rig.facts("dry_run")] == [result.fact]
    assert (await rig.listed(), await rig.station.non_actions(OPERATOR)) == ([], [])
    with pytest.raises(TooMany):
        await rig.station.dry_run(ADVISOR, example("too-little"))
