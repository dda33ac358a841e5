"""Writes a journal's facts for other programs."""

import json
from typing import TextIO

from console.engineering.spreadsheets import write_csv
from console.journal.store import Journal
from console.records.views import FactView

HEADINGS = tuple(FactView.model_fields)


def export_json_lines(journal: Journal, after: int, file: TextIO) -> None:
    """Each fact as the API gives it. ASCII alone, so that nothing in it can act on a terminal."""
    for fact in journal.scan(after):
        file.write(json.dumps(fact.view().model_dump(mode="json")) + "\n")


def export_csv(journal: Journal, after: int, file: TextIO) -> None:
    """A fact's `data` is one cell of JSON."""
    views = (fact.view() for fact in journal.scan(after))
    rows = ([json.dumps(value) if name == "data" else value for name, value in view] for view in views)
    write_csv(file, HEADINGS, rows)
