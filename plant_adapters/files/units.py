"""Holds the units that a file states against the profile's."""

import re

from plant_adapters.files.options import FileError
from profiles.units import Likeness, compare_units

_NO_UNIT = re.compile(r"(?i)[-–?( ]*(none|null|n/a|nan)?\)?")
_LOOKS_LIKE_A_UNIT = re.compile(r"(?!I/O$)[^\s/]{1,8}/[^\s/]{1,8}")


def check_unit(name: str, declared: str, stated: str, column: str | None = None) -> None:
    """`column` is the heading of a column of units. Without one, the text may as well be a description."""
    if not declared or _NO_UNIT.fullmatch(stated):
        return
    # These are all that a byte which is not UTF-8 can be in a unit.
    unit = re.sub("(?<=[mt])\ufffd", "3", stated.replace("Â", ""))
    unit = re.sub("\ufffd(?=[CFK]|/|$)", "°", unit).replace("\ufffd", "µ")
    likeness = compare_units(unit, declared)
    if likeness is Likeness.SAME:
        return
    if likeness is Likeness.UNKNOWN:
        if column is None and not _LOOKS_LIKE_A_UNIT.fullmatch(unit):
            return
        where = "It" if column is None else f"Its column '{column:.60}'"
        raise FileError(
            f"{where} gives {name} in '{unit:.40}', which cannot be compared with the profile's {declared}."
            " If they are one unit, spell them alike."
        )
    if likeness is Likeness.OTHER_QUANTITY and column is None and len(unit) == 1 and unit.isupper():
        return  # as in "Pump (A)"
    raise FileError(
        f"It gives {name} in {unit}, and the profile has it in {declared}. Export it in {declared}."
    )
