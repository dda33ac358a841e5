"""Finds the columns that qualify samples, so that none is passed over in silence."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from plant_adapters.files.headings import Headings, splits
from plant_adapters.files.numbers import tidy
from plant_adapters.files.qualities import DA_GOOD, Column, code, is_code, is_quality_word, not_understood
from plant_adapters.files.tables import Table
from plant_adapters.files.vocabulary import BRACKETS, ColumnKind, fold, kind_of, word_of
from profiles.units import is_unit

MAX_CODES = 32  # a column with more different values than this holds no codes
ROWS_OF_SUBHEADINGS = 5
STATUS_OF_A_SAMPLE = r"(opc|ua|data|value|pv|tag|sample|signal|sensor){0,3}(.{1,6}|zustand)"


def column_of(heading: str, word: str | None = None) -> Column:
    word = word_of(heading) if word is None else word
    return Column(heading, word, kind_of(word))


def always_qualifies(word: str) -> bool:
    """Whether this word after a tag's name can be nothing else. FI102_alarm_status is another signal."""
    kind = kind_of(word)
    if kind is ColumnKind.STATUS:
        return bool(re.fullmatch(STATUS_OF_A_SAMPLE, word))
    return kind not in (ColumnKind.UNKNOWN, ColumnKind.NOTHING)


def of_long_file(table: Table, rows: pl.DataFrame) -> dict[int, Column]:
    """By column number. Every other column of a row is about its sample; `rows` are the profile's tags'."""
    layout, found = table.layout, {}
    for number, heading in enumerate(layout.headings):
        column = column_of(heading)
        if number in layout.roles.values() or column.kind is ColumnKind.NOTHING:
            continue
        cells = rows[str(number)]
        if column.kind is ColumnKind.UNKNOWN:
            column = column._replace(kind=_kind_shown_by(cells))
        if column.kind is not ColumnKind.UNKNOWN:
            found[number] = column
        elif not table.is_headed_by_flag and (example := _changing_code(rows, str(number))):
            raise not_understood(heading or f"number {number + 1}", example)
    return found


def of_wide_file(table: Table, headings: Headings) -> dict[str, dict[int, Column]]:
    """By tag, then by column number. Most other columns are other signals."""
    layout = table.layout
    found: dict[str, dict[int, Column]] = {tag: {} for tag in layout.tags}
    values = {parts["value"] for parts in layout.tags.values()}
    spare = set(layout.time_columns) | {n for parts in layout.tags.values() for n in parts.values()} - values
    names = {name for name in map(_name_of_signal, layout.headings) if name and not headings.matches(name)}
    bare: dict[str, dict[int, Column]] = defaultdict(dict)
    for number, top in enumerate(zip(*table.rows.drop("line").head(ROWS_OF_SUBHEADINGS).rows(), strict=True)):
        if number in spare or number in values or number >= len(layout.headings):
            continue
        heading = layout.headings[number]
        if any(fold(name) in names and word_of(rest) for name, rest in splits(heading)):
            continue  # about a signal that the profile does not use
        tags, word = headings.attached(heading)
        if tags:
            spare.add(number)
            if column := _if_it_qualifies(column_of(heading, word), table.column(number), is_attached=True):
                for tag in set(tags) & found.keys():
                    found[tag][number] = column
        else:
            column = _under_subheading(column_of(heading), [cell.strip() for cell in top if cell])
            if column.kind not in (ColumnKind.UNKNOWN, ColumnKind.NOTHING):
                bare[column.word][number] = column
    spare |= {
        *(layout.roles.get(role, -1) for role in ("time", "date")),
        *(n for c in bare.values() for n in c),
    }
    signals = [number for number in range(len(layout.headings)) if number not in spare]
    for columns in bare.values():
        for tag, number in _shared_out(columns, signals, table):
            found[tag][number] = columns[number]
    return found


def _name_of_signal(heading: str) -> str:
    """The heading without a unit or a word for its value; nothing, if it names no signal."""
    name = re.sub(r"[\W_](value|pv)$", "", fold(heading))
    if (bracketed := BRACKETS.fullmatch(heading)) and is_unit(bracketed[2]):
        name = fold(bracketed[1])
    return name if kind_of(word_of(name)) is ColumnKind.UNKNOWN else ""


def _under_subheading(column: Column, top: list[str]) -> Column:
    """A column whose heading says nothing may be named on a second row, or plainly hold qualities."""
    if column.kind is not ColumnKind.UNKNOWN or not top:
        return column
    if (below := column_of(top[0])).kind in (ColumnKind.QUALITY, ColumnKind.STATUS, ColumnKind.UNIT):
        return below
    return column._replace(kind=ColumnKind.STATUS) if "good" in map(fold, top) else column


def _shared_out(columns: dict[int, Column], signals: list[int], table: Table) -> Iterator[tuple[str, int]]:
    """A lone Quality speaks for its row. Each of several, and any Unit, speaks for the signal beside it."""
    first, column = next(iter(columns.items()))
    if len(columns) == 1 and not _if_it_qualifies(column, table.column(first), is_attached=False):
        return
    if len(columns) == 1 and column.kind is not ColumnKind.UNIT:
        yield from ((tag, first) for tag in table.layout.tags)
        return
    leads = first < signals[0]
    beside = defaultdict(list)
    for number in columns:
        beside[signals[min(bisect(signals, number) - (not leads), len(signals) - 1)]].append(number)
    yield from ((tag, n) for tag, parts in table.layout.tags.items() for n in beside[parts["value"]])


def _if_it_qualifies(column: Column, cells: pl.Series, *, is_attached: bool) -> Column | None:
    """Status, Error or Unit may name a signal or a part of the plant, so there the cells decide."""
    if column.kind in (ColumnKind.QUALITY, ColumnKind.INTEGRITY, ColumnKind.NOTHING):
        return None if column.kind is ColumnKind.NOTHING else column
    if is_attached and always_qualifies(column.word):
        return column
    cells = tidy(cells)
    shown = _kind_shown_by(cells)
    if column.kind is ColumnKind.UNIT:
        return column if shown is ColumnKind.UNIT else None
    if shown is ColumnKind.QUALITY:
        return column._replace(kind=shown) if column.kind is ColumnKind.UNKNOWN else column
    # A longer heading, such as robot_status, names what it is the status of.
    if column.kind is ColumnKind.UNKNOWN or (
        column.kind is ColumnKind.STATUS and not re.fullmatch("status|flags?|q[cf]", column.word)
    ):
        return None
    spellings = [text for text in _spellings(cells) if word_of(text) != column.word]
    return column if spellings and all(map(is_code, spellings)) else None


def _spellings(cells: pl.Series) -> list[str]:
    distinct = cells.drop_nulls().unique()
    return distinct.sort().to_list() if len(distinct) <= MAX_CODES else []


def _kind_shown_by(cells: pl.Series) -> ColumnKind:
    spellings = _spellings(cells)
    codes = [number for text in spellings if (number := code(text)) is not None]
    are_da_codes = DA_GOOD in codes and all(number % 4 == 0 for number in codes)
    if are_da_codes or any(is_quality_word(text) and len(text.split()) <= 3 for text in spellings):
        return ColumnKind.QUALITY
    units = [text for text in spellings if is_unit(text) and (len(text) > 1 or text == "%")]
    return ColumnKind.UNIT if 2 * len(units) >= len(spellings) > 0 else ColumnKind.UNKNOWN


def _changing_code(rows: pl.DataFrame, column: str) -> str | None:
    """The rarest of a few codes or words that come and go among one tag's samples."""
    spellings, count = _spellings(rows[column]), pl.col(column).n_unique()
    if not spellings or not rows.group_by("owner").agg(count.is_between(2, pl.len() - 1))[column].any():
        return None
    counts = {text: (rows[column] == text).sum() for text in spellings}
    if not all(map(is_code, spellings)):
        # A word for a quality is mostly the same one. A product's name is the same for all tags at a time.
        is_usual = 2 * max(rows[column].null_count(), *counts.values()) > rows.height
        if not is_usual or not rows.group_by("at_s").agg(count > 1)[column].any():
            return None
    return min(spellings, key=counts.__getitem__)
