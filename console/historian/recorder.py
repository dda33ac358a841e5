"""Appends frames to the record, and keeps the record within its bounds."""

import shutil
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from console.historian.frames import Frame, FrameCodec, pack
from console.historian.segments import FOLDER, RecordedTag, Segment, SegmentHeading, segments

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
    file: BinaryIO
    tags: Mapping[str, RecordedTag]
    start_s: float
    codec: FrameCodec
    stream: "zlib._Compress"


class Recorder:
    """Use it from one thread. A fault of the disk loses frames and sets `trouble`; it is never raised."""

    def __init__(self, data: Path, retention: Retention) -> None:
        self.trouble: str | None = None
        self._data, self._retention = data, retention
        self._longest_s = min(SEGMENT_S, retention.age_s / SEGMENTS_IN_BOUND)
        self._largest_bytes = min(SEGMENT_BYTES, retention.size_bytes // SEGMENTS_IN_BOUND)
        self._open: _Open | None = None
        self._retry_s = float("-inf")

    def append(self, number: int, frame: Frame, tags: Mapping[str, RecordedTag], synthetic: bool) -> None:
        """The frame is with the operating system when this returns, so it outlasts a killed process."""
        at_s, now = frame.scan.at_s, self._open
        if at_s < self._retry_s:
            return
        try:
            if (
                now is None
                or now.tags is not tags
                or at_s - now.start_s >= self._longest_s
                or now.file.tell() >= self._largest_bytes
            ):
                now = self._begin(number, at_s, tags, synthetic)
            now.file.write(now.stream.compress(now.codec.encode(frame)) + now.stream.flush(zlib.Z_SYNC_FLUSH))
            now.file.flush()
            self.trouble = None
        except OSError as error:
            self.close()
            self._retry_s = at_s + RETRY_AFTER_S
            self.trouble = f"Readings are not being recorded in {self._data / FOLDER}: {error.strerror}."

    def close(self) -> None:
        last, self._open = self._open, None
        if last:
            with suppress(OSError):
                last.file.close()

    def _begin(self, number: int, at_s: float, tags: Mapping[str, RecordedTag], synthetic: bool) -> _Open:
        self.close()
        path = Segment.starting(self._data, number, at_s).path
        path.parent.mkdir(mode=0o700, exist_ok=True)
        self._prune(at_s)
        disk = shutil.disk_usage(path.parent)
        if disk.free < min(RESERVE_BYTES, RESERVE_SHARE * disk.total):
            raise OSError(0, "the disk is nearly full")
        heading = SegmentHeading(tags=dict(tags), synthetic=synthetic, wall_less_plant_s=time.time() - at_s)
        self._open = _Open(path.open("wb"), tags, at_s, FrameCodec(tuple(tags)), zlib.compressobj(1))
        self._open.file.write(self._open.stream.compress(pack(heading.model_dump())))
        return self._open

    def _prune(self, now_s: float) -> None:
        """It leaves room for the file that is about to be written."""
        size_bytes, end_s = self._largest_bytes, now_s
        for segment in reversed(segments(self._data)):
            size_bytes += segment.path.stat().st_size
            if size_bytes > self._retention.size_bytes or end_s < now_s - self._retention.age_s:
                with suppress(PermissionError):  # Windows keeps a file that an export is reading
                    segment.path.unlink()
            end_s = segment.start_s
