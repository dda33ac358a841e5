"""Reads a file of readings for a profile: one column a tag, or one row a sample."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from plant_adapters.files import qualifiers
from plant_adapters.files.headings import Headings
from plant_adapters.files.numbers import numbers, tidy
from plant_adapters.files.on_change import held, likely_stored_on_change
from plant_adapters.files.options import FileError, FileOptions
from plant_adapters.files.qualities import Column
from plant_adapters.files.recording import Floats, Recording
from plant_adapters.files.rows import DataRows, RowReader
from plant_adapters.files.samples import Cells, TrackBuilder, listed
from plant_adapters.files.tables import read_table
from plant_adapters.files.units import check_unit
from plant_adapters.files.vocabulary import SCOPE_SCALING, ColumnKind, kind_of, word_of
from profiles.errors import InputError, nearest
from profiles.schema.profile import Profile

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
        self._table = read_table(path, self._headings, options)
        self._layout = layout = self._table.layout
        if layout.repeated in layout.tags:
            raise FileError(
                f"Two columns are for {layout.repeated}. Remove one, or choose with --column"
                f" {layout.repeated}=HEADING."
            )
        if not layout.recognised:
            raise FileError(f"--header names none of the profile's tags: {listed(list(profile.tags))}.")
        self._rows = RowReader(self._table, self._headings, options, self._notes)

    def read(self) -> Recording:
        layout, options = self._layout, self._options
        cells, parts = self._long() if layout.is_long else self._wide()
        builder = TrackBuilder(self._profile, options, self._notes)
        tracks = builder.build(cells)
        for name in options.columns.keys() - tracks.keys() - layout.tags.keys():
            heading = options.columns[name]
            choices = (
                parts[0].series.drop_nulls().unique().sort()[:1000] if layout.is_long else layout.headings
            )
            raise FileError(f"It has no '{heading}', which --column names.{nearest(heading, choices)}")
        if absent := [name for name in self._profile.tags if name not in tracks]:
            self._notes.append(f"The file has no samples of {listed(absent)}.")
        start_s, end_s = min(rows.at_s.min() for rows in parts), max(rows.at_s.max() for rows in parts)
        if options.stored_on_change:
            tracks = held(self._profile, tracks, end_s)
        elif silent := likely_stored_on_change(self._profile, tracks, end_s):
            self._notes.append(
                f"It has no recent sample of {listed(silent)}, probably because a value is stored only on"
                " change. If each value holds until the next, give --stored-on-change."
            )
        return Recording(
            float(start_s), float(end_s), tracks, builder.statuses, list(dict.fromkeys(self._notes))
        )

    def _wide(self) -> tuple[dict[str, Cells], list[DataRows]]:
        layout, columns = self._layout, qualifiers.of_wide_file(self._table, self._headings)
        by_time = defaultdict(list)
        for name in layout.tags:
            by_time[layout.time_of(name)].append(name)
        cells, parts = {}, []
        for time, names in by_time.items():
            others = {number for name in names for number in (*layout.tags[name].values(), *columns[name])}
            parts.append(
                rows := self._rows.read(time, {layout.tags[name]["value"] for name in names}, others)
            )
            for name in names:
                self._check_details(name, rows.above, time)
                cells[name] = self._cells(name, rows, rows.cells, rows.at_s, layout.tags[name], columns[name])
        return cells, parts

    def _check_details(self, name: str, above: pl.DataFrame, time: int | None) -> None:
        """What a wide file says of a tag in its heading, and between that and its readings."""
        declared, details = self._profile.tags[name].unit, above[str(self._layout.tags[name]["value"])]
        check_unit(name, declared, self._layout.units.get(name, ""))
        if not self._layout.is_scope:
            for detail in details.drop_nulls().head(5):
                check_unit(name, declared, detail)
            return
        for label, detail in zip(above[str(time)].fill_null(""), details.fill_null(""), strict=True):
            if kind_of(word := word_of(label)) is ColumnKind.UNIT:
                check_unit(name, declared, detail, label)
            elif (
                detail
                and word in SCOPE_SCALING
                and numbers(pl.Series([detail]), None)[0] != SCOPE_SCALING[word]
            ):
                raise FileError(
                    f"{name} has the {label} {detail:.20}, which may or may not have been applied. Export it"
                    " without scaling, or delete that row if the values are in the profile's unit."
                )

    def _long(self) -> tuple[dict[str, Cells], list[DataRows]]:
        layout, roles = self._layout, self._layout.roles
        owners = self._owners()
        rows = self._rows.read(roles.get("time"), [roles["value"]], range(len(layout.headings)))
        named = rows.cells.with_columns(at_s=rows.at_s).join(owners, str(roles["tag"]), maintain_order="left")
        columns = qualifiers.of_long_file(self._table, named)
        # A row for a name such as FI102.quality becomes a sample of FI102 with that quality and no value.
        value, about = pl.col(str(roles["value"])), pl.col("about")
        for word in owners["about"].drop_nulls().unique().sort():
            number = len(layout.headings) + len(columns)
            named = named.with_columns(pl.when(about == word).then(value).alias(str(number)))
            columns[number] = qualifiers.column_of(word)
        named = named.with_columns(pl.when(about.is_null()).then(value))
        cells = {}
        for own in named.sort("owner", maintain_order=True).partition_by("owner"):
            name: str = own["owner"][0]
            cells[name] = self._cells(name, rows, own, own["at_s"].to_numpy(), roles, columns)
        if not cells:
            raise FileError("It has no rows of readings.")
        return cells, [rows]

    def _owners(self) -> pl.DataFrame:
        """Each name in a long file that belongs to a tag, from the first column that has any."""
        for number in self._layout.tag_columns:
            owners: list[tuple[str, str, str | None]] = []
            for text in tidy(self._table.column(number).unique()).drop_nulls().unique().sort():
                matches = self._headings.matches(text)
                for name, _, unit in (match for match in matches if match.part == "value"):
                    check_unit(name, self._profile.tags[name].unit, unit)
                    owners.append((text, name, None))
                names, word = ([], "") if matches else self._headings.attached(text)
                owners += [(text, name, word) for name in names if qualifiers.always_qualifies(word)]
            if owners:
                self._layout.roles["tag"] = number
                return pl.DataFrame(
                    owners, dict.fromkeys((str(number), "owner", "about"), pl.String), orient="row"
                )
        spellings = tidy(self._table.column(self._layout.roles["tag"])).drop_nulls().unique().sort()
        if spellings.is_empty():
            raise FileError("It has no rows that name a tag.")
        raise FileError(
            f"None of its tags ({listed(spellings.to_list())}) is in the profile. Match them with"
            " --column TAG=NAME."
        )

    def _cells(
        self,
        name: str,
        rows: DataRows,
        own: pl.DataFrame,
        at_s: Floats,
        parts: Mapping[str, int],
        columns: Mapping[int, Column],
    ) -> Cells:
        """`own` are those of the rows that hold this tag."""
        sampled_s, marks = None, []
        if "sampled_at" in parts and (given := own[str(parts["sampled_at"])]).null_count() < len(given):
            sampled_s = rows.clock.seconds(given, pl.zeros(len(given), eager=True))
            for row in np.flatnonzero(given.is_not_null().to_numpy() & ~(sampled_s <= at_s + 60))[:1]:
                message = f"'{given[int(row)]:.60}' is not a time of sampling before the row's own time."
                raise FileError(message, own["line"][int(row)])
        for number, column in columns.items():
            if column.kind is not ColumnKind.UNIT:
                marks.append((column, own[str(number)]))
                continue
            for unit in own[str(number)].drop_nulls().unique().sort():
                check_unit(name, self._profile.tags[name].unit, unit, column.heading)
        return Cells(at_s, own[str(parts["value"])], marks, sampled_s)
