"""The propose form's what-if, against a real station."""

import asyncio

import pytest

from console.client.client import StationError
from console.records.views import ActuatorBounds
from console.tui.polling import LatestAnswer
from console.tui.typed import nudged
from profiles.schema.simulation import Fault
from tests.console.tui import views
from tests.console.tui.fixed import FixedStation, at_console
from tests.stations import HALVE_STEAM, QUENCH, TANK, overheating_tank

BOTH = """
[actions.both]
actuators = ["FV103", "HV105"]
authority = "operator"
evidence = ["TI101"]
reversible = true
"""


@pytest.fixture
async def tank(tmp_path):
    async with overheating_tank(tmp_path) as built:
        yield built


async def test_the_verdict_range_and_forecast_follow_the_value_and_nothing_is_filed(tank):
    async with at_console(tank.operator) as person:
        await person.sees("overheating")
        head = tank.station.head
        await person.type("p\n")
        await person.sees("Type a value", "Safe range FV103 10 to", "no action")
        await person.type("20")
        await person.sees("What if FV103 20 %: eligible", "nothing is filed", "risk", "with action")
        safe = person.line("with action", "⣿", "│") or person.line("with action", "┤")
        await person.press("backspace", "backspace", "3", "8")
        await person.sees("What if FV103 38 %: blocked at T4", "goes above its 90 degC limit", "with action")
        assert safe not in person.screen
        await person.press("pagedown", "pagedown", "shift+up")
        await person.sees("What if FV103 36.1 %")
        assert "HAZARD overheating" in person.screen and "passes its limit in" in person.screen
        await person.press("escape")
        await person.sees("No proposals.")
    assert tank.station.head == head


async def test_a_preview_gives_the_verdict_that_the_proposal_then_gets(tank):
    for record in (HALVE_STEAM, QUENCH, {**HALVE_STEAM, "set": {"FV103": 38}}):
        preview = await tank.operator.preview(record)
        view = await tank.operator.proposal(await tank.operator.propose(record))
        found = preview.verdict
        assert (found.outcome, found.failed, found.consequence) == (
            view.outcome,
            view.failed,
            view.consequence,
        )
        assert preview.prediction_only is None
        assert (await tank.operator.preview_range(record)).safe_range == (
            await tank.operator.explore(view.fact)
        ).safe_range


async def test_a_move_blocked_before_t4_is_predicted_and_marked_as_no_verdict(tank):
    tank.plant.inject(Fault(kind="stale", target="FI102"))
    await tank.run(20)
    preview = await tank.operator.preview(HALVE_STEAM)
    assert (preview.verdict.first_failed_tier, preview.verdict.consequence) == ("T1", None)
    async with at_console(tank.operator) as person:
        await person.sees("overheating")
        await person.type("p")
        await person.sees("choose an action")
        while not person.line("▶", "adjust_steam"):
            await person.press("down")
            await person.pilot.pause()
        await person.type("\n20")
        await person.sees(
            "20 %: blocked at T1, FI102 stale", "NO VERDICT", "tank_temperature peaks at", "with action"
        )
        tank.plant.clear("FI102")
        await tank.run(6)
        await person.sees("20 %: eligible")
        assert "NO VERDICT" not in person.screen


async def test_a_value_out_of_range_gets_help_in_the_form_and_is_not_filed(tank):
    async with at_console(tank.operator) as person:
        await person.sees("overheating")
        await person.type("p\n150\nHalve it.\n")
        await person.sees("Not done: FV103 (Steam valve) takes 0 to 100 %, not 150", "Halve it.")
        await person.until(lambda: person.line("▶ FV103"))
        assert await tank.operator.facts(kinds=["proposed"]) == []
        await person.type("20\n\n")
        await person.until(lambda: person.line("▶", "FV103 40 → 20 %", "eligible"))


async def test_with_two_actuators_each_range_follows_the_others_value(tmp_path):
    profile = tmp_path / "tank.toml"
    profile.write_text(TANK.read_text().replace('"adjust_steam", "open_quench"', '"both"') + BOTH)
    async with overheating_tank(tmp_path / "data", profile) as tank, at_console(tank.operator) as person:
        await person.sees("overheating")
        await person.type("p")
        await person.sees("choose an action")
        while not person.line("▶", "both"):
            await person.press("down")
            await person.pilot.pause()
        await person.type("\n20\t0")
        await person.sees("What if FV103 20 %, HV105 0 %: ", "; HV105 0 to")
        await person.press("shift+tab", "4", "0")
        await person.sees("What if FV103 40 %, HV105 0 %: blocked at T4")
        await person.stops_seeing("; HV105 0 to")


async def test_the_nearest_value_to_a_return_to_normal_keeps_its_grounds():
    record = {"decision": "act", "action": "adjust_steam", "set": {"FV103": 38}, "restore": "overheating"}
    station = FixedStation(views.overview(views.TOO_WEAK.model_copy(update={"record": record})))
    async with at_console(station.client()) as person:
        await person.sees("n nearest")
        await person.press("n")
        await person.until(lambda: station.sent("/proposals"))
    assert station.sent("/proposals")[0][1]["restore"] == "overheating"


async def test_an_advisor_cannot_try_moves_off_the_record(tank):
    for ask in (tank.advisor.preview, tank.advisor.preview_range):
        with pytest.raises(StationError, match="may not preview"):
            await ask(HALVE_STEAM)


async def test_of_values_typed_while_an_answer_is_awaited_only_the_last_is_asked_about():
    asked, answers = [], asyncio.Queue()

    async def fetch(question):
        asked.append(question["value"])
        await asyncio.sleep(0)
        for value in (2, 3) if question["value"] == 1 else ():
            latest.ask({"value": value})
        return question["value"] * 10

    latest = LatestAnswer(fetch, repeat_s=60)
    latest.ask({"value": 1})
    following = asyncio.create_task(
        latest.follow(lambda: answers.put_nowait((latest.answered, latest.answer)))
    )
    assert [await answers.get(), await answers.get()] == [({"value": 1}, 10), ({"value": 3}, 30)]
    following.cancel()
    assert asked == [1, 3]


@pytest.mark.parametrize(
    ("typed", "steps", "expected"),
    [
        ("", 1, "41"),
        ("20,4 %", 1, "21"),
        ("20.4", -1, "20"),
        ("20", -0.1, "19.9"),
        ("70", 1, "70"),
        ("500", -1, "70"),
    ],
)
def test_a_nudge_goes_to_the_next_round_value_that_is_allowed(typed, steps, expected):
    assert nudged(typed, ActuatorBounds(name="FV103", unit="%", now=40, min=10, max=70), steps) == expected
