"""How facts lie in the SQLite file, and how each is chained to the one before."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from console.records.facts import BODIES, DryRun, Fact
from profiles.errors import InputError

FILE_NAME = "journal.sqlite"
FORMAT = 2  # format 1 had no anchor and no compression, and is read as it is
APPLICATION_ID = 0x706C6774  # "plgt"
PAGE_BYTES = 1024  # a snapshot spills over several of these, and so leaves little of any one empty
PAGES_IN_LOG = 400  # after which the log is moved into the file
GENESIS = "0" * 64

TABLES = (
    # AUTOINCREMENT remembers the last number given out, so a deleted last fact leaves a gap too.
    """CREATE TABLE facts (
        number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, author TEXT NOT NULL, role TEXT,
        wall_time TEXT NOT NULL, plant_s REAL NOT NULL, proposal INTEGER, synthetic INTEGER NOT NULL,
        key TEXT, rests_on TEXT NOT NULL, summary TEXT NOT NULL, data TEXT NOT NULL, hash TEXT NOT NULL)""",
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, text TEXT NOT NULL)",  # or bytes, if it is packed
)

SCHEMA = (
    *TABLES,
    "CREATE INDEX facts_by_kind ON facts (kind)",
    "CREATE INDEX facts_by_proposal ON facts (proposal) WHERE proposal IS NOT NULL",
    "CREATE INDEX facts_by_key ON facts (key) WHERE key IS NOT NULL",
    *(
        f"CREATE TRIGGER no_{verb}_of_{table} BEFORE {verb} ON {table} "
        "BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END"
        for table in ("facts", "blobs")
        for verb in ("update", "delete")
    ),
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


class Row(NamedTuple):
    """A fact as stored. Its hash covers all of these."""

    number: int
    kind: str
    author: str
    role: str | None
    wall_time: str
    plant_s: float
    proposal: int | None
    synthetic: int
    key: str | None  # what it can be looked up by
    rests_on: str  # digests of blobs
    summary: str
    data: str

    @classmethod
    def read(cls, fields: Sequence[Any]) -> "Row":
        """Data that cannot be unpacked stays as it is, and so fits no hash."""
        row = cls._make(fields)
        if isinstance(fields[-1], bytes):
            with suppress(zlib.error, UnicodeDecodeError):
                return row._replace(data=zlib.decompress(fields[-1]).decode())
        return row

    def stored(self) -> tuple[object, ...]:
        """Dry runs can outnumber all other facts, and no query looks inside them, so they are compressed."""
        return (*self[:-1], zlib.compress(self.data.encode(), 9)) if self.kind == DryRun.kind else self


COLUMNS = ", ".join(Row._fields)
INSERT = f"INSERT INTO facts VALUES (?{', ?' * len(Row._fields)})"
_encode = json.JSONEncoder(separators=(",", ":")).encode


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def link(previous: str, row: Row) -> str:
    return digest(previous + _encode(row))


def is_linked(previous: object, row: Row, stored: object) -> bool:
    """For values as a damaged file may give them."""
    return isinstance(previous, str) and bytes not in map(type, row) and link(previous, row) == stored


def to_row(fact: Fact, key: str | None) -> Row:
    return Row(
        fact.number,
        fact.body.kind,
        fact.author,
        fact.role,
        fact.wall_time,
        fact.plant_s + 0.0,  # SQLite gives back a float, and no negative zero
        fact.proposal,
        int(fact.synthetic),
        key,
        " ".join(fact.body.rests_on()),
        fact.summary,
        fact.body.model_dump_json(),
    )


def to_fact(row: Row) -> Fact:
    if row.kind not in BODIES:
        raise InputError(
            f"Fact {row.number} is of a kind that this plantgate does not know, {row.kind!r:.40}. "
            "Upgrade plantgate, or run `plantgate journal verify`."
        )
    try:
        body = BODIES[row.kind].model_validate_json(row.data)
    except ValueError:
        raise InputError(f"Fact {row.number} cannot be read. Run `plantgate journal verify`.") from None
    return Fact(
        row.number,
        row.author,
        row.role,  # type: ignore[arg-type]  # only a Role is ever stored
        row.wall_time,
        row.plant_s,
        row.proposal,
        bool(row.synthetic),
        row.summary,
        body,
    )
