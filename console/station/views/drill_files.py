"""A drill whose simulated plant starts where the real one was estimated to be at a recorded time."""

import json
import math
from typing import Any

import tomlkit

from console.records.drills import PROFILE_FILE, DrillFiles
from console.records.refusals import Conflict
from console.records.views import Overview
from console.station.core.plant import Plant
from profiles.drills import MAX_SCANS
from profiles.schema.drill import MAX_ENTRIES
from profiles.schema.fields import Setting
from profiles.stories import on_loopback
from simulators.twin.estimate import Estimate

LASTS_FOR_A_PERSON_S, FASTEST = 600.0, 20
SUPERVISOR_S, TECHNICIAN_S = 20, 120  # at the longest
# A reading that was lost or held stays so. Which of two that disagreed was wrong is not known.
FAULT_OF = {"INSTRUMENT_STALE": "stale", "INSTRUMENT_FROZEN": "freeze", "INSTRUMENT_BAD": "bad"}


def drill_files(plant: Plant, estimate: Estimate | None, overview: Overview) -> DrillFiles:
    if estimate is None or overview.link_problem:
        raise Conflict("The plant's state at this time is not on record, so no drill can start from it.")
    profile, when = plant.profile, overview.wall_time[:19].replace("T", " ")
    lasts_s = math.ceil(
        min(_length_s(profile.consequence.horizon, overview), MAX_SCANS * profile.connection.scan / 2)
    )
    faults = [
        {"kind": FAULT_OF[reading.problem], "target": name}
        for name, reading in plant.problems.items()
        if name in profile.instruments and reading.problem in FAULT_OF
    ]
    hazards = [
        hazard.name for hazard in (*overview.hazards, *overview.foreseen) if hazard.active or hazard.in_s
    ]
    drill: dict[str, Any] = {
        "title": f"{profile.name:.30} at {when} UTC",
        "profile": PROFILE_FILE,
        "briefing": f"This simulates {profile.name} as it stood at {when} UTC. Keep it inside its limits.",
        "lasts": f"{lasts_s}s",
        "speed": min(max(round(lasts_s / LASTS_FOR_A_PERSON_S), 1), FASTEST),
        "supervisor_takes": f"{math.ceil(min(lasts_s / 50, SUPERVISOR_S))}s",
        "technician_takes": f"{math.ceil(min(lasts_s / 20, TECHNICIAN_S))}s",
        "start": _start(plant, estimate),
        "faults": faults[:MAX_ENTRIES],
        "objectives": [
            {
                "text": f"End the hazard {name}",
                "at_end": f"not ({profile.hazards[name].when.text})",
                "points": 35,
            }
            for name in hazards[:MAX_ENTRIES]
        ],
    }
    table = json.loads(on_loopback(profile).model_dump_json(exclude_none=True))
    return DrillFiles(drill=tomlkit.dumps(drill), profile=tomlkit.dumps(table))


def _length_s(horizon_s: float, overview: Overview) -> float:
    """A fast upset makes a short drill, since the scripted people's pace goes by its length."""
    left_s = [
        gauge.leaves_in_s or 0.0
        for gauge in overview.gauges
        if gauge.kind == "limit" and (gauge.leaves_in_s is not None or not gauge.inside)
    ]
    return min(max(3 * min(left_s, default=horizon_s), horizon_s / 4), horizon_s)


def _start(plant: Plant, estimate: Estimate) -> dict[str, Setting]:
    """The model's quantities by the estimate, and every tag that the model does not give by its reading."""
    profile, model = plant.profile, plant.tracker.model
    means = zip(model.variables, estimate.mean.clip(model.low, model.high).tolist(), strict=True)
    start: dict[str, Setting] = {name: value for name, value in means if name in profile.model.quantities}
    for name, tag in profile.tags.items():
        is_momentary = name in profile.actuators and profile.actuators[name].momentary
        value = plant.reading(name).value if name in profile.settable and not is_momentary else None
        if value is not None and tag.accepts(value):
            start[name] = tag.setting(value)
    return start
