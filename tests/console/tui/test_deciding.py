"""People at the console, against a real station and a simulated tank."""

import pytest

from console.client import handover
from console.client.client import Client
from profiles.schema.simulation import Fault
from tests.console.tui.fixed import at_console
from tests.stations import HALVE_STEAM, PASSWORD, QUENCH, TANK, overheating_tank

TOO_WEAK = {**HALVE_STEAM, "set": {"FV103": 38}}
PROCEDURE = """
[procedures.cut_back]
steps = [{ action = "adjust_steam", set = { FV103 = 25 } }, { action = "adjust_steam", set = { FV103 = 20 } }]
"""


@pytest.fixture
async def tank(tmp_path):
    async with overheating_tank(tmp_path) as built:
        yield built


async def state_of(tank, fact):
    return (await tank.operator.proposal(fact)).state


async def authors(tank, kind):
    return [fact.author for fact in await tank.operator.facts(kinds=[kind])]


async def test_a_move_goes_from_blocked_to_effective_at_one_terminal(tank):
    tank.plant.inject(Fault(kind="stale", target="LI106"))
    await tank.run(20)
    fact = await tank.advisor.propose(QUENCH)
    async with at_console(tank.operator) as person:
        await person.sees("overheating", "instrument technician", "Only a supervisor", "SIMULATED")
        assert person.line("open_quench", "blocked", "T1")
        assert person.line("LI106", "stale", " s ")
        assert "score" not in person.screen.lower()

        tank.plant.clear("LI106")
        await tank.run(6)
        await person.sees("needs approval", "with action", "no action", "limit", "Safe range HV105")
        await person.type("eThe tank is heating.\n")
        await person.sees("escalated", " left", "a approve")

        await person.type("asupervisor\twrong password\tAgreed.\n")
        await person.sees("Not done", "Agreed.")
        assert await state_of(tank, fact) == "escalated"
        await person.type(f"{PASSWORD}\n\n")
        await person.sees("Signed by supervisor", "x execute")
        assert person.screen.splitlines()[0].split()[-2] == "operator"  # the clock follows

        await person.type("xy")
        await person.sees("✓ sent", "waiting for the read-back")
        assert "confirmed" not in person.screen
        await tank.run(4)
        await person.sees("✓ confirmed", "waiting for the expected effect")
        await tank.run_until(lambda: effect_known(tank, fact), every_s=5)
        await person.sees("✓ sent", "✓ confirmed", "✓ effective")
    assert await authors(tank, "approved") == ["supervisor"]
    assert await authors(tank, "intent") == ["operator"]


async def effect_known(tank, fact):
    return (await tank.operator.proposal(fact)).effect != "pending"


async def test_a_supervisor_has_one_queue_for_several_stations(tank, tmp_path):
    async with (
        overheating_tank(tmp_path / "second") as second,
        Client(tank.url) as one,
        Client(second.url) as two,
    ):
        facts = [await unit.advisor.propose(QUENCH) for unit in (tank, second)]
        await second.operator.verb(facts[1], "escalate", "Please sign.")
        async with at_console(one, two) as person:
            await person.sees("Sign in")
            await person.type("supervisor\nnot it\n")
            await person.sees("Not done")
            await person.type(f"{PASSWORD}\n")
            await person.sees("Waiting for you: review")
            await person.press("2")
            await person.sees("2 of 2", "Please sign.", "last safe moment")
            await person.type(f"a{PASSWORD}\nAgreed.\n")
            await person.sees("Signed by supervisor")
            await person.press("x")
            await person.sees("someone else must execute it")
        assert [await state_of(tank, facts[0]), await state_of(second, facts[1])] == ["open", "approved"]
        assert "supervisor" not in [who.name for who in (await second.operator.overview()).present]


async def test_one_key_proposes_the_nearest_value_that_passes(tank):
    await tank.advisor.propose(TOO_WEAK)
    async with at_console(tank.operator) as person:
        await person.sees(
            "blocked T4", "tank_temperature goes above its 90 degC limit in", "by up to", "n nearest"
        )
        await person.press("n")
        await person.until(lambda: person.line("▶", "adjust_steam", "eligible"))
    assert await authors(tank, "proposed") == ["advisor", "operator"]


async def test_an_operator_proposes_and_a_mistake_loses_nothing(tank):
    async with at_console(tank.operator) as person:
        await person.sees("overheating")
        await person.type("p\ntwenty\nHalve it.\n")
        await person.sees("FV103 takes a number in %", "Halve it.")
        await person.type("20,5 %\n\n")
        await person.until(lambda: person.line("▶", "FV103 40 → 20.5 %", "eligible"))
        await person.type("wOn second thoughts.\n")
        await person.sees("withdrawn")


async def test_a_decline_needs_a_reason_and_reaches_the_next_shift(tank):
    await tank.advisor.propose(QUENCH)
    tank.host.client("night", "operator", PASSWORD)
    async with at_console(tank.operator) as person:
        await person.sees("needs approval")
        await person.type("d\n")
        await person.sees("Give a reason.")
        await person.type("It would spoil the batch.\n")
        await person.sees("declined")
        await person.type(f"Lnight\n{PASSWORD}\n")
        await person.sees("night (operator)", "Handover ·", "Not done", "declined by operator")
        while not person.line("▶", "declined"):
            await person.press("down")
            await person.pilot.pause()
        await person.sees("It would spoil the batch.", "Look again")


async def test_the_handover_holds_every_page_of_its_span_and_all_that_still_waits(tank, monkeypatch):
    monkeypatch.setattr(handover, "PAGE", 2)
    harmful = [await tank.advisor.propose({**HALVE_STEAM, "set": {"FV103": v}}) for v in range(50, 55)]
    made = await tank.advisor.propose(QUENCH)
    await tank.sign_and_execute(made)
    await tank.operator.flag("TI104", "It reads low.")
    await tank.run(4)

    shift = await handover.fetch_handover(tank.operator)
    assert [receipt.proposal for receipt in shift.not_done] == harmful
    assert [(done.proposal.fact, done.by) for done in shift.done] == [(made, "operator")]

    instant = await handover.fetch_handover(tank.operator, span_s=-60)
    assert instant.done == instant.not_done == ()
    assert made in [view.fact for view in instant.now.proposals]
    assert [tag.name for tag in instant.instruments_out] == ["TI104"]


async def test_each_step_of_a_procedure_is_shown_and_commanded_by_itself(tmp_path):
    profile = tmp_path / "tank.toml"
    profile.write_text(TANK.read_text() + PROCEDURE)
    async with overheating_tank(tmp_path / "data", profile) as tank, at_console(tank.operator) as person:
        grounds = {key: HALVE_STEAM[key] for key in ("hazard", "cause", "evidence", "reason")}
        fact = await tank.advisor.propose({"decision": "run_procedure", "procedure": "cut_back", **grounds})
        await person.sees("step 1 of 2", "→ 25 %", "x execute")
        await person.type("xy")
        await person.sees("✓ sent")
        await tank.run(90, every_s=3)
        await person.sees("step 2 of 2", "→ 20 %", "x execute")
        assert len(await tank.operator.facts(kinds=["sent"], proposal=fact)) == 1


async def test_a_question_is_answered(tank):
    fact = await tank.advisor.propose(
        {"decision": "ask_human", "question": "Is the pump on?", "reason": "Unsure."}
    )
    async with at_console(tank.operator) as person:
        await person.sees("Asks Is the pump on?")
        await person.type("yIt has tripped.\n")
        await person.sees("answered")
    assert (await tank.advisor.proposal(fact)).answer == "It has tripped."


async def test_an_unknown_write_is_settled_and_the_failed_move_cleared(tank):
    tank.plant.inject(Fault(kind="no_answer", target="FV103"))
    fact = await tank.advisor.propose(HALVE_STEAM)
    await tank.operator.verb(fact, "execute", "Go.")
    await tank.run(20)
    async with at_console(tank.operator) as person:
        await person.sees("UNKNOWN", "s settle")
        await person.type("sIt still shows 40.\n")
        await person.sees("NOT confirmed", "z clear")
        await person.type("zThe card was replaced.\n")
        await person.sees("Cleared")
    assert await authors(tank, "cleared") == await authors(tank, "settled") == ["operator"]


async def test_a_flag_shows_why_since_when_and_what_it_blocks(tank):
    async with at_console(tank.operator) as person:
        await person.sees("overheating")
        await person.type("4/feed\n")
        await person.until(lambda: person.line("▶", "FI102", "healthy"))
        await person.type("\n")
        await person.sees("Healthy.")
        await person.type("sThe impulse line is frozen.\n")
        await person.sees("Not trusted: suspect", "impulse line", "Blocks adjust_steam", "set by operator")
        await person.type("sThawed.\n")
        await person.sees("Healthy.")


async def test_a_search_of_the_journal_leads_to_readings_signature_and_proposal(tank):
    fact = await tank.advisor.propose(QUENCH)
    await tank.sign_and_execute(fact)
    async with at_console(tank.operator, size=(100, 50)) as person:
        await person.sees("overheating")
        await person.type("6/commanded\n")
        await person.until(lambda: person.line("▶", "commanded") and "escalated" not in person.screen)
        await person.type("\n")
        await person.sees(
            "Verdict then: eligible", "Signatures", "approved by supervisor", "Readings then", "LI106"
        )
        await person.type("\n")
        await person.sees(f"#{fact} open_quench", "As sent")


async def test_a_session_that_is_ended_hides_the_plant_and_asks_again(tank):
    async with at_console(tank.operator) as person:
        await person.sees("overheating")
        async with Client(tank.url, tank.operator.token) as same:
            await same.logout()
        await person.sees("Your session has ended")
        assert "overheating" not in person.screen
        await person.type(f"{PASSWORD}\n")
        await person.sees("overheating")
