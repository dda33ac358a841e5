"""A workbook's sheets, with their cells as the text that a CSV of them would hold."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError, iterparse

import polars as pl

from plant_adapters.files.options import FileError
from profiles.errors import nearest

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 100_000_000
ERROR_CELL = "#ERROR"


def sheets(content: bytes, wanted: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    import fastexcel

    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _check_size(archive)
        book = fastexcel.read_excel(content)
        if wanted and wanted not in book.sheet_names:
            raise FileError(f"It has no sheet '{wanted}'.{nearest(wanted, book.sheet_names)}")
        for name in [wanted] if wanted else book.sheet_names:
            yield name, _cells(book, name)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ParseError,
        RuntimeError,
        ValueError,
    ):
        raise FileError("It is not a readable workbook. Save it again, or as CSV.") from None


def _check_size(archive: zipfile.ZipFile) -> None:
    """fastexcel holds every cell up to a sheet's last, so one stray entry far away would end the process."""
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise FileError(f"It unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**6} MB. Export less.")
    for name in archive.namelist():
        if not (name.startswith("xl/worksheets/") and name.endswith(".xml")):
            continue
        with archive.open(name) as sheet:
            top = (element for _, element in islice(iterparse(sheet, ["start"]), 10))
            last = next((e.get("ref", "") for e in top if e.tag.endswith("dimension")), "").rpartition(":")[2]
        letters = last.rstrip("0123456789")
        columns = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[:3][::-1]))
        if columns * int(last[len(letters) :] or 0) > MAX_SHEET_CELLS:
            raise FileError(
                f"A sheet reaches to cell {last:.20}, which is over the limit of {MAX_SHEET_CELLS // 10**6}"
                " million cells. Delete its stray rows and columns, or save the readings as CSV."
            )


def _cells(book: Any, name: str) -> pl.DataFrame:
    """Read as text, numbers are rounded to nine decimals and error cells are empty. Both are put right."""
    batch, errors = book.load_sheet(
        name, header_row=None, skip_rows=0, dtypes="string"
    ).to_arrow_with_errors()
    exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    failed: dict[int, list[int]] = {}
    for error in errors.errors if errors else ():
        row, column = error.offset_position
        failed.setdefault(column, []).append(row)
    columns = []
    for number, (text, figures) in enumerate(zip(pl.DataFrame(batch), exact, strict=True)):
        is_rounded = (text.cast(pl.Float64, strict=False) != figures).fill_null(False)
        text = figures.cast(pl.String).zip_with(is_rounded, text) if is_rounded.any() else text
        columns.append(text.scatter(failed.get(number, []), ERROR_CELL).alias(str(number)))
    return pl.DataFrame(columns)
