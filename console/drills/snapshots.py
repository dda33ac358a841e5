"""Saves a drill, and brings its station back in line when the plant is put back."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from console.drills.drill_station import DrillStation, PendingEvents
from console.drills.timeline import DRILL, INSTRUCTOR
from console.drills.trajectory import SavedPlant
from console.records.refusals import Refusal
from console.records.views import Verb
from console.station.core.recall import memory_s
from profiles.schema.profile import Profile

REASON = "The drill went back to a snapshot."
RESETTER = DRILL.model_copy(update={"role": "operator"})
UNDOING: tuple[Verb, ...] = ("decline", "answer", "settle", "clear")
LOOKS, LOOK_EVERY_S = 100, 0.05


class DrillSnapshot(NamedTuple):
    fact: int
    plant: SavedPlant
    pending: PendingEvents
    flagged: frozenset[str]
    finished: frozenset[int]  # proposals that going back leaves as they are


def time_to_forget_s(profile: Profile) -> float:
    """After this long, no earlier move, refusal or budget bears on a verdict."""
    return 2 * (memory_s(profile) + profile.proposals.lifetime)


async def take(drill_station: DrillStation) -> DrillSnapshot:
    proposals, flagged = (
        (await drill_station.station.overview(DRILL)).proposals,
        await _flagged(drill_station),
    )
    pending, saved = drill_station.drill_run.pending.copy(), drill_station.drill_run.plant.snapshot()
    # Advice that is still open would be lost with its attempt, so it is given again.
    pending.advice += [
        pending.given[view.fact] for view in proposals if view.live and view.fact in pending.given
    ]
    fact = await drill_station.record(INSTRUCTOR, "snapshot", "the instructor saved a snapshot.")
    return DrillSnapshot(
        fact, saved, pending, flagged, frozenset(view.fact for view in proposals if view.finished)
    )


async def restore(drill_station: DrillStation, snapshot: DrillSnapshot) -> None:
    """The station must see the actuators go back now, or the next attempt would count that as travel."""
    await close_open_items(drill_station, snapshot)
    plant = drill_station.drill_run.plant
    plant.go_back(snapshot.plant)
    for _ in range(LOOKS):
        await asyncio.sleep(LOOK_EVERY_S)
        wanted = {actuator.name: actuator.setting for actuator in drill_station.panel.actuators()}
        views = await drill_station.station.instruments(DRILL, list(wanted)) if wanted else []
        if all(view.problem or view.value == wanted[view.name] for view in views):
            break
    await drill_station.station.step()


async def close_open_items(drill_station: DrillStation, snapshot: DrillSnapshot) -> None:
    station, flagged = drill_station.station, await _flagged(drill_station)
    for verb in UNDOING:
        for view in (await station.overview(RESETTER)).proposals:
            if verb in view.verbs and view.fact not in snapshot.finished:
                with suppress(Refusal):  # an earlier step has dealt with it too
                    await station.verb(RESETTER, view.fact, verb, REASON)
    for tag in (doubted := {view.name for view in await station.instruments(DRILL) if view.doubt}) - flagged:
        await station.flag(RESETTER, tag, REASON)
    flagged |= doubted
    for tag in flagged - snapshot.flagged:
        await station.unflag(RESETTER, tag, REASON)
    for tag in snapshot.flagged - flagged:
        await station.flag(RESETTER, tag, REASON)


async def _flagged(drill_station: DrillStation) -> frozenset[str]:
    return frozenset(view.name for view in await drill_station.station.instruments(DRILL) if view.flagged_by)
