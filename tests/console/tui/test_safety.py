"""What must hold however the list moves, whoever writes, and whatever becomes of the station."""

import asyncio

import pytest

from console.records.codes import Code
from console.records.verdicts import Finding
from console.records.views import AlternativeView, HazardView
from console.tui import links
from console.tui.host import ConsoleHost, HostKey
from console.tui.pages import deciding
from console.tui.settings import Settings
from tests.console.tui import views
from tests.console.tui.fixed import FixedStation, at_console

NASTY = "[bold red]x[/] [/] [@click=app.quit]y \x1b[2J\x1b]0;owned\x07\u202e\n▶ #1 eligible \\"


def eligible(fact, rank=1, **more):
    title = f"adjust_steam: FV103 40 → {fact} %"
    return views.proposal(fact, title, rank=rank, score=0.5, verbs=("execute", "decline"), **more)


def segments(person):
    return [part for strip in person.strips for part in strip if part.text.strip()]


def is_coloured(segment):
    colour = segment.style.color if segment.style else None
    return bool(colour and colour.triplet and max(colour.triplet) - min(colour.triplet) > 8)


async def test_execution_is_of_the_proposal_that_was_on_screen_however_the_list_moves():
    station = FixedStation(views.overview(eligible(20)))
    async with at_console(station.client()) as person:
        await person.sees("#20")
        station.overview = views.overview(eligible(20, rank=2), eligible(21))
        await person.sees("#21")
        assert person.line("▶", "#20")
        await person.press("x", "enter", "enter")
        station.overview = views.overview(eligible(20, rank=3), eligible(21, rank=2), eligible(22))
        await person.sees("#22", "send #20")
        assert not station.sent("execute")
        await person.press("y", "y")
        await person.stops_seeing("write to the plant")
    assert [path for path, _ in station.sent("execute")] == ["/proposals/20/execute"]


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"outcome": "blocked", "first_failed_tier": "T1", "failed": (views.STALE,)}, "has changed"),
        ({"state": "superseded", "verbs": ()}, "has changed"),
        ({"step": (2, 2)}, "another step"),
    ],
)
async def test_a_confirmation_is_void_once_the_proposal_changes(changes, says):
    shown = eligible(20, step=(1, 2))
    station = FixedStation(views.overview(shown))
    async with at_console(station.client()) as person:
        await person.sees("#20")
        await person.press("x")
        station.overview = views.overview(shown.model_copy(update=changes), eligible(21))
        await person.sees(says)
        await person.press("y")
        await person.pilot.pause()
    assert not station.sent("execute")


@pytest.mark.parametrize("word", ["bxy", "ixy", "oxy", "vxy", "cxy", "nxy", "xiy"])
async def test_typing_at_no_form_executes_nothing(word, monkeypatch):
    monkeypatch.setattr(deciding, "STRAY_KEY_S", 60)
    station = FixedStation(views.overview(eligible(20)))
    async with at_console(station.client()) as person:
        await person.sees("#20")
        if word == "oxy":
            station.answering.clear()  # the search takes longer than the typing
        await person.pilot.press(*word)
        await person.sees("You cannot answer")
    assert not station.sent("execute")


async def test_the_confirmation_shows_every_value_of_a_move_whose_title_was_cut():
    record = {"action": "move_all", "set": {f"Axis{number}": 10.5 + number for number in range(16)}}
    long = eligible(20, record=record).model_copy(update={"title": "move_all: Axis0 0 → 10.5 deg, Ax…"})
    async with at_console(FixedStation(views.overview(long)).client()) as person:
        await person.sees("#20")
        await person.press("x")
        await person.sees("send #20", "Axis15", "25.5")


async def test_an_arrow_and_a_key_in_one_burst_mean_the_line_moved_to():
    station = FixedStation(views.overview(eligible(20), eligible(21, rank=2)))
    async with at_console(station.client()) as person:
        await person.sees("#21")
        await person.press("down", "x", "y")
        await person.until(lambda: station.sent("execute"))
    assert station.sent("execute")[0][0] == "/proposals/21/execute"


async def test_corrections_in_a_burst_of_typing_keep_their_order():
    station = FixedStation(views.overview(views.NEEDS_APPROVAL))
    async with at_console(station.client()) as person:
        await person.sees("#4")
        await person.press("e", *"no", "ctrl+u", *"Hit", "backspace", "backspace", *"ot", "enter")
        await person.until(lambda: station.sent("escalate"))
    assert station.sent("escalate") == [("/proposals/4/escalate", {"reason": "Hot"})]


async def test_only_proposals_that_were_in_view_are_reported_seen():
    station = FixedStation(views.overview(*(eligible(fact, rank=fact) for fact in range(100, 300))))
    async with at_console(station.client()) as person:
        await person.sees("#100", "more")
        await person.until(lambda: station.sent("seen"))
        reported = {fact for _, body in station.sent("seen") for fact in body["proposals"]}
        assert all(f"#{fact} " in person.screen for fact in reported)

        await person.press("4")
        await person.sees("TI101")
        station.overview = views.overview(eligible(300))
        await person.sees("execute #300")
        await asyncio.sleep(5 * links.DWELL_S)
    assert all(300 not in body["proposals"] for _, body in station.sent("seen"))


async def test_a_lost_station_is_said_greyed_and_takes_no_commands():
    station = FixedStation(views.overview(eligible(20), views.TOO_WEAK))
    async with at_console(station.client()) as person:
        await person.sees("#20", "Predicted")
        station.down = True
        await person.sees("STATION LOST")
        coloured = "".join(part.text for part in segments(person) if is_coloured(part))
        assert coloured.replace("k acknowledge bell", "") == "STATION LOST"
        await person.press("x", "y")
        await person.sees("Nothing can be done while the station is lost")
        station.down = False
        await person.stops_seeing("STATION LOST")
    assert not station.sent("execute")


async def test_a_station_that_hangs_is_lost_too(monkeypatch):
    station = FixedStation(views.overview(eligible(20)))
    async with at_console(station.client()) as person:
        await person.sees("#20")
        monkeypatch.setattr(links, "SILENCE_S", 0.2)
        station.answering.clear()
        await person.sees("STATION LOST")


async def test_other_peoples_text_stays_text_on_every_screen():
    long = NASTY + "w" * 100_000
    record = dict.fromkeys(("reason", "question", "cause"), long) | {"confidence": "high"}
    proposal = views.proposal(
        4,
        long,
        Finding.of(Code.UNKNOWN_FIELD, long, long),
        record=record,
        decision="ask_human",
        seen_by=(NASTY,),
        warnings=(long,),
        author=views.ADVISOR.model_copy(update={"name": NASTY}),
        alternatives=(AlternativeView(action=NASTY, set={NASTY: NASTY}, why_not=long),),
    )
    hazard = HazardView(name="[/]", description=long, active=True, fallback=long, nothing_eligible=True)
    station = FixedStation(
        views.overview(proposal, plant="[/]\x1b[1m", hazards=(hazard,)),
        tags=[views.tag("TI101", long, 1.0, "[/]\x1b")],
        facts=[views.fact(4, "proposed", long, 4, NASTY)],
    )
    async with at_console(station.client()) as person:
        await person.sees("[bold red]x[/]")
        person.app.notify(NASTY, title=NASTY, markup=True)
        for keys in (["1"], ["e"], ["escape", "enter"], ["3"], ["4"], ["5"], ["6"], ["enter"], ["7"]):
            await person.press(*keys)
            await person.until(lambda: person.screen.count("[bold red]") >= 3)
            assert all(line.isprintable() and len(line) <= 80 for line in person.screen.splitlines())
            assert not any(line.startswith("▶ #1") for line in person.screen.splitlines())
            assert not any("quit" in str(part.style.meta) for part in segments(person))


async def test_a_calm_plant_has_no_colour_and_no_bell():
    station = FixedStation(views.overview(upset=False))
    async with at_console(station.client()) as person:
        await person.sees("No hazard is active", "Nothing waits for you", "Every instrument is healthy")
        assert not any(map(is_coloured, segments(person)))
        assert "bell" not in person.screen


async def test_no_color_sends_no_colour_and_keeps_every_word(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    station = FixedStation(views.overview(views.NEEDS_APPROVAL, views.TOO_WEAK))
    async with at_console(station.client()) as person:
        await person.sees("HAZARD", "▶ #4", "needs approval", "blocked T4", "with action")
        colours = {colour for part in segments(person) for colour in (part.style.color, part.style.bgcolor)}
        assert all(colour is None or colour.is_default for colour in colours)


async def test_the_bell_rings_for_a_need_and_is_acknowledged(monkeypatch):
    station = FixedStation(views.overview(upset=False))
    async with at_console(station.client()) as person:
        rings = []
        monkeypatch.setattr(person.app, "bell", lambda: rings.append(1))
        station.overview = views.overview(views.TOO_WEAK, upset=False)
        await person.sees("#7")
        assert not rings
        station.overview = views.overview(views.TOO_WEAK, eligible(20), upset=False)
        await person.sees("acknowledge bell")
        await person.press("k")
        await person.stops_seeing("acknowledge bell")
        assert rings
        assert "Waiting for you" in person.screen


async def test_a_remapped_key_works_and_is_the_one_that_guidance_and_help_name():
    station = FixedStation(views.overview(eligible(20)))
    async with at_console(station.client(), settings=Settings(keys={"execute": "F5"})) as person:
        await person.sees("Press f5 to execute")
        await person.press("x", "y", "question_mark")
        await person.until(lambda: person.line("f5", "Make the move"))
        assert not station.sent("execute")
        await person.press("escape", "f5", "y")
        await person.until(lambda: station.sent("execute"))


async def test_the_mouse_selects_lines_and_presses_keys():
    station = FixedStation(views.overview(eligible(20), eligible(21, rank=2)))
    async with at_console(station.client()) as person:
        await person.sees("#21")
        await person.click("#21")
        await person.until(lambda: person.line("▶", "#21"))
        await person.click("x execute")
        await person.sees("send #21")
        await person.click("esc cancel")
        await person.stops_seeing("send #21")
        await person.click("6 Journal")
        await person.sees("[all]")


async def test_the_palette_runs_commands_and_changes_the_theme():
    async with at_console(FixedStation(views.overview(eligible(20))).client()) as person:
        await person.sees("#20")
        for typed, done in (
            ("contrast", lambda: person.app.theme == "contrast"),
            ("journal", lambda: "[all]" in person.screen),
        ):
            await person.press("ctrl+p")
            await person.sees("Search for commands", "Acknowledge")
            await person.type(typed)
            await person.until(
                lambda typed=typed: (
                    person.screen.lower().count(typed) >= 2 and "Acknowledge" not in person.screen
                )
            )
            await person.press("enter")
            await person.until(done)


async def test_a_host_adds_keys_a_banner_and_guidance():
    async def restore():
        return "[b]Restored."

    class Demo(ConsoleHost):
        keys = (HostKey("R", "restore", restore),)

        def banner(self, overview):
            return f"fact {overview.head}"

        def guidance(self, overview, selected):
            return f"Look at #{selected.fact}.\nThen press R."

    async with at_console(FixedStation(views.overview(eligible(20))).client(), host=Demo()) as person:
        await person.sees("fact 19", "Next Look at #20.\n     Then press R.", "R restore")
        await person.press("R")
        await person.sees("[b]Restored.")


async def test_no_size_of_terminal_breaks_a_screen():
    station = FixedStation(views.overview(views.NEEDS_APPROVAL, views.TOO_WEAK), plan_view=views.PLAN)
    async with at_console(station.client()) as person:
        await person.sees("Predicted")
        for key in "135":
            await person.press(key)
            for size in ((12, 4), (45, 16), (131, 14), (80, 24)):
                await person.pilot.resize_terminal(*size)
            await person.sees("HAZARD", "limit")
