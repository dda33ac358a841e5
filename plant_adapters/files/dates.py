"""Reads dates in whatever spelling a column uses, by turning an example into a format for polars."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from plant_adapters.files.options import FileError

MAX_SPELLINGS = 12
MAX_DATE_CHARACTERS = 64

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = re.compile(r"(?i)\d\d?:\d\d?(?P<seconds>:\d\d?(?:\.\d+)?)?(?P<half> ?[ap]m\b)?")
_OFFSET = re.compile(r"(?:(?<![A-Z]{2})[Zz]|[-+]\d\d(?::?\d\d)?)$")
_LABEL = re.compile(r"(?:%M|%\.f|%p)[ (\[]*([A-Za-z][A-Za-z /_.]*[A-Za-z])[)\]]?(?: %Y)?$")
_GERMAN_LABELS = {"MEZ": "CET", "MESZ": "CEST"}
_YEAR_LAST = re.compile(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)")
_PARTS = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", "%A"),
    (r"\d{8}([t _]?)\d{6}(?:\.\d+)?", r"%Y%m%d\1%H%M%S%.f"),
    (r"\d{8}", "%Y%m%d"),
    (r"\d{4}([-/.])\d\d?\1\d\d?", r"%Y\1%m\1%d"),
    (rf"\d{{4}}(\W*){_MONTH}(\W*)\d\d?", r"%Y\1%B\2%d"),
    (rf"\d\d?(\W*){_MONTH}(\W*)\d{{4}}", r"%d\1%B\2%Y"),
    (rf"\d\d?(\W*){_MONTH}(\W*)\d\d", r"%d\1%B\2%y"),
    (rf"{_MONTH}(\W*)\d\d?(\W.*?)\d{{4}}", r"%B\1%d\2%Y"),
)


def orders_to_try(example: str) -> tuple[str, ...]:
    """Dotted dates are day first wherever they are used."""
    found = _YEAR_LAST.search(re.sub(r"\d{4}[-/.]\d+", "", example))
    if not found or found[1] == ".":
        return ("dmy",)
    return ("dmy", "mdy", "ymd") if len(found[2]) == 2 else ("dmy", "mdy")


def read_dates(cells: pl.Series, order: str) -> pl.DataFrame:
    """`at`, null where a cell is no date; `zoned`, true where `at` is UTC and not the wall clock; and
    `label`, the name of a zone that follows a wall-clock time, such as CEST.
    """
    at = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
    zoned = pl.repeat(False, len(cells), eager=True)
    label = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    for _ in range(MAX_SPELLINGS):
        unread = cells.filter(at.is_null()).drop_nulls()
        if unread.is_empty():
            break
        if re.search(r":\d\d,\d", unread[0]):
            cells = cells.str.replace(r"(:\d\d),(\d)", "$1.$2")
        layout = _format(re.sub(r"(:\d\d),(\d)", r"\1.\2", unread[0]), order)
        read = _parse(cells, layout).set(at.is_not_null(), None) if layout else at.clear()
        if not layout or read.null_count() == len(read):
            break
        named = _LABEL.search(layout)
        if layout.endswith("%#z") or (named and named[1].upper() in ("UTC", "GMT")):
            zoned |= read.is_not_null()
        elif named:
            label = label.set(read.is_not_null(), named[1])
        at = at.fill_null(read)
    return pl.DataFrame({"at": at, "zoned": zoned, "label": label})


def _parse(cells: pl.Series, layout: str) -> pl.Series:
    try:
        read = cells.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError:
        return pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
    read = read.dt.replace_time_zone(None)
    return read.set(read.dt.year() < 1000, None)  # %Y also takes a year of two digits


def _format(example: str, order: str) -> str | None:
    if len(example) > MAX_DATE_CHARACTERS or "%" in example:
        return None
    layout = _CLOCK.sub(_clock, example, count=1)
    if layout != example or "T" in example:
        layout = _OFFSET.sub("%#z", layout)
    for pattern, replacement in _PARTS:
        layout = re.sub(pattern, replacement, layout, count=1, flags=re.IGNORECASE)
    layout = _YEAR_LAST.sub(
        lambda date: date[1].join("%Y" if (p, len(date[2])) == ("y", 4) else f"%{p}" for p in order), layout
    )
    return layout if "%d" in layout and not re.search(r"\d", layout) else None


def _clock(found: re.Match[str]) -> str:
    seconds = ":%S%.f" if found["seconds"] else ""
    return f"%I:%M{seconds}{found['half'][:-2]}%p" if found["half"] else f"%H:%M{seconds}"


def _no_zone(name: str) -> FileError:
    return FileError(f"'{name}' is not a time zone. Give one such as Europe/Berlin or UTC.")


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise _no_zone(name) from None


def by_label(wall: pl.Series, labels: pl.Series, zone: str) -> pl.Series:
    """UTC for times that end in one of the zone's abbreviations; null for those that end in none."""
    years = wall.dt.year().drop_nulls().unique().clip(2, 9998)
    seasons = [datetime(year, month, 1, tzinfo=_zone(zone)) for year in years for month in (1, 7)]
    known = {season.tzname(): season.utcoffset() for season in seasons}
    offsets = {}
    for label in labels.drop_nulls().unique().sort():
        if (abbreviation := _GERMAN_LABELS.get(label.upper(), label.upper())) in known:
            offsets[label] = known[abbreviation]
        elif label != zone:
            uses = " and ".join(sorted(map(str, known)))
            raise FileError(
                f"Its times are in {label}, but {zone} has {uses}. Give their own zone with --zone."
            )
    return wall - labels.replace_strict(offsets, default=None, return_dtype=pl.Duration("us"))


def in_zone(wall: pl.Series, series: pl.Series, zone: str) -> pl.Series:
    """UTC for wall-clock times, oldest first. In a repeated hour, the step back marks the second pass."""
    try:
        _zone(zone)
        doubtful = wall.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").is_null()
    except pl.exceptions.PolarsError:
        raise _no_zone(zone) from None
    at, night = pl.col("at"), ("series", pl.col("at").dt.date())
    stepped = (pl.col("doubtful") & pl.col("doubtful").shift() & (at <= at.shift())).fill_null(False)
    stepped &= (at < at.shift()) | (at - at.shift(2) >= pl.duration(hours=1))
    starts_inside = (pl.col("doubtful").first() & ~stepped.any()).over(night) & (
        at.dt.date() == at.dt.date().first().over("series")
    )
    second_pass = stepped.cum_max().over(night) | starts_inside
    return (
        pl.DataFrame({"at": wall, "series": series, "doubtful": doubtful})
        .with_columns(choice=pl.when(second_pass).then(pl.lit("latest")).otherwise(pl.lit("earliest")))
        .select(at.dt.replace_time_zone(zone, ambiguous=pl.col("choice"), non_existent="null"))["at"]
        .dt.convert_time_zone("UTC")
        .dt.replace_time_zone(None)
    )
