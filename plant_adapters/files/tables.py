"""Finds the table in a text file or a workbook, and gives its cells as text."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from plant_adapters.files.headings import Headings, Layout
from plant_adapters.files.options import FileError, FileOptions
from profiles.errors import nearest

MAX_FILE_BYTES = 1_000_000_000
MAX_LINES_ABOVE_HEADER = 200
MAX_COLUMNS = 200_000
MAX_CELLS = 200_000_000
TAIL_CHARACTERS = 2_000_000
SEPARATORS = ",;\t|"
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_TIME_OR_TAG = re.compile(r"(?=.*\d)\S+( +[\d:.]+.*)?")
_ERROR_TYPE = re.compile(rb""" t=["']e["']""")
_NO_HEADER = (
    "No row names the profile's tags, or has the columns time, tag and value. If the headings differ from"
    " the tags, give --column TAG=HEADING. If there is no header, give --header time,TAG,…"
)


@dataclass(frozen=True)
class Table:
    """The rows below the header. Columns are named by their number, and `line` is the row's in the file."""

    layout: Layout
    rows: pl.DataFrame

    def column(self, number: int) -> pl.Series:
        return self.rows[str(number)]


def read_table(path: Path, headings: Headings, options: FileOptions) -> Table:
    try:
        with path.open("rb") as file:
            _check_size(path.stat().st_size)
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise FileError(f"Cannot read it: {error.strerror}.") from None
    _check_size(len(content))
    if path.suffix.casefold() in WORKBOOKS:
        return _workbook(content, headings, options)
    return _delimited(_decoded(content, options.encoding), headings, options)


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise FileError(f"It holds more than the limit of {MAX_FILE_BYTES // 10**6} MB. Export less.")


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


def _best(candidates: Iterable[tuple[int, str, Layout]]) -> tuple[int, str, Layout] | None:
    """The header with the most recognised columns. Export details above it may name a tag too."""
    best = None
    for candidate in candidates:
        if best and candidate[0] > best[0] and best[2].recognised > 1 and "time" in best[2].roles:
            break
        if candidate[2].recognised > (best[2].recognised if best else 0):
            best = candidate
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
    if options.header:
        separator = next((s for s in "\t;|," if sum(s in line for line in top) * 2 >= len(top) - 1), ",")
        found = (0, separator, headings.layout(options.header))
    elif best := _best(
        (number, separator, headings.layout(_fields(line, separator)))
        for number, line in enumerate(top, 1)
        for separator in SEPARATORS
    ):
        found = best
    else:
        raise FileError(f"{_NO_HEADER} It begins: {text.lstrip().partition(chr(10))[0]:.200}")
    header_line, separator, layout = found
    _refuse_cut_off_end(text, separator)
    return Table(layout, _rows(text, header_line, separator, len(layout.headings)))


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
        raise FileError(
            f"The row has more than the header's {width} cells. A decimal comma needs quotes, or"
            " semicolons between cells.",
            overlong["line"][0],
        )
    return rows


def _refuse_cut_off_end(text: str, separator: str) -> None:
    """What is missing from the newest row may be the very thing that would block a move."""
    lines = text[-TAIL_CHARACTERS:].rstrip("\n ").rsplit("\n", 5)[-5:]
    *earlier, last = [fields for line in lines if (fields := _fields(line, separator))] or [[]]
    if not earlier or not _TIME_OR_TAG.fullmatch(last[0].strip()):
        return  # a footer
    short = len(last) < min(map(len, earlier))
    whole_part = re.match(r"[-+]?\d*", earlier[-1][-1])
    shortened = last[-1] and whole_part and whole_part[0][:-1].startswith(last[-1])
    if short or (shortened and not text.endswith("\n")):
        raise FileError(
            "The last row looks cut off. Export the file again or delete the row. If the row is whole,"
            " give it every separator and end it with a line break.",
            text.rstrip("\n").count("\n") + 1,
        )


def _workbook(content: bytes, headings: Headings, options: FileOptions) -> Table:
    import fastexcel

    tables: dict[str, Table] = {}
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            content = _with_errors_as_text(content)
        book = fastexcel.read_excel(content)
        if options.sheet and options.sheet not in book.sheet_names:
            raise FileError(f"It has no sheet '{options.sheet}'.{nearest(options.sheet, book.sheet_names)}")
        for name in [options.sheet] if options.sheet else book.sheet_names:
            cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            if table := _sheet(cells, headings, options):
                tables[name] = table
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise FileError("It is not a readable workbook. Save it again, or as CSV.") from None
    most = max((table.layout.recognised for table in tables.values()), default=0)
    likeliest = [name for name, table in tables.items() if table.layout.recognised == most]
    if len(likeliest) > 1:
        raise FileError(f"The sheets {', '.join(likeliest)} each hold readings. Choose one with --sheet.")
    if not likeliest:
        raise FileError(_NO_HEADER)
    return tables[likeliest[0]]


def _with_errors_as_text(content: bytes) -> bytes:
    """The zipped workbook, with cells such as #N/A retyped as text, so that they are bad samples.

    fastexcel gives an error cell as empty, which would leave the last good value standing. It tells the
    two apart only through pyarrow, which is too large to install for this alone.
    """
    retyped = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(retyped, "w") as copy:
        _check_size(sum(member.file_size for member in source.infolist()))
        for name in source.namelist():
            part = source.read(name)
            copy.writestr(name, _ERROR_TYPE.sub(b' t="str"', part) if "worksheets/" in name else part)
    return retyped.getvalue()


def _sheet(cells: pl.DataFrame, headings: Headings, options: FileOptions) -> Table | None:
    top = [options.header] if options.header else cells.head(MAX_LINES_ABOVE_HEADER).rows()
    first_line = 0 if options.header else 1
    found = _best((n, "", headings.layout([c or "" for c in row])) for n, row in enumerate(top, first_line))
    if found is None or cells.width < len(found[2].headings):
        return None
    cells.columns = [str(number) for number in range(cells.width)]
    return Table(found[2], cells.with_row_index("line", 1).slice(found[0]))
