"""Each screen as text, at 80x24 and at a large size. Set UPDATE_SNAPSHOTS=1 to write them anew."""

import asyncio
import os
import time
from pathlib import Path

import pytest

from console.records.codes import Code
from console.records.views import Presence
from tests.console.tui import views
from tests.console.tui.fixed import LARGE, SMALL, FixedStation, at_console

SNAPSHOTS = Path(__file__).with_name("snapshots")
TWO = views.overview(views.NEEDS_APPROVAL, views.TOO_WEAK)
STALE = views.with_stale_flow(views.BLOCKED)
SUPERVISING = views.overview(
    views.ESCALATED,
    views.TOO_WEAK,
    you=views.SUPERVISOR,
    present=(Presence(name="supervisor", role="supervisor"),),
)
LINK_LOST = views.overview(
    upset=False, link_problem=Code.LINK_LOST, link_message="No answer from the controller.", tags=40
)
HANDOVER_FACTS = [*views.FACTS[:2], views.fact(9, "receipt", "not done (blocked).", 7), *views.FACTS[2:]]

# Each is one sitting: the station, and then screens with the keys that lead to them or a new overview.
TOURS = {
    "deciding": (
        {"overview": STALE},
        [
            ("blocked", ()),
            ("needs_approval", TWO),
            ("too_weak", ("down",)),
            ("compare", ("c",)),
            ("proposal", ("escape", "up", "enter")),
            ("escalate", ("escape", "e")),
            ("decline", ("escape", "d")),
            ("choose_action", ("escape", "p")),
            ("propose", ("enter",)),
            ("what_if", ("2", "0")),
            ("shift_change", ("escape", "L")),
            ("help", ("escape", "question_mark")),
        ],
    ),
    "signing": ({"overview": SUPERVISING}, [("queue", ("2",)), ("sign", ("a",))]),
    "executing": (
        {"overview": views.overview(views.APPROVED)},
        [
            ("approved", ()),
            ("execute", ("x",)),
            (None, ("escape",)),
            ("effective", views.overview(views.EFFECTIVE)),
        ],
    ),
    "looking": (
        {"overview": views.with_stale_flow(views.EFFECTIVE, views.TOO_WEAK), "facts": HANDOVER_FACTS},
        [
            ("unit", ("3",)),
            ("instruments", ("4",)),
            ("instrument", ("enter",)),
            ("flag", ("s",)),
            ("trends", ("escape", "5")),
            ("journal", ("6",)),
            ("fact", ("enter",)),
            ("handover", ("7",)),
            ("events", ("8",)),
        ],
    ),
    "calm": ({"overview": views.overview(upset=False)}, [("calm", ()), ("link_lost", LINK_LOST)]),
    "moving": ({"overview": TWO, "plan_view": views.PLAN}, [("plan_view", ())]),
}


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


async def matches(person, name, size):
    def shown():
        return person.screen + "\n"

    path = SNAPSHOTS / f"{name}-{size[0]}x{size[1]}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        before = None
        while before != (before := shown()):
            await asyncio.sleep(1.5)
        path.write_text(shown(), encoding="utf-8")
    expected = path.read_text(encoding="utf-8")
    try:
        await person.until(lambda: shown() == expected)
    except AssertionError:
        assert shown() == expected


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("tour", TOURS)
async def test_each_screen_looks_as_it_did(tour, size):
    fixed, stops = TOURS[tour]
    station = FixedStation(**fixed)
    async with at_console(station.client(), size=size) as person:
        await person.sees("heated-tank")
        for name, way in stops:
            if isinstance(way, tuple):
                await person.press(*way)
            else:
                station.overview = way
            if name:
                await matches(person, name, size)
                assert "SIMULATED" in person.screen


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["small", "large"])
async def test_the_login_looks_as_it_did(size):
    async with at_console(FixedStation(TWO).client(token=None), size=size) as person:
        await matches(person, "login", size)
