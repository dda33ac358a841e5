"""Saves a drill, and brings its station back in line when the plant is put back."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from console.drills.events import DRILL, INSTRUCTOR
from console.drills.stage import Script, Stage
from console.drills.trajectory import Saved
from console.records.refusals import Refusal
from console.records.views import Verb
from console.station.core.recall import memory_s
from profiles.schema.profile import Profile

REASON = "The drill went back to a snapshot."
CARETAKER = DRILL.model_copy(update={"role": "operator"})
UNDOING: tuple[Verb, ...] = ("decline", "answer", "settle", "clear")
LOOKS, LOOK_EVERY_S = 100, 0.05


class Snapshot(NamedTuple):
    fact: int
    plant: Saved
    script: Script
    flagged: frozenset[str]
    finished: frozenset[int]  # proposals that going back leaves as they are


def time_to_forget_s(profile: Profile) -> float:
    """After this long, no earlier move, refusal or budget bears on a verdict."""
    return 2 * (memory_s(profile) + profile.proposals.lifetime)


async def take(stage: Stage) -> Snapshot:
    proposals, flagged = (await stage.station.overview(DRILL)).proposals, await _flagged(stage)
    script, saved = stage.play.script.copy(), stage.play.plant.snapshot()
    # Advice that is still open would be lost with its attempt, so it is given again.
    script.advice += [
        script.given[view.fact] for view in proposals if view.live and view.fact in script.given
    ]
    fact = await stage.record(INSTRUCTOR, "snapshot", "the instructor saved a snapshot.")
    return Snapshot(fact, saved, script, flagged, frozenset(view.fact for view in proposals if view.finished))


async def restore(stage: Stage, snapshot: Snapshot) -> None:
    """The station must see the actuators go back now, or the next attempt would count that as travel."""
    await clear_the_desk(stage, snapshot)
    plant = stage.play.plant
    plant.go_back(snapshot.plant)
    for _ in range(LOOKS):
        await asyncio.sleep(LOOK_EVERY_S)
        wanted = {dial.name: dial.setting for dial in stage.floor.dials()}
        views = await stage.station.instruments(DRILL, list(wanted)) if wanted else []
        if all(view.problem or view.value == wanted[view.name] for view in views):
            break
    await stage.station.step()


async def clear_the_desk(stage: Stage, snapshot: Snapshot) -> None:
    station, flagged = stage.station, await _flagged(stage)
    for verb in UNDOING:
        for view in (await station.overview(CARETAKER)).proposals:
            if verb in view.verbs and view.fact not in snapshot.finished:
                with suppress(Refusal):  # an earlier step has dealt with it too
                    await station.verb(CARETAKER, view.fact, verb, REASON)
    for tag in (doubted := {view.name for view in await station.instruments(DRILL) if view.doubt}) - flagged:
        await station.flag(CARETAKER, tag, REASON)
    flagged |= doubted
    for tag in flagged - snapshot.flagged:
        await station.unflag(CARETAKER, tag, REASON)
    for tag in snapshot.flagged - flagged:
        await station.flag(CARETAKER, tag, REASON)


async def _flagged(stage: Stage) -> frozenset[str]:
    return frozenset(view.name for view in await stage.station.instruments(DRILL) if view.flagged_by)
