"""Plans, safe states, stand-ins and the return to normal, through a station."""

import pytest

from console.records.refusals import Conflict
from tests.console.station.rig import ADVISOR, OPERATOR, SUPERVISOR, example, routine

STAND_IN = ('frozen_after = "1min" ', 'stand_in = "TI104"\nfrozen_after = "1min" ')
SAFE = ("max_step = 30", 'max_step = 30\nsafe_state = { set = { FV103 = 0 }, basis = "HAZOP 7" }')
MODELLED = ('when = "ZI103 > FV103 + 10"', 'when = "ZI103 > FV103 + 10"\nmodelled_by = ["opening"]')


def plan(*steps):
    record = {key: value for key, value in example("halve-steam").items() if key not in ("action", "set")}
    return record | {"decision": "plan", "steps": list(steps), "evidence": ["TI101", "FI102", "LI106"]}


def steam(value, after="0s"):
    return {"action": "adjust_steam", "set": {"FV103": value}, "after": after}


def undoing(steam):
    return {key: value for key, value in routine(steam).items() if key != "objective"} | {
        "restore": "overheating"
    }


QUENCH = {"action": "open_quench", "set": {"HV105": 20}}


async def test_one_signature_covers_a_plan_whose_steps_wait_their_time_and_a_persons_command(hot):
    fact = await hot.approved(plan(steam(15), QUENCH | {"after": "6min"}))
    assert (await hot.view(fact)).steps == (
        "adjust_steam: FV103 = 15 %",
        "after 6 min, open_quench: HV105 = 20 %",
    )
    await hot.do("execute", fact)
    await hot.run(10)
    view = await hot.view(fact)
    assert (view.state, view.step, "execute" in view.verbs) == ("approved", (2, 2), False)
    with pytest.raises(Conflict, match="step 2 due in"):
        await hot.do("execute", fact)
    await hot.run(view.due_in_s + 5, step_s=5)
    assert ((await hot.station.overview(OPERATOR)).hazards, len(hot.sent)) == ((), 1)
    with pytest.raises(Conflict, match="not step 1"):
        await hot.do("execute", fact, step=1)
    await hot.do("execute", fact, step=2)
    assert hot.sent == [{"FV103": 15}, {"HV105": 20}]


async def test_a_block_on_the_way_lapses_a_plans_signature_and_a_failed_step_stops_it(hot):
    fact = await hot.approved(plan(steam(20), QUENCH, steam(15)))
    await hot.do("execute", fact)
    hot.fault("bad", "LI106", lasts="6s")
    await hot.run(12)
    assert await hot.state(fact) == "escalated"
    await hot.do("approve", fact, SUPERVISOR)
    await hot.do("execute", fact)
    hot.plant.write("HV105", 0)
    await hot.run(10)
    view = await hot.view(fact)
    assert (view.state, view.answer.partition(" (")[0]) == ("not_confirmed", "stopped at step 2 of 3")


async def test_an_advisor_is_not_shown_a_plan_with_a_step_that_it_may_not_use(make_rig):
    rig = await make_rig(
        ('authority = "supervisor"', 'authority = "supervisor"\nproposers = ["operator"]'), hot=True
    )
    hidden, shown = [await rig.propose(plan(steam(20), last), OPERATOR) for last in (QUENCH, steam(15))]
    assert [view.fact for view in (await rig.station.overview(ADVISOR)).proposals] == [shown]
    assert await rig.listed() == [hidden, shown]


async def test_a_twin_stands_in_for_a_bad_thermometer_but_not_for_one_that_disagrees(make_rig):
    rig = await make_rig(STAND_IN, hot=True)
    rig.fault("shift", "TI101", value=9.0)
    await rig.run(1)
    fact = await rig.propose(example("halve-steam"))
    assert "INSTRUMENTS_DISAGREE" in await rig.codes(fact)
    await rig.station.flag(OPERATOR, "TI101", "It is the one that jumped.")
    await rig.run(5)
    view = await rig.view(fact)
    assert (view.outcome, any("stands in for TI101" in warning for warning in view.warnings)) == (
        "eligible",
        True,
    )
    await rig.do("execute", fact)
    assert rig.sent == [{"FV103": 20}]


@pytest.mark.parametrize(("shift", "is_disputed"), [(-12.0, True), (-1.0, False)])
async def test_a_twin_that_disagreed_before_the_other_failed_stands_in_only_once_that_is_flagged(
    make_rig, shift, is_disputed
):
    rig = await make_rig(STAND_IN, hot=True)

    async def is_unknown():
        await rig.run(3)
        return [hazard.active for hazard in (await rig.station.overview(OPERATOR)).hazards] == [None]

    rig.fault("shift", "TI104", value=shift)
    await rig.run(3)
    rig.fault("bad", "TI101")
    assert await is_unknown() == is_disputed
    await rig.station.close()
    await rig.open()
    assert await is_unknown() == is_disputed
    await rig.station.flag(OPERATOR, "TI101", "It has burnt out, and TI104 has been checked.")
    assert not await is_unknown()


async def test_with_every_instrument_out_only_the_signed_safe_state_is_written(make_rig):
    rig = await make_rig(SAFE, hot=True)
    for tag in ("TI101", "TI104", "FI102"):
        rig.fault("bad", tag)
    await rig.run(3)
    safe, near = [await rig.propose(example("halve-steam", set={"FV103": value})) for value in (0, 10)]
    assert [(await rig.view(fact)).outcome for fact in (safe, near)] == ["needs_approval", "blocked"]
    [offer] = (await rig.station.capabilities(ADVISOR)).actions
    assert (offer.name, offer.only_safe_state, offer.safe_state) == ("adjust_steam", True, {"FV103": 0})
    await rig.do("execute", safe)
    assert rig.sent == []
    await rig.do("approve", safe, SUPERVISOR)
    await rig.do("execute", safe)
    assert rig.sent == [{"FV103": 0}]


async def test_a_rival_that_cannot_be_read_is_left_to_t4_and_a_supervisor(make_rig):
    outcomes = []
    for edits in ((), (MODELLED,)):
        rig = await make_rig(*edits, hot=True)
        rig.fault("bad", "ZI103")
        await rig.run(3)
        outcomes += [
            await rig.codes(await rig.propose(example("halve-steam", set={"FV103": v}))) for v in (20, 39)
        ]
    assert outcomes[:3] == [["CAUSE_AMBIGUOUS"], ["CAUSE_AMBIGUOUS"], ["APPROVAL_REQUIRED"]]
    assert outcomes[3] == ["APPROVAL_REQUIRED", "ENVELOPE_BREACHED"]


async def test_a_hazard_is_answered_before_it_comes_and_the_response_is_undone_only_when_it_can_be(calm):
    assert "HAZARD_NOT_ACTIVE" in await calm.codes(
        await calm.propose(example("halve-steam", set={"FV103": 21}))
    )
    calm.fault("change", "feed", value=25.0)
    await calm.run(30)
    overview = await calm.station.overview(OPERATOR)
    assert (overview.hazards, [(each.name, 60 < each.in_s < 600) for each in overview.foreseen]) == (
        (),
        [("overheating", True)],
    )
    await calm.do("execute", await calm.propose(example("halve-steam")))
    await calm.restart()
    await calm.run(60)
    [listed] = (await calm.station.overview(OPERATOR)).off_normal
    assert (listed.name, listed.now, listed.normal) == ("FV103", "20 %", "40 %")
    fact = await calm.propose(undoing(27))
    assert (await calm.view(fact)).first_failed_tier == "T4"  # inside the limit, but the hazard would return
    calm.fault("change", "feed", value=50.0)
    await calm.run(60)
    await calm.do("execute", await calm.propose(undoing(40)))
    await calm.run(5)
    assert (calm.sent[-1], (await calm.station.overview(OPERATOR)).off_normal) == ({"FV103": 40}, ())


async def test_a_response_is_held_to_its_expectation_and_its_undoing_is_not(make_rig):
    rig = await make_rig(("abs(ZI103 - FV103) < 2", "ZI103 < 25"))
    rig.fault("change", "feed", value=25.0)
    await rig.run(30)
    await rig.do("execute", response := await rig.propose(example("halve-steam")))
    await rig.run(130)
    rig.fault("change", "feed", value=50.0)
    await rig.run(60)
    await rig.do("execute", restore := await rig.propose(undoing(40)))
    await rig.run(130)
    assert [(await rig.view(fact)).effect for fact in (response, restore)] == ["met", "unknown"]


async def test_a_valve_opened_by_hand_in_a_hazard_is_off_normal_until_it_is_shut(hot):
    listed = []
    for value in (60, 30, 0.2):
        hot.plant.write("HV105", value)
        await hot.run(12)
        listed.append(
            [(each.name, each.normal) for each in (await hot.station.overview(OPERATOR)).off_normal]
        )
    assert listed == [[("HV105", "0 %")], [("HV105", "0 %")], []]
