"""Puts a simulated plant into a situation, and gives the snapshot that its readings lead to."""

import math
from collections.abc import Collection

from pydantic import Field

from console.engineering.direct_adapter import DirectAdapter
from console.judging.snapshot_builder import SnapshotBuilder
from console.records.snapshot import Snapshot
from profiles.errors import InputError
from profiles.schema.fields import Count, Duration, Name, Section, Setting
from profiles.schema.simulation import Fault
from profiles.stories import start_problems, start_values
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model

USUAL_SCANS = 120
MAX_SCANS = 100_000


class Situation(Section):
    """The plant as declared, with noisy instruments."""

    start: dict[Name, Setting] = Field({}, description="Tags and model quantities that differ from calm.")
    faults: tuple[Fault, ...] = Field((), max_length=100, description="What goes wrong, and when.")
    after: Duration | None = Field(None, description="How long the plant runs before the judgement.")
    seed: Count = Field(0, ge=0, description="Fixes the noise.")


def simulate(model: Model, situation: Situation, also: Collection[str] = ()) -> Snapshot:
    profile = model.profile
    scan_s = profile.connection.scan
    scans = math.ceil(situation.after / scan_s) if situation.after else USUAL_SCANS
    if scans > MAX_SCANS:
        raise InputError(f"`after` is longer than the limit of {MAX_SCANS} scans.")
    for problem in start_problems(profile, situation.start, ("start",)):
        raise InputError(f"{problem.dotted}: {problem.message}")
    start = start_values(profile, situation.start)
    plant = SimulatedPlant(model, seed=situation.seed, faults=situation.faults, start=start, spread=0.0)
    adapter, builder = DirectAdapter(plant), SnapshotBuilder(profile, model)
    builder.feed(adapter.scan())
    for _ in range(scans):
        plant.advance(scan_s)
        builder.feed(adapter.scan())
    return builder.snapshot(plant.now_s, also=also, synthetic=True)
