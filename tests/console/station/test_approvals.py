import pytest

from console.journal.opening import record_note
from console.records.facts import AccountChanged
from console.records.refusals import Conflict, Forbidden
from console.station.accounts.roles import require
from console.station.core import link
from tests.console.station.rig import ADVISOR, ENGINEER, OPERATOR, SUPERVISOR, example, tank_model

NEW_VERSION = ('version = "1.0.0"', 'version = "1.1.0"')


async def test_an_approved_move_is_eligible_and_serves_once(hot):
    fact = await hot.approved(example("quench"))
    view = await hot.view(fact)
    assert (view.state, view.outcome, view.signature.name) == ("approved", "eligible", "supervisor")
    await hot.do("execute", fact)
    await hot.run(3)
    with pytest.raises(Conflict):
        await hot.do("execute", fact)
    assert hot.sent == [{"HV105": 50}]


async def test_without_approval_the_gate_stops_it_and_that_is_a_fact(hot):
    fact = await hot.propose(example("quench"))
    stopped = await hot.do("execute", fact)
    assert (await hot.station.fact(OPERATOR, stopped)).fact.kind == "execution_stopped"
    assert (await hot.state(fact), hot.sent) == ("open", [])


async def test_whoever_approves_cannot_execute(hot):
    fact = await hot.approved(example("quench"))
    assert "execute" not in (await hot.view(fact, SUPERVISOR)).verbs
    with pytest.raises(Forbidden, match="two people"):
        await hot.do("execute", fact, SUPERVISOR)


@pytest.mark.parametrize(
    ("verb", "actor"),
    [("approve", OPERATOR), ("refuse", OPERATOR), ("approve", ENGINEER), ("execute", ENGINEER)]
    + [
        (verb, ADVISOR) for verb in ("escalate", "approve", "decline", "execute", "answer", "settle", "clear")
    ],
)
def test_a_verb_is_refused_to_the_wrong_role(verb, actor):
    with pytest.raises(Forbidden):
        require(actor, verb)


async def test_a_blocked_proposal_can_be_escalated_but_no_signature_overrides_it(hot):
    fact = await hot.propose(example("too-little"))
    escalation = await hot.do("escalate", fact)
    assert "T4" in (await hot.station.fact(OPERATOR, escalation)).fact.summary
    with pytest.raises(Conflict, match="No signature overrides"):
        await hot.do("approve", fact, SUPERVISOR)


async def test_approval_lapses_when_the_reading_it_relied_on_goes_stale(hot):
    fact = await hot.approved(example("quench"))
    hot.fault("stale", "LI106")
    await hot.run(2)
    hot.plant.clear("LI106")
    await hot.run(5)
    view = await hot.view(fact)
    assert (view.state, view.outcome, view.signature) == ("escalated", "needs_approval", None)


async def test_approval_expires_even_if_the_station_has_not_stepped(make_rig):
    rig = await make_rig(('valid_for = "5min"', 'valid_for = "20s"'), hot=True)
    fact = await rig.approved(example("quench"))
    rig.plant.advance(20)
    await rig.do("execute", fact)
    assert (await rig.state(fact), rig.sent) == ("escalated", [])


async def test_approval_outlasts_a_restart(hot):
    fact = await hot.approved(example("quench"))
    await hot.restart(down_for_s=5)
    await hot.run(3)
    await hot.do("execute", fact)
    assert hot.sent == [{"HV105": 50}]


async def test_approval_lapses_when_its_signer_is_disabled_by_another_process(hot):
    fact = await hot.approved(example("quench"))
    record_note(hot.data, "command line", AccountChanged(account="supervisor", change="disabled"))
    await hot.do("execute", fact)
    assert (await hot.state(fact), hot.sent) == ("escalated", [])


async def test_a_clock_set_back_between_runs_extends_no_approval(hot):
    await hot.station.close()
    hot.synthetic = False
    await hot.open()
    await hot.run(5)
    fact = await hot.approved(example("quench"))
    await hot.station.close()
    # An hour of real time in which the plant clock gains nothing is a clock that was set back.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(link, "uptime_s", lambda real=link.uptime_s: real() + 3600)
        await hot.open()
    assert await hot.state(fact) == "expired"


async def test_an_escalation_has_a_countdown_to_the_last_safe_moment(hot):
    fact = await hot.propose(example("quench"))
    assert (await hot.view(fact)).last_safe_moment_s is None
    await hot.do("escalate", fact)
    first = (await hot.view(fact)).last_safe_moment_s
    assert first == pytest.approx((await hot.station.explore(OPERATOR, fact)).last_safe_moment_s)
    await hot.run(20)
    assert (await hot.view(fact)).last_safe_moment_s == pytest.approx(first - 20)


async def test_an_unseen_escalation_goes_to_each_supervisor_in_turn_and_approves_nothing(make_rig):
    notices = []
    extra = '[escalation]\nunseen_after = "10s"'
    rig = await make_rig(extra=extra, hot=True, supervisors=lambda: ["night", "day"], notify=notices.append)
    fact = await rig.propose(example("quench"))
    await rig.station.seen(SUPERVISOR, [fact])  # before it was escalated, so it does not count
    await rig.do("escalate", fact)
    assert (await rig.view(fact)).asked == "day"
    await rig.run(45)
    assert [notice.supervisor for notice in notices] == ["night", None]
    assert await rig.state(fact) == "escalated"


async def test_an_escalation_that_a_supervisor_has_seen_is_not_passed_on(make_rig):
    rig = await make_rig(extra='[escalation]\nunseen_after = "10s"', hot=True)
    fact = await rig.propose(example("quench"))
    await rig.do("escalate", fact)
    await rig.station.seen(SUPERVISOR, [fact])
    await rig.run(15)
    assert "passed_on" not in await rig.kinds(fact)


async def test_a_new_profile_lapses_approvals_and_judges_open_proposals_again(hot):
    approved, steam = await hot.approved(example("quench")), await hot.propose(example("halve-steam"))
    stricter = tank_model(NEW_VERSION, ("max_step = 30", "max_step = 10")).profile
    with pytest.raises(Forbidden):
        await hot.station.activate(SUPERVISOR, stricter, "Smaller steps.")
    await hot.station.activate(ENGINEER, stricter, "Smaller steps.")
    assert await hot.codes(steam) == ["STEP_TOO_LARGE"]
    assert (await hot.state(approved), await hot.codes(approved)) == ("escalated", ["APPROVAL_REQUIRED"])
    await hot.restart()
    assert hot.station.profile.version == "1.1.0"


async def test_a_profile_that_reads_other_nodes_is_not_activated(calm):
    rewired = tank_model(NEW_VERSION, ("s=FI102", "s=FI202")).profile
    with pytest.raises(Conflict, match="FI102"):
        await calm.station.activate(ENGINEER, rewired, "Another meter.")
