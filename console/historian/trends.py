"""A tag's trend from the record: from the frames for a short span, from their extremes for a long one."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from console.historian.frames import Frame, StoredFrame, pack, unpack
from console.historian.key_frames import frames_after, states_before
from console.historian.segments import EXTREMES, RecordedTag, Segment, segments

EXTREMES_EVERY_S = 30.0
MAX_POINTS = 1200
# Frames are decoded for a trend only up to about this many samples. A frame itself costs as much as 150.
MAX_SAMPLES_DECODED, SAMPLES_PER_FRAME = 1_000_000, 150
LEAD_S = 60.0  # a steady tag is sampled less often, so reading starts this much before the span

Floats = NDArray[np.float64]
Points = Floats  # [point, 3]: plant time, time of day, and the value or NaN


class HeldValues:
    """Each tag's latest value, by column."""

    def __init__(self, tags: Collection[str]) -> None:
        self.columns = {name: column for column, name in enumerate(tags)}
        self._latest = np.full(len(tags) + 1, np.nan)  # the last place takes tags that are not ours

    def columns_of(self, tags: Collection[str | None]) -> NDArray[np.int64]:
        return np.array([self.columns.get(tag or "", -1) for tag in tags], np.int64)

    def take(self, frame: Frame) -> None:
        samples = frame.scan.samples
        self._latest[self.columns_of([s.tag for s in samples])] = np.array([s.value for s in samples], float)

    def recall(self, stored: StoredFrame, columns: NDArray[np.int64]) -> None:
        """`columns` are those of its file's tags."""
        self._latest[columns[stored.columns]] = stored.values

    def trusted(self, distrusted: Collection[str] | None) -> Floats:
        """NaN for those that are distrusted, which with None is all of them."""
        values: Floats = self._latest + (math.nan if distrusted is None else 0.0)
        if distrusted:
            values[self.columns_of(distrusted)] = math.nan
        return values[:-1]


class Extremes:
    """Each tag's lowest and highest trusted value in each interval, as rows of fixed size."""

    def __init__(self, tags: Mapping[str, RecordedTag]) -> None:
        self.tags, self._held = tags, HeldValues(tags)
        self._row = np.full((), np.nan, _row_type(len(tags)))

    def heading(self) -> bytes:
        return pack({name: tag.wiring for name, tag in self.tags.items()})

    def take(self, frame: Frame) -> bytes:
        """The row that this frame ends, if it ends one."""
        at_s, row = frame.scan.at_s, self._row
        ended = b"" if at_s // EXTREMES_EVERY_S == float(row["at_s"]) // EXTREMES_EVERY_S else self.end()
        self._held.take(frame)
        row["at_s"], row["wall_s"] = at_s, frame.wall_ms / 1000
        with np.errstate(over="ignore"):
            values = self._held.trusted(frame.distrusted)
            row["low"], row["high"] = np.fmin(row["low"], values), np.fmax(row["high"], values)
        return ended

    def end(self) -> bytes:
        ended = b"" if np.isnan(self._row["at_s"]) else self._row.tobytes()
        self._row[...] = np.nan
        return ended


def _row_type(tags: int) -> np.dtype[np.void]:
    return np.dtype([("at_s", "<f8"), ("wall_s", "<f8"), ("low", "<f4", tags), ("high", "<f4", tags)])


def recorded_trend(data: Path, name: str, since_s: float, until_s: float, scan_s: float) -> Points:
    """Oldest first. It leaves out times when the tag was read from another node, or had another meaning."""
    record = [segment for segment in segments(data, since_s - LEAD_S) if segment.start_s <= until_s]
    latest = next((segment.heading for segment in reversed(record) if segment.heading), None)
    if latest is None or name not in latest.tags:
        return np.zeros((0, 3))
    frames, wiring = (until_s - max(since_s, record[0].start_s)) / scan_s, latest.tags[name].wiring
    if frames * (len(latest.tags) + SAMPLES_PER_FRAME) <= MAX_SAMPLES_DECODED:
        points = np.array(list(_from_frames(record, name, wiring, since_s, until_s))).reshape(-1, 3)
    else:
        rows = np.vstack([_extremes(segment, name, wiring) for segment in record])
        points = _as_points(rows[rows[:, 0] <= until_s], 3 * max(scan_s, EXTREMES_EVERY_S))
    return points[points[:, 0] >= since_s]


def thinned(points: Points) -> Points:
    """To the extremes of each stretch of time, and its first gap, so that no spike or outage is lost."""
    if len(points) <= MAX_POINTS:
        return points
    edges = np.searchsorted(points[:, 0], np.linspace(points[0, 0], points[-1, 0], MAX_POINTS // 3)[1:-1])
    is_gap = np.isnan(points[:, 2])
    lows, highs = np.where(is_gap, np.inf, points[:, 2]), np.where(is_gap, -np.inf, points[:, 2])
    picked = {0, len(points) - 1}
    for start, end in zip([0, *edges], [*edges, len(points)], strict=True):
        if start < end:
            places = lows[start:end].argmin(), highs[start:end].argmax(), is_gap[start:end].argmax()
            picked.update(int(start + place) for place in places)
    return points[sorted(picked)]


def _from_frames(
    record: Sequence[Segment], name: str, wiring: str, since_s: float, until_s: float
) -> Iterator[tuple[float, float, float]]:
    keys = (entry for entry in states_before(record[:1]) if entry.heading["kind"] == "key")
    key = next((entry for entry in keys if entry.heading["at_s"] <= since_s - LEAD_S), None)
    held, current, columns = HeldValues([name]), None, np.zeros(0, np.int64)
    for segment, _, stored in frames_after(key, record):
        if stored.at_s > until_s:
            return
        if segment is not current and segment.heading:
            tags, current = segment.heading.tags.items(), segment
            columns = held.columns_of([each if tag.wiring == wiring else None for each, tag in tags])
        held.recall(stored, columns)
        yield stored.at_s, segment.wall_ms(stored) / 1000, float(held.trusted(stored.distrusted)[0])


def _extremes(segment: Segment, name: str, wiring: str) -> Floats:
    """[row, 4]: the two times, the lowest and the highest."""
    with suppress(OSError, ValueError, StopIteration), segment.path.with_suffix(EXTREMES).open("rb") as file:
        tags, _ = next(unpack(iter(partial(file.read, 1 << 12), b"")))
        if tags.get(name) == wiring:
            file.seek(len(pack(tags)))
            content, row, column = file.read(), _row_type(len(tags)), list(tags).index(name)
            rows = np.frombuffer(content, row, len(content) // row.itemsize)
            return np.array([rows["at_s"], rows["wall_s"], rows["low"][:, column], rows["high"][:, column]]).T
    return np.zeros((0, 4))


def _as_points(rows: Floats, longest_step_s: float) -> Points:
    """Two points for each row, the lowest first where the trend rises, and a gap where rows are missing."""
    rises = np.diff(rows[:, 2] + rows[:, 3], prepend=np.nan) >= 0
    points = np.repeat(rows[:, :3], 2, axis=0)
    points[:, 2] = np.where(rises[:, None], rows[:, 2:], rows[:, :1:-1]).ravel()
    ends = np.flatnonzero(np.diff(points[:, 0]) > longest_step_s)
    return np.insert(points, ends + 1, points[ends] * [1, 1, np.nan], axis=0)
