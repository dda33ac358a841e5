"""Finds the facts that can still matter, without folding the rest. It may find too many, never too few."""

import json
from collections.abc import Iterable

from console.journal.proposal_state import FINISHING, LEAVING_WORK
from console.journal.retention import RETAINED, Retained, recent_since_s
from console.journal.state import MAX_RECENT_PROPOSALS
from console.journal.store import Journal
from console.records.facts import BODIES, Body

_RECENT = "WITH recent AS (SELECT number, kind, role, proposal FROM facts WHERE plant_s >= :since_s)"

_LEAPS = """
    SELECT plant_s, json_extract(data, '$.unproved_s') AS unproved_s FROM facts
    WHERE kind = 'station_started' AND unproved_s > 0 ORDER BY number DESC"""

_FIRSTS = """
    SELECT json_extract(data, '$.first') FROM facts
    WHERE proposal IN (SELECT value FROM json_each(?)) AND +kind = 'repeated'"""


def _of_kind(bodies: Iterable[type[Body]]) -> str:
    return f"kind IN ({', '.join(repr(body.kind) for body in bodies)})"


def _numbers_of(row: Retained) -> str:
    tests = [_of_kind(row.bodies)]
    tests += [f"role = '{row.role}'"] if row.role else []
    tests += [f"json_extract(data, '$.{row.only_with}') != 0"] if row.only_with else []
    where = " AND ".join(tests)
    if row.span != "latest":
        return f"SELECT number FROM {'recent' if row.span == 'recent' else 'facts'} WHERE {where}"
    if row.by_each:
        name = "iif(typeof(part.key) = 'text', part.key, part.value)"
        parts = f"json_each(data, '$.{row.by_each}') AS part"
        return f"SELECT max(number) FROM facts, {parts} WHERE {where} GROUP BY kind, {name}"
    subject = "".join(f", json_extract(data, '$.{field}')" for field in row.by)
    return f"SELECT max(number) FROM facts WHERE {where} GROUP BY kind{subject}"


_FACTS = (
    *map(_numbers_of, RETAINED),
    "SELECT max(number) FROM facts",  # the head, which gives the time
)
# Whether a proposal still matters is for its fold to say. These pass over those that certainly do not.
_PROPOSALS = (
    f"""SELECT number FROM facts WHERE kind = 'proposed'
        EXCEPT SELECT proposal FROM facts WHERE {_of_kind(FINISHING)}""",
    *(f"SELECT proposal FROM facts WHERE kind = '{body.kind}' AND {test}" for body, test in LEAVING_WORK),
    f"SELECT DISTINCT proposal FROM recent WHERE proposal ORDER BY 1 DESC LIMIT {MAX_RECENT_PROPOSALS}",
)
# A fact of an unknown kind must stop the fold.
_UNKNOWN = "SELECT number FROM facts WHERE kind NOT IN (SELECT value FROM json_each(?)) LIMIT 1"


def survey(journal: Journal, memory_s: float) -> tuple[list[int], list[int]]:
    """The proposals, and the other facts, from which the state can be folded."""
    now_s = journal.value("SELECT plant_s FROM facts ORDER BY number DESC LIMIT 1") or 0.0
    values = {"now_s": now_s, "since_s": recent_since_s(now_s, memory_s, journal.rows(_LEAPS))}
    retained = f"SELECT number, proposal FROM facts WHERE number IN ({_union(_FACTS)})"
    found = journal.rows(f"{_RECENT} {retained} UNION ALL SELECT 0, * FROM ({_union(_PROPOSALS)})", **values)
    proposals = {proposal for _, proposal in found if proposal}
    proposals |= {first for (first,) in journal.rows(_FIRSTS, json.dumps(list(proposals)))}
    others = {number for number, proposal in found if number and not proposal}
    others |= {number for (number,) in journal.rows(_UNKNOWN, json.dumps(list(BODIES)))}
    return sorted(proposals), sorted(others)


def _union(queries: Iterable[str]) -> str:
    return " UNION ".join(f"SELECT * FROM ({query})" for query in queries)
