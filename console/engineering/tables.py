"""Tables for people: Markdown that reads as plain text, and CSV in which nobody's text is a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from console.records.base import spreadsheet_text

MAX_PADDED_WIDTH = 40


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, padded: bool = True) -> str:
    cells = [[_cell(value) for value in row] for row in (headings, *rows)]
    widths = [min(MAX_PADDED_WIDTH, max(map(len, column))) * padded for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * max(3, width) for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def literal(text: object) -> str:
    """Someone's words, kept from acting as a link, an image or HTML."""
    return re.sub(r"(<(?=[A-Za-z/!])|\](?=[(\[])|`)", r"\\\1", " ".join(str(text).split()))


def _cell(value: object) -> str:
    return "" if value is None else " ".join(str(value).split()).replace("|", "\\|")


def write_csv(file: TextIO, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Text is always quoted, so that a spreadsheet that splits on another separator keeps it in one cell.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(headings)
    writer.writerows(
        [spreadsheet_text(value) if isinstance(value, str) else value for value in row] for row in rows
    )
