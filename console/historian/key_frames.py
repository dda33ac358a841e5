"""What is kept beside the frames, so that any recorded time can be shown without replaying all before it.

An entry is one of four kinds:

- A `key` frame holds the monitor's state, and says where in its segment the next frame starts.
- An `estimate` holds what the estimator believed.
- `verdicts` holds those on show. The journal has only the ones that were news.
- A `status` holds what only the running station knew, such as who was signed in.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from console.historian.frames import StoredFrame, pack, unpack
from console.historian.segments import STATES, Segment

StateKind = Literal["key", "estimate", "verdicts", "status"]
SEGMENTS_SEARCHED = 3  # each kind is written far more often than a segment is begun


class StateEntry(NamedTuple):
    segment: Segment
    heading: Mapping[str, Any]  # its kind, `at_s`, `wall_ms`, and the `number` and `offset` of the next frame
    packed: bytes

    @property
    def text(self) -> str:
        return zlib.decompress(self.packed).decode()


def packed_state(heading: Mapping[str, Any], text: str) -> bytes:
    return pack(heading, zlib.compress(text.encode(), 3))


def states_before(earlier: Sequence[Segment]) -> Iterator[StateEntry]:
    """Newest first, from the last of these segments. What follows damage in a file is left out."""
    for segment in earlier[: -SEGMENTS_SEARCHED - 1 : -1]:
        found = []
        with suppress(OSError, ValueError):
            for heading, body in unpack([segment.path.with_suffix(STATES).read_bytes()]):
                found.append(StateEntry(segment, heading, body))
        yield from reversed(found)


def frames_after(
    key: StateEntry | None, record: Sequence[Segment]
) -> Iterator[tuple[Segment, int, StoredFrame]]:
    """Each with its segment and its number. Without a key frame, from the start of these segments."""
    for segment in record:
        if key is None or segment.first > key.segment.first:
            first, offset = segment.first, 0
        elif segment.first == key.segment.first:
            first, offset = key.heading["number"], key.heading["offset"]
        else:
            continue
        for number, stored in enumerate(segment.frames(offset), first):
            yield segment, number, stored
