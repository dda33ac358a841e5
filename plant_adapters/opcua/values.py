"""Between OPC UA's typed values and statuses and plantgate's floats and qualities."""

import math
from typing import Any

import numpy as np
from asyncua import ua

from plant_adapters.interface import Quality, quality_of_status
from plant_adapters.opcua.failures import status_name
from plant_adapters.opcua.sources import WIDTHS, Source, held_as
from plant_adapters.opcua.structures import PartError
from plant_adapters.wiring import Point

_TYPES = ua.VariantType
_SIGNED = (_TYPES.SByte, _TYPES.Int16, _TYPES.Int32, _TYPES.Int64)
WHOLE = {
    kind: (-(2 ** (width - 1)), 2 ** (width - 1) - 1) if kind in _SIGNED else (0, 2**width - 1)
    for kind, width in WIDTHS.items()
} | {_TYPES.Boolean: (0, 1)}
SCALARS = frozenset({*WHOLE, _TYPES.Float, _TYPES.Double})
TEXTS = frozenset({_TYPES.String, _TYPES.LocalizedText})
MEANING_CHANGED = 0xC000  # a status's StructureChanged and SemanticsChanged bits
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_LIMITS = {1: "at its low limit", 2: "at its high limit", 3: "held constant"}


def status_code(data: Any) -> int:
    return 0 if data.StatusCode is None else int(data.StatusCode.value)


def quality_of(data: Any) -> tuple[Quality, str]:
    """A DataValue's quality, with the status's name if it is not good."""
    quality = quality_of_status(code := status_code(data))
    return quality, "" if quality is Quality.GOOD else status_name(code)


def limit_of(data: Any) -> str | None:
    """What the limit bits say. A measurement that is at a limit may truly lie anywhere beyond it."""
    return _LIMITS.get(status_code(data) >> 8 & 3)


def is_absent(data: Any) -> bool:
    return quality_of(data)[1] in ("BadNodeIdUnknown", "BadNodeIdInvalid", "BadAttributeIdInvalid")


def good_value(data: Any, source: Source | None = None) -> Any | None:
    if quality_of(data)[0] is not Quality.GOOD:
        return None
    try:
        return source.part(data.Value).value if source else data.to_python()
    except PartError:
        return None


def may(access: Any, right: Any) -> bool:
    """Whether a UserAccessLevel, as read, grants an AccessLevel."""
    return isinstance(level := access.to_python(), int) and bool(level >> right & 1)


def decode(
    data: Any, point: Point, source: Source, *, as_written: bool = False
) -> tuple[float | None, Quality, str]:
    """`as_written` gives 72.3 for the Float that holds 72.30000305, so that it equals what was sent."""
    quality, detail = quality_of(data)
    try:
        return _number(data.Value, point, source, as_written), quality, detail
    except PartError as error:
        if quality is not Quality.BAD:
            return None, Quality.BAD, str(error)
    return None, quality, "the server has no such node" if detail == "BadNodeIdUnknown" else detail


def _number(variant: Any, point: Point, source: Source, as_written: bool) -> float:
    held, kind = variant.Value, variant.VariantType
    if held is not None and (source.steps or source.bit is not None):
        held, kind, _ = source.part(variant)
    if isinstance(held, float) or (
        isinstance(held, int) and not (kind is _TYPES.Boolean and point.type == "number")
    ):
        number = _single(held) if as_written and kind is _TYPES.Float else float(held)
        return point.scale.to_value(number) if point.scale else number
    if held is None:
        raise PartError("it has no value")
    if kind in TEXTS and point.values and not isinstance(held, list):
        if (label := text_of(held)) not in point.values:
            raise PartError(f"it reads {label!r:.60}, which is not one of its labels")
        return float(point.values[label])
    raise PartError(f"its node holds {held_as(source.part(variant))}, which is no {point.type}")


def text_of(held: object) -> str:
    """Of a String or a LocalizedText."""
    return held if isinstance(held, str) else str(getattr(held, "Text", None) or "")


def stored(value: float, kind: Any, point: Point) -> float | None:
    """The value as a node of this VariantType would hold it, or None if it does not fit."""
    held = _held(value, kind, point)
    return point.scale.to_value(held) if point.scale and held is not None else held


def encode(value: float, kind: Any, point: Point) -> Any | None:
    """The Python value to send as this VariantType, or None if it does not fit."""
    if (held := _held(value, kind, point)) is None:
        return None
    if kind in TEXTS:
        label = next(label for label, number in point.values.items() if number == held)
        return label if kind is _TYPES.String else ua.LocalizedText(label)
    return bool(held) if kind is _TYPES.Boolean else int(held) if kind in WHOLE else held


def _held(value: float, kind: Any, point: Point) -> float | None:
    """In the controller's own terms. A scaled value goes to the nearest count; no other is ever rounded."""
    if not math.isfinite(held := point.scale.to_count(value) if point.scale else value):
        return None
    if kind is _TYPES.Double:
        return held
    if kind is _TYPES.Float:
        return _single(held) if abs(held) <= _LARGEST_SINGLE else None
    if kind in TEXTS:
        return held if held in point.values.values() else None
    if kind not in WHOLE or (kind is _TYPES.Boolean and point.type == "number"):
        return None
    low, high = WHOLE[kind]
    return float(round(held)) if (point.scale or held == round(held)) and low <= round(held) <= high else None


def _single(value: float) -> float:
    """The shortest decimal that names the nearest single-precision number."""
    return float(str(np.float32(value)))
