"""Playback by keyboard, on a real station."""

import asyncio
import re
from datetime import UTC, datetime, timedelta

import pytest

from console.drills.scenario import draw
from console.drills.trajectory import DrillPlant
from console.engineering.report.incident import incident_page
from console.tui.playback.times import typed_time
from profiles.drills import load_drill
from profiles.errors import InputError
from simulators.twin.model import Model
from tests.console.drills.runs import debrief_of
from tests.console.tui.fixed import LARGE, at_console
from tests.console.tui.test_browser import browser, needs_chromium, web  # noqa: F401
from tests.stations import HALVE_STEAM, PASSWORD, TANK, overheating_tank, plantgate, rig


@pytest.fixture
async def hot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (site := tmp_path / "site.toml").write_text(TANK.read_text().replace(":4840", ":4999"))
    async with overheating_tank(tmp_path / "data", site) as built:
        yield built


async def declined(station, reason="Not <b>now</b>."):
    fact = await station.advisor.propose(HALVE_STEAM)
    await station.run(4)
    await asyncio.sleep(0.005)
    await station.operator.verb(fact, "decline", reason)
    await asyncio.sleep(0.005)
    return fact


async def test_a_person_steps_through_the_past_and_can_command_nothing_there(hot):
    fact = await declined(hot)
    async with at_console(hot.operator) as person:
        await person.sees("declined")
        await person.press("H")
        await person.sees("PLAYBACK", "This is the past", "declined")
        await person.press("g")
        await person.sees("Go to a time")
        await person.type("half past\n")
        await person.sees("is not a time")
        await person.press("ctrl+u")
        await person.type(f"#{fact}\n")
        await person.sees(f"Waiting for you: execute #{fact}")
        head = hot.station.head
        for key in "xdpNL":
            await person.press(key)
        await person.sees("Playback takes no command")
        await person.press("6")
        await person.sees("proposed by advisor")
        assert "declined by" not in person.screen
        await person.press("right_curly_bracket")
        await person.sees("declined by operator")
        await person.press("less_than_sign", "less_than_sign", "less_than_sign")
        await person.sees("The record begins here.")
        await person.stops_seeing("proposed by advisor")
        await person.press("H")
        await person.stops_seeing("PLAYBACK")
        await person.sees("declined by operator")
        assert hot.station.head == head


async def test_a_new_alarm_in_the_present_rings_and_shows_in_playback(tmp_path):
    async with rig(TANK, tmp_path) as calm, at_console(calm.operator) as person:
        await person.sees("No hazard is active")
        await person.press("H")
        await person.sees("PLAYBACK")
        assert "NOW" not in person.screen
        calm.plant.write("FV103", 100)
        await calm.run_until(lambda: _hazards(calm), every_s=10)
        await person.until(lambda: person.line("NOW", "▲"))
        await person.sees("acknowledge", "No hazard is active")
        await person.press("k")
        await person.stops_seeing("acknowledge")
        assert not await calm.operator.facts(kinds=["acknowledged"])


async def _hazards(station):
    return [hazard for hazard in (await station.operator.overview()).hazards if hazard.active]


async def test_the_incident_page_holds_what_stood_then_and_what_followed_as_text(hot, tmp_path):
    fact = await declined(hot)
    async with at_console(hot.operator) as person:
        await person.sees("declined")
        await person.press("6")
        await person.sees("proposed by advisor")
        await person.type("/proposed\n")
        await person.stops_seeing("declined by")
        await person.sees("proposed by advisor")
        await person.press("H")
        await person.sees("PLAYBACK", f"execute #{fact}")
        await person.press("E")
        await person.sees("Export an incident page")
        await person.type("\n\n\n")
        await person.sees("Saved")
    page = next(tmp_path.glob("incident-*.html")).read_text(encoding="utf-8")
    for words in (
        "It was open",
        "Hazard overheating was active",
        "Not &lt;b&gt;now",
        "<svg",
        "was simulated",
    ):
        assert words in page


async def test_a_drill_starts_from_the_state_of_that_time_and_only_for_those_who_may(hot, tmp_path):
    await hot.run(60)
    true, then = hot.plant.truth(), datetime.now(UTC)
    await asyncio.sleep(0.005)
    hot.plant.write("FV103", 5)
    await hot.run(200, every_s=10)
    assert (
        await hot.status("advisor", "GET", "/drill") == await hot.status("operator", "GET", "/drill") == 403
    )
    async with at_console(hot.engineer) as person:
        await person.sees("FV103")
        await person.press("H")
        await person.sees("PLAYBACK")
        await person.press("g")
        await person.sees("Go to a time")
        await person.type(f"{then.isoformat()}\n")
        await person.stops_seeing("Go to a time")
        await person.press("D")
        await person.sees("Make a drill")
        await person.type("\n\n")
        await person.sees("plantgate drill run")
    file = load_drill(next(tmp_path.glob("drill-*/drill-*.toml")))
    start = DrillPlant(draw(file, Model(file.profile), 0)).truth()
    assert (start["T"], start["FV103"]) == (pytest.approx(true["T"], abs=0.5), true["FV103"])
    assert start["feed"] == pytest.approx(true["feed"], abs=2)
    assert hot.station.profile.connection.endpoint not in next(
        tmp_path.glob("drill-*/*.profile.toml")
    ).read_text(encoding="utf-8")


async def test_trends_plot_several_tags_on_clock_times_and_reach_the_whole_record(hot):
    async with at_console(hot.operator, size=LARGE) as person:
        await person.press("5")
        await person.sees("span 10 min", "TI101")
        await person.press("plus", "down")
        await person.until(lambda: person.screen.count("┤") > 6 and person.screen.count("TI104") > 1)
        assert len(re.findall(r"\d\d:\d\d", person.line("└"))) > 2
        assert person.line("+ TI101")
        assert person.line("TI101", "min 7", "max 7")
        await person.press(*"vvvvv")
        await person.sees("span the whole record")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("03:10", "2026-03-14 03:10"),
        ("23:40", "2026-03-13 23:40"),
        ("0:00", "2026-03-14 00:00"),
        ("3:10:30 AM", "2026-03-14 03:10:30"),
        ("Yesterday 3:10", "2026-03-13 03:10"),
        ("2026-03-01 3:10", "2026-03-01 03:10"),
        ("2026-03-01T03:10:05", "2026-03-01 03:10:05"),
        ("20 min ago", "2026-03-14 11:40"),
        ("−30s", "2026-03-14 10:59:30"),
        ("+5min", "2026-03-14 11:05"),
    ],
)
async def test_a_time_is_read_as_people_type_it(typed, meant):
    now = datetime(2026, 3, 14, 12).astimezone()
    assert (
        await typed_time(typed, None, now, now - timedelta(hours=1))
        == datetime.fromisoformat(meant).astimezone()
    )


@pytest.mark.parametrize("typed", ["25:00", "2026-13-01 03:10", "-9999999d", "soon", "-"])
async def test_what_is_no_time_is_refused(typed):
    with pytest.raises(InputError):
        await typed_time(typed, None, datetime.now(UTC))


@needs_chromium
async def test_in_a_browser_the_incident_page_is_downloaded(web, tmp_path):  # noqa: F811
    async with browser(tmp_path / "browser") as tab:
        await tab.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
        await tab.sign_in(web[1], "operator")
        await tab.call("Input.insertText", text="H")
        await tab.sees("v next plot  E export")  # the keys move along once the plot has come
        await tab.click("E export")
        await tab.sees("Export an incident page")
        await tab.enter("")
        await tab.enter("")
        await tab.sees("Your browser is saving")
        async with asyncio.timeout(30):
            while not (saved := list(tmp_path.glob("incident-*.html"))):
                await asyncio.sleep(0.1)
    assert "Hazard overheating was active" in saved[0].read_text(encoding="utf-8")


async def test_the_commands_write_an_incident_page_and_a_drill_that_runs(hot, tmp_path):
    fact = await declined(hot)

    async def run(*arguments):
        flags = hot.url, "--user", "instructor", "--password-stdin"
        return await asyncio.to_thread(plantgate, "playback", *arguments, *flags, stdin=PASSWORD)

    assert (await run("export", f"#{fact}", "--html", "page.html", "--tag", "LI106")).returncode == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.index("<figcaption>LI106") < page.index("<figcaption>TI101")
    assert (await run("export", "now", "--html", "page.html")).returncode == 2
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page
    later = await incident_page(hot.operator, datetime.now(UTC), 60, 0)
    assert "declined by operator: Not &lt;b&gt;" in later.partition("<h2>Trends")[0]
    assert (await run("drill", f"#{fact}", "--folder", "mine")).returncode == 0
    again = await run("drill", f"#{fact}", "--folder", "mine")
    assert (again.returncode, "Cannot make the folder" in again.stderr) == (2, True)
    result = (await debrief_of(tmp_path / "mine" / "mine.toml", "idle", tmp_path, looks=5)).result
    assert (result.passed, result.outside_s > 0) == (False, True)
