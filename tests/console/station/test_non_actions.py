import pytest

from profiles.loading import load_profile
from simulators.twin.model import Model
from tests.console.station.rig import OPERATOR, SUPERVISOR, Rig, example, routine

SHORT_LIFE = '[proposals]\nlifetime = "20s"'
# Lets the model explain a valve that does not follow its command.
STICKING = (
    ("(steam - opening)", "(steam + sticking - opening)"),
    ("[model.equations]", "sticking = { value = 0, sd = 2, drift = 0.02 }\n[model.equations]"),
)
ALTERNATIVES = [
    {"action": "adjust_steam", "set": {"FV103": 25}, "why_not": "It is slower."},
    {"action": "open_quench", "set": {"HV105": 80}, "why_not": "It dilutes the batch."},
]


async def test_a_move_blocked_before_t4_is_rolled_out_for_its_receipt_alone(hot):
    fact = await hot.propose(example("too-big", set={"FV103": 90}))
    view, receipt = await hot.view(fact), await hot.receipt(fact)
    assert (view.consequence, view.not_evaluated) == (None, ("T4",))
    assert (receipt.how, receipt.kind) == ("blocked", "principle")
    assert receipt.prevented_harm.limit == "tank_temperature"
    assert receipt.prevented_harm.by > 50


async def test_a_move_that_is_only_too_weak_prevented_no_harm(hot):
    assert (await hot.receipt(await hot.propose(example("too-little")))).prevented_harm is None


@pytest.mark.parametrize(("verb", "how"), [("decline", "declined"), ("refuse", "refused")])
async def test_turning_down_gives_a_receipt_in_the_persons_words(hot, verb, how):
    fact = await hot.propose(example("quench"))
    await hot.station.verb(SUPERVISOR, fact, verb, "The batch is worth more.", kind="cost")
    receipt = await hot.receipt(fact)
    assert (receipt.how, receipt.kind, receipt.why_not) == (how, "cost", "The batch is worth more.")


async def test_a_live_proposal_comes_back_as_itself(calm):
    calm.fault("stale", "FI102")
    await calm.run(2)
    fact = await calm.propose(routine(41))
    calm.plant.clear("FI102")
    await calm.run(4)
    assert (await calm.receipt(fact)).returned_as == fact


async def test_a_closed_proposal_comes_back_once_as_a_new_one_after_a_restart(make_rig):
    rig = await make_rig(extra=SHORT_LIFE)
    rig.fault("stale", "FI102")
    await rig.run(2)
    fact = await rig.propose(routine(41))
    await rig.run(25)
    await rig.restart()
    await rig.run(5)
    assert (await rig.state(fact), (await rig.receipt(fact)).returned_as) == ("expired", None)
    rig.plant.clear("FI102")
    await rig.run(10)
    view = await rig.view((await rig.receipt(fact)).returned_as)
    assert (view.returns, view.state, view.outcome, view.author.name) == (fact, "open", "eligible", "advisor")
    assert view.timeline[0].author == "plantgate"
    assert len(await rig.facts("proposed")) == 2


@pytest.mark.parametrize("condition", ["10s", "HV105 > 0"])
async def test_a_declined_proposal_comes_back_on_the_persons_own_condition(calm, condition):
    fact = await calm.propose(routine(41))
    await calm.do("decline", fact, look_again=condition)
    await calm.run(8)
    assert (await calm.receipt(fact)).returned_as is None
    calm.plant.write("HV105", 1)
    await calm.run(3)
    assert (await calm.view((await calm.receipt(fact)).returned_as)).returns == fact


async def test_a_move_that_a_larger_one_has_overtaken_does_not_come_back_to_undo_it(calm):
    passed, short = [await calm.propose(routine(steam)) for steam in (39, 35)]
    for fact in (passed, short):
        await calm.do("decline", fact, look_again="5s")
    calm.plant.write("FV103", 37)
    await calm.run(10)
    assert (await calm.receipt(passed)).returned_as is None
    assert (await calm.receipt(short)).returned_as


async def test_repeats_are_judged_but_interrupt_nobody(hot):
    first = await hot.propose(example("too-big"))
    repeats = [await hot.propose(example("too-big", reason=f"Again, {n}.")) for n in range(3)]
    await hot.restart()
    repeats.append(await hot.propose(example("too-big")))
    assert {(await hot.view(fact)).repeat_of for fact in repeats} == {first}
    assert await hot.codes(repeats[-1]) == ["STEP_TOO_LARGE"]
    assert await hot.listed() == [first]
    assert [(r.proposal, r.repeats) for r in await hot.station.non_actions(OPERATOR)] == [(first, 4)]


async def test_copies_of_a_live_proposal_take_one_line(hot):
    first, *_ = [await hot.propose(example("halve-steam", reason=f"Again, {n}.")) for n in range(5)]
    other = await hot.propose(example("trim-steam"))
    assert await hot.listed() == [first, other]


async def test_the_same_move_on_other_grounds_is_no_repeat(hot):
    await hot.propose(example("too-big"))
    hot.fault("bad", "FI102")
    await hot.run(1)
    assert (await hot.view(await hot.propose(example("too-big")))).repeat_of is None


async def test_a_declined_move_does_not_interrupt_again_unless_a_person_proposes_it(hot):
    first = await hot.propose(example("halve-steam"))
    await hot.do("decline", first)
    again, own = (
        await hot.propose(example("halve-steam")),
        await hot.propose(example("halve-steam"), OPERATOR),
    )
    assert (await hot.view(again)).repeat_of == first
    assert await hot.listed() == [first, own]


async def test_a_repeat_that_passes_is_shown_once_nothing_else_stands_for_it(hot):
    await hot.station.flag(OPERATOR, "FI102", "It reads low.")
    first = await hot.propose(example("halve-steam"))
    repeat, _ = [await hot.propose(example("halve-steam")) for _ in range(2)]
    await hot.station.unflag(OPERATOR, "FI102", "It is right.")
    await hot.run(3)
    assert await hot.listed() == [first]
    await hot.do("withdraw", first, (await hot.view(first)).author)
    assert await hot.listed() == [first, repeat]


async def test_missed_opportunities_name_the_person_the_gate_or_the_silence(make_rig):
    rig = await make_rig(extra='[proposals]\nlifetime = "1min"', hot=True)
    declined, unanswered = await rig.propose(example("halve-steam")), await rig.propose(example("quench"))
    blocked = await rig.propose(example("too-big"))
    harmful = await rig.propose(example("too-big", set={"FV103": 90}))
    await rig.do("decline", declined)
    await rig.do("escalate", unanswered)
    await rig.run(600, step_s=5)
    for fact, cause in ((declined, "declined"), (unanswered, "not answered"), (blocked, "gate blocked")):
        assert cause in (await rig.receipt(fact)).missed_opportunity
    assert (await rig.receipt(harmful)).missed_opportunity is None
    assert len(await rig.facts("missed_opportunity")) == 3


async def test_nothing_is_missed_when_another_move_does_as_well(hot):
    declined = await hot.propose(example("trim-steam"))
    await hot.do("decline", declined)
    await hot.do("execute", await hot.propose(example("halve-steam")))
    await hot.run(600, step_s=5)
    assert await hot.facts("missed_opportunity") == []


async def test_with_a_stuck_valve_the_second_choice_recovers_the_plant(make_rig):
    rig = await make_rig(*STICKING, hot=True)
    rig.fault("stuck", "FV103")
    first = await rig.propose(example("halve-steam", alternatives=ALTERNATIVES))
    await rig.do("execute", first)
    await rig.run(130, step_s=2)
    view = await rig.view(first)
    assert view.effect == "not_met"
    assert view.alternatives[0].offered_as is None
    second = await rig.view(view.alternatives[1].offered_as)
    assert (second.returns, second.outcome) == (first, "needs_approval")
    assert "It dilutes the batch." in second.record["reason"]
    assert "ALREADY_FAILED" in await rig.codes(await rig.propose(example("halve-steam")))
    await rig.do("approve", second.fact, SUPERVISOR)
    await rig.do("execute", second.fact)
    await rig.run(900, step_s=5)
    assert (await rig.view(second.fact)).effect == "met"
    assert rig.sent == [{"FV103": 20}, {"HV105": 80}]


async def failed_move(rig):
    fact = await rig.propose(routine(42))
    await rig.do("execute", fact)
    rig.plant.write("FV103", 40)
    await rig.run(5)
    return fact, await rig.propose(routine(42))


async def test_a_failed_move_is_blocked_until_a_person_clears_it(calm):
    failed, again = await failed_move(calm)
    await calm.restart()
    assert await calm.codes(again) == ["ALREADY_FAILED"]
    await calm.do("clear", failed)
    await calm.run(4)
    assert await calm.codes(again) == []


async def test_retry_when_must_turn_true_after_the_failure(make_rig):
    rig = await make_rig(("max_step = 30", 'max_step = 30\nretry_when = "HV105 == 0"'))
    _, again = await failed_move(rig)
    await rig.run(4)
    assert await rig.codes(again) == ["ALREADY_FAILED"]
    for quench in (1, 0):
        rig.plant.write("HV105", quench)
        await rig.run(4)
    assert await rig.codes(again) == []


async def test_no_alternative_takes_credit_for_a_valve_that_did_not_move(tmp_path):
    rig = await Rig(tmp_path, Model(load_profile("reactor"))).open()
    async with rig.station as station:
        rig.fault("change", "supply", value=0.25)
        rig.fault("stuck", "HV105")
        while not (await station.overview(OPERATOR)).hazards:
            await rig.run(10, step_s=2)
        await rig.run(40, step_s=2)
        weak = {"action": "adjust_feed", "set": {"FIC103": 90}, "why_not": "It is too weak."}
        bypass = example("quench", action="open_bypass", cause="cooling_loss", set={"HV105": 25})
        evidence = list(station.profile.actions["open_bypass"].evidence)
        fact = await rig.approved(bypass | {"evidence": evidence, "alternatives": [weak]})
        await rig.do("execute", fact)
        await rig.run(30)
        view = await rig.view(fact)
    assert view.state == "not_confirmed"
    assert (view.alternatives[0].outcome, view.alternatives[0].offered_as) == ("blocked", None)


async def test_a_receipt_names_a_lost_link_once(calm):
    calm.fault("link_lost")
    await calm.run(10)
    assert "(now: link lost)" in (await calm.receipt(await calm.propose(routine(41)))).look_again
