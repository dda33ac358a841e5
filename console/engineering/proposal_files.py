"""Reads a file of proposals: one JSON object, an array of them, or JSON Lines."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from console.records.parsing import parse_json
from profiles.documents import read_text
from profiles.errors import InputError

MAX_FILE_BYTES = 100_000_000
MAX_LINES = 3_000_000
MAX_PROPOSALS = 100_000

_REMARK = re.compile(r"\s*(//|#|```|$)")
_ID = re.compile(r'"id"\s*:\s*"([^"\\]{1,128})"')


class Entry(NamedTuple):
    name: str  # its id if it is broken and has one, or else its place in the file
    raw: object = None
    problem: str | None = None  # why it is not JSON


def read_proposals(path: Path) -> list[Entry]:
    """A record that is not JSON is an entry too, so that it spoils no other."""
    text = read_text(path, MAX_FILE_BYTES)
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has more than the limit of {MAX_LINES} lines. Split it.")
    entries = list(islice(_entries(text), MAX_PROPOSALS + 1))
    if len(entries) > MAX_PROPOSALS:
        raise InputError(f"{path} holds more than the limit of {MAX_PROPOSALS} proposals. Split it.")
    if not entries:
        raise InputError(f"{path} holds no proposals.")
    if all(entry.problem for entry in entries):
        raise InputError(
            f"{path}: {entries[0].problem} Give one JSON object, an array, or one object a line."
        )
    return entries


def _entries(text: str) -> Iterator[Entry]:
    lines = ["" if _REMARK.match(line) else line for line in text.split("\n")]
    try:
        whole = parse_json("\n".join(lines), MAX_FILE_BYTES)
    except ValueError:
        yield from _pieces(lines)
    else:
        items = whole if isinstance(whole, list) else [whole]
        yield from (Entry(f"proposal {number}", item) for number, item in enumerate(items, 1))


def _pieces(lines: list[str]) -> Iterator[Entry]:
    """Records one after another, each on a line or laid out over several."""
    first = 0
    while first < len(lines):
        end = first + 1
        if lines[first].strip() not in ("", "[", "]"):
            entry = _entry(lines[first], first)
            if entry.problem and lines[first].lstrip().startswith("{"):
                end = _end_of_record(lines, first)
                entry = _entry("\n".join(lines[first:end]), first)
            yield entry
        first = end


def _end_of_record(lines: list[str], first: int) -> int:
    """A brace that is indented no deeper than the record's own closes it, or opens the next."""
    margin = lines[first].index("{")
    for number in range(first + 1, len(lines)):
        start = lines[number][: margin + 1].lstrip()[:1]
        if start in ("{", "}", "]"):
            return number + (start == "}")
    return len(lines)


def _entry(text: str, lines_above: int) -> Entry:
    place = f"line {lines_above + 1}"
    try:
        return Entry(place, parse_json(text.rstrip().removesuffix(",")))
    except ValueError as error:
        problem = re.sub(r"\(line (\d+),", lambda found: f"(line {int(found[1]) + lines_above},", str(error))
        named = _ID.search(text)
        return Entry(named[1] if named else place, problem=problem)
