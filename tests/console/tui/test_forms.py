"""Reasons, times and pasted text in forms, and the journal's search, against a real station."""

import time
from datetime import datetime, timedelta

import pytest
from textual import events

from console.tui.settings import Settings
from console.tui.typed import seconds_until
from console.tui.wording.facts import clock
from profiles.errors import InputError
from tests.console.tui.fixed import at_console
from tests.stations import HALVE_STEAM, PASSWORD, QUENCH, overheating_tank

WARNING = "DO NOT approve before the sample is back."


@pytest.fixture
async def tank(tmp_path):
    async with overheating_tank(tmp_path) as built:
        yield built


@pytest.fixture
def berlin(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("This system cannot change a process's time zone.")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


async def kinds(tank, *wanted):
    return await tank.operator.facts(kinds=wanted)


async def test_a_reason_of_several_lines_is_whole_on_the_signing_form(tank):
    fact = await tank.advisor.propose(QUENCH)
    await tank.operator.verb(fact, "escalate", "The tank is heating. " * 10 + WARNING)
    async with at_console(tank.supervisor) as person:
        await person.sees("The tank is heating.")
        await person.type("a")
        await person.sees("Approve and sign", "sample is back.", "HAZARD overheating", "the steam should too")
        await person.type(f"{PASSWORD}\nAgreed.\n")
        await person.sees("Signed by supervisor")


async def test_nobody_signs_or_executes_before_the_end_of_a_long_reason_has_been_shown(tank):
    fact = await tank.advisor.propose(QUENCH)
    await tank.operator.verb(fact, "escalate", "The tank is heating. " * 50 + WARNING)
    async with at_console(tank.supervisor) as person:
        await person.sees("The tank is heating.")
        await person.type(f"a{PASSWORD}\nAgreed, but stand clear.")
        await person.sees("more lines: press pgdn")
        await person.type("\n")
        await person.sees("sample is back.")
        assert await kinds(tank, "approved") == []
        await person.type("\n")
        await person.sees("Signed by supervisor")
    async with at_console(tank.operator) as person:
        await person.sees("x execute", "Signed by", "Safe range")
        await person.type("xy")
        await person.sees("more lines: press pgdn")
        assert await kinds(tank, "intent") == []
        await person.press("pagedown", "pagedown")
        await person.sees("stand clear.", "y yes, send")
        await person.type("y")
        await person.sees("✓ sent")


async def test_a_warning_in_an_escalation_stays_with_the_counter_proposal(tank):
    fact = await tank.advisor.propose(QUENCH)
    await tank.operator.verb(fact, "escalate", WARNING)
    await tank.supervisor.verb(fact, "instruct", "Less is enough.", set={"HV105": 40})
    async with at_console(tank.supervisor) as person:
        await person.sees("HV105 0 → 40 %", f"From #{fact}", "DO NOT approve", "Less is enough.")
        await person.sees("Press a to approve")
        await person.type("a")
        await person.sees("Approve and sign")
        assert person.line("┃", "DO NOT approve")


async def test_an_eligible_proposal_that_is_escalated_waits_for_the_supervisor(tank):
    fact = await tank.advisor.propose(HALVE_STEAM)
    await tank.operator.verb(fact, "escalate", "Is this wise?")
    for client, advice in ((tank.operator, "A supervisor signs"), (tank.supervisor, "Press a to approve")):
        async with at_console(client) as person:
            await person.sees(advice, "Is this wise?")
            assert person.line("▶", "escalated")
            assert "eligible, rank" not in person.screen and "execute #" not in person.screen


async def test_looking_again_takes_a_clock_time_and_a_paste_loses_no_line(tank):
    await tank.advisor.propose(QUENCH)
    async with at_console(tank.operator) as person:
        await person.sees("needs approval")
        await person.type("d")
        await person.sees("Look again")
        person.app.post_message(events.Paste("x" * 5000))
        await person.sees("too long")
        person.app.post_message(events.Paste("It spoils the batch.\r\nAsk the lab.\n"))
        await person.sees("Ask the lab.")
        await person.press("up")
        await person.type("25:00\n\n")
        await person.sees("25:00 is not a time of day")
        await person.until(lambda: person.line("▶ Look again"))
        await person.type("after lunch\n\n")
        await person.sees("Cannot tell when")
        assert "syntax" not in person.screen
        await person.press("up")
        await person.type(f"{datetime.now().astimezone() + timedelta(hours=3):%H:%M}\n\n")
        await person.sees("declined")
    declined, receipt = await kinds(tank, "declined", "receipt")
    assert declined.data["reason"] == "It spoils the batch. Ask the lab."
    assert receipt.data["look_again"]["at_s"] - receipt.plant_s == pytest.approx(3 * 3600, abs=120)


@pytest.mark.parametrize(
    ("typed", "hours"),
    [("2h", 2), ("14:30", 2.5), (" 2:30 PM", 2.5), ("at 12:00", 25), ("12:30am", 12.5), ("06:00:00", 19)],
)
def test_a_clock_time_is_the_next_one_also_in_the_night_when_the_clocks_go_back(berlin, typed, hours):
    assert seconds_until(typed, datetime.fromisoformat("2026-10-24T12:00+02:00")) == hours * 3600


@pytest.mark.parametrize("typed", ["24:00", "14:60", "13:00 pm", "1430", "soon"])
def test_what_is_no_time_is_refused_in_words(typed):
    with pytest.raises(InputError, match="Give"):
        seconds_until(typed)


async def test_the_journal_is_searched_by_number_time_and_reason_and_a_click_is_not_typed(tank):
    fact = await tank.advisor.propose({**QUENCH, "reason": "Überdruck im Mantel."})
    [proposed] = await kinds(tank, "proposed")
    async with at_console(tank.operator, size=(120, 30)) as person:
        await person.sees("overheating")
        for text in (f"#{fact}", "überdruck", clock(proposed.wall_time, "%H:%M")):
            await person.type("6/nothing")
            await person.sees("No fact matches.")
            await person.press("ctrl+u")
            await person.type(text)
            await person.until(lambda: person.line("proposed by advisor", "Überdruck"))
            await person.click("3 Unit")
            await person.sees("for a tag's trend")


async def test_a_persons_step_shows_the_readings_of_its_moment_and_older_ones_say_their_age(tank):
    fact = await tank.advisor.propose(QUENCH)
    await tank.operator.verb(fact, "escalate", "Please sign.")
    for verb in ("approve", "refuse"):
        await tank.run(60, every_s=4)
        fact = fact if verb == "approve" else await tank.advisor.propose({**QUENCH, "set": {"HV105": 60}})
        await tank.run(60, every_s=4)
        made = await tank.supervisor.verb(
            fact, verb, "Seen.", password=PASSWORD if verb == "approve" else None
        )
        [now] = await tank.operator.instruments(["TI101"])
        detail = await tank.operator.fact(made)
        assert [tag.value for tag in detail.readings if tag.name == "TI101"] == [now.value]
        assert (detail.readings_before_s, detail.verdict_before_s >= 60) == (0, True)
    async with at_console(tank.operator) as person:
        await person.sees("overheating")
        await person.type("6/receipt\n")
        await person.until(lambda: person.line("▶", "not done (refused)"))
        await person.type("\n")
        await person.sees("Readings of 60 s before this fact", "unchanged for 60 s")
        assert "60 s" in person.line("TI101", "Tank temperature")


async def test_a_click_behind_a_form_types_nothing_and_can_acknowledge_the_bell(tank):
    async with at_console(tank.operator, size=(100, 48)) as person:
        await person.sees("overheating", "k acknowledge")
        await person.type("p\n2")
        await person.sees("What if FV103 2 %")
        await person.click("3 Unit")
        await person.click("k acknowledge")
        await person.stops_seeing("k acknowledge")
        await person.type("0")
        await person.sees("What if FV103 20 %")


def test_a_key_that_an_older_settings_file_took_stays_with_its_command():
    assert Settings(keys={"decline": "o", "execute": "f1"}).keys == {
        "decline": "o",
        "execute": "f1",
        "way": "f2",
    }
