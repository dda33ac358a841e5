"""Reads a file of readings for a profile: one column a tag, or one row a sample."""

from pathlib import Path

import numpy as np
import polars as pl

from plant_adapters.files.headings import Headings, fold
from plant_adapters.files.numbers import tidy
from plant_adapters.files.options import FileError, FileOptions
from plant_adapters.files.recording import Floats, Recording
from plant_adapters.files.samples import Cells, TrackBuilder, listed
from plant_adapters.files.tables import Table, read_table
from plant_adapters.files.times import CLOCK, Clock
from profiles.errors import InputError, nearest
from profiles.schema.profile import Profile
from profiles.units import needs_conversion

_SUMMARY = r"(?i)^(grand |sub)?(totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|count|st\.?d.*):?$"
_NUMBER = r"^[-+]?[.,]?\d[\d.,eE+\- ]*$"
_SAYS_NOTHING = FileOptions()


def read_recording(path: Path, profile: Profile, options: FileOptions = _SAYS_NOTHING) -> Recording:
    try:
        return _Reader(Path(path), profile, options).read()
    except FileError as error:
        raise InputError(f"{path}{f':{error.line}' if error.line else ''}: {error}") from None


class _Reader:
    def __init__(self, path: Path, profile: Profile, options: FileOptions) -> None:
        self._profile, self._options = profile, options
        self._notes: list[str] = []
        self._headings = Headings(profile, options)
        table = read_table(path, self._headings, options)
        self._layout = layout = table.layout
        if layout.repeated in layout.tags:
            raise FileError(
                f"Two columns are for {layout.repeated}. Remove one, or choose with --column"
                f" {layout.repeated}=HEADING."
            )
        if not layout.recognised:
            raise FileError(f"--header names none of the profile's tags: {listed(list(profile.tags))}.")
        self._rows, above = self._data_rows(table)
        self._clock = Clock(options, layout.time_unit or self._time_unit(above), self._notes)
        if not layout.is_long:
            for name, parts in layout.tags.items():
                for unit in (layout.units.get(name), *above[str(parts["value"])].head(5)):
                    self._check_unit(name, unit)

    def read(self) -> Recording:
        layout, rows = self._layout, self._rows
        series = rows[str(layout.roles["tag"])] if layout.is_long else pl.zeros(rows.height, eager=True)
        at_s = self._times(series)
        builder = TrackBuilder(self._profile, self._options, self._notes)
        tracks = builder.build(self._long(at_s, series) if layout.is_long else self._wide(at_s, series))
        for name in self._options.columns.keys() - tracks.keys() - layout.tags.keys():
            heading = self._options.columns[name]
            choices = series.drop_nulls().unique().sort().head(1000) if layout.is_long else layout.headings
            raise FileError(f"It has no '{heading}', which --column names.{nearest(heading, choices)}")
        if absent := [name for name in self._profile.tags if name not in tracks]:
            self._notes.append(f"The file has no samples of {listed(absent)}.")
        return Recording(float(at_s.min()), float(at_s.max()), tracks, builder.statuses, self._notes)

    def _data_rows(self, table: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows of readings, and those above them, such as units. Headings and totals are left out."""
        layout = table.layout
        parts = [layout.roles] if layout.is_long else list(layout.tags.values())
        timed = self._options.period_s is None
        if timed and "time" not in layout.roles:
            layout.roles["time"] = self._unnamed_time_column(table)
        if any(not table.column(n).equals(table.column(layout.time_columns[0])) for n in layout.time_columns):
            raise FileError(
                "Its columns of times differ. Export one column of times, or a row for each sample."
            )
        used = {number for columns in (layout.roles, *parts) for number in columns.values()}
        rows = pl.DataFrame([table.rows["line"], *(tidy(table.column(number)) for number in used)])
        has_number = pl.any_horizontal(pl.col(str(p["value"])).str.contains(_NUMBER) for p in parts)
        if timed:
            time = pl.col(str(layout.roles["time"]))
            is_data = rows.select(time.str.contains(r"^\W?\d|\d\d?\W+\d").fill_null(False)).to_series()
            lost = rows.filter(~is_data).filter(has_number & ~time.str.contains(_SUMMARY).fill_null(False))
            if lost.height:
                raise FileError("The row has readings but no time. Mend or delete it.", lost["line"][0])
        else:
            # Every row between the first and the last takes its turn, even an empty one.
            found = rows.select(has_number.fill_null(False)).to_series()
            is_data = found.cum_max() & found.cum_max(reverse=True)
        if not is_data.any():
            raise FileError("It has no rows of readings.")
        return rows if is_data.all() else rows.filter(is_data), rows.head(is_data.arg_max() or 0)

    def _unnamed_time_column(self, table: Table) -> int:
        headings, wanted = table.layout.headings, self._options.time_column
        if wanted:
            raise FileError(f"It has no column '{wanted}'.{nearest(wanted, headings)}")
        if table.column(0).head(10).str.contains(r"\d[-/.]\w+[-/.]\d.*\d:\d\d").any():
            return 0
        raise FileError(
            "It has no `time` column. Name one with --time-column, or give the time between rows, as in"
            " --period 4s."
        )

    def _time_unit(self, above: pl.DataFrame) -> str:
        if "time" not in self._layout.roles:
            return ""
        return fold(str(above[str(self._layout.roles["time"])].drop_nulls().first() or "")).strip("()[]")

    def _check_unit(self, name: str, unit: str | None) -> None:
        declared = self._profile.tags[name].unit
        if unit and needs_conversion(unit, declared):
            raise FileError(
                f"It gives {name} in {unit}, and the profile has it in {declared}. Export it in {declared}."
            )

    def _times(self, series: pl.Series) -> Floats:
        roles, rows = self._layout.roles, self._rows
        if self._options.period_s is not None:
            turns = pl.DataFrame({"series": series}).select(pl.int_range(pl.len()).over("series"))
            return (turns.to_series() * float(self._options.period_s)).to_numpy()
        cells = rows[str(roles["time"])]
        if roles.get("date", roles["time"]) != roles["time"]:
            # A workbook holds a time of day as a moment of its day zero, and a date as its midnight.
            clock = cells.str.replace(r"^1899-12-3\d ", "")
            if clock.head(1).str.contains(CLOCK).all():
                cells = rows[str(roles["date"])].forward_fill().str.strip_suffix(" 00:00:00") + " " + clock
        return self._clock.row_times(cells.fill_null(""), rows["line"], series)

    def _wide(self, at_s: Floats, series: pl.Series) -> dict[str, Cells]:
        return {
            name: self._cells(self._rows, parts, at_s, series) for name, parts in self._layout.tags.items()
        }

    def _long(self, at_s: Floats, series: pl.Series) -> dict[str, Cells]:
        roles = self._layout.roles
        spellings = series.drop_nulls().unique().sort()
        owners = [
            (text, match.tag, match.part) for text in spellings for match in self._headings.matches(text)
        ]
        if not owners:
            raise FileError(
                f"None of its tags ({listed(spellings.to_list())}) is in the profile. Match them with"
                " --column TAG=NAME."
            )
        named = self._rows.with_columns(at_s=at_s).join(
            pl.DataFrame(owners, [series.name, "owner", "part"], orient="row"),
            series.name,
            maintain_order="left",
        )
        if any(part != "value" for _, _, part in owners):
            named, roles = _with_own_rows_of_quality(named, roles)
        cells = {}
        for rows in named.sort("owner", maintain_order=True).partition_by("owner"):
            name: str = rows["owner"][0]
            for unit in rows[str(roles["unit"])].unique().sort() if "unit" in roles else ():
                self._check_unit(name, unit)
            cells[name] = self._cells(rows, roles, rows["at_s"].to_numpy(), rows["owner"])
        return cells

    def _cells(self, rows: pl.DataFrame, parts: dict[str, int], at_s: Floats, series: pl.Series) -> Cells:
        sampled_s = None
        if "sampled_at" in parts:
            given = rows[str(parts["sampled_at"])]
            if given.null_count() < len(given):
                sampled_s = self._clock.seconds(given, series)
                for row in np.flatnonzero(given.is_not_null().to_numpy() & ~(sampled_s <= at_s + 60))[:1]:
                    message = f"'{given[int(row)]:.60}' is not a time of sampling before the row's own time."
                    raise FileError(message, rows["line"][int(row)])
        quality = rows[str(parts["quality"])] if "quality" in parts else None
        return Cells(at_s, rows[str(parts["value"])], quality, sampled_s)


def _with_own_rows_of_quality(
    rows: pl.DataFrame, roles: dict[str, int]
) -> tuple[pl.DataFrame, dict[str, int]]:
    """A row for `NAME.quality` becomes a sample of NAME with that quality and no value."""
    roles = {"quality": -1, **roles}
    value, quality, part = pl.col(str(roles["value"])), str(roles["quality"]), pl.col("part")
    given = pl.col(quality) if quality in rows.columns else None
    return rows.with_columns(
        pl.when(part == "value").then(value),
        pl.when(part == "quality").then(value).when(part == "value").then(given).alias(quality),
    ), roles
