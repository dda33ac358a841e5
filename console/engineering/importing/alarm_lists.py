"""Reads an alarm list, with a row for each alarm or with a column for each of HH, H, L and LL."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from plant_adapters.files.numbers import numbers, tidy
from plant_adapters.files.options import FileError, FileOptions
from plant_adapters.files.tables import Listing
from plant_adapters.files.units import check_unit
from plant_adapters.files.vocabulary import BRACKETS
from profiles.durations import parse_duration
from profiles.schema.profile import Profile
from profiles.schema.tags import Tag
from profiles.units import conversion, units_differ

# The likeliest heading first. Words have no case, spaces or punctuation, and may start with "alarm".
HEADINGS = {
    "tag": "tag tagname tagno tagid point pointname instrument variable signal source item name",
    "kind": "kind type condition level class function parameter",
    "limit": "limit setpoint trippoint threshold setting limitvalue sp value",
    "delay": "delay ondelay delays delaysec delaytime timedelay delayon",
    "text": "text message description comment",
    "response": "response operatoraction correctiveaction action operatorresponse",
    "unit": "unit units engunits eu uom",
    "deadband": "deadband hysteresis",
    "enabled": "enabled enable inservice",
    "disabled": "disabled disable",
}
_HIGH, _LOW = "(h|hi|high|max)", "(l|lo|low|min)"
KINDS = {
    "high_high": rf"{_HIGH}{{2,3}}|[a-z][as]hh",
    "high": rf"{_HIGH}|[a-z][as]h|above|upper|>=?",
    "low_low": rf"{_LOW}{{2,3}}|[a-z][as]ll",
    "low": rf"{_LOW}|[a-z][as]l|below|lower|<=?",
    "state": r"state|digital|discrete|bool(ean)?|binary|equals?|==?|trip|on|true|off|false",
}
_TRUTHS = {
    "1": 1.0,
    "true": 1.0,
    "on": 1.0,
    "yes": 1.0,
    "y": 1.0,
    "0": 0.0,
    "false": 0.0,
    "off": 0.0,
    "no": 0.0,
    "n": 0.0,
}
_NOTHING = ("", "none", "na", "tbd")
_FIGURE = re.compile(r"([-+−]?[\d.,][\d.,'’ \xa0]*(?:[eE][-+]?\d+)?)\s*(.*)")
_CLOCK = re.compile(r"(?:1899-12-3\d[ T])?(\d+):(\d\d):(\d\d(?:\.\d+)?)")


class Alarm(NamedTuple):
    place: str  # in the file
    tag: str
    kind: str  # a key of KINDS
    limit: float
    delay_s: float
    deadband: float
    text: str
    response: str


def alarm_list_score(header: Sequence[str]) -> int:
    roles, levels = _columns(header)
    is_a_list = "tag" in roles and (levels or {"kind", "limit"} <= roles.keys())
    return len(roles) + len(levels) if is_a_list else 0


class AlarmReader:
    """`skipped` gives each reason for leaving rows out, with the rows that it applies to.

    `faults` says what is wrong with each row that ought to be usable, so that all can be put right at once.
    """

    def __init__(self, listing: Listing, profile: Profile, options: FileOptions) -> None:
        self._listing, self._profile, self._options = listing, profile, options
        self._roles, self._levels = _columns(listing.header)
        self._tags = {_word(name): name for name in profile.tags} | {name: name for name in profile.tags}
        self._tags |= {tag.column: name for name, tag in profile.tags.items() if tag.column}
        self._tags |= {heading: name for name, heading in options.columns.items() if name in profile.tags}
        self.skipped: dict[str, list[str]] = {}
        self.faults: list[str] = []
        places = [
            *self._levels,
            *(self._roles[r] for r in ("limit", "delay", "deadband") if r in self._roles),
        ]
        cells = (row[place] for row in listing.rows.values() for place in places)
        spellings = list({found[1] for cell in cells if (found := _FIGURE.fullmatch(cell))})
        values = numbers(tidy(pl.Series(spellings, dtype=pl.String)), options.decimal)
        self._figures: dict[str, float | None] = dict(zip(spellings, values, strict=True))

    def alarms(self) -> Iterator[Alarm]:
        above = ""
        for line, row in self._listing.rows.items():
            cells = dict.fromkeys(HEADINGS, "") | {role: row[place] for role, place in self._roles.items()}
            settings = [
                (self._listing.header[place], row[place]) for place in self._levels if row[place].strip("-–")
            ]
            settings = (
                settings
                if self._levels
                else [(cells["kind"], cells["limit"])] * bool(cells["kind"] or cells["limit"])
            )
            # A merged cell holds its tag only in its first row.
            above = cells["tag"] = cells["tag"] or above
            place = f"{self._listing.sheet} row {line}" if self._listing.sheet else f"Line {line}"
            for setting in settings:
                try:
                    yield from filter(None, [self._alarm(place, cells, *setting)])
                except FileError as error:
                    self.faults.append(f"{place}: {error}")

    def _alarm(self, place: str, cells: dict[str, str], kind_text: str, limit: str) -> Alarm | None:
        given = cells["tag"]
        spellings = (given, _word(given), _word(re.sub(r"(?i)[./_](pv|value|meas)$", "", given)))
        name, kind = next((self._tags[s] for s in spellings if s in self._tags), ""), _kind(kind_text)
        tag = self._profile.tags.get(name)
        if not tag:
            return self._skip("the profile has no such tag", given)
        if _TRUTHS.get(cells["enabled"].casefold()) == 0 or _TRUTHS.get(cells["disabled"].casefold()) == 1:
            return self._skip("it is disabled", f"{given} {kind_text}")
        if not kind or (kind == "state") != bool(tag.choices):
            return self._skip("that kind of alarm must be written by hand", f"{given} {kind_text}")
        if _word(limit) in _NOTHING and not tag.choices:
            return self._skip("it has no limit", f"{given} {kind_text}")
        if not name.isidentifier():
            return self._skip("a rule cannot read that name, so rename the tag", given)
        value = (
            _state(tag, limit or kind_text)
            if tag.choices
            else self._number(name, limit, cells["unit"], "limit")
        )
        if not tag.accepts(value):
            raise FileError(f"The limit of {name}, {limit}, is outside its range of {tag.allowed}.")
        deadband = (
            0.0
            if _word(cells["deadband"]) in _NOTHING
            else self._deadband(name, cells["deadband"], cells["unit"])
        )
        text, response = (_plain(cells[role]) for role in ("text", "response"))
        return Alarm(place, name, kind, value, self._delay_s(cells["delay"]), deadband, text, response)

    def _skip(self, reason: str, row: str) -> Alarm | None:
        self.skipped.setdefault(reason, []).append(row[:60])
        return None

    def _split(self, cell: str, role: str) -> tuple[float, str]:
        """Its number, and the unit that follows it or is in its heading."""
        found = _FIGURE.fullmatch(cell)
        if not found or (value := self._figures[found[1]]) is None or not abs(value) < 1e30:
            raise FileError(f"The {role} '{cell:.40}' is not a number.")
        heading = BRACKETS.fullmatch(self._listing.header[self._roles[role]]) if role in self._roles else None
        return value, found[2] or (heading[2] if heading else "")

    def _number(self, name: str, cell: str, unit: str, role: str) -> float:
        value, own = self._split(cell, role)
        stated, wanted = own or unit, self._profile.tags[name].unit
        if stated and wanted and units_differ(stated, wanted) and (scale := conversion(stated, wanted)):
            return float(f"{value * scale[0] + scale[1] * (role == 'limit'):.6g}")
        if stated and _word(stated) != "eu":
            check_unit(name, wanted, stated, role)
        return value

    def _deadband(self, name: str, cell: str, unit: str) -> float:
        value, own = self._split(cell, "deadband")
        is_share = own == "%" != self._profile.tags[name].unit
        return abs(
            value * self._profile.tags[name].span / 100
            if is_share
            else self._number(name, cell, unit, "deadband")
        )

    def _delay_s(self, cell: str) -> float:
        if _word(cell) in _NOTHING:
            return 0.0
        if clock := _CLOCK.fullmatch(cell):
            return 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
        with suppress(ValueError):
            return parse_duration(cell)
        value, unit = self._split(cell, "delay")
        try:
            return parse_duration(f"{value:f}{unit or self._options.time_unit or 's'}")
        except ValueError:
            raise FileError(f"The delay '{cell:.40}' is not a time, such as 10, 10 s or 00:00:10.") from None


def _state(tag: Tag, cell: str) -> float:
    labels = {label.casefold(): float(number) for label, number in tag.values.items()}
    known = labels | {str(number): float(number) for number in tag.values.values()} if labels else _TRUTHS
    if (value := known.get(cell.casefold(), 1.0 if _kind(cell) and not labels else None)) is None:
        raise FileError(f"The state '{cell:.40}' is not one of {tag.allowed}.")
    return value


def _plain(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text[:500]).split())


def _word(text: str) -> str:
    return re.sub(r"[^\w<>=]|_", "", text.casefold())


def _kind(text: str) -> str:
    word = re.sub("^(pv|alarm|alm)+|(alarm|alm|limit|lim|sp)+$", "", _word(text)[:40])
    return next((kind for kind, pattern in KINDS.items() if re.fullmatch(pattern, word)), "")


def _columns(header: Sequence[str]) -> tuple[dict[str, int], list[int]]:
    """The place of each role's column, and in a list with no `kind`, those of the levels' columns."""
    names = [found[1] if (found := BRACKETS.fullmatch(heading[:100])) else heading for heading in header]
    words = [_word(name).removeprefix("alarm") for name in names]
    places = {role: [words.index(w) for w in known.split() if w in words] for role, known in HEADINGS.items()}
    roles = {role: found[0] for role, found in places.items() if found}
    levels = [
        p
        for p, name in enumerate(names)
        if _kind(name) not in ("", "state") and _word(name) not in ("min", "max")
    ]
    return roles, [] if {"kind", "limit"} <= roles.keys() else levels
