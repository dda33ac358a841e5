"""A person's drill: the menu, the drill on the console, and the debrief."""

import getpass
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from console.cli.output import silence_libraries, tell
from console.cli.running import require_terminal, run_until_signalled, show_beside
from console.drills import results
from console.records.drills import Debrief, briefing_of
from console.tui.settings import Settings, load_settings
from profiles.drills import DrillFile
from profiles.errors import InputError

if TYPE_CHECKING:
    from console.drills.live import LiveDrill

SEEDS = 100_000


@dataclass(frozen=True)
class DrillOptions:
    files: Sequence[DrillFile]
    data: Path | None
    name: str | None
    seed: int | None
    human_supervisor: bool
    has_menu: bool

    @property
    def trainee(self) -> str:
        try:
            return self.name or getpass.getuser()
        except (KeyError, OSError):
            return "trainee"


def run_interactive(options: DrillOptions) -> Debrief | None:
    """The last debrief, unless no drill was begun."""
    if not options.files:
        raise InputError("That folder holds no drill.")
    require_terminal("This needs a terminal. Run it in one, or give `drill run` a --trainee.")
    settings, debriefs = load_settings(), list[Debrief]()

    async def loop() -> None:
        file = await _choose(options, settings, None) if options.has_menu else options.files[0]
        while file:
            if debrief := await _drill(options, file, settings):
                debriefs.append(debrief)
            file = await _choose(options, settings, file.name) if options.has_menu else None

    silence_libraries()
    run_until_signalled(loop())
    return debriefs[-1] if debriefs else None


def instruct(data: Path | None, trainee: str | None) -> None:
    from console.drills.instructor_link import find_drill
    from console.tui.drills.instructor import InstructorApp

    async def watch() -> None:
        control = await find_drill(data, trainee)
        require_terminal("This needs a terminal. Run it in one, with nothing redirected.")
        await InstructorApp(load_settings(), control).run_async()

    run_until_signalled(watch())


async def _choose(options: DrillOptions, settings: Settings, last: str | None) -> DrillFile | None:
    from console.tui.drills.menu import Menu

    best = {
        row.drill: f"{'passed' if row.passed else 'not yet'}, best {max(row.scores)}"
        for row in results.progress(results.read_results(options.data)[0])
        if row.trainee == options.trainee
    }
    briefings = [briefing_of(file) for file in options.files]
    name = await Menu(settings, briefings, options.trainee, best, last).run_async()
    return next((file for file in options.files if file.name == name), None)


async def _drill(options: DrillOptions, file: DrillFile, settings: Settings) -> Debrief | None:
    tell("Starting the simulated plant and its station …")
    from console.drills.debrief import as_page
    from console.drills.headless import assess
    from console.drills.live import LiveDrill
    from console.drills.scenario import draw
    from console.tui.drills.debrief import DebriefApp
    from simulators.twin.model import Model

    seed = secrets.randbelow(SEEDS) if options.seed is None else options.seed
    scenario = draw(file, Model(file.profile, tell), seed, tell)
    run, live = results.new_run(options.data), None
    try:
        live = LiveDrill(scenario, run, options.trainee, human_supervisor=options.human_supervisor)
        await _at_the_console(live, settings)
    finally:
        if live is None or not live.was_begun:
            shutil.rmtree(run, ignore_errors=True)
    if not live.was_begun:
        return None
    tell("Scoring, and running the reference trainee for comparison …")
    debrief = await assess(live.drill_run, with_reference=True)

    def keep(latest: Debrief) -> None:
        results.keep(run, latest.result, as_page(latest))

    keep(debrief)
    app = DebriefApp(settings, debrief, str(run / results.DEBRIEF_FILE), keep)
    await app.run_async()
    return app.debrief


async def _at_the_console(live: "LiveDrill", settings: Settings) -> None:
    from console.drills.instructor import DrillControl
    from console.drills.instructor_link import serve_instructor
    from console.tui.app import ConsoleApp
    from console.tui.drills.mirror import capture
    from console.tui.drills.trainee import TraineeHost

    async with live.opened():
        async with serve_instructor(live.drill_run.data, DrillControl(live)):
            app = ConsoleApp([live.client], host=TraineeHost(live), settings=settings)
            live.trainee_screen = partial(capture, app)
            await show_beside(app, live.run())
        await live.finish()
