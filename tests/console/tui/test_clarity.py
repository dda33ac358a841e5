"""What a newcomer must be able to read off the screen, and trust."""

import pytest
from textual.geometry import Region

from console.records.codes import Code
from console.records.verdicts import Finding
from console.tui.links import StationLink, StationProposal
from console.tui.wording.proposals import byline, state_line
from console.tui.wording.status import past_limit_line
from console.tui.wording.verdicts import tier_lines
from tests.console.tui import views
from tests.console.tui.fixed import FixedStation, at_console


@pytest.mark.parametrize(
    ("value", "low", "high", "limit"),
    [
        (63.99, None, 64, 64),
        (70, 10, 64, 64),
        (63.99, 10, 64, 64),
        (10.01, 10, 64, 10),
        (10.01, 10, None, 10),
    ],
)
def test_the_limit_named_is_the_one_that_was_passed(value, low, high, limit):
    gauge = views.GAUGE.model_copy(update={"value": value, "min": low, "max": high, "inside": False})
    assert past_limit_line(gauge).plain.endswith(f"the limit is {limit} degC")


async def test_the_fallback_stays_in_sight_when_all_else_is_wrong_too():
    past = views.GAUGE.model_copy(update={"value": 95.0, "inside": False})
    overview = views.with_stale_flow(views.BLOCKED)
    hazard = overview.hazards[0].model_copy(update={"fallback": "Shut the block valve by hand, " * 3})
    station = FixedStation(overview.model_copy(update={"gauges": (past,), "hazards": (hazard,)}))
    async with at_console(station.client()) as person:
        await person.sees("HAZARD", "PAST LIMIT", "Fallback: Shut", "? FI102", "blocked T1")


def test_an_escalation_does_not_hide_what_no_signature_would_cure():
    view = views.proposal(4, views.QUENCH, views.UNSIGNED, views.BREACH, state="escalated")
    assert state_line(view).plain == "blocked T3 + T4, escalated"


def test_a_malformed_record_shows_its_tiers_in_one_line():
    malformed = Finding.of(next(code for code in Code if code.tier == "T0"), "reason", "It is missing.")
    view = views.proposal(4, "invalid record", malformed, not_evaluated=("T1", "T2", "T3", "T4"))
    assert [row.plain for row in tier_lines(view, 80)] == ["T0 record FAILED  T1 to T4 not evaluated"]


def test_who_has_seen_it_is_counted_where_names_do_not_fit():
    view = views.proposal(4, views.QUENCH, seen_by=("night-operator", "night-supervisor"))
    text = byline(StationProposal(StationLink(FixedStation(views.overview()).client()), view), 64)
    assert text.plain.endswith("seen by 2")


async def test_a_switch_is_given_no_safe_range():
    reset = views.TOO_WEAK.model_copy(update={"record": {"set": {"FV103": True}}})
    async with at_console(FixedStation(views.overview(reset)).client()) as person:
        await person.sees("nearest that passes")
        assert "Safe range" not in person.screen


async def test_a_lost_plant_sends_the_operator_to_the_control_system():
    lost = views.overview(upset=False, link_problem=Code.LINK_LOST, link_message="No answer.")
    async with at_console(FixedStation(lost).client()) as person:
        await person.sees("Next No move can pass", "Work from the control system")


async def test_a_form_marks_the_field_that_takes_the_keys():
    async with at_console(FixedStation(views.overview(views.TOO_WEAK)).client()) as person:
        await person.sees("#7")
        await person.press("d")
        await person.sees("▶ Reason", "  Look again", "enter decline")
        await person.press("up")
        await person.sees("  Reason", "▶ Look again", "enter next, then decline")


@pytest.mark.parametrize("key", ["d", "p"])
async def test_the_page_behind_a_form_follows_the_plant_and_the_terminal_s_size(key):
    station = FixedStation(views.overview(views.TOO_WEAK))
    async with at_console(station.client()) as person:
        await person.sees("#7")
        await person.press(key)
        for size in [(140, 36), (60, 18), (80, 24)]:
            await person.pilot.resize_terminal(*size)
            await person.sees("esc cancel", "HAZARD")
            assert [strip.cell_length for strip in person.strips] == [size[0]] * size[1]
        # Midway through a resize, the form is already larger than the page.
        assert len(person.app.screen.render_lines(Region(0, 0, 140, 36))) == 36
        station.overview = views.with_stale_flow(views.TOO_WEAK)
        await person.sees("esc cancel", "? FI102")
