"""Turns the words of a search into SQL. A word is text, and may also be a fact's number or a clock time."""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta, tzinfo

from console.journal import indexes

Condition = tuple[str, Sequence[object]]  # a condition on `facts`, and its parameters

_NUMBER = re.compile(r"#([0-9]{1,15})")
_CLOCK = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?")
_IN_SPANS = (
    "SELECT number FROM json_each(?) AS span CROSS JOIN facts"
    " ON wall_time >= json_extract(span.value, '$[0]') AND wall_time < json_extract(span.value, '$[1]')"
)


def words_of(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text).split()


def is_only_text(word: str) -> bool:
    return not (_NUMBER.fullmatch(word) or _CLOCK.fullmatch(word))


def condition_for(connection: sqlite3.Connection, word: str, zone: tzinfo | None) -> Condition:
    """A clock time is in that zone, or else in this machine's."""
    if number := _NUMBER.fullmatch(word):
        own = "SELECT ? UNION SELECT number FROM facts WHERE proposal = ?"
        # "#2" is not a part of "#29".
        naming = f"{indexes.SEARCHED} GLOB ?", [f"*{word}[^0-9]*"]
        return _either(connection, (own, [int(number[1])] * 2), word, naming)
    if clock := _CLOCK.fullmatch(word):
        start = time(int(clock[1]), int(clock[2]), int(clock[3] or 0))
        spans = list(_daily_spans(connection, start, timedelta(seconds=1 if clock[3] else 60), zone))
        return _either(connection, (_IN_SPANS, [json.dumps(spans)]), word, _holding(word))
    return _holding(word)


def _either(connection: sqlite3.Connection, numbers: Condition, word: str, holding: Condition) -> Condition:
    """Those facts, and the ones whose text holds the word."""
    mentions = f"SELECT number FROM {indexes.NARROWED} WHERE {indexes.MATCHING} AND {holding[0]}"
    narrowing = indexes.narrowing(connection, [word], ())
    if not narrowing:
        return f"(number IN ({numbers[0]}) OR {holding[0]})", [*numbers[1], *holding[1]]
    return f"number IN ({numbers[0]} UNION {mentions})", [*numbers[1], narrowing, *holding[1]]


def _holding(word: str) -> Condition:
    """In either case. LIKE is the quicker, but knows the cases of ASCII letters only."""
    if word.isascii():
        escaped = word.translate({ord(special): "\\" + special for special in "\\%_"})
        return f"{indexes.SEARCHED} LIKE ? ESCAPE '\\'", [f"%{escaped}%"]
    return f"{indexes.SEARCHED} GLOB ?", [f"*{''.join(map(_in_any_case, word))}*"]


def _in_any_case(letter: str) -> str:
    proposals = {
        proposal
        for proposal in (letter, letter.lower(), letter.upper(), letter.casefold())
        if len(proposal) == 1
    }
    return f"[{''.join(sorted(proposals))}]" if len(proposals) > 1 or letter in "*?[" else letter


def _daily_spans(
    connection: sqlite3.Connection, start: time, length: timedelta, zone: tzinfo | None
) -> Iterator[tuple[str, ...]]:
    """In UTC as the journal writes it, for each day that has facts."""
    after, next_fact = "", "SELECT min(wall_time) FROM facts WHERE wall_time >= ?"
    while found := connection.execute(next_fact, (after,)).fetchone()[0]:
        day = datetime.fromisoformat(found).astimezone(zone).date()
        for fold in (0, 1):  # a clock that is put back shows some times twice
            begins = datetime.combine(day, start.replace(fold=fold), zone).astimezone(UTC)
            yield _stamp(begins), _stamp(begins + length)
        after = max(_stamp(datetime.combine(day + timedelta(1), time(), zone)), f"{found} ")


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S")
