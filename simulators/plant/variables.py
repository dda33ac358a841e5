"""One variable of the simulated server, which may hold several tags as elements, members or bits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import Primitives, pack_uatype, unpack_uatype

from profiles.errors import InputError
from profiles.schema.parts import Scale
from profiles.schema.tags import Tag

MAX_ELEMENTS = 100_000
FEWEST_COUNTS = 255  # a narrower `raw_range`, such as 4 to 20, is a signal and not a count
_TYPES = ua.VariantType
_KINDS = {"number": _TYPES.Double, "boolean": _TYPES.Boolean, "enumeration": _TYPES.Int32}
_WIDER = (
    _TYPES.Boolean,
    _TYPES.Int32,
    _TYPES.UInt32,
    _TYPES.UInt64,
    _TYPES.Double,
)  # each holds those before

Role = Literal["tag", "position", "sample time", "heartbeat"]
Step = str | int


class Slot(NamedTuple):
    """One value of the plant's, and where it lies in its variable."""

    role: Role
    name: str
    kind: Any  # the VariantType that it would have alone
    scale: Scale | None = None
    steps: tuple[Step, ...] = ()
    bit: int | None = None

    def held(self, value: float, kind: Any) -> Any:
        count = self.scale.to_count(value) if self.scale else value
        if kind is _TYPES.Double:
            return float(count)
        if kind is _TYPES.DateTime:
            return datetime.fromtimestamp(count, UTC)
        whole = round(count) if math.isfinite(count) else 0
        if kind is _TYPES.Boolean:
            return bool(whole)
        return max(-(2**31), min(whole, 2**31 - 1)) if kind is _TYPES.Int32 else whole % 2**32

    def value(self, held: Any) -> float:
        number = float(held if self.bit is None else held >> self.bit & 1)
        return self.scale.to_value(number) if self.scale else number


def slot_for(role: Role, name: str, tag: Tag, counts: tuple[float, float] | None) -> Slot:
    is_whole = counts and all(end.is_integer() and abs(end) < 2**31 for end in counts)
    is_counted = is_whole and counts and abs(counts[1] - counts[0]) >= FEWEST_COUNTS
    kind = _TYPES.Int32 if is_counted else _KINDS[tag.type]
    return Slot(role, name, kind, Scale(counts, tag.bounds) if counts else None)


def widest(kinds: Sequence[Any]) -> Any:
    """Raises ValueError if no one type holds them all."""
    return kinds[0] if len(set(kinds)) == 1 else max(kinds, key=_WIDER.index)


@dataclass
class Shape:
    """The type of a value: a single one, an array, or a structure."""

    kind: Any = None
    element: "Shape | None" = None
    length: int = 0
    members: dict[str, "Shape"] = field(default_factory=dict)
    has_bits: bool = False
    data_type: Any = None  # of a structure, once the server has one for it
    encoding: Any = None

    def make_room(self, steps: Sequence[Step], kind: Any, *, is_bit: bool) -> None:
        """Raises ValueError where that contradicts what it holds already."""
        if not steps:
            self.kind, self.has_bits = widest([kind, self.kind or kind]), self.has_bits or is_bit
        elif isinstance(step := steps[0], int):
            self.element, self.length = self.element or Shape(), max(self.length, step + 1)
            self.element.make_room(steps[1:], kind, is_bit=is_bit)
        else:
            self.members.setdefault(step, Shape()).make_room(steps[1:], kind, is_bit=is_bit)
        forms = (self.kind is not None) + (self.element is not None) + bool(self.members)
        if forms > 1 or (self.has_bits and self.kind is _TYPES.Double):
            raise ValueError

    def at(self, steps: Sequence[Step]) -> "Shape":
        if not steps:
            return self
        return (self.element if self.element else self.members[str(steps[0])]).at(steps[1:])

    @property
    def size(self) -> int:
        return (
            self.length * self.element.size
            if self.element
            else sum(m.size for m in self.members.values()) or 1
        )

    def structures(self) -> Iterator["Shape"]:
        """Those within it, the innermost first."""
        for inner in [self.element] if self.element else self.members.values():
            yield from inner.structures()
        if self.members:
            yield self

    def blank(self) -> Any:
        if self.element:
            return [self.element.blank() for _ in range(self.length)]
        if self.members:
            return {name: member.blank() for name, member in self.members.items()}
        return ua.get_default_value(self.kind) if self.kind is not _TYPES.DateTime else ua.get_win_epoch()

    def variant(self, value: Any) -> Any:
        each, values = (self.element, value) if self.element else (self, [value])
        if each.members:
            values = [ua.ExtensionObject(each.encoding, each._packed(one)) for one in values]
        return ua.Variant(values if self.element else values[0], each.kind or _TYPES.ExtensionObject)

    def taken(self, variant: Any) -> Any:
        """The reverse of `variant`, for an array of any length. Raises ValueError for another type."""
        each, values = (self.element, variant.Value) if self.element else (self, [variant.Value])
        if variant.VariantType != (each.kind or _TYPES.ExtensionObject) or variant.is_array != bool(
            self.element
        ):
            raise ValueError
        try:
            values = [each._unpacked(Buffer(one.Body)) for one in values] if each.members else list(values)
        except (ua.UaError, AttributeError, TypeError):
            raise ValueError from None
        return values if self.element else values[0]

    def _packed(self, value: Any) -> bytes:
        if self.element:
            return bytes(Primitives.Int32.pack(len(value))) + b"".join(map(self.element._packed, value))
        if self.members:
            return b"".join(member._packed(value[name]) for name, member in self.members.items())
        return bytes(pack_uatype(self.kind, value))

    def _unpacked(self, data: Any) -> Any:
        if self.element:
            if Primitives.Int32.unpack(data) != self.length:
                raise ValueError
            return [self.element._unpacked(data) for _ in range(self.length)]
        if self.members:
            return {name: member._unpacked(data) for name, member in self.members.items()}
        return unpack_uatype(self.kind, data)


class Variable:
    def __init__(self, node: Any, text: str) -> None:
        self.node, self.shape = node, Shape()
        self.slots: list[Slot] = []
        self.writable: list[Slot] = []
        self._text = text
        self._places: set[tuple[tuple[Step, ...], int | None]] = set()
        self._value: Any = None

    @property
    def is_plain(self) -> bool:
        return len(self.slots) == 1 and not self.slots[0].steps and self.slots[0].bit is None

    def add(self, slot: Slot) -> bool:
        """False if another value lies there already."""
        if (slot.steps, slot.bit) in self._places:
            return False
        kind = slot.kind if slot.bit is None else _TYPES.UInt32 if slot.bit < 32 else _TYPES.UInt64
        try:
            self.shape.make_room(slot.steps, kind, is_bit=slot.bit is not None)
        except ValueError:
            raise InputError(
                f"{slot.name} and another tag take {self._text} for different kinds of value, so it cannot "
                "be simulated. Check their `index`, `member`, `bit` and `type`."
            ) from None
        if self.shape.size > MAX_ELEMENTS:
            raise InputError(
                f"{self._text} would hold more than {MAX_ELEMENTS:,} values. Check each `index`."
            )
        self._places.add((slot.steps, slot.bit))
        self.slots.append(slot)
        return True

    def show(self, values: Mapping[Slot, float]) -> Any:
        """The Variant that holds these, with zeros in any gaps."""
        root = [self.shape.blank()]
        for slot in sorted(values, key=lambda slot: slot.bit is not None):
            holder, key = _place(root, slot.steps)
            if slot.bit is None:
                holder[key] = slot.held(values[slot], self.shape.at(slot.steps).kind)
            else:
                holder[key] = holder[key] & ~(1 << slot.bit) | (values[slot] == 1) << slot.bit
        self._value = root[0]
        return self.shape.variant(root[0])

    def written(self, variant: Any, index_range: str | None) -> dict[str, float]:
        """The actuators that a write moves. Its other parts are the plant's own, and are passed over.

        Raises ValueError for another type, and IndexError for a range that is not one of its elements.
        """
        new, slots = self.shape.taken(variant), self.writable
        if index_range:
            if not (self.shape.element and index_range.isdecimal() and len(new) == 1):
                raise IndexError
            index, (element,), new = int(index_range), new, list(self._value)
            new[index] = element
            slots = [slot for slot in slots if slot.steps[0] == index]
        elif self.shape.element and len(new) != self.shape.length:
            raise ValueError
        values = {slot: _read(new, slot) for slot in slots}
        moved = [slot for slot in slots if len(slots) == 1 or values[slot] != _read(self._value, slot)]
        return {slot.name: values[slot] for slot in moved}


def _place(root: list[Any], steps: Sequence[Step]) -> tuple[Any, Step]:
    holder: Any = root
    key: Step = 0
    for step in steps:
        holder, key = holder[key], step
    return holder, key


def _read(value: Any, slot: Slot) -> float:
    holder, key = _place([value], slot.steps)
    return slot.value(holder[key])
