"""Runs a drill with a scripted trainee, in lockstep on the plant clock, and assesses any finished run."""

import math
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from console.drills.actors import EagerTrainee, Trainee
from console.drills.debrief import debrief_of
from console.drills.drill_station import DrillRun, PendingEvents, open_drill_station
from console.drills.ground_truth import record_ground_truth
from console.drills.reference import ReferenceTrainee
from console.drills.scenario import DrillScenario
from console.drills.scoring import Trajectories, score, went_wrong
from console.drills.timeline import read_timeline
from console.drills.trajectory import DrillPlant, Intervention
from console.engineering.direct_adapter import DirectAdapter
from console.records.drills import Debrief, briefing_of
from console.records.views import Actor

TRAINEES: dict[str, type[Trainee]] = {"reference": ReferenceTrainee, "idle": Trainee, "eager": EagerTrainee}
# How often everyone looks. A trainee who does one thing at each is about as quick as a practised person.
LOOKS = 60


async def run_headless(
    scenario: DrillScenario, trainee: str, data: Path, interventions: Sequence[Intervention] = ()
) -> DrillRun:
    plant = DrillPlant(scenario, interventions)
    actor = Actor(name=trainee, role="operator", synthetic=True)
    drill_run = DrillRun(scenario, plant, PendingEvents.of(scenario), data, actor)
    scan_s = scenario.profile.connection.scan
    between_s = scan_s * math.ceil(scenario.drill.lasts / LOOKS / scan_s)
    async with open_drill_station(drill_run, DirectAdapter(plant), lockstep=True) as drill_station:
        await drill_station.begin()
        scripted = TRAINEES[trainee](briefing_of(scenario.file), drill_station.trainee, drill_station.panel)
        while not plant.is_over:
            # Two scans close together let a write be read back, and a verdict settle, before the next look.
            for seconds in (min(2 * scan_s, between_s / 2), between_s - min(2 * scan_s, between_s / 2)):
                plant.advance(seconds)
                await drill_station.station.step()
            await scripted.look()
            await drill_station.step()
        await record_ground_truth(drill_station.station, plant.moments, ending(plant))
    return drill_run


def ending(plant: DrillPlant) -> str:
    return "it ended with the plant tripped." if plant.tripped else "its time ran out."


async def assess(drill_run: DrillRun, *, with_reference: bool) -> Debrief:
    """The reference trainee's course is run if it is asked for, or if the score depends on it."""
    scenario, plant = drill_run.scenario, drill_run.plant
    untouched, reference = DrillPlant(scenario, plant.interventions), None
    untouched.run_out()
    is_reference = drill_run.trainee.synthetic and drill_run.trainee.name == "reference"
    if not is_reference and (with_reference or (went_wrong(plant.moments) and went_wrong(untouched.moments))):
        with TemporaryDirectory(prefix="plantgate-drill-") as folder:
            reference = (
                await run_headless(scenario, "reference", Path(folder), plant.interventions)
            ).plant.moments
    timeline = read_timeline(drill_run.data, drill_run.trainee.name)
    courses = Trajectories(plant.moments, untouched.moments, reference)
    return debrief_of(scenario, timeline, courses, score(scenario, drill_run.trainee, timeline, courses))
