"""Finds the facts that can still matter, without folding the rest. It may find too many, never too few."""

import json

from console.journal.state import MAX_RECENT_CASES
from console.journal.store import Journal
from console.records.facts import BODIES

_WRITE_OUTCOMES = "('confirmed', 'not_confirmed', 'settled')"

_PROPOSALS = {
    "never finished": """
        SELECT number FROM facts WHERE kind = 'proposed' EXCEPT SELECT proposal FROM facts WHERE kind IN
        ('refused', 'declined', 'withdrawn', 'expired', 'superseded', 'answered', 'ended', 'effect')""",
    "opened again, or failed": """
        SELECT proposal FROM facts WHERE kind IN ('step_offered', 'not_confirmed', 'settled')
        OR kind = 'effect' AND json_extract(data, '$.effect') = 'not_met'""",
    "to be undone": """
        SELECT proposal FROM facts WHERE kind = 'intent' AND json_extract(data, '$.undo_at_s') NOT NULL""",
    "watched": """
        SELECT proposal FROM facts
        WHERE kind = 'receipt' AND json_extract(data, '$.look_again.until_s') >= :now_s""",
    "recent": f"""
        SELECT DISTINCT proposal FROM recent WHERE proposal ORDER BY 1 DESC LIMIT {MAX_RECENT_CASES}""",
    "counted in a budget or in travel": f"""
        SELECT proposal FROM recent
        WHERE kind = 'proposed' AND role = 'advisor' OR kind IN {_WRITE_OUTCOMES}""",
    "the last to move an actuator": f"""
        SELECT proposal FROM facts WHERE number IN (
            SELECT max(number) FROM facts, json_each(data, '$.positions') AS moved
            WHERE kind IN {_WRITE_OUTCOMES} GROUP BY moved.key)""",
}

_OTHERS = {
    "rare": """
        SELECT number FROM facts WHERE kind IN ('station_started', 'profile_activated', 'account_changed',
        'journal_recovered', 'bands_widened')""",
    "counted in a budget or in travel": """
        SELECT number FROM recent WHERE kind IN ('dry_run', 'outside_change')""",
    "the last about a tag, hazard or actuator": """
        SELECT max(number) FROM facts
        WHERE kind IN ('flagged', 'unflagged', 'hazard_changed', 'outside_change', 'doubted', 'doubt_ended',
        'off_normal', 'back_to_normal', 'tripped', 'trip_reset', 'limit_crossed', 'limit_regained',
        'link_lost', 'link_restored', 'acknowledged', 'target_changed', 'target_ended')
        GROUP BY kind, json_extract(data, '$.tag', '$.hazard', '$.actuator', '$.doubt', '$.limit', '$.target')
        UNION SELECT max(number) FROM facts, json_each(data, '$.tags') AS tag
        WHERE kind IN ('instrument_failed', 'instrument_restored') GROUP BY kind, tag.value""",
    "of an unknown kind, which must stop the fold": """
        SELECT number FROM facts WHERE kind NOT IN (SELECT value FROM json_each(:kinds)) LIMIT 1""",
    "the head, which gives the time": "SELECT max(number) FROM facts",
}

_LEAPS = """
    SELECT plant_s, json_extract(data, '$.unproved_s') AS unproved_s FROM facts
    WHERE kind = 'station_started' AND unproved_s > 0 ORDER BY number DESC"""

_FIRSTS = """
    SELECT json_extract(data, '$.first') FROM facts
    WHERE proposal IN (SELECT value FROM json_each(?)) AND +kind = 'repeated'"""


def survey(journal: Journal, memory_s: float) -> tuple[list[int], list[int]]:
    """The proposals, and the other facts, from which the state can be folded."""
    now_s = journal.value("SELECT plant_s FROM facts ORDER BY number DESC LIMIT 1") or 0.0
    since_s = now_s - memory_s
    for start_s, unproved_s in journal.rows(_LEAPS):
        since_s -= unproved_s if start_s >= since_s else 0.0
    values = {"now_s": now_s, "since_s": since_s, "kinds": json.dumps(list(BODIES))}

    def numbers(queries: dict[str, str]) -> list[int]:
        union = " UNION ".join(f"SELECT * FROM ({query})" for query in queries.values())
        recent = "SELECT number, kind, role, proposal FROM facts WHERE plant_s >= :since_s"
        return [n for (n,) in journal.rows(f"WITH recent AS ({recent}) {union}", **values) if n]

    proposals = numbers(_PROPOSALS)
    firsts = (first for (first,) in journal.rows(_FIRSTS, json.dumps(proposals)))
    return sorted({*proposals, *firsts}), numbers(_OTHERS)
