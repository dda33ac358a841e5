"""Adds to the record of readings what playback cannot work out quickly, or at all, from the frames."""

import json
import math
from functools import partial
from typing import Any

import numpy as np

from console.records.base import Record
from console.records.snapshot import Snapshot
from console.records.verdicts import Verdict
from console.records.views import Presence
from console.station.accounts.presence import Attendance
from console.station.core.ledger import Ledger
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.core.tracker import Tracker
from console.station.proposals.live_verdicts import LiveVerdicts
from simulators.twin.estimate import Estimate

# A jump replays at most about this many samples. A frame itself costs as much as 100, and each tag that
# the gate relies on as much as 2 more.
SAMPLES_BETWEEN_KEY_FRAMES, SAMPLES_PER_FRAME, SAMPLES_PER_TAG = 50_000, 100, 2
# An estimate is recorded when it has moved by this many standard deviations, and at least this often.
DEADBAND_SD, ESTIMATE_EVERY_S = 0.5, 60.0
LEAST_CHANGE = 1e-4  # as a share of its value, for a variable that is known exactly
VERDICTS_EVERY_S = 10.0  # and whenever a check passes or fails anew
ESTIMATES_SHARE, VERDICTS_SHARE = 0.15, 0.05  # of the size that the record may have
RESERVE_S = 4 * 3600.0  # so much of a share can be spent at once, in an upset


class StationStatus(Record):
    """What only the running station knows."""

    present: tuple[Presence, ...] = ()
    speed: float = 1.0
    notices: tuple[str, ...] = ()
    trouble: str | None = None
    distrust: str | None = None


class ShownVerdicts(Record):
    """By proposal: how many verdicts the journal had on it, the time of the readings, and the verdict."""

    shown: dict[int, tuple[int, float, Verdict]] = {}


class KeyFrame(Record):
    monitor: dict[str, Any]
    head: int  # of the journal, whose state can be folded from these proposals and other facts
    proposals: list[int]
    others: list[int]


class PlaybackRecording:
    def __init__(
        self,
        plant: Plant,
        ledger: Ledger,
        verdicts: LiveVerdicts,
        attendance: Attendance,
        scheduler: Scheduler,
    ) -> None:
        self._plant, self._ledger, self._attendance, self._scheduler = plant, ledger, attendance, scheduler
        self._tracker: Tracker | None = None
        self._keyed_at = (0, 0, -1)  # the frames and samples recorded by then, and the files begun
        self._status: StationStatus | None = None
        self._offered: Snapshot | None = None
        retention = plant.memory.retention
        bytes_per_s = retention.size_bytes / retention.age_s
        self._estimates = EstimateDeadband(Allowance(ESTIMATES_SHARE * bytes_per_s))
        self._verdicts, self._for_verdicts = verdicts, Allowance(VERDICTS_SHARE * bytes_per_s)
        self._outcomes: object = []
        self._verdicts_s = -math.inf

    async def run(self) -> None:
        self._record_key_frame()
        self._record_status()
        self._record_verdicts()
        if (snapshot := self._plant.tracker.latest) and snapshot is not self._offered:
            self._offered, text = snapshot, partial(self._estimates.text, snapshot)
            self._plant.memory.record_state("estimate", text, self._estimates.allowance.spend, snapshot.at_s)

    def _record_verdicts(self) -> None:
        verdicts, now_s, allowance = self._verdicts, self._plant.now_s, self._for_verdicts
        shown = {
            c.number: (c.verdicts, verdicts.judged_s(c), verdicts.verdict(c))
            for c in self._ledger.state.live()
        }
        outcomes = [(number, verdict.outcome, verdict.grounds) for number, (*_, verdict) in shown.items()]
        is_due = now_s - self._verdicts_s >= VERDICTS_EVERY_S / max(allowance.share_left, 0.01) ** 2
        if shown and (is_due or outcomes != self._outcomes):
            self._outcomes, self._verdicts_s = outcomes, now_s

            def text() -> str | None:
                return ShownVerdicts(shown=shown).model_dump_json() if allowance.earn(now_s) else None

            self._plant.memory.record_state("verdicts", text, allowance.spend)

    def _record_key_frame(self) -> None:
        plant, memory = self._plant, self._plant.memory
        frames, samples, files = self._keyed_at
        per_frame = SAMPLES_PER_FRAME + SAMPLES_PER_TAG * len(plant.monitor.tags)
        cost = (memory.frames - frames) * per_frame + memory.samples - samples
        if cost >= SAMPLES_BETWEEN_KEY_FRAMES or plant.tracker is not self._tracker or files != memory.files:
            self._tracker, self._status = plant.tracker, None
            self._keyed_at = memory.frames, memory.samples, memory.files
            state = self._ledger.state
            key = [plant.tracker.save_monitor(), state.head, *state.needs()]
            memory.record_state(
                "key", partial(json.dumps, dict(zip(KeyFrame.model_fields, key, strict=True)))
            )

    def _record_status(self) -> None:
        plant = self._plant
        status = StationStatus(
            present=self._attendance.present(),
            speed=plant.link.speed,
            notices=plant.link.notices,
            trouble=self._ledger.trouble or self._scheduler.fault,
            distrust=plant.distrust,
        )
        if status != self._status:
            self._status = status
            plant.memory.record_state("status", status.model_dump_json)


class Allowance:
    """A token bucket of bytes, on the plant clock."""

    def __init__(self, bytes_per_s: float) -> None:
        self.share_left = 1.0  # of the reserve
        self._reserve_bytes, self._counted_s = bytes_per_s * RESERVE_S, -math.inf

    def earn(self, now_s: float) -> bool:
        """Whether anything is left to spend."""
        self.share_left = min(self.share_left + max(now_s - self._counted_s, 0.0) / RESERVE_S, 1.0)
        self._counted_s = now_s
        return self.share_left > 0

    def spend(self, size_bytes: int) -> None:
        self.share_left -= size_bytes / self._reserve_bytes


class EstimateDeadband:
    """Thins the estimates as a historian thins readings. The deadband widens as their allowance is spent."""

    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self._last: Snapshot | None = None

    def text(self, snapshot: Snapshot) -> str | None:
        """None if it is not worth recording."""
        if not self.allowance.earn(snapshot.at_s) or (
            self._last and not self._has_moved(self._last, snapshot)
        ):
            return None
        self._last = snapshot
        return snapshot.model_dump_json(include={"at_s", "estimate", "no_estimate"})

    def _has_moved(self, last: Snapshot, now: Snapshot) -> bool:
        share = self.allowance.share_left
        if now.at_s - last.at_s >= ESTIMATE_EVERY_S / share**2 or _gist(last.estimate) != _gist(now.estimate):
            return True
        if last.estimate is None or now.estimate is None:
            return False
        with np.errstate(all="ignore"):  # an estimate that has diverged counts as moved
            deadband = DEADBAND_SD / share**2 * np.linalg.norm(now.estimate.spread, axis=1)
            moved = np.abs(now.estimate.mean - last.estimate.mean)
            return not np.all(moved <= deadband + LEAST_CHANGE / share**2 * np.abs(last.estimate.mean))


def _gist(estimate: Estimate | None) -> object:
    return estimate and (
        len(estimate.mean),
        estimate.untrusted is None,
        estimate.components[0].hypothesis,
        *map(len, (estimate.pulses, estimate.strokes, estimate.doubts, estimate.unobserved)),
    )
