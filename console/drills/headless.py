"""Runs a drill with a scripted trainee, in lockstep on the plant clock, and assesses any finished run."""

import math
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from console.drills.account import read_account
from console.drills.briefing import briefing_of
from console.drills.debrief import debrief_of
from console.drills.reference import ReferenceTrainee
from console.drills.scenario import Scenario
from console.drills.scoring import Courses, score, went_wrong
from console.drills.stage import Play, Script, staged
from console.drills.trainees import EagerTrainee, Trainee
from console.drills.trajectory import DrillPlant, Intervention
from console.drills.truths import reveal
from console.engineering.direct_adapter import DirectAdapter
from console.records.drills import Debrief
from console.records.views import Actor

TRAINEES: dict[str, type[Trainee]] = {"reference": ReferenceTrainee, "idle": Trainee, "eager": EagerTrainee}
# How often everyone looks. A trainee who does one thing at each is about as quick as a practised person.
LOOKS = 60


async def rehearse(
    scenario: Scenario, trainee: str, data: Path, interventions: Sequence[Intervention] = ()
) -> Play:
    plant = DrillPlant(scenario, interventions)
    actor = Actor(name=trainee, role="operator", synthetic=True)
    play = Play(scenario, plant, Script.of(scenario), data, actor)
    scan_s = scenario.profile.connection.scan
    between_s = scan_s * math.ceil(scenario.drill.lasts / LOOKS / scan_s)
    async with staged(play, DirectAdapter(plant), lockstep=True) as stage:
        await stage.begin()
        player = TRAINEES[trainee](briefing_of(scenario.file), stage.trainee, stage.floor)
        while not plant.is_over:
            # Two scans close together let a write be read back, and a verdict settle, before the next look.
            for seconds in (min(2 * scan_s, between_s / 2), between_s - min(2 * scan_s, between_s / 2)):
                plant.advance(seconds)
                await stage.station.step()
            await player.look()
            await stage.beat()
        await reveal(stage.station, plant.moments, ending(plant))
    return play


def ending(plant: DrillPlant) -> str:
    return "it ended with the plant tripped." if plant.tripped else "its time ran out."


async def assess(play: Play, *, with_reference: bool) -> Debrief:
    """The reference trainee's course is run if it is asked for, or if the score depends on it."""
    scenario, plant = play.scenario, play.plant
    untouched, reference = DrillPlant(scenario, plant.interventions), None
    untouched.run_out()
    is_reference = play.trainee.synthetic and play.trainee.name == "reference"
    if not is_reference and (with_reference or (went_wrong(plant.moments) and went_wrong(untouched.moments))):
        with TemporaryDirectory(prefix="plantgate-drill-") as folder:
            reference = (
                await rehearse(scenario, "reference", Path(folder), plant.interventions)
            ).plant.moments
    account = read_account(play.data, play.trainee.name)
    courses = Courses(plant.moments, untouched.moments, reference)
    return debrief_of(scenario, account, courses, score(scenario, play.trainee, account, courses))
