"""What the station has seen, kept on disk, so that a restart or a new profile starts from all of it."""

import json
import math
import time
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from console.historian.frames import Frame
from console.historian.key_frames import StateKind
from console.historian.recorder import Recorder, Retention
from console.historian.segments import FOLDER, Segment, recorded_tags, segments
from console.historian.trends import Points, recorded_trend, thinned
from console.station.core.scheduler import Scheduler
from console.station.core.tracker import Saved, Tracker
from console.station.core.trends import Trends
from profiles.schema.profile import Profile
from simulators.twin.model import Model

FILE_NAME = "checkpoint.zip"


class TrackerCheckpoint(NamedTuple):
    """A tracker's state after so many frames. It only saves time: without it, more frames are replayed."""

    frames: int
    at_s: float
    wiring: dict[str, str]
    saved: Saved


class Memory:
    def __init__(self, data: Path, connected: Profile, scheduler: Scheduler, retention: Retention) -> None:
        """Reads the disk. `connected` is the profile that the adapter was made with."""
        self.data, self.retention, self._scheduler = data, retention, scheduler
        self.samples = 0  # recorded in this run
        self._scan_s = connected.connection.scan
        self._tags, self._recorder = recorded_tags(connected), Recorder(data, retention)
        self.trends = Trends(connected)
        self.checkpoint = self._load()
        self.frames, self.latest_s = (
            (self.checkpoint.frames, self.checkpoint.at_s) if self.checkpoint else (0, -math.inf)
        )
        newest = segments(data)[-1:]
        for segment in segments(data, newest[0].start_s - self.trends.span_s) if newest else ():
            columns = self.trends.held.columns_of(self._same_tags(segment))
            self.frames = max(self.frames, segment.first + 1)
            for number, stored in enumerate(segment.frames(), segment.first + 1):
                self.trends.recall(stored, segment.wall_ms(stored), columns)
                self.frames, self.latest_s = max(self.frames, number), max(self.latest_s, stored.at_s)

    @property
    def trouble(self) -> str | None:
        return self._recorder.trouble

    @property
    def files(self) -> int:
        """How many segments this run has begun."""
        return self._recorder.begun

    def record(self, frame: Frame, synthetic: bool) -> None:
        frame, self.samples = replace(frame, wall_ms=_wall_ms()), self.samples + len(frame.scan.samples)
        self.trends.take(frame)
        self._scheduler.submit(
            "record", partial(self._recorder.append, self.frames, frame, self._tags, synthetic)
        )
        self.frames, self.latest_s = self.frames + 1, max(self.latest_s, frame.scan.at_s)

    def record_state(
        self,
        kind: StateKind,
        text: Callable[[], str | None],
        spent: Callable[[int], None] = lambda _: None,
        at_s: float | None = None,
    ) -> None:
        """For playback. `text` is called on the recorder's thread, and `spent` is told the bytes taken."""
        place = self.frames, self.latest_s if at_s is None else at_s, _wall_ms()

        def write() -> None:
            if (content := text()) is not None:
                spent(self._recorder.append_state(kind, *place, content))

        self._scheduler.submit("record", write)

    async def trend(self, name: str, since_s: float, until_s: float, scheduler: Scheduler) -> Points:
        """A span that reaches past the table in memory is read from the record, as far as that goes."""
        points = self.trends.points(name)
        if since_s < self.latest_s - self.trends.span_s:
            read = partial(recorded_trend, self.data, name, since_s, until_s, self._scan_s)
            recorded = await scheduler.run("search", read)
            points = np.vstack([recorded, points[points[:, 0] > recorded[:, 0].max(initial=-math.inf)]])
        return thinned(points[(points[:, 0] >= since_s) & (points[:, 0] <= until_s)])

    async def save(self, tracker: Tracker) -> TrackerCheckpoint:
        """Every frame that it covers is on disk when this returns, if the disk allows."""
        frames, at_s, wiring = self.frames, self.latest_s, {n: tag.wiring for n, tag in self._tags.items()}
        checkpoint = TrackerCheckpoint(frames, at_s, wiring, await self._scheduler.result(tracker.save()))
        await self._scheduler.run("record", partial(self._store, checkpoint))
        return checkpoint

    def close(self) -> None:
        """Once the scheduler has been closed, so that no frame is still on its way."""
        self._recorder.close()

    def rebuild(
        self, profile: Profile, model: Model, checkpoint: TrackerCheckpoint | None, frames: int
    ) -> Tracker:
        """A tracker that has seen the first so many frames. It is slow, so run it on another thread."""
        tracker, done = Tracker(profile, model), min(checkpoint.frames, frames) if checkpoint else frames
        wiring, at_s = (checkpoint.wiring, checkpoint.at_s) if checkpoint else ({}, self.latest_s)
        # What was read from another node, or meant something else, tells nothing about the tag as it is now.
        tags = [name for name in profile.tags if wiring.get(name) == self._tags[name].wiring]
        if not (checkpoint and tracker.restore_estimation(checkpoint.saved, tags)):
            tracker.catch_up(at_s)
            needed = _with_partners(profile, tracker.monitor.tags)
            for frame in self._replayed(at_s - tracker.memory_s, range(done), needed, is_by_time=True):
                tracker.take(frame)
        if checkpoint:
            tracker.restore_monitor(checkpoint.saved, tags)
        for frame in self._replayed(at_s, range(done, frames), profile.tags):
            tracker.take(frame)
        return tracker

    def _replayed(
        self, since_s: float, numbers: range, tags: Collection[str], *, is_by_time: bool = False
    ) -> Iterator[Frame]:
        """Those with these numbers, in the files from this time on. By time, also none from before it."""
        expected = None
        for segment in segments(self.data, since_s) if numbers and math.isfinite(since_s) else ():
            wanted = np.array([name in tags for name in self._same_tags(segment)], bool)
            for number, stored in enumerate(segment.frames(), segment.first):
                if number in numbers and (expected or not is_by_time or stored.at_s >= since_s):
                    if expected is not None and number != expected[0]:
                        yield Frame.stopped(expected[1])
                    expected = number + 1, stored.at_s
                    yield stored.frame(wanted)

    def _same_tags(self, segment: Segment) -> list[str | None]:
        """By column, the tags that are still read in the same way."""
        tags = segment.heading.tags if segment.heading else {}
        return [name if self._tags.get(name) == tag else None for name, tag in tags.items()]

    def _store(self, checkpoint: TrackerCheckpoint) -> None:
        path, saved = self.data / FOLDER / FILE_NAME, checkpoint.saved
        with suppress(OSError):  # the recorder reports a full disk
            with zipfile.ZipFile(
                path.with_suffix(".partial"), "w", zipfile.ZIP_DEFLATED, compresslevel=1
            ) as file:
                file.writestr("monitor.json", json.dumps([*checkpoint[:-1], saved.monitor]))
                file.writestr("estimation", saved.estimation)
            path.with_suffix(".partial").replace(path)

    def _load(self) -> TrackerCheckpoint | None:
        with (
            suppress(OSError, KeyError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error),
            zipfile.ZipFile(self.data / FOLDER / FILE_NAME) as file,
        ):
            frames, at_s, wiring, monitor = json.loads(file.read("monitor.json"))
            return TrackerCheckpoint(frames, at_s, wiring, Saved(monitor, file.read("estimation")))
        return None


def _wall_ms() -> int:
    return time.time_ns() // 1_000_000


def _with_partners(profile: Profile, tags: Collection[str]) -> set[str]:
    pairs = (
        {name, tag.agrees_with.instrument} for name, tag in profile.instruments.items() if tag.agrees_with
    )
    return {*tags, *(name for pair in pairs if not pair.isdisjoint(tags) for name in pair)}
