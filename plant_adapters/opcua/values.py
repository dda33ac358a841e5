"""Between OPC UA's typed values and statuses and plantgate's floats and qualities."""

import math
from typing import Any

import numpy as np
from asyncua import ua

from plant_adapters.interface import Quality
from plant_adapters.opcua.failures import status_name
from plant_adapters.wiring import Point

_TYPES = ua.VariantType
_WHOLE = {
    _TYPES.Boolean: (0, 1),
    _TYPES.SByte: (-(2**7), 2**7 - 1),
    _TYPES.Byte: (0, 2**8 - 1),
    _TYPES.Int16: (-(2**15), 2**15 - 1),
    _TYPES.UInt16: (0, 2**16 - 1),
    _TYPES.Int32: (-(2**31), 2**31 - 1),
    _TYPES.UInt32: (0, 2**32 - 1),
    _TYPES.Int64: (-(2**63), 2**63 - 1),
    _TYPES.UInt64: (0, 2**64 - 1),
}
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_STALE = {"UncertainLastUsableValue", "UncertainNoCommunicationLastUsableValue"}
SCALARS = frozenset({*_WHOLE, _TYPES.Float, _TYPES.Double})


def quality_of(data: Any) -> tuple[Quality, str]:
    """A DataValue's quality, with the status's name if it is not good."""
    code = data.StatusCode.value if data.StatusCode is not None else 0
    if code == 0:
        return Quality.GOOD, ""
    name = status_name(code)
    if code & 0x80000000:
        return Quality.BAD, name
    if code & 0x40000000 or name == "GoodLocalOverride":
        return Quality.STALE if name in _STALE else Quality.SUSPECT, name
    return Quality.GOOD, ""


def good_value(data: Any) -> Any | None:
    return data.to_python() if quality_of(data)[0] is Quality.GOOD else None


def may(access: Any, right: Any) -> bool:
    """Whether a UserAccessLevel, as read, grants an AccessLevel."""
    return isinstance(level := access.to_python(), int) and bool(level >> right & 1)


def decode(data: Any, tag: Point, *, as_written: bool = False) -> tuple[float | None, Quality, str]:
    """`as_written` gives 72.3 for the Float that holds 72.30000305, so that it equals what was sent."""
    quality, detail = quality_of(data)
    raw = data.to_python()
    if isinstance(raw, float):
        return _single(raw) if as_written and data.Value.VariantType is _TYPES.Float else raw, quality, detail
    if isinstance(raw, int) and not (isinstance(raw, bool) and tag.type == "number"):
        return float(raw), quality, detail
    if isinstance(raw, str) and raw in tag.values:
        return float(tag.values[raw]), quality, detail
    if quality is Quality.BAD:
        return None, quality, "the server has no such node" if detail == "BadNodeIdUnknown" else detail
    if raw is None:
        return None, Quality.BAD, "it has no value"
    held = "an array" if isinstance(raw, list) else f"a value of type {data.Value.VariantType.name}"
    return None, Quality.BAD, f"its node holds {held}, which is no {tag.type}"


def stored(value: float, kind: Any, tag: Point) -> float | None:
    """The value as a node of this VariantType would hold it, or None if it does not fit."""
    if not math.isfinite(value):
        return None
    if kind is _TYPES.Double:
        return value
    if kind is _TYPES.Float:
        return _single(value) if abs(value) <= _LARGEST_SINGLE else None
    if kind is _TYPES.String:
        return value if value in tag.values.values() else None
    if kind not in _WHOLE or (kind is _TYPES.Boolean and tag.type == "number"):
        return None
    low, high = _WHOLE[kind]
    return value if value == round(value) and low <= value <= high else None


def encode(value: float, kind: Any, tag: Point) -> Any | None:
    """The Variant to send, or None if the value does not fit."""
    if stored(value, kind, tag) is None:
        return None
    if kind is _TYPES.String:
        return ua.Variant(next(label for label, n in tag.values.items() if n == value), kind)
    convert = bool if kind is _TYPES.Boolean else int if kind in _WHOLE else float
    return ua.Variant(convert(value), kind)


def _single(value: float) -> float:
    """The shortest decimal that names the nearest single-precision number."""
    return float(str(np.float32(value)))
