"""Runs drills in lockstep, with a bundled trainee or with one that a test writes."""

from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

from console.drills import headless
from console.drills.actors import Trainee
from console.drills.scenario import draw
from profiles.drills import load_drill
from simulators.twin.model import Model
from tests.conftest import DATA

TANK_DRILL = DATA / "tank_drill.toml"


def edited(folder, *changes, extra="", profile_extra=""):
    """The tank's drill, with each (old, new) replaced, beside a copy of its profile."""
    text = TANK_DRILL.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (folder / "heated_tank.toml").write_text((DATA / "heated_tank.toml").read_text() + profile_extra)
    (folder / "mine.toml").write_text(text + extra)
    return folder / "mine.toml"


def scenario_of(drill, seed=0):
    file = load_drill(drill)
    return draw(file, Model(file.profile), seed)


async def debrief_of(drill, trainee, folder, seed=0, with_reference=False, looks=headless.LOOKS):
    """`trainee` is a bundled one's name, or a function of the trainee and the number of the look."""

    class Written(Trainee):
        looks = 0

        async def look(self):
            self.looks += 1
            await trainee(self, self.looks)

    with patch.dict(headless.TRAINEES, written=Written), patch.object(headless, "LOOKS", looks):
        name = trainee if isinstance(trainee, str) else "written"
        drill_run = await headless.run_headless(scenario_of(drill, seed), name, Path(mkdtemp(dir=folder)))
        return await headless.assess(drill_run, with_reference=with_reference)


def mark(debrief, words):
    return next(each for each in debrief.result.marks if words in each.what)


def story(debrief):
    return "\n".join(event.text for event in debrief.timeline)
