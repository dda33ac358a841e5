"""One scan, with what the station knew beside it, and how it lies in a file."""

import json
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from plant_adapters.interface import Quality, Sample, Scan

# A momentary command was sent, a person checked an instrument, or the station stopped. It has no samples.
Event = tuple[Literal["pulse", "checked", "stopped"], str]
Flags = Mapping[str, tuple[str, float]]  # by tag: why it is flagged, and since when

QUALITIES = (Quality.GOOD, Quality.SUSPECT, Quality.STALE, Quality.BAD)
_CODES = {quality: code for code, quality in enumerate(QUALITIES)}
_SIZES = struct.Struct("<III")  # of the heading and of the table, and the checksum of both
_WORDS = 4  # in a sample's row: its column and marks, value, time, and time of sampling
_MARKS_SHIFT, _QUALITY, _IS_NEW, _HAS_VALUE = 32, 3, 4, 8


@dataclass(frozen=True, slots=True)
class Frame:
    """Fed to a new station in order, frames give it the health, hazards and estimate that this one had."""

    scan: Scan
    flags: Flags = field(default_factory=dict)
    distrusted: Collection[str] | None = ()  # None while nothing can be trusted
    event: Event | None = None
    wall_ms: int = 0  # the time of day at which it was recorded, since 1970

    @classmethod
    def stopped(cls, at_s: float) -> "Frame":
        """From this time to the next frame's, nothing was seen."""
        return cls(
            Scan(at_s, link_problem="Nothing has been read from the plant yet."), event=("stopped", "")
        )


@dataclass(frozen=True, slots=True)
class StoredFrame:
    """A frame as it is read back. Its samples stay in arrays until they are asked for."""

    tags: Sequence[str]  # by column
    heading: Mapping[str, Any]
    columns: NDArray[np.int64]
    marks: NDArray[np.uint64]
    values: NDArray[np.float64]
    times_s: NDArray[np.float64]
    sampled_s: NDArray[np.float64]

    @property
    def at_s(self) -> float:
        return float(self.heading["at_s"])

    @property
    def is_stop(self) -> bool:
        return bool(self.heading.get("event", [""])[0] == "stopped")

    @property
    def qualities(self) -> NDArray[np.uint64]:
        """Indexes into QUALITIES."""
        return self.marks & np.uint64(_QUALITY)

    def frame(self, wanted: NDArray[np.bool_]) -> Frame:
        """With the samples of the wanted columns."""
        heading, rows = self.heading, np.flatnonzero(wanted[self.columns])
        details = heading.get("details", {})
        parts = (self.columns, self.marks, self.values, self.times_s, self.sampled_s)
        samples = [
            Sample(
                self.tags[column],
                value if marks & _HAS_VALUE else None,
                at_s,
                QUALITIES[marks & _QUALITY],
                bool(marks & _IS_NEW),
                sampled_s if sampled_s == sampled_s else None,
                details.get(str(row), "") if details else "",
            )
            for row, column, marks, value, at_s, sampled_s in zip(
                rows.tolist(), *(part[rows].tolist() for part in parts), strict=True
            )
        ]
        link = heading.get("link_problem"), heading.get("heartbeat"), heading.get("not_ready", False)
        flags = {tag: (why, since_s) for tag, (why, since_s) in heading.get("flags", {}).items()}
        event = heading.get("event")
        return Frame(Scan(self.at_s, samples, *link), flags, self.distrusted, event and tuple(event))

    @property
    def distrusted(self) -> Collection[str] | None:
        return None if self.heading.get("cut_off") else self.heading.get("distrusted", ())


class FrameCodec:
    """For one file, from its start.

    Each number is stored as its bitwise difference from a like one, and a table's bytes are grouped by
    position. Steady signals thus become runs of zeros, which compress well, and nothing is rounded.
    """

    def __init__(self, tags: Sequence[str]) -> None:
        self._tags = tags
        self._columns = {name: column for column, name in enumerate(tags)}
        self._last = np.zeros(len(tags), "<u8")
        self._restarts = False

    def restart(self) -> None:
        """The next frame can be decoded without those before it."""
        self._last[:], self._restarts = 0, True

    def encode(self, frame: Frame) -> bytes:
        scan, known = frame.scan, self._columns
        samples = [sample for sample in scan.samples if sample.tag in known]
        tags, values, times_s, qualities, are_new, sampled_s, details = list(zip(*samples, strict=True)) or (
            [()] * len(Sample._fields)
        )
        columns = np.array([known[tag] for tag in tags], np.int64)
        marks = np.array([_CODES[quality] for quality in qualities], "<u8")
        marks |= np.array(are_new, "<u8") * _IS_NEW
        marks |= np.array([value is not None for value in values], "<u8") * _HAS_VALUE
        bits = np.array([values, times_s, sampled_s], "<f8").view("<u8")
        table = np.empty((len(samples), _WORDS), "<u8")
        table[:, 0] = np.diff(columns, prepend=0).astype("<u4") | marks << _MARKS_SHIFT
        table[:, 1], table[:, 2], table[:, 3] = (
            bits[0] ^ self._last[columns],
            bits[1] ^ _bits(scan.at_s),
            bits[2],
        )
        self._last[columns] = bits[0]
        optional = {
            "link_problem": scan.link_problem,
            "heartbeat": scan.heartbeat,
            "not_ready": scan.not_ready or None,
            "details": {row: detail for row, detail in enumerate(details) if detail} or None,
            "flags": frame.flags or None,
            "distrusted": list(frame.distrusted or ()) or None,
            "cut_off": frame.distrusted is None or None,
            "event": frame.event,
            "wall_ms": frame.wall_ms or None,
            "restart": self._restarts or None,
        }
        self._restarts = False
        heading = {"at_s": scan.at_s} | {key: value for key, value in optional.items() if value is not None}
        return pack(heading, table.view(np.uint8).T.tobytes())

    def decode(self, heading: Mapping[str, Any], body: bytes) -> StoredFrame:
        if "restart" in heading:
            self._last[:] = 0
        table = (
            np.frombuffer(body, np.uint8).reshape(8 * _WORDS, len(body) // (8 * _WORDS)).T.copy().view("<u8")
        )
        columns = table[:, 0].astype("<u4").view("<i4").cumsum(dtype=np.int64)
        self._last[columns] = bits = table[:, 1] ^ self._last[columns]
        times_s = (table[:, 2] ^ _bits(heading["at_s"])).view("<f8")
        marks, sampled_s = table[:, 0] >> _MARKS_SHIFT, table[:, 3].view("<f8")
        return StoredFrame(self._tags, heading, columns, marks, bits.view("<f8"), times_s, sampled_s)


def pack(heading: Mapping[str, Any], body: bytes = b"") -> bytes:
    text = json.dumps(heading, separators=(",", ":")).encode()
    return _SIZES.pack(len(text), len(body), zlib.crc32(body, zlib.crc32(text))) + text + body


def unpack(pieces: Iterable[bytes]) -> Iterator[tuple[dict[str, Any], bytes]]:
    """What `pack` made, up to the first that is cut short. Raises ValueError at one that is damaged."""
    buffer = b""
    for piece in pieces:
        buffer, start = buffer + piece, 0
        while len(buffer) - start >= _SIZES.size:
            text_size, body_size, checksum = _SIZES.unpack_from(buffer, start)
            text_start = start + _SIZES.size
            end = text_start + text_size + body_size
            if end > len(buffer):
                break
            text, body = buffer[text_start : end - body_size], buffer[end - body_size : end]
            if zlib.crc32(body, zlib.crc32(text)) != checksum:
                raise ValueError("its checksum is wrong")
            yield json.loads(text), body
            start = end
        buffer = buffer[start:]


def _bits(number: float) -> np.uint64:
    return np.float64(number).view(np.uint64)
