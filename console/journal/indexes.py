"""The keys under which facts are looked up, and the indexes that keep a search quick."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from itertools import chain

_PROPOSERS_REASON = (
    "CASE WHEN kind = 'proposed' AND json_valid(data)"
    " THEN ' ' || coalesce(json_extract(data, '$.record.reason'), '') ELSE '' END"
)
SEARCHED = f"summary || ' ' || author || ' ' || kind || {_PROPOSERS_REASON}"
NARROWED, MATCHING = "text_index CROSS JOIN facts ON number = text_index.rowid", "text_index MATCH ?"
# A word of one or two letters that starts more trigrams than this is common enough to find without help.
MAX_COMPLETIONS = 8

_DEFINITIONS = {
    "facts_by_author": ("CREATE INDEX facts_by_author ON facts (author)",),
    "facts_by_time": ("CREATE INDEX facts_by_time ON facts (plant_s)",),
    "facts_by_wall_time": ("CREATE INDEX facts_by_wall_time ON facts (wall_time)",),
    "text_index": (
        "CREATE VIRTUAL TABLE text_index USING fts5"
        "(text, content = '', detail = none, columnsize = 0, tokenize = trigram)",
        # The padding makes every letter the start of a trigram.
        f"INSERT INTO text_index (rowid, text) SELECT number, {SEARCHED} || '  ' FROM facts",
    ),
    "text_terms": ("CREATE VIRTUAL TABLE text_terms USING fts5vocab(text_index, instance)",),
}
# Release 0.2.0 builds these, without proposers' reasons, and adds nothing to `text_index`.
_OUTDATED = ("trigram_list", "trigrams")


def missing(connection: sqlite3.Connection) -> list[str]:
    """The statements that would build what is not there."""
    present = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    dropped = (*_OUTDATED, "text_terms", "text_index") if present.intersection(_OUTDATED) else ()
    building = (build for name, build in _DEFINITIONS.items() if name in dropped or name not in present)
    return [*(f"DROP TABLE IF EXISTS {name}" for name in dropped), *chain.from_iterable(building)]


def add_facts_from(connection: sqlite3.Connection, number: int) -> None:
    connection.execute(f"{_DEFINITIONS['text_index'][-1]} WHERE number >= ?", (number,))


def narrowing(connection: sqlite3.Connection, words: Sequence[str], kinds: Sequence[str]) -> str:
    """A query on `text_index` that every fact with all these words, and one of these kinds, matches.

    It is empty if the index cannot help.
    """
    parts = [part for word in words if (part := _containing(word) or _completing(connection, word))]
    by_kind = [_containing(kind) for kind in kinds]
    if parts and by_kind and all(by_kind):
        parts.append(" OR ".join(by_kind))
    return " AND ".join(f"({part})" for part in parts)


def _containing(word: str) -> str:
    """Trigrams that cover the word. Those between them would cost more to look up than they rule out."""
    starts = {*range(0, len(word) - 2, 3), len(word) - 3} if len(word) >= 3 and "\0" not in word else ()
    return _joined(" AND ", (word[start : start + 3] for start in sorted(starts)))


def _completing(connection: sqlite3.Connection, word: str) -> str:
    """For a word too short to hold a trigram: those in the journal that start with it."""
    if not (word.isascii() and word.isprintable()):
        return ""
    start, found = word.lower(), list[str]()
    while len(found) <= MAX_COMPLETIONS:
        least = f"{found[-1]}\1" if found else start
        row = connection.execute("SELECT term FROM text_terms WHERE term >= ? LIMIT 1", (least,)).fetchone()
        if row is None or not row[0].startswith(start):
            return _joined(" OR ", found or [start.ljust(3)])
        found.append(row[0])
    return ""


def _joined(operator: str, trigrams: Iterable[str]) -> str:
    return operator.join('"' + trigram.replace('"', '""') + '"' for trigram in trigrams)


def proposal_key(author: str, proposal_id: str) -> str:
    """Each proposer has ids of its own."""
    return json.dumps(["id", author, proposal_id])


def repeat_key(first: int) -> str:
    return f"repeat of {first}"
