"""Compares engineering units. Pint takes a third of a second to load, so it is asked only when needed."""

import math
from enum import Enum
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

from profiles.unit_spellings import Meaning, spelt, tidied, unit_of_code

__all__ = [
    "Likeness",
    "compare_units",
    "conversion",
    "is_unit",
    "needs_conversion",
    "same_unit",
    "unit_of_code",
    "units_differ",
]

SAME_SIZE = 1e-4  # relative: definitions of a column of water differ by less


class Likeness(Enum):
    SAME = "same"  # bar is the same as barg and as bara, since it does not say
    OTHER_SCALE = "other scale"  # MW and kW, bara and barg, Nm3/h and m3/h
    OTHER_QUANTITY = "other quantity"  # kg/h and L/min
    UNKNOWN = "unknown"  # they are spelt differently, and one is missing or not understood


class _Size(NamedTuple):
    base_units: object
    scale: float
    zero: float
    is_common: bool


def is_unit(text: str) -> bool:
    """Whether it is one that plants commonly use."""
    return any(meaning.is_common for meaning in spelt(text)[1])


def same_unit(first: str, second: str) -> bool:
    return compare_units(first, second) is Likeness.SAME


def needs_conversion(first: str, second: str) -> bool:
    return compare_units(first, second) is Likeness.OTHER_SCALE


def units_differ(first: str, second: str) -> bool:
    """Whether a figure in one is certainly wrong in the other."""
    return compare_units(first, second) in (Likeness.OTHER_SCALE, Likeness.OTHER_QUANTITY)


def conversion(source: str, target: str) -> tuple[float, float] | None:
    """The factor and offset that take a figure from one unit to the other, if there is only one such pair."""
    (basis, meanings), (other_basis, others) = spelt(source), spelt(target)
    if {basis, other_basis} - {"", "actual", "absolute"} and basis != other_basis:
        return None
    pairs = product(filter(None, map(_size, meanings)), filter(None, map(_size, others)))
    found = {
        (a.scale / b.scale, (a.zero - b.zero) / b.scale) for a, b in pairs if a.base_units == b.base_units
    }
    return found.pop() if len(found) == 1 else None


@lru_cache(maxsize=4096)
def compare_units(first: str, second: str) -> Likeness:
    if first == second:
        return Likeness.SAME
    (basis, meanings), (other_basis, others) = spelt(first), spelt(second)
    likeness = _compare(meanings, others)
    if likeness is Likeness.UNKNOWN and _letters(first) == _letters(second):
        return Likeness.SAME
    if likeness is Likeness.SAME and basis and other_basis and basis != other_basis:
        return Likeness.OTHER_SCALE
    return likeness


def _letters(unit: str) -> str:
    return tidied(unit).replace(" ", "").casefold()


def _compare(meanings: list[Meaning], others: list[Meaning]) -> Likeness:
    if not meanings or not others:
        return Likeness.UNKNOWN
    if set(meanings) & set(others):
        return Likeness.SAME
    pairs = list(product(filter(None, map(_size, meanings)), filter(None, map(_size, others))))
    alike = [(a, b) for a, b in pairs if a.base_units == b.base_units]
    if any(math.isclose(a.scale, b.scale, rel_tol=SAME_SIZE) and a.zero == b.zero for a, b in alike):
        return Likeness.SAME
    if alike:
        return Likeness.OTHER_SCALE
    # Pint finds a unit in most short words: a heading's "(PV)" is not in petavolts.
    return Likeness.OTHER_QUANTITY if any(a.is_common and b.is_common for a, b in pairs) else Likeness.UNKNOWN


def _size(meaning: Meaning) -> _Size | None:
    from pint import PintError

    registry = _registry()
    unit = registry.dimensionless
    try:
        for name, power in meaning.factors:
            # A name in full may come in capitals, as LITRES; in a symbol they count.
            unit *= (
                registry.Unit(registry.get_name(name.lower() if len(name) > 3 and name.isupper() else name))
                ** power
            )
        scale, base_units = registry.get_root_units(unit, check_nonmult=False)
    except (PintError, ArithmeticError):
        return None
    # Only a temperature by itself has a zero of its own: degC/min is K/min.
    zero = registry.convert(0.0, unit, base_units) if unit in (registry.degC, registry.degF) else 0.0
    return _Size(base_units, meaning.figure * scale, zero, meaning.is_common)


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("ppb = 1e-9")
    registry.define("acidity = [acidity]")
    return registry
