"""The plant at a recorded time: the monitor is folded from the frames, and the estimate is read back."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from console.historian.frames import Frame, StoredFrame
from console.historian.key_frames import SEGMENTS_SEARCHED, StateEntry, frames_after, states_before
from console.historian.segments import Segment, segments
from console.records.snapshot import Snapshot
from console.station.core.link import PlantLink, Scan
from console.station.core.tracker import Saved, Tracker
from console.station.views.playback_recording import KeyFrame, ShownVerdicts, StationStatus
from simulators.twin.estimate import Estimate
from simulators.twin.model import Model

NOT_RECORDED = "No readings are on record for this time."
LOST = "The readings of this time were not recorded, or their file is damaged."
STOPPED = "The station was not running at this time."
GAP_AFTER_S, GAP_AFTER_SCANS = 1.0, 2  # without a frame, before a stop


class PastLink(PlantLink):
    """A clock that stands still, and no equipment."""

    def __init__(self, now_s: float, synthetic: bool, status: StationStatus) -> None:
        self._now_s, self._synthetic, self._status = now_s, synthetic, status

    @property
    def synthetic(self) -> bool:
        return self._synthetic

    @property
    def speed(self) -> float:
        return self._status.speed

    @property
    def notices(self) -> tuple[str, ...]:
        return self._status.notices

    def now_s(self) -> float:
        return self._now_s

    def as_stored(self, actuator: str, value: float) -> float | None:
        return None


class PastTracker(Tracker):
    """Its estimator is never run."""

    recorded = Snapshot(at_s=0.0, readings={}, no_estimate="No estimate is on record for this time.")

    def _tell(self, work: Callable[[], object]) -> None:
        pass

    def _with_estimate(self, observed: Snapshot) -> Snapshot:
        estimate, why_not = self.recorded.estimate, self.recorded.no_estimate
        return observed.model_copy(update={"estimate": estimate, "no_estimate": why_not})


@dataclass
class ReplayedPlant:
    tracker: PastTracker
    now_s: float
    key: KeyFrame | None = None
    status: StationStatus = field(default_factory=StationStatus)
    verdicts: ShownVerdicts = field(default_factory=ShownVerdicts)
    gap: str | None = None  # why there are no readings


def replay(
    data: Path, model: Model, wall_ms: int, between_s: tuple[float, float], frames: int
) -> ReplayedPlant:
    """The time lies between these plant times, as the journal shows. `frames` have been recorded in all."""
    found = ReplayedPlant(PastTracker(model.profile, model), between_s[0])
    record = segments(data)
    begun = _begun_by(record, wall_ms, between_s)
    states = [entry for entry in states_before(record[:begun]) if entry.heading["wall_ms"] <= wall_ms]
    latest = {entry.heading["kind"]: entry for entry in reversed(states)}
    if key := latest.get("key"):
        found.key = KeyFrame.model_construct(**json.loads(key.text))
        found.tracker.restore_monitor(Saved(found.key.monitor, b""), model.profile.tags)
    if verdicts := latest.get("verdicts"):
        found.verdicts = ShownVerdicts.model_validate_json(verdicts.text)
    if status := latest.get("status"):
        found.status = StationStatus.model_validate_json(status.text)
    _fold(
        found,
        frames_after(key, record[max(begun - (SEGMENTS_SEARCHED if key else 1), 0) :]),
        key,
        wall_ms,
        frames,
    )
    found.now_s = min(max(found.now_s, between_s[0]), between_s[1])
    if found.gap:
        found.status = StationStatus(speed=found.status.speed)
        found.tracker.take(Frame(Scan(found.now_s, link_problem=found.gap)))
    elif estimate := latest.get("estimate"):
        snapshot = Snapshot.model_validate({"readings": {}, **json.loads(estimate.text)})
        if _fits(snapshot.estimate, model):
            found.tracker.recorded = snapshot
    return found


def _begun_by(record: list[Segment], wall_ms: int, between_s: tuple[float, float]) -> int:
    """How many segments. The time of day may have been set, so the plant times narrow the search first."""
    low = sum(segment.start_s + 1 <= between_s[0] for segment in record)
    high = sum(segment.start_s <= between_s[1] for segment in record)
    while low < high:
        segment = record[middle := (low + high) // 2]
        first = next(segment.frames(), None)
        low, high = (middle + 1, high) if first and segment.wall_ms(first) <= wall_ms else (low, middle)
    return low


def _fold(
    found: ReplayedPlant,
    following: Iterable[tuple[Segment, int, StoredFrame]],
    key: StateEntry | None,
    wall_ms: int,
    frames: int,
) -> None:
    profile, current, wanted = found.tracker.profile, None, np.zeros(0, bool)
    last = (key.heading["number"], key.heading["at_s"], key.heading["wall_ms"]) if key else None
    for segment, number, stored in following:
        if segment.wall_ms(stored) > wall_ms:
            next_s, next_number, stops = stored.at_s, number, stored.is_stop
            break
        if segment is not current and segment.heading:
            current, wanted = segment, np.array([name in profile.tags for name in segment.heading.tags])
        if last and number != last[0]:
            found.tracker.take(Frame.stopped(last[1]))
        found.tracker.take(stored.frame(wanted))
        last = number + 1, stored.at_s, segment.wall_ms(stored)
    else:
        next_s, next_number, stops = np.inf, frames, False
    if last is None:
        found.gap = NOT_RECORDED
        return
    since_s, scan_s = (wall_ms - last[2]) / 1000, profile.connection.scan
    found.now_s = last[1] + since_s * found.status.speed
    if next_number != last[0]:
        found.gap = LOST
    elif not stops:
        found.now_s = min(found.now_s, next_s)
    elif since_s > GAP_AFTER_S + GAP_AFTER_SCANS * scan_s / max(found.status.speed, 1.0):
        found.gap = STOPPED


def _fits(estimate: Estimate | None, model: Model) -> bool:
    """Just after a change of profile, the latest one is still the old model's."""
    return estimate is None or len(estimate.mean) == len(model.variables)
