"""Enough knowledge of engineering units to tell when two spellings certainly differ."""

import re
import unicodedata

# For each kind of quantity, its units: each is a string of its spellings, in lower case.
_KINDS = {
    "temperature": (
        "degc °c oc c celsius degreec degreesc",
        "degf °f f fahrenheit degreef degreesf",
        "k kelvin degk",
    ),
    "pressure": ("pa", "kpa", "mpa", "mbar", "bar barg bara", "psi psig psia", "atm"),
    "volume flow": ("l/s", "l/min lpm", "l/h l/hr", "m3/s", "m3/min", "m3/h m3/hr", "gpm gal/min"),
    "mass flow": ("kg/s", "kg/min", "kg/h kg/hr", "t/h t/hr", "lb/h lb/hr"),
    "molar flow": ("mol/s", "mol/min", "kmol/min", "kmol/h"),
    "length": ("mm", "cm", "m", "ft"),
    "speed": ("mm/s", "m/s", "m/min"),
    "angle": ("rad radian radians", "deg degree degrees"),
    "angular speed": ("rad/s", "deg/s °/s", "rpm"),
    "power": ("w", "kw"),
    "voltage": ("mv", "v volt volts", "kv"),
    "current": ("ma", "a amp amps"),
    "share": ("% percent pct", "ppm"),
}
_UNITS = {
    spelling: (kind, unit) for kind, units in _KINDS.items() for unit in units for spelling in unit.split()
}


def _folded(unit: str) -> str:
    return re.sub(r"[\s()\[\]^.]", "", unicodedata.normalize("NFKC", unit)).casefold()


def same_unit(first: str, second: str) -> bool:
    a, b = _folded(first), _folded(second)
    return _UNITS.get(a, a) == _UNITS.get(b, b)


def needs_conversion(first: str, second: str) -> bool:
    """Whether both are known, and measure the same kind of quantity on different scales."""
    a, b = _UNITS.get(_folded(first)), _UNITS.get(_folded(second))
    return a is not None and b is not None and a[0] == b[0] and a != b
