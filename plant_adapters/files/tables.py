"""Finds the table in a text file or a workbook, and gives its cells as text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from plant_adapters.files.headings import ColumnLayout, Headings
from plant_adapters.files.options import FileError, FileOptions
from plant_adapters.files.workbooks import WORKBOOKS, sheets

MAX_FILE_BYTES = 1_000_000_000
MAX_LIST_BYTES = 20_000_000
MAX_LINES_ABOVE_HEADER = 200
MAX_COLUMNS = 200_000
MAX_COLUMNS_OF_A_SAMPLE = 200  # in a file with a row for each sample
MAX_CELLS = 200_000_000
TAIL_CHARACTERS = 2_000_000
SEPARATORS = ",;\t|"

_TIME_OR_TAG = re.compile(r"(?=.*\d)\S+( +[\d:.]+.*)?")
_NO_HEADER = (
    "No row names the profile's tags, or has the columns time, tag and value. If the headings differ from"
    " the tags, give --column TAG=HEADING. If there is no header, give --header time,TAG,…"
)
_TOO_MANY_CELLS = (
    "The row has more than the header's {} cells. A decimal comma needs quotes, or semicolons between cells."
)


@dataclass(frozen=True)
class Listing:
    """A small table as text, without its empty rows."""

    sheet: str  # empty for a text file
    header: list[str]
    rows: dict[int, list[str]]  # by line in the file


@dataclass(frozen=True)
class Table:
    """The rows below the header. Columns are named by their number, and `line` is the row's in the file."""

    layout: ColumnLayout
    rows: pl.DataFrame
    is_headed_by_flag: bool = False

    def column(self, number: int) -> pl.Series:
        return self.rows[str(number)]


def read_table(path: Path, headings: Headings, options: FileOptions) -> Table:
    content = _content(path, MAX_FILE_BYTES)
    if path.suffix.casefold() in WORKBOOKS:
        return _workbook(content, headings, options)
    return _delimited(_decoded(content, options.encoding), headings, options)


def read_lists(path: Path, options: FileOptions, score: Callable[[Sequence[str]], int]) -> list[Listing]:
    """A small table that is not readings, from each sheet that has one. Its header scores most, above 0."""
    content, found = _content(path, MAX_LIST_BYTES), []
    if path.suffix.casefold() in WORKBOOKS:
        for name, cells in sheets(content, options.sheet):
            if cells.height * cells.width > MAX_LIST_BYTES:
                raise FileError(
                    f"The sheet {name} has over the limit of {MAX_LIST_BYTES // 10**6} million cells."
                )
            found.append(_listing(name, enumerate(cells.iter_rows(), 1), score))
        return [listing for listing in found if listing]
    text = _decoded(content, options.encoding)
    top = text.split("\n", MAX_LINES_ABOVE_HEADER)[:MAX_LINES_ABOVE_HEADER]
    separator = max(SEPARATORS, key=lambda s: max(score(_fields(line, s)) for line in top))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        listing = _listing("", ((reader.line_num, row) for row in reader), score)
    except csv.Error:
        raise FileError("A quotation mark is not closed.", reader.line_num) from None
    return [listing] if listing else []


def _listing(
    sheet: str, numbered: Iterable[tuple[int, Sequence[str | None]]], score: Callable[[Sequence[str]], int]
) -> Listing | None:
    rows = [(line, [(cell or "").strip() for cell in row]) for line, row in numbered]
    rows = [(line, row) for line, row in rows if any(row)]
    scores = [score(row) for _, row in rows[:MAX_LINES_ABOVE_HEADER]]
    if not any(scores):
        return None
    (_, header), *below = rows[scores.index(max(scores)) :]
    for line, row in below:
        if not sheet and any(row[len(header) :]):
            raise FileError(_TOO_MANY_CELLS.format(len(header)), line)
    return Listing(sheet, header, {line: row + [""] * (len(header) - len(row)) for line, row in below})


def _content(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            is_small = path.stat().st_size <= max_bytes
            content = file.read(max_bytes + 1) if is_small else b""
    except OSError as error:
        raise FileError(f"Cannot read it: {error.strerror}.") from None
    if not is_small or len(content) > max_bytes:
        raise FileError(f"It holds more than the limit of {max_bytes // 10**6} MB. Export less.")
    return content


def _decoded(content: bytes, encoding: str) -> str:
    # A stray byte, such as a Windows degree sign in a units row, spoils its own cell and no more.
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    except (LookupError, UnicodeError):
        raise FileError(f"It cannot be read with --encoding {encoding}.") from None
    if "\0" in text[:1000]:
        raise FileError("It is not UTF-8 text. If it was saved as Unicode text, give --encoding utf-16.")
    if not text or text.isspace():
        raise FileError("It is empty.")
    return text


def _best(candidates: Iterable[tuple[int, str, ColumnLayout]]) -> tuple[int, str, ColumnLayout] | None:
    """The header with the most recognised columns. Export details above it may name a tag too."""
    best = None
    for candidate in candidates:
        if best and candidate[0] > best[0] and best[2].recognised > 1 and "time" in best[2].roles:
            break
        if candidate[2].recognised > (best[2].recognised if best else 0):
            best = candidate
    if best and best[2].is_long and len(best[2].headings) > MAX_COLUMNS_OF_A_SAMPLE:
        raise FileError(f"A sample has more than the limit of {MAX_COLUMNS_OF_A_SAMPLE} columns.", best[0])
    return best


def _fields(line: str, separator: str) -> Sequence[str]:
    if line.count(separator) > MAX_COLUMNS:
        raise FileError(f"It has more than the limit of {MAX_COLUMNS} columns.")
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _delimited(text: str, headings: Headings, options: FileOptions) -> Table:
    top = [line[0] for line in islice(re.finditer(r"(?m)^.*", text), MAX_LINES_ABOVE_HEADER + 1)]
    header_line, separator, layout = _header(top, headings, options)
    if separator == " ":
        text = _single_spaced(text, joins_dates=layout.roles.get("date") in (None, layout.roles.get("time")))
    # Where each channel has its own times, the slower ones run out first.
    _refuse_cut_off_end(text, separator, may_be_short=len(layout.time_columns) > 1 and text.endswith("\n"))
    rows = _rows(text, header_line, separator, len(layout.headings))
    if separator == " ":
        _refuse_missing_cells(rows, len(layout.headings))
    return Table(layout, rows, bool(options.header))


def _header(top: list[str], headings: Headings, options: FileOptions) -> tuple[int, str, ColumnLayout]:
    """Its line, the separator, and what its columns hold."""
    if options.header:
        separator = next((s for s in "\t;|, " if sum(s in line for line in top) * 2 >= len(top) - 1), ",")
        return 0, separator, headings.layout(options.header)
    lines = list(enumerate(top, 1))
    best = _best((n, s, headings.layout(_fields(line, s))) for n, line in lines for s in SEPARATORS)
    if best is None or "time" not in best[2].roles:
        # Spaces come last, since they part the words of a title too.
        spaced = _best((n, " ", headings.layout(_spaced_headings(line))) for n, line in lines)
        if spaced and (best is None or "time" in spaced[2].roles):
            return spaced
    if best is None:
        raise FileError(f"{_NO_HEADER} It begins: {next(filter(str.strip, top), '').strip():.200}")
    return best


def _spaced_headings(line: str) -> Sequence[str]:
    return _fields(re.sub(r" (?=[(\[])", "", " ".join(line.lstrip("#% ").split())), " ")


def _single_spaced(text: str, *, joins_dates: bool) -> str:
    spaced = (
        pl.Series([text]).str.replace_all(r"[ \t]{2,}|\t", " ").str.replace_all(r"(?m)^ | $| ([(\[])", "$1")
    )
    if joins_dates:
        spaced = spaced.str.replace_all(r"(\d[-/.]\w+[-/.]\d+) (\d\d?:\d\d)", "${1}T${2}")
    return str(spaced.item())


def _refuse_missing_cells(rows: pl.DataFrame, width: int) -> None:
    short = rows.filter(pl.col(str(width - 1)).is_null() & pl.col("0").str.contains(r"\d"))
    if short.height:
        raise FileError(
            f"The row has fewer than the header's {width} cells, and spaces do not show which is missing.",
            short["line"][0],
        )


def _rows(text: str, header_line: int, separator: str, width: int) -> pl.DataFrame:
    if text.count("\n") * width > MAX_CELLS:
        raise FileError(f"It has more than the limit of {MAX_CELLS // 10**6} million cells. Export less.")
    quoted = '"' in text and any(f'{before}"' in text for before in ("\n", separator))
    try:
        rows = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            skip_lines=header_line,
            schema={str(number): pl.String for number in range(width + 1)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.PolarsError:
        odd = next((n for n, line in enumerate(text.split("\n"), 1) if line.count('"') % 2), None)
        raise FileError("A quotation mark is not closed, or stands inside a cell.", odd) from None
    rows = rows.with_row_index("line", header_line + 1)
    overlong = rows.filter(pl.col(str(width)).str.strip_chars() != "")
    if overlong.height:
        raise FileError(_TOO_MANY_CELLS.format(width), overlong["line"][0])
    return rows


def _refuse_cut_off_end(text: str, separator: str, *, may_be_short: bool) -> None:
    """What is missing from the newest row may be the very thing that would block a move."""
    lines = text[-TAIL_CHARACTERS:].rstrip("\n ").rsplit("\n", 5)[-5:]
    *earlier, last = [fields for line in lines if (fields := _fields(line, separator))] or [[]]
    if not earlier or not _TIME_OR_TAG.fullmatch(last[0].strip()):
        return  # a footer
    short = not may_be_short and len(last) < min(map(len, earlier))
    whole_part = re.match(r"[-+]?\d*", earlier[-1][-1])
    shortened = last[-1] and whole_part and whole_part[0][:-1].startswith(last[-1])
    if short or (shortened and not text.endswith("\n")):
        raise FileError(
            "The last row looks cut off. Export the file again or delete the row. If the row is whole,"
            " give it every separator and end it with a line break.",
            text.rstrip("\n").count("\n") + 1,
        )


def _workbook(content: bytes, headings: Headings, options: FileOptions) -> Table:
    found = ((name, _sheet(cells, headings, options)) for name, cells in sheets(content, options.sheet))
    tables = {name: table for name, table in found if table}
    most = max((table.layout.recognised for table in tables.values()), default=0)
    likeliest = [name for name, table in tables.items() if table.layout.recognised == most]
    if len(likeliest) > 1:
        raise FileError(f"The sheets {', '.join(likeliest)} each hold readings. Choose one with --sheet.")
    if not likeliest:
        raise FileError(_NO_HEADER)
    return tables[likeliest[0]]


def _sheet(cells: pl.DataFrame, headings: Headings, options: FileOptions) -> Table | None:
    top = [options.header] if options.header else cells.head(MAX_LINES_ABOVE_HEADER).rows()
    first_line = 0 if options.header else 1
    found = _best((n, "", headings.layout([c or "" for c in row])) for n, row in enumerate(top, first_line))
    if found is None or cells.width < len(found[2].headings):
        return None
    return Table(found[2], cells.with_row_index("line", 1).slice(found[0]), bool(options.header))
