"""Parts a table's rows of readings from its headings, details and totals, and gives each its time."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from plant_adapters.files.headings import Headings
from plant_adapters.files.numbers import tidy
from plant_adapters.files.options import FileError, FileOptions
from plant_adapters.files.recording import Floats
from plant_adapters.files.tables import Table
from plant_adapters.files.times import CLOCK, TimeReader
from plant_adapters.files.vocabulary import LOGGERS_OWN_ROW, fold, word_and_unit
from profiles.errors import nearest

MAX_OTHER_ROWS = 1000  # that are searched for a second header

_SUMMARY = r"(?i)^(grand |sub)?(totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|count|st\.?d.*):?$"
_NUMBER = r"^[-+]?[.,]?\d[\d.,eE+\- ]*$"
_NO_TIMES = (
    "It has no `time` column. Name one with --time-column, or give the time between rows, as in --period 4s."
)


@dataclass(frozen=True)
class DataRows:
    """Tidy cells of the columns that share one column of times."""

    cells: pl.DataFrame
    above: pl.DataFrame  # the rows between the header and the readings, such as units
    at_s: Floats
    series: pl.Series  # what each row is a sample of, in a long file
    clock: TimeReader


class RowReader:
    def __init__(self, table: Table, headings: Headings, options: FileOptions, notes: list[str]) -> None:
        self._table, self._headings, self._options, self._notes = table, headings, options, notes
        self._layout = table.layout

    def read(self, time: int | None, values: Collection[int], others: Collection[int]) -> DataRows:
        """The arguments are column numbers."""
        table, roles = self._table, self._layout.roles
        if self._options.period_s is not None:
            time = None
        elif time is None:
            time = self._unnamed_time_column()
        used = {*values, *others, *(roles[role] for role in ("date", "zone") if role in roles), time}
        cells = pl.DataFrame([table.rows["line"], *(tidy(table.column(n)) for n in used if n is not None)])
        if self._layout.is_long:
            cells = cells.filter(~pl.col(str(roles["tag"])).str.contains(LOGGERS_OWN_ROW).fill_null(False))
        is_data = self._are_readings(cells, time, values)
        above = cells.head(is_data.arg_max() or 0)
        if not is_data.all():
            self._refuse_other_header(cells.filter(~is_data)["line"])
            cells = cells.filter(is_data)
        series = cells[str(roles["tag"])] if self._layout.is_long else pl.zeros(cells.height, eager=True)
        clock = TimeReader(self._options, "" if time is None else self._time_unit(time, above), self._notes)
        if time is None:
            turns = pl.DataFrame({"series": series}).select(pl.int_range(pl.len()).over("series"))
            at_s = (turns.to_series() * float(self._options.period_s or 0)).to_numpy()
        else:
            at_s = clock.row_times(self._whole_times(cells, time), cells["line"], series)
        return DataRows(cells, above, at_s, series, clock)

    def _are_readings(self, cells: pl.DataFrame, time: int | None, values: Collection[int]) -> pl.Series:
        has_number = pl.any_horizontal(pl.col(str(number)).str.contains(_NUMBER) for number in values)
        if time is None:
            # Every row between the first and the last takes its turn, even an empty one.
            found = cells.select(has_number.fill_null(False)).to_series()
            is_data = found.cum_max() & found.cum_max(reverse=True)
        else:
            times = pl.col(str(time))
            is_data = cells.select(times.str.contains(r"^\W?\d|\d\d?\W+\d").fill_null(False)).to_series()
            is_other = ~is_data & is_data.cum_max() if self._layout.is_scope else ~is_data
            labels = pl.coalesce(times, str(self._layout.roles["tag"])) if self._layout.is_long else times
            lost = cells.filter(is_other).filter(has_number & ~labels.str.contains(_SUMMARY).fill_null(False))
            if lost.height:
                raise FileError("The row has readings but no time. Mend or delete it.", lost["line"][0])
        if not is_data.any():
            raise FileError(_NO_TIMES if self._layout.is_scope else "It has no rows of readings.")
        return is_data

    def _refuse_other_header(self, lines: pl.Series) -> None:
        """Exports that are joined end to end may order their columns differently, or use other units."""
        if self._table.is_headed_by_flag or self._layout.is_scope:
            return
        own = list(map(fold, self._layout.headings))
        others = self._table.rows.filter(pl.col("line").is_in(lines.implode()))
        others = others.unique(pl.exclude("line"), keep="first", maintain_order=True)
        for line, *cells in others.head(MAX_OTHER_ROWS).rows():
            row = [cell or "" for cell in cells[: len(own)]]
            layout = self._headings.layout(row)
            if layout.recognised and "time" in layout.roles and list(map(fold, row)) != own:
                raise FileError(
                    "A second table starts here, with other columns. Export each by itself.", line
                )

    def _unnamed_time_column(self) -> int:
        if wanted := self._options.time_column:
            raise FileError(f"It has no column '{wanted}'.{nearest(wanted, self._layout.headings)}")
        if self._table.column(0).head(10).str.contains(r"\d[-/.]\w+[-/.]\d.*\d:\d\d").any():
            return 0
        raise FileError(_NO_TIMES)

    def _time_unit(self, time: int, above: pl.DataFrame) -> str:
        labels = above[str(time)].drop_nulls().head(100).to_list()
        if not self._layout.is_scope:
            return word_and_unit(self._layout.headings[time])[1] or fold(next(iter(labels), "")).strip("()[]")
        unit = dict(map(word_and_unit, labels)).get("sampletime", "")
        if not (unit or self._options.time_unit or self._options.time_column):
            raise FileError(_NO_TIMES)
        return unit

    def _whole_times(self, rows: pl.DataFrame, time: int) -> pl.Series:
        """With the date and the zone, where those have columns of their own."""
        cells, roles = rows[str(time)], self._layout.roles
        if roles.get("date", time) != time:
            # A workbook holds a time of day as a moment of its day zero, and a date as its midnight.
            clock = cells.str.replace(r"^1899-12-3\d ", "")
            if clock.head(1).str.contains(CLOCK).all():
                cells = rows[str(roles["date"])].forward_fill().str.strip_suffix(" 00:00:00") + " " + clock
        if "zone" in roles and (zones := rows[str(roles["zone"])]).drop_nulls().n_unique() > 1:
            cells = (cells + " " + zones).fill_null(cells)
        return cells.fill_null("")
