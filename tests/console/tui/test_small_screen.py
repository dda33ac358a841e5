"""What must stay in sight on an 80 by 24 screen, and what the Next line points to."""

import re

import pytest

from console.records.views import AlternativeView, OffNormalView
from profiles.schema.simulation import Fault
from tests.console.tui import views
from tests.console.tui.fixed import LARGE, FixedStation, at_console
from tests.stations import overheating_reactor

DECAY = views.GAUGE.model_copy(update={"name": "product_decay", "max": 80, "leaves_in_s": 330.0})
RUNAWAY = views.GAUGE.model_copy(update={"name": "reactor_temperature", "leaves_in_s": 699.0})
FAILED = views.proposal(
    4,
    "open_bypass: HV104 0 → 70 %",
    state="not_confirmed",
    verbs=("clear",),
    record={"hazard": "overheating"},
)


def console_on(overview, **options):
    return at_console(FixedStation(overview).client(), **options)


async def test_the_time_to_each_limit_stays_beside_a_hazard_its_fallback_and_a_stale_instrument():
    upset = views.with_stale_flow(views.BLOCKED)
    async with console_on(upset.model_copy(update={"gauges": (RUNAWAY, DECAY)})) as person:
        await person.sees("HAZARD", "Fallback", "FI102 Feed flow stale")
        assert person.line("product_decay limit in 5 min, reactor_temperature in 11 min")
    past = DECAY.model_copy(update={"inside": False, "value": 81.0})
    async with console_on(upset.model_copy(update={"gauges": (RUNAWAY, past)})) as person:
        await person.sees("PAST LIMIT product_decay", "reactor_temperature passes its limit in 11 min")
        await person.sees("Fallback", "FI102 Feed flow stale", "T1 FI102")


async def test_a_plans_steps_risk_and_due_time_fit_beside_all_that_is_urgent():
    outlook = views.consequence(74.5).limits[0].model_copy(update={"risk": 2e-4})
    plan = views.APPROVED.model_copy(
        update={
            "decision": "plan",
            "step": (2, 3),
            "steps": ("FV103 to 30 %", "after 2 min, HV105 to 50 %", "after 5 min, FV103 to 20 %"),
            "due_in_s": 95.0,
            "verbs": ("decline",),
            "consequence": views.consequence(74.5).model_copy(update={"limits": (outlook,)}),
            "track_record": "Its last 20 forecasts held 19 times.",
            "alternatives": (AlternativeView(action="adjust_steam", set={"FV103": 38}, why_not="Too weak."),),
        }
    )
    undo = views.EFFECTIVE.model_copy(update={"fact": 9, "undo_in_s": 40.0, "undo_due": True})
    off_normal = (OffNormalView(name="HV105", now="50 %", normal="0 %", hazard="overheating", for_s=60),)
    upset = views.with_stale_flow(plan, undo).model_copy(update={"off_normal": off_normal})
    async with console_on(upset) as person:
        await person.sees("UNDO #9")
        await person.press("down")
        await person.sees("due in 1 min 35 s", "3. after 5 min", "risk about 1 in 5,000")
        await person.sees(
            "UNDO #9", "HAZARD", "passes its limit in 12 min", "FI102 Feed flow stale", "Fallback"
        )


@pytest.mark.parametrize("size", [(80, 24), (80, 18)])
async def test_an_urgent_arrival_is_in_sight_and_the_selection_stays(size):
    old = [views.proposal(n, f"old move {n}", state="declined", verbs=()) for n in range(20, 30)]
    station = FixedStation(views.overview(*old))
    async with at_console(station.client(), size=size) as person:
        await person.sees("old move 29")
        await person.press(*["down"] * 6)
        await person.until(lambda: person.line("▶", "old move 23"))
        station.overview = views.overview(*old, views.NEEDS_APPROVAL.model_copy(update={"fact": 40}))
        await person.until(lambda: person.line("#40", "open_quench", "needs approval"))
        assert person.line("▶", "old move 23")
        await person.click("open_quench")
        await person.until(lambda: person.line("▶", "#40"))


@pytest.mark.parametrize("key", ["enter", "6"])
async def test_one_key_goes_to_an_urgent_arrival_from_any_page(key):
    station = FixedStation(views.overview(views.TOO_WEAK))
    async with at_console(station.client()) as person:
        await person.sees("adjust_steam")
        await person.press(key)
        await person.sees("esc back")
        station.overview = views.overview(views.TOO_WEAK, views.NEEDS_APPROVAL)
        await person.sees("Press j to go to it" if key == "enter" else "Waiting for you")
        await person.press("j", "e")
        await person.sees("Escalate to a supervisor", "┃ #4 open_quench")


async def test_after_a_failed_move_next_points_to_what_can_take_its_place():
    station = FixedStation(views.overview(FAILED))
    async with at_console(station.client()) as person:
        await person.sees("the hazard remains. Press o to find another way")
        station.overview = views.overview(FAILED, views.NEEDS_APPROVAL.model_copy(update={"fact": 18}))
        await person.sees("Press j to go to #18, open_quench", "Waiting for you: escalate #18")
        await person.press("j")
        await person.sees("Press e to escalate #18")
        station.overview = views.overview(FAILED, upset=False)
        await person.press("up")
        await person.sees("press z to clear")


async def test_the_fallback_is_no_order_until_a_move_has_been_tried():
    station = FixedStation(views.with_stale_flow())
    async with at_console(station.client()) as person:
        await person.sees("No move yet. Fallback if none passes: Shut")
        station.overview = views.with_stale_flow(views.BLOCKED)
        await person.sees("Nothing is eligible. Fallback: Shut")


async def test_a_valve_that_stuck_is_not_shown_as_open(tmp_path):
    async with overheating_reactor(tmp_path) as reactor:
        reactor.plant.inject(Fault(kind="stuck", target="HV105"))
        move = {"decision": "act", "action": "open_bypass", "set": {"HV105": 70}, "reason": "It cools."}
        grounds = {"hazard": "overheating", "cause": "cooling_loss", "evidence": ["TI101", "FI102"]}
        await reactor.sign_and_execute(await reactor.advisor.propose(move | grounds))
        await reactor.run(30)
        [valve] = (await reactor.operator.overview()).off_normal
        assert re.fullmatch(r"70 % commanded, -?0[.\d]* % read back", valve.now)


async def test_a_move_that_was_executed_has_no_rank():
    async with console_on(
        views.overview(views.EFFECTIVE.model_copy(update={"score": 0.8})), size=LARGE
    ) as person:
        await person.sees("usefulness score 0.80")
        assert "rank" not in person.screen


@pytest.mark.parametrize(
    ("key", "what"),
    [("4", "the tags"), ("5", "the tags"), ("6", "the journal"), ("7", "the journal"), ("8", "the events")],
)
async def test_a_page_that_cannot_be_read_while_the_station_is_lost_says_so(key, what):
    station = FixedStation(views.overview())
    async with at_console(station.client()) as person:
        await person.sees("overheating")
        station.down = True
        await person.sees("STATION LOST")
        await person.press(key)
        await person.sees(f"Cannot read {what} while the station is lost.")
        station.down = False
        await person.stops_seeing("Cannot read")
