"""Appends frames to the record, and keeps the record within its bounds."""

import shutil
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from console.historian.frames import Frame, FrameCodec, pack
from console.historian.key_frames import StateKind, packed_state
from console.historian.segments import FOLDER, SUFFIXES, RecordedTag, Segment, SegmentHeading, segments
from console.historian.trends import Extremes

SEGMENT_S = 3600.0
SEGMENT_BYTES = 8_000_000
SEGMENTS_IN_BOUND = 16  # at least, since the record is shortened by whole files
RETRY_AFTER_S = 10.0
# The journal matters more, so the record leaves it the last of the disk: this much, or this share if less.
RESERVE_BYTES, RESERVE_SHARE = 200_000_000, 0.05


class Retention(NamedTuple):
    """The oldest readings are deleted once either bound is reached."""

    age_s: float = 30 * 86_400.0
    size_bytes: int = 2_000_000_000


class _Open(NamedTuple):
    frames: BinaryIO
    states: BinaryIO
    extremes: BinaryIO
    tags: Mapping[str, RecordedTag]
    start_s: float
    codec: FrameCodec
    stream: "zlib._Compress"

    @property
    def size_bytes(self) -> int:
        return self.frames.tell() + self.states.tell() + self.extremes.tell()


class Recorder:
    """Use it from one thread. A fault of the disk loses frames and sets `trouble`; it is never raised."""

    def __init__(self, data: Path, retention: Retention) -> None:
        self.trouble: str | None = None
        self.begun = 0  # segments
        self._data, self._retention = data, retention
        self._longest_s = min(SEGMENT_S, retention.age_s / SEGMENTS_IN_BOUND)
        self._largest_bytes = min(SEGMENT_BYTES, retention.size_bytes // SEGMENTS_IN_BOUND)
        self._open: _Open | None = None
        self._files = ExitStack()
        self._extremes = Extremes({})
        self._retry_s = float("-inf")

    def append(self, number: int, frame: Frame, tags: Mapping[str, RecordedTag], synthetic: bool) -> None:
        """The frame is with the operating system when this returns, so it outlasts a killed process."""
        at_s, now = frame.scan.at_s, self._open
        if at_s < self._retry_s:
            return
        with self._guarded(at_s):
            if (
                now is None
                or now.tags is not tags
                or at_s - now.start_s >= self._longest_s
                or now.size_bytes >= self._largest_bytes
            ):
                now = self._begin(number, at_s, tags, synthetic)
            _write(
                now.frames, now.stream.compress(now.codec.encode(frame)) + now.stream.flush(zlib.Z_SYNC_FLUSH)
            )
            _write(now.extremes, self._extremes.take(frame))
            self.trouble = None

    def append_state(self, kind: StateKind, number: int, at_s: float, wall_ms: int, text: str) -> int:
        """It stands just before the frame with this number. Gives the bytes that it took."""
        heading = {"kind": kind, "at_s": at_s, "wall_ms": wall_ms, "number": number}
        if now := self._open:
            with self._guarded(at_s):
                if kind == "key":
                    _write(now.frames, now.stream.flush(zlib.Z_FULL_FLUSH))
                    now.codec.restart()
                    heading["offset"] = now.frames.tell()
                return _write(now.states, packed_state(heading, text))
        return 0

    def close(self) -> None:
        last, self._open = self._open, None
        with suppress(OSError), self._files:
            if last:
                last.extremes.write(self._extremes.end())

    @contextmanager
    def _guarded(self, at_s: float) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.close()
            self._retry_s = at_s + RETRY_AFTER_S
            self.trouble = f"Readings are not being recorded in {self._data / FOLDER}: {error.strerror}."

    def _begin(self, number: int, at_s: float, tags: Mapping[str, RecordedTag], synthetic: bool) -> _Open:
        self.close()
        path = Segment.starting(self._data, number, at_s).path
        path.parent.mkdir(mode=0o700, exist_ok=True)
        self._prune(at_s)
        disk = shutil.disk_usage(path.parent)
        if disk.free < min(RESERVE_BYTES, RESERVE_SHARE * disk.total):
            raise OSError(0, "the disk is nearly full")
        heading = SegmentHeading(tags=dict(tags), synthetic=synthetic, wall_less_plant_s=time.time() - at_s)
        frames, states, extremes = (
            self._files.enter_context(path.with_suffix(s).open("wb")) for s in SUFFIXES
        )
        now = self._open = _Open(
            frames, states, extremes, tags, at_s, FrameCodec(tuple(tags)), zlib.compressobj(1)
        )
        frames.write(now.stream.compress(pack(heading.model_dump())))
        if self._extremes.tags is not tags:
            self._extremes = Extremes(tags)
        extremes.write(self._extremes.heading())
        self.begun += 1
        return now

    def _prune(self, now_s: float) -> None:
        """It leaves room for the files that are about to be written."""
        size_bytes, end_s = self._largest_bytes, now_s
        for segment in reversed(segments(self._data)):
            paths = [path for suffix in SUFFIXES if (path := segment.path.with_suffix(suffix)).exists()]
            size_bytes += sum(path.stat().st_size for path in paths)
            if size_bytes > self._retention.size_bytes or end_s < now_s - self._retention.age_s:
                with suppress(PermissionError):  # Windows keeps a file that an export is reading
                    for path in reversed(paths):
                        path.unlink()
            end_s = segment.start_s


def _write(file: BinaryIO, content: bytes) -> int:
    if content:
        file.write(content)
        file.flush()
    return len(content)
