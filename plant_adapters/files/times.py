"""Turns a column of times into seconds: dates, times of day, elapsed time or epoch time."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plant_adapters.files.dates import by_label, in_zone, orders_to_try, read_dates
from plant_adapters.files.numbers import numbers
from plant_adapters.files.options import FileError, FileOptions
from profiles.durations import SECONDS_PER_UNIT

Floats = NDArray[np.float64]

CLOCK = r"(?i)^(\d{1,6}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap]m)?$"
DAY_S, HOUR_S = 86400.0, 3600.0
MAX_TIME_S = 1e11
SPREADSHEET_DAYS = (25569, 73050)  # 1970 to 2100, as spreadsheets count them
_EPOCH_UNITS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3))  # values above this are in this many seconds
_UNITS = {**SECONDS_PER_UNIT, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}


@dataclass
class TimeReader:
    """Reads a file's times. What its time column settles also holds for its times of sampling."""

    options: FileOptions
    heading_unit: str
    notes: list[str]
    _order: str | None = field(default=None, init=False)
    _unit_s: float | None = field(default=None, init=False)
    _origin_s: float = field(default=0.0, init=False)

    def row_times(self, cells: pl.Series, lines: pl.Series, series: pl.Series) -> Floats:
        """Seconds for each row. The rows of one `series` come in order of time, unless they are shuffled."""
        times = self.seconds(cells, series, lines)
        for row in np.flatnonzero(~(np.abs(times) < MAX_TIME_S))[:1].tolist():
            skipped = f", or none in {self.options.zone}" if self.options.zone else ""
            raise FileError(
                f"'{cells[row]:.60}' is not a time{skipped}. Write times as 2027-01-04 06:00:00 or as"
                " elapsed seconds, or name another column with --time-column.",
                lines[row],
            )
        return times

    def seconds(self, cells: pl.Series, series: pl.Series, lines: pl.Series | None = None) -> Floats:
        """NaN where a cell is no time."""
        example = cells.drop_nulls().first()
        if not isinstance(example, str):
            return np.full(len(cells), np.nan)
        if re.match(CLOCK, example):
            return _times_of_day(cells, series)
        if re.fullmatch(r"(?!(19|20)\d{12}$)[-+]?[\d.,]+([eE][-+]?\d+)?", example) and example.count(".") < 2:
            times = self._counted(numbers(cells, self.options.decimal or _mark(cells)).to_numpy())
            if not self._origin_s or not np.all(np.isnan(times) | (np.abs(times) < MAX_TIME_S)):
                return times
            # A spreadsheet's days are those of the wall clock.
            at = (pl.Series(times, nan_to_null=True) * 1e3).round().cast(pl.Int64).cast(pl.Datetime("ms"))
            dates = (
                at.dt.cast_time_unit("us")
                .to_frame("at")
                .with_columns(zoned=False, label=pl.lit(None, pl.String))
            )
            return self._in_utc(dates, cells, series, lines)
        return self._dated(cells, example, series, lines)

    def _counted(self, counts: Floats) -> Floats:
        if self._unit_s is None:
            self._unit_s = _UNITS.get(self.options.time_unit or self.heading_unit) or _unit_s(counts)
            if self._unit_s == DAY_S and SPREADSHEET_DAYS[0] < counts[0] < SPREADSHEET_DAYS[1]:
                self._origin_s = SPREADSHEET_DAYS[0] * DAY_S
        with np.errstate(over="ignore"):
            return np.round(counts * self._unit_s - self._origin_s, 3 if self._origin_s else 6)

    def _dated(self, cells: pl.Series, example: str, series: pl.Series, lines: pl.Series | None) -> Floats:
        order = self._order or self.options.date_order
        readings = {o: read_dates(cells, o) for o in ([order] if order else orders_to_try(example))}
        fewest = min(dates["at"].null_count() for dates in readings.values())
        readings = {o: dates for o, dates in readings.items() if dates["at"].null_count() == fewest}
        spans_s = {o: np.ptp(_epoch_s(dates["at"])) for o, dates in readings.items()}
        if len(readings) > 1 and spans_s.pop("ymd", -1) >= min(spans_s.values()):
            del readings["ymd"]  # rare, so a rival only where the other orders would leap
        self._order, dates = next(iter(readings.items()))
        if lines is not None and not fewest:
            self._settle_order(example, [dates["at"] for dates in readings.values()], list(readings))
        return self._in_utc(dates, cells, series, lines)

    def _in_utc(
        self, dates: pl.DataFrame, cells: pl.Series, series: pl.Series, lines: pl.Series | None
    ) -> Floats:
        at, zoned, labels = dates["at"], dates["zoned"], dates["label"]
        if zone := self.options.zone:
            step = -1 if _direction(_steps(_epoch_s(at), series)) < 0 else 1
            local = in_zone(at[::step], series[::step], zone)[::step]
            if labels.null_count() < len(labels):
                local = by_label(at, labels, zone).fill_null(local)
            return _epoch_s(at.zip_with(zoned, local))
        if lines is not None and not at.has_nulls() and not zoned.all():
            if zoned.any():
                message = "Some times have a zone and this one has none. Give its zone with --zone."
                raise FileError(message, lines.filter(~zoned)[0])
            if len(names := labels.drop_nulls().unique(maintain_order=True)) > 1:
                raise FileError(
                    f"Its times change from {names[0]} to {names[1]}, and such names mean different things in"
                    " different places. Give the zone, as in --zone Europe/Berlin.",
                    lines.filter(labels == names[1])[0],
                )
            _refuse_repeated_hour(_epoch_s(at), series, cells, lines)
        return _epoch_s(at)

    def _settle_order(self, example: str, readings: list[pl.Series], orders: list[str]) -> None:
        first, *others = map(_epoch_s, readings)
        flags = " or ".join(f"--date-order {order}" for order in orders)
        if any(np.ptp(other - first) > 1 for other in others):
            raise FileError(f"In '{example}', the day, the month or the year may come first. Give {flags}.")
        if any(other[0] != first[0] for other in others):
            self.notes.append(
                f"'{example}' was read day first. Month first (--date-order mdy) gives the same intervals."
            )


def _mark(cells: pl.Series) -> str | None:
    """Elapsed times such as 1,002 beside 0,000 or 999 are left to the usual test; points are decimal."""
    return None if cells.str.contains(",", literal=True).any() else "point"


def _epoch_s(at: pl.Series) -> Floats:
    return np.asarray(at.dt.epoch("us").to_numpy() / 1e6)


def _unit_s(counts: Floats) -> float:
    for above, unit_s in _EPOCH_UNITS:
        if counts[0] > above:
            return unit_s
    steps = np.diff(np.unique(counts[:10_000]))
    if SPREADSHEET_DAYS[0] < counts[0] < SPREADSHEET_DAYS[1] and len(steps):
        if np.median(steps) < 0.0009:
            return DAY_S
        if np.median(steps) < 0.05:
            raise FileError(
                f"The time {counts[0]:.10g} may be seconds, or a spreadsheet's count of days."
                " Give --time-unit s or --time-unit d."
            )
    return 1.0


def _times_of_day(cells: pl.Series, series: pl.Series) -> Floats:
    parts = cells.str.extract_groups(CLOCK).struct.unnest()
    hours, minutes, seconds = (parts[n].str.replace(",", ".").cast(pl.Float64, strict=False) for n in "123")
    half = parts["4"].str.to_lowercase()
    hours = (hours % 12 + 12 * (half == "pm").cast(pl.Float64)).fill_null(hours)
    of_day = hours * HOUR_S + minutes * 60 + seconds.fill_null(0)
    midnights = (pl.col("at").diff() / DAY_S).round().fill_null(0).cum_sum().over("series")
    frame = pl.DataFrame({"at": of_day, "series": series})
    return frame.select(pl.col("at") - DAY_S * midnights * (pl.col("at").max() < DAY_S))["at"].to_numpy()


def _steps(times: Floats, series: pl.Series) -> Floats:
    """Each row's time less that of the row before it in its series; NaN for the first."""
    step = pl.col("at").diff() if series.n_unique() == 1 else pl.col("at").diff().over("series")
    return pl.DataFrame({"at": times, "series": series}).select(step)["at"].to_numpy()


def _direction(steps: Floats) -> int:
    return 1 if (steps > 0).sum() >= (steps < 0).sum() else -1


def _refuse_repeated_hour(times: Floats, series: pl.Series, cells: pl.Series, lines: pl.Series) -> None:
    steps = _steps(times, series)
    direction = _direction(steps)
    forward, back = steps[steps * direction > 0], np.flatnonzero(steps * direction < 0)
    if not len(back) or len(back) > max(series.n_unique(), len(times) / 20):
        return  # in order, or in no order at all
    usual_s = float(np.median(np.abs(forward)))
    same_hour = times[back] // HOUR_S == (times[back] - steps[back]) // HOUR_S
    for row in back[same_hour & (HOUR_S - np.abs(steps[back]) <= max(HOUR_S / 2, usual_s))][:1].tolist():
        raise FileError(
            f"At '{cells[row]}' the hour repeats, as when clocks go back, and the times have no zone."
            " Give it, as in --zone Europe/Berlin, or --zone UTC if the rows are only out of order.",
            lines[row],
        )
