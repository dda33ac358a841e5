"""Reads a file of proposals: one JSON object, an array of them, or JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from console.records.parsing import MAX_RECORD_CHARACTERS, parse_json
from profiles.documents import read_text
from profiles.errors import InputError

MAX_FILE_BYTES = 100_000_000
MAX_LINES = 3_000_000
MAX_PROPOSALS = 100_000
MAX_BROKEN = 1000
USUAL_RECORD_CHARACTERS = 4096

_REMARK = re.compile(r"\s*(//|#|```|$)")
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*+")
_NEXT_OBJECT = re.compile(r"\n[ \t]*+\{")
_DECODER = json.JSONDecoder(parse_int=str)
_ID = re.compile(r'"id"\s*:\s*"([^"\\]{1,128})"')


class ProposalEntry(NamedTuple):
    name: str  # its id if it is broken and has one, or else its place in the file
    raw: object = None
    problem: str | None = None  # why it is not JSON


def read_proposals(path: Path) -> list[ProposalEntry]:
    """A record that is not JSON is an entry too, so that it spoils no other."""
    text = read_text(path, MAX_FILE_BYTES)
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has more than the limit of {MAX_LINES} lines. Split it.")
    entries, broken = [], 0
    for entry in islice(_entries(text), MAX_PROPOSALS + 1):
        entries.append(entry)
        if (broken := broken + bool(entry.problem)) > MAX_BROKEN:
            raise InputError(f"{path} has over {MAX_BROKEN} records that are not JSON. {entry.problem}")
    if len(entries) > MAX_PROPOSALS:
        raise InputError(f"{path} holds more than the limit of {MAX_PROPOSALS} proposals. Split it.")
    if not entries:
        raise InputError(f"{path} holds no proposals.")
    if all(entry.problem for entry in entries):
        raise InputError(
            f"{path}: {entries[0].problem} Give one JSON object, an array, or one object a line."
        )
    return entries


def _entries(text: str) -> Iterator[ProposalEntry]:
    text = "\n".join("" if _REMARK.match(line) else line for line in text.split("\n"))
    try:
        whole = parse_json(text, MAX_FILE_BYTES)
    except ValueError:
        yield from _one_after_another(text)
    else:
        items = whole if isinstance(whole, list) else [whole]
        yield from (ProposalEntry(f"proposal {number}", item) for number, item in enumerate(items, 1))


def _one_after_another(text: str) -> Iterator[ProposalEntry]:
    """A broken record runs up to the next line that opens an object."""
    start = end = lines_above = 0
    while (between := _BETWEEN_RECORDS.match(text, end)) and between.end() < len(text):
        lines_above += text.count("\n", start, between.end())
        start = between.end()
        if length := _length_of_value(text, start):
            end = start + length
        else:
            following = _NEXT_OBJECT.search(text, start)
            end = following.start() if following else len(text)
        yield _entry(text[start:end], lines_above)


def _length_of_value(text: str, start: int) -> int:
    """0 if no JSON starts here. The decoder gets a piece, since each error costs it all that lies above."""
    for size in (USUAL_RECORD_CHARACTERS, MAX_RECORD_CHARACTERS):
        with suppress(ValueError, RecursionError):
            return _DECODER.raw_decode(text[start : start + size])[1]
    return 0


def _entry(text: str, lines_above: int) -> ProposalEntry:
    place = f"line {lines_above + 1}"
    try:
        return ProposalEntry(place, parse_json(text.rstrip()))
    except ValueError as error:
        problem = re.sub(r"\(line (\d+),", lambda found: f"(line {int(found[1]) + lines_above},", str(error))
        named = _ID.search(text)
        return ProposalEntry(named[1] if named else place, problem=problem)
