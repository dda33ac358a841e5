"""Drills over real OPC UA, through the console and the instructor's screen."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest

from console.client.client import Client
from console.drills.debrief import as_page
from console.drills.headless import assess
from console.drills.instructor import DrillControl
from console.drills.instructor_link import find_drill, serve_instructor
from console.drills.live import LiveDrill
from console.drills.results import new_run
from console.journal.store import Journal
from console.journal.verifying import verify
from console.records.drills import InstructorCommand
from console.tui.drills.debrief import DebriefApp
from console.tui.drills.instructor import InstructorApp
from console.tui.drills.mirror import capture
from console.tui.drills.trainee import TraineeHost
from console.tui.settings import Settings
from profiles.errors import InputError
from tests.console.drills.runs import TANK_DRILL, edited, mark, scenario_of, story
from tests.console.drills.test_scoring import NO_FAULT, QUENCH, TRIP
from tests.console.tui.fixed import Person, at_console

DEADLINE_S = 90


@asynccontextmanager
async def running(drill, data, **options):
    live = LiveDrill(scenario_of(drill), new_run(data), "operator", **options)
    async with live.opened():
        async with serve_instructor(live.drill_run.data, DrillControl(live)):
            task = asyncio.create_task(live.run())
            try:
                yield live
            finally:
                task.cancel()
                await asyncio.wait([task])
        await live.finish()


async def proposal_that(live, condition):
    async with asyncio.timeout(DEADLINE_S):
        while True:
            for view in (await live.client.overview()).proposals:
                if condition(view):
                    return view
            await asyncio.sleep(0.1)


async def test_a_person_passes_a_drill_at_the_console_and_reads_the_debrief(tmp_path):
    drill = edited(
        tmp_path, ("speed = 20", "speed = 5"), ('at = ["10s", "30s"]', 'at = "5s"'), ('"20s"', '"8s"')
    )
    async with running(drill, tmp_path) as live, at_console(live.client, host=TraineeHost(live)) as person:
        await person.sees("DRILL", "You have the tank", "paused")
        await person.press("enter")
        await proposal_that(live, lambda view: view.outcome == "eligible")
        await person.sees("DRILL", "Press x to execute", "LI106")
        await person.press("t")
        await person.sees("Call the technician", "(stale)")
        await person.type("\nstale\n")
        await person.sees("The technician is on the way")
        await person.press("x")
        await person.sees("yes, send")
        await person.press("y")
        await proposal_that(live, lambda view: view.state == "confirmed")
        await person.press("m")
        await person.sees("Control system", "18 %")
        await person.type("\n150\nmore\n")
        await person.sees("Not done: FV103 takes")
    debrief = await assess(live.drill_run, with_reference=True)
    assert (debrief.result.passed, debrief.result.score) == (True, 100)
    kept = []
    async with DebriefApp(Settings(), debrief, "debrief.html", kept.append).run_test() as pilot:
        reader = Person(pilot)
        await reader.sees("DRILL", "PASSED: 100", "Less feed needs less steam.")
        await reader.press("2")
        await reader.sees("goes stale")
        await reader.press("3")
        await reader.sees("doing nothing", "reference", "what happened")
        await reader.press("c")
        await reader.sees("Comment")
        await reader.type("Quick <b>work 1\n")
        await reader.sees("Comment afterwards: Quick <b>work 1")
    assert "Quick &lt;b&gt;work" in as_page(kept[-1])


async def test_the_instructor_goes_back_and_the_journal_keeps_both_attempts(tmp_path):
    async with running(edited(tmp_path, NO_FAULT, ("speed = 20", "speed = 10")), tmp_path) as live:
        control = await find_drill(tmp_path, None)
        async with InstructorApp(Settings(), control).run_test() as pilot:
            instructor = Person(pilot)
            await instructor.sees("DRILL", "paused", "feed")
            await instructor.press("space")
            first = await proposal_that(live, lambda view: view.outcome == "eligible")
            await instructor.press("s")
            await instructor.sees("Snapshots 1 at")
            await instructor.press("i")
            await instructor.sees("Type to narrow")
            await instructor.type("stuck:FV103\n")
            await instructor.sees("sticks")
        await live.client.flag("TI104", "A hunch.")
        await live.set_by_hand("FV103", 5.0, "A mistake.")
        await proposal_that(live, lambda view: view.state == "superseded")
        with pytest.raises(InputError, match="from 1 to 1"):
            await control.send(InstructorCommand(do="back", what="2"))
        truth = await control.send(InstructorCommand(do="back", what="1"))
        assert (truth.speed, [fault for fault in truth.faults if "sticks" in fault]) == (0, [])
        assert truth.at_s == pytest.approx(truth.snapshots_s[0], abs=3)
        await control.send(InstructorCommand(do="pause"))
        again = await proposal_that(live, lambda view: view.live and view.outcome == "eligible")
        assert (again.title, again.repeat_of) == (first.title, None)
        assert not (await live.client.instruments(["TI104"]))[0].flagged_by
        await live.client.verb(again.fact, "execute", "This time.")
        await proposal_that(live, lambda view: view.state == "confirmed")
    debrief = await assess(live.drill_run, with_reference=False)
    assert (debrief.result.attempts, debrief.result.passed) == (2, True)
    assert "This time." in mark(debrief, "Cut the steam").finding
    assert [event.abandoned for event in debrief.timeline if "A mistake." in event.text] == [True]
    with Journal.open(live.drill_run.data, read_only=True) as journal:
        assert verify(journal, None).ok
    with pytest.raises(InputError, match="No drill is running"):
        await find_drill(tmp_path, None)


async def test_the_instructor_picks_a_fault_watches_the_trainee_trip_the_plant_and_comments(tmp_path):
    drill = edited(tmp_path, NO_FAULT, ("speed = 20", "speed = 1"), profile_extra=TRIP)
    async with running(drill, tmp_path) as live, at_console(live.client, host=TraineeHost(live)) as trainee:
        live.trainee_screen = lambda: capture(trainee.app)
        await trainee.sees("Press a trip button")
        await trainee.press("enter")
        async with InstructorApp(Settings(), await find_drill(tmp_path, None)).run_test(
            size=(80, 30)
        ) as pilot:
            instructor = Person(pilot)
            await instructor.sees("Faults")
            await instructor.press("i")
            await instructor.sees("feed changes")
            await instructor.type("second reads\n")
            await instructor.sees("Offset in degC")
            await instructor.type("much\n")
            await instructor.sees("takes a number")
            await instructor.press("ctrl+u")
            await instructor.type("4,5\n")
            await instructor.sees("In how long?")
            await instructor.type("10min\n")
            await instructor.sees("reads +4.5 off")
            await instructor.press("n")
            await instructor.sees("A comment for the debrief")
            await instructor.type("Went for the button.\n")
            await instructor.sees("Comment at 0:")
            await instructor.press("w")
            await trainee.press("exclamation_mark")
            await trainee.sees("Trip panel")
            await trainee.type("Too hot")
            await instructor.sees("trainee's screen", "HAZARD overheating", "Trip panel", "Too hot")
        assert not await live.client.facts(search="button")
        await trainee.press("enter")
        await trainee.until(lambda: live.drill_run.plant.is_over)
    debrief = await assess(live.drill_run, with_reference=False)
    assert [comment.text for comment in debrief.result.comments] == ["Went for the button."]
    assert "pressed the trip hot: Too hot" in story(debrief)


async def test_a_second_person_signs_as_the_supervisor(tmp_path):
    async with running(edited(tmp_path, NO_FAULT), tmp_path, human_supervisor=True) as live:
        url, name, password = re.fullmatch(
            r"plantgate console (\S+) as (\S+), password (\S+)", live.supervisor_login
        ).groups()
        live.pause_or_resume()
        await proposal_that(live, lambda view: view.outcome == "eligible")
        fact = await live.client.propose(QUENCH)
        await live.client.verb(fact, "escalate", "Please sign.")
        async with Client(url) as supervisor:
            await supervisor.login(name, password)
            assert (await supervisor.overview()).drill == "The feed falls away"
            await supervisor.verb(fact, "approve", "Agreed.", password=password)
        assert (await live.client.proposal(fact)).signature.name == "supervisor"


def test_a_trainee_cannot_take_the_name_of_a_scripted_actor(tmp_path):
    with pytest.raises(InputError, match="another name"):
        LiveDrill(scenario_of(TANK_DRILL), tmp_path, "Supervisor")
