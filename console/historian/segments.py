"""The record's files. Each is one compressed stream of frames, and can be read however it was cut off."""

import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from console.historian.frames import FrameCodec, StoredFrame, unpack
from console.records.base import Record
from plant_adapters.wiring import Point, wiring_of
from profiles.errors import InputError
from profiles.schema.profile import Profile

FOLDER = "readings"
FORMAT = 1
# Beside each file of frames lie its key frames and estimates, and its extremes for long trends.
FRAMES, STATES, EXTREMES = SUFFIXES = ".scans", ".states", ".extremes"
_NAME = re.compile(r"(\d+)_(-?\d+)\.scans")
_PIECE_BYTES = 1 << 14


class RecordedTag(Record):
    type: Literal["number", "boolean", "enumeration"]
    values: dict[str, int]
    unit: str
    wiring: str  # a digest of where it is read and what its numbers mean


class SegmentHeading(Record):
    format: int = FORMAT
    tags: dict[str, RecordedTag]
    synthetic: bool
    wall_less_plant_s: float  # what turns a plant time into a time of day


def recorded_tags(profile: Profile) -> dict[str, RecordedTag]:
    return {
        name: RecordedTag(
            type=point.type,
            values=dict(point.values),
            unit=point.unit,
            wiring=hashlib.sha256(_spelled(point).encode()).hexdigest()[:16],
        )
        for name, point in wiring_of(profile).points.items()
    }


def _spelled(point: Point) -> str:
    """What is not set is left out, so that a later release with more keys spells it the same."""
    return json.dumps(
        asdict(point, dict_factory=lambda keys: {k: v for k, v in keys if v is not None}), sort_keys=True
    )


@dataclass
class Segment:
    path: Path
    first: int  # frames are numbered through the whole record
    start_s: int
    is_damaged: bool = False  # known once its frames have been read

    @classmethod
    def starting(cls, data: Path, first: int, at_s: float) -> "Segment":
        return cls(data / FOLDER / f"{first:012d}_{int(at_s)}{FRAMES}", first, int(at_s))

    @cached_property
    def heading(self) -> SegmentHeading | None:
        given = next(self._parts(), None)
        if given and given[0].get("format", 0) > FORMAT:
            raise InputError(f"{self.path} was written by a newer plantgate. Upgrade this one.")
        return given and SegmentHeading.model_validate(given[0])

    def wall_ms(self, stored: StoredFrame) -> int:
        shift_s = self.heading.wall_less_plant_s if self.heading else 0.0
        return int(stored.heading.get("wall_ms") or 1000 * (stored.at_s + shift_s))

    def frames(self, offset: int = 0) -> Iterator[StoredFrame]:
        """From the start, or from the place in the file that a key frame gives."""
        if self.heading:
            parts, codec = self._parts(offset), FrameCodec(tuple(self.heading.tags))
            if not offset:
                next(parts, None)
            yield from (codec.decode(*part) for part in parts)

    def _parts(self, offset: int = 0) -> Iterator[tuple[dict[str, int], bytes]]:
        try:
            with self.path.open("rb") as file:
                file.seek(offset)
                pieces = iter(partial(file.read, _PIECE_BYTES), b"")
                # Only the start of the stream has zlib's header.
                stream = zlib.decompressobj(-zlib.MAX_WBITS if offset else zlib.MAX_WBITS)
                yield from unpack(map(stream.decompress, pieces))
        except FileNotFoundError:
            pass  # it reached its age while we were reading
        except (OSError, ValueError, zlib.error):
            self.is_damaged = True


def segments(data: Path, since_s: float = float("-inf")) -> list[Segment]:
    """Oldest first, from the one that holds this time."""
    folder, found = data / FOLDER, []
    with suppress(OSError):
        names = map(_NAME.fullmatch, sorted(os.listdir(folder)))  # noqa: PTH208 - ten times as quick as a glob
        found = [Segment(folder / name[0], int(name[1]), int(name[2])) for name in names if name]
    return found[max((n for n, each in enumerate(found) if each.start_s + 1 <= since_s), default=0) :]
