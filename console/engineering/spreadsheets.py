"""CSV that a spreadsheet opens as data: nobody's text becomes a formula."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

from console.records.text import spreadsheet_text


def write_csv(file: TextIO, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Text is always quoted, so that a spreadsheet that splits on another separator keeps it in one cell.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(headings)
    writer.writerows(
        [spreadsheet_text(value) if isinstance(value, str) else value for value in row] for row in rows
    )
