"""The shift's routes, as a program calls them."""

import pytest

from console.advisors.sound import SoundAdvisor
from console.client.client import StationError
from console.client.handover import fetch_handover
from console.client.handover_sections import sections
from tests.stations import COOLING_LOSS, HALVE_STEAM, PASSWORD, QUENCH, rig


async def escalated(hot, record=QUENCH):
    fact = await hot.advisor.propose(record)
    await hot.operator.verb(fact, "escalate", "Please look.")
    return fact


async def test_a_note_is_a_fact_that_no_advisor_reads(hot):
    text = "Pump P-12 is noisy.\nÜberdruck {0} <b>"
    fact = (await hot.call("operator", "POST", "/notes", json={"text": text})).json()["fact"]
    [note] = await hot.supervisor.facts(kinds=["note"])
    assert (note.fact, note.author, note.data) == (fact, "operator", {"text": text})
    assert "P-12" not in (await hot.call("advisor", "GET", "/facts")).text
    assert "P-12" not in (await hot.call("advisor", "GET", f"/facts/{fact}")).text
    for body in ({}, {"text": " "}, {"text": 5}, {"text": "x" * 5000}):
        assert await hot.status("operator", "POST", "/notes", json=body) == 422


async def test_a_target_reaches_the_advisor_and_a_bad_one_changes_nothing(hot):
    good, path = {"value": 65, "lasts": "2h", "reason": "Grade B."}, "/targets/product_temperature"
    head = hot.station.head
    for bad in (
        {"value": "65"},
        {"value": True},
        {"value": 95},
        {"lasts": 7200},
        {"lasts": "0s"},
        {"reason": ""},
    ):
        assert await hot.status("operator", "POST", path, json=good | bad) == 422, bad
    assert await hot.status("operator", "POST", "/targets/tank_temperature", json=good) == 404
    assert hot.station.head == head
    assert await hot.status("operator", "POST", path, json=good) == 200
    target = (await hot.advisor.context()).targets["product_temperature"]
    assert (target.min, target.max, target.temporary) == (62, 68, "Grade B.")


async def test_an_instruction_hands_the_proposal_back_until_it_is_escalated_again(hot):
    fact = await escalated(hot)
    await hot.supervisor.verb(fact, "instruct", "Check the rework tank first.")
    view = await hot.operator.proposal(fact)
    assert (view.state, view.outcome, view.instruction.by) == ("open", "needs_approval", "supervisor")
    assert (await hot.advisor.context()).tried[0].instruction == "Check the rework tank first."
    with pytest.raises(StationError, match="nothing to reply to") as refused:
        await hot.supervisor.verb(fact, "instruct", "And again.")
    assert (await hot.supervisor.proposal(fact)).obstacles["instruct"] == str(refused.value)
    await hot.operator.verb(fact, "escalate", "It has room.")
    assert (await hot.operator.proposal(fact)).instruction is None


async def test_a_counter_proposal_is_judged_and_takes_two_people_like_any_other(hot):
    fact = await escalated(hot)
    for values, words in (({"HV105": 2}, "blocked at T4"), ({"HV105": 50}, "was proposed"), ({"X": 1}, "T0")):
        with pytest.raises(StationError, match=words):
            await hot.supervisor.verb(fact, "instruct", "Less.", set=values)
    assert (await hot.operator.proposal(fact)).state == "escalated"

    await hot.run(30)
    reply = await hot.supervisor.verb(fact, "instruct", "30 % will do.", set={"HV105": 30})
    assert [(await hot.operator.fact(reply + later)).readings_before_s for later in (0, 1)] == [0, 0]
    old = await hot.operator.proposal(fact)
    new = await hot.operator.proposal(old.instruction.counter_proposal)
    assert (old.state, new.returns, new.author.name, new.outcome) == (
        "refused",
        fact,
        "supervisor",
        "needs_approval",
    )
    assert new.state == "escalated"
    await hot.supervisor.verb(new.fact, "approve", "Mine.", password=PASSWORD)
    with pytest.raises(StationError, match="two people"):
        await hot.supervisor.verb(new.fact, "execute", "Go.")
    await hot.operator.verb(new.fact, "execute", "Go.")


async def test_a_counter_proposal_may_use_another_action(hot):
    fact = await escalated(hot)
    await hot.supervisor.verb(
        fact, "instruct", "Cut the steam.", action="adjust_steam", set=HALVE_STEAM["set"]
    )
    instead = (await hot.operator.proposal(fact)).instruction.counter_proposal
    assert (await hot.operator.proposal(instead)).outcome == "eligible"


async def test_the_handover_of_a_trip_leads_with_it_and_leaves_out_trifles(tmp_path):
    async with rig("reactor", tmp_path) as reactor:
        await reactor.operator.note("The cooling water pump is noisy.")
        await reactor.advisor.propose({"decision": "act"})
        reactor.plant.write("FIC103", 116)
        await reactor.run(60, every_s=4)
        routine = {"objective": "production", "evidence": ["TI101", "FI102", "FI103"], "reason": "Ease off."}
        eased = await reactor.advisor.propose(
            {"decision": "act", "action": "adjust_feed", "set": {"FIC103": 100}, **routine}
        )
        assert (await reactor.operator.proposal(eased)).outcome == "eligible"
        await reactor.advisor.verb(eased, "withdraw", "No need.")
        reactor.plant.inject(COOLING_LOSS)
        while reactor.plant.truth()["T"] < 70:
            await reactor.run(4, every_s=4)
        grounds = {
            "hazard": "overheating",
            "cause": "cooling_loss",
            "evidence": ["TI101"],
            "reason": "Cool it.",
        }
        same = await reactor.advisor.propose(
            {"decision": "act", "action": "open_bypass", "set": {"HV105": 100}, **grounds}
        )
        while not reactor.plant.tripped:
            await reactor.run(4, every_s=4)
        await reactor.run(4)
        assert (await reactor.advisor.context()).tripped == ("XS109",)
        assert (await reactor.operator.proposal(same)).state == "superseded"
        assert await reactor.operator.facts(kinds=["missed_opportunity"], proposal=eased) == []
        found = sections(await fetch_handover(reactor.operator))
    titles = [title for title, _, lines in found if lines]
    assert titles[:3] == ["Trips", "Hazards", "Limits"]
    assert "Notes" in titles
    assert not {"Done", "Still waiting"} & set(titles)
    [trip] = found[0].lines
    assert trip.state == "STILL ACTIVE, unacknowledged"
    assert dict(trip.details)["First out"].startswith("product_decay crossed")


async def advice_over(plant, advisor, seconds):
    made = []
    for _ in range(seconds // 10):
        await plant.run(10, every_s=5)
        made += await advisor.step()
    return made


async def test_the_advisor_leaves_a_raised_feed_alone_once_declined_or_once_it_is_the_target(tmp_path):
    async with rig("reactor", tmp_path) as reactor:
        reactor.plant.write("FIC103", 120)
        [undo] = await advice_over(reactor, SoundAdvisor(reactor.advisor), 90)
        await reactor.operator.verb(undo, "decline", "We want 120 today.")
        restarted = SoundAdvisor(reactor.advisor)
        assert await advice_over(reactor, restarted, 120) == []
        await reactor.operator.set_target("production", 120, "2min", "An order is late.")
        assert await advice_over(reactor, restarted, 110) == []
        [again] = await advice_over(reactor, restarted, 90)
        assert again in [view.fact for view in (await reactor.operator.overview()).proposals]
        await reactor.operator.set_target("production", 120, "2h", "It is still late.")
        assert await advice_over(reactor, restarted, 20) == []
        assert (await reactor.operator.proposal(again)).state == "withdrawn"


async def test_the_advisor_does_not_compete_with_a_counter_proposal(hot):
    advisor = SoundAdvisor(hot.advisor)
    [fact] = await advisor.step()
    await hot.operator.verb(fact, "escalate", "Please look.")
    await hot.supervisor.verb(fact, "instruct", "This way.", action="adjust_steam", set={"FV103": 21.5})
    assert await advice_over(hot, advisor, 40) == []
