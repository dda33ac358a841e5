"""The plant as a recording leaves it, reading no further back than the verdicts need."""

from collections.abc import Collection, Iterator

import numpy as np

from console.engineering.earlier_doubts import earlier_doubts
from console.engineering.hazard_history import Past, normals, only
from console.judging.snapshot_builder import SnapshotBuilder
from console.records.snapshot import Snapshot
from plant_adapters.files import Recording
from plant_adapters.files.history import states_before
from plant_adapters.health import AGREE_AGAIN_S
from plant_adapters.tracks import plausible
from profiles.schema.profile import Profile
from simulators.twin.model import Model


def snapshot_at_end(
    profile: Profile,
    model: Model,
    recording: Recording,
    *,
    also: Collection[str] = (),
    once_active: Collection[str] = (),
) -> Snapshot:
    """`also` are tags that proposals cite. `once_active` are hazards whose whole past matters."""
    builder = SnapshotBuilder(profile, model, live=False)
    since_s = recording.end_s - builder.estimation.memory_s - AGREE_AGAIN_S
    if since_s > recording.start_s:
        for doubt in earlier_doubts(
            profile, model, only(profile, recording, builder.estimation.tags), since_s
        ):
            builder.estimation.recall(doubt)
        for origin in _origins(profile, recording):
            builder.remember(*origin)
        for name, hazard in profile.hazards.items():
            for condition in (hazard, *hazard.causes.values()):
                if condition.on_delay or condition.clears_when:
                    since_s = min(since_s, Past(profile, recording, condition).settled_from_s())
            if name in once_active and Past(profile, recording, hazard).was_active():
                builder.remember_hazard(name)
    needed = only(profile, recording, (*builder.tags, *also))
    builder.health.restore(states_before(profile, needed, since_s))
    builder.estimation.catch_up(recording.end_s)
    for scan in needed.scans(since_s):
        builder.feed(scan)
    return builder.snapshot(recording.end_s, also=also, normal=normals(profile, recording))


def _origins(profile: Profile, recording: Recording) -> Iterator[tuple[str, float, float]]:
    """Each actuator, time and value that travel counts from: looked up, since a window may span days."""
    for action in profile.actions.values():
        if action.max_travel is None:
            continue
        for name in action.actuators:
            times_s, values = recording.series(name)
            low, high = plausible(profile.actuators[name])
            rows = np.flatnonzero((low <= values) & (values <= high))
            earlier = rows[times_s[rows] <= recording.end_s - action.max_travel.within]
            for row in earlier[-1:] if len(earlier) else rows[:1]:
                yield name, float(times_s[row]), float(values[row])
