"""Writes one part of a node's value without disturbing the rest.

An element is written alone, by its index range. OPC UA cannot do that for a bit, or for a member without a
node of its own: the whole word or structure is read and written back with that part changed. The
controller could change another part in between, so that is done only to a value that it leaves at rest.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.ua.ua_binary import variant_to_binary

from plant_adapters.interface import Quality
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.sources import WIDTHS, Source
from plant_adapters.opcua.structures import PartError, with_member
from plant_adapters.opcua.values import WHOLE, quality_of

BUSY_CHANGES, BUSY_WITHIN_S = (
    3,
    10.0,
)  # so many changes by others in this time show a value that is not at rest
LOOKS, LOOK_EVERY_S = 4, 0.05  # just before a write, for changes that are quicker than a scan
SHOWN_WITHIN_S = 5.0  # a gateway may take a write and serve the old value for a while
_BUSY = (
    "the controller keeps changing the rest of its {}, and writing it back could undo that. "
    "Give it a node of its own, or a method"
)


class _Written(NamedTuple):
    actuator: str
    before: bytes
    after: bytes
    at: float
    is_pulse: bool


@dataclass
class _History:
    last: bytes | None = None
    changed_at: deque[float] = field(default_factory=lambda: deque(maxlen=BUSY_CHANGES))
    written: _Written | None = None

    def note(self, seen: bytes) -> None:
        if self.last not in (None, seen) and not (self.written and seen == self.written.after):
            self.changed_at.append(time.monotonic())
        self.last = seen

    @property
    def is_busy(self) -> bool:
        return len(self.changed_at) == BUSY_CHANGES and time.monotonic() - self.changed_at[0] < BUSY_WITHIN_S


def is_written_back(source: Source) -> bool:
    return source.bit is not None or source.has_members


class PartWriter:
    def __init__(self) -> None:
        self._histories: dict[tuple[Any, int | None], _History] = {}

    def note(self, source: Source, data: Any) -> None:
        """Takes each reading of an actuator that is written back."""
        if data.to_python() is not None:
            try:
                self._history(source).note(variant_to_binary(_written_whole(source, data.Value)))
            except PartError:
                return

    async def prepare(
        self, session: Session, name: str, source: Source, value: Any, *, is_pulse: bool, watch: bool
    ) -> tuple[Any, str | None]:
        """The Variant and the index range to write, from Reads that end as this returns. Raises PartError."""
        whole, index, history = await _read(session, source), _index(source), self._history(source)
        if isinstance(source.part(whole).value, list | dict):
            raise PartError("it is more than one value")
        if index is not None:
            await _require_index_range(session, source.node, index)
        if not is_written_back(source):
            return _as_range(whole, value), str(index)
        whole = await self._at_rest(session, name, source, whole) if watch else whole
        leaf, held = source.word(whole), whole.Value if index is None else whole.Value[index]
        if source.bit is not None:
            value = _with_bit(leaf.value, leaf.kind, source.bit, value)
        if source.has_members:
            value = with_member(held, leaf, value)
        variant = ua.Variant(value, whole.VariantType) if index is None else _as_range(whole, value)
        before = variant_to_binary(_written_whole(source, whole))
        history.written = _Written(name, before, variant_to_binary(variant), time.monotonic(), is_pulse)
        return variant, None if index is None else str(index)

    def refused(self, source: Source) -> None:
        self._history(source).written = None

    async def _at_rest(self, session: Session, name: str, source: Source, whole: Any) -> Any:
        history, what = self._history(source), "structure" if source.has_members else "word"
        history.note(seen := variant_to_binary(_written_whole(source, whole)))
        ours = history.written
        recent = ours if ours and time.monotonic() - ours.at < SHOWN_WITHIN_S else None
        for _ in range(1 if recent and seen == recent.after else LOOKS):
            await asyncio.sleep(0 if recent and seen == recent.after else LOOK_EVERY_S)
            whole, earlier = await _read(session, source), seen
            history.note(seen := variant_to_binary(_written_whole(source, whole)))
            if seen != earlier and not (recent and seen == recent.after):
                raise PartError(_BUSY.format(what))
        if history.is_busy:
            raise PartError(_BUSY.format(what))
        if (
            recent
            and recent.actuator != name
            and not recent.is_pulse
            and recent.before == seen != recent.after
        ):
            raise PartError(
                f"its {what} does not yet show the write to {recent.actuator}, which this would undo"
            )
        return whole

    def _history(self, source: Source) -> _History:
        return self._histories.setdefault((source.node, _index(source)), _History())


async def check_writable(session: Session, source: Source) -> None:
    """Raises PartError if this part could not be written now. Writes nothing."""
    whole = await _read(session, source)
    if (index := _index(source)) is not None:
        await _require_index_range(session, source.node, index)
    if is_written_back(source):
        await PartWriter()._at_rest(session, "", source, whole)


def _index(source: Source) -> int | None:
    return source.steps[0] if source.steps and isinstance(source.steps[0], int) else None


def _written_whole(source: Source, whole: Any) -> Any:
    """All that a write to this part would carry."""
    index = _index(source)
    return whole if index is None else _as_range(whole, replace(source, steps=(index,)).word(whole).value)


def _as_range(whole: Any, element: Any) -> Any:
    return ua.Variant(bytes([element]) if isinstance(whole.Value, bytes) else [element], whole.VariantType)


async def _read(session: Session, source: Source) -> Any:
    found = await session.read_in_service([source.node])
    if found is None:
        raise PartError("the server has gone out of service")
    quality, detail = quality_of(found[0])
    if quality is not Quality.GOOD or found[0].to_python() is None:
        raise PartError(f"the rest of its value cannot be read ({detail or 'it has none'})")
    return found[0].Value


async def _require_index_range(session: Session, node: Any, index: int) -> None:
    """A server that ignores the range would take the one element for the whole array."""
    (data,) = await session.read([node], index_range=str(index))
    if not isinstance(element := data.to_python(), list | bytes) or len(element) != 1:
        raise PartError("the server cannot address one element of an array. Give it a node of its own")


def _with_bit(word: int, kind: Any, bit: int, is_set: bool) -> int:
    low, size = WHOLE[kind][0], 1 << WIDTHS[kind]
    changed = word | 1 << bit if is_set else word & ~(1 << bit)
    return (changed - low) % size + low  # the top bit of a signed word is its sign
