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
from console.records.drills import Debrief, DrillResult, briefing_of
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
    """Only with the reference trainee's run can it say whether the drill is sound."""
    scenario, plant, trainee = drill_run.scenario, drill_run.plant, drill_run.trainee
    untouched, reference, reference_result = DrillPlant(scenario, plant.interventions), None, None
    untouched.run_out()
    timeline = read_timeline(drill_run.data, trainee.name)
    is_reference = trainee.synthetic and trainee.name == "reference"
    if not is_reference and (with_reference or timeline.happened("trip")):
        with TemporaryDirectory(prefix="plantgate-drill-") as folder:
            run = await run_headless(scenario, "reference", Path(folder), plant.interventions)
            own = Trajectories(reference := run.plant.moments, untouched.moments, None)
            reference_result = score(scenario, run.trainee, read_timeline(run.data, run.trainee.name), own)
    has_failed = bool(
        reference and reference_result and not reference_result.passed and went_wrong(reference)
    )
    courses = Trajectories(plant.moments, untouched.moments, reference, has_failed)
    result = score(scenario, trainee, timeline, courses)
    unsound = _unsound(result if is_reference else reference_result, bool(plant.interventions))
    result = result.model_copy(update={"unsound": unsound, "comments": tuple(drill_run.comments)})
    return debrief_of(scenario, timeline, courses, result)


def _unsound(reference: DrillResult | None, was_changed: bool) -> str:
    if reference is None or reference.passed:
        return ""
    worst = max(reference.marks, key=lambda mark: (mark.fails, mark.lost))
    how = f"With seed {reference.seed}" + " and the instructor's faults" * was_changed
    return (
        f"This drill is unsound: it may not be possible to pass it. {how}, the reference trainee fails it "
        f"with {reference.score}. {worst.what}: {worst.finding}"
    )
