"""Builds a long, valid journal in seconds: a station writes one round of facts, and the rest are copies."""

import re

from console.journal import anchor, checkpoint, indexes, layout
from console.journal.database import with_logs
from console.journal.indexes import proposal_key
from console.journal.layout import COLUMNS, Row
from console.journal.state import RECENT_S
from console.journal.store import Journal
from tests.console.station.rig import OPERATOR, Rig, example, routine, tank_model

SECONDS_PER_ROUND = 300.0


async def one_round(rig):
    await rig.do("decline", await rig.propose(routine(41)))
    await rig.do("withdraw", await rig.propose(example("too-big"), OPERATOR))


async def fill(data, size):
    """About that many facts, which lead up to plant time zero. It leaves no checkpoint."""
    async with (rig := await Rig(data, tank_model()).open()).station as station:
        await rig.run(15)
        start = station.head
        await one_round(rig)
    with Journal.open(data, durable=False) as journal:
        pattern = [
            Row._make(row) for row in journal.rows(f"SELECT {COLUMNS} FROM facts WHERE number > ?", start)
        ]
        last_hash = journal.value("SELECT hash FROM facts ORDER BY number DESC LIMIT 1")
        journal.rows("PRAGMA journal_mode = OFF")
        journal.rows("PRAGMA cache_size = -200000")
        with journal.transaction():
            insert = f"INSERT INTO facts VALUES (?{', ?' * len(Row._fields)})"
            journal.connection.executemany(
                insert, _chained(last_hash, _copies(pattern, size // len(pattern)))
            )
            indexes.add_facts_from(journal.connection, pattern[-1].number + 1)
        journal.rows("PRAGMA journal_mode = WAL")
        for path in with_logs(data / anchor.FILE_NAME):
            path.unlink(missing_ok=True)
        needed = checkpoint.Checkpoint.of(checkpoint.fold(journal, RECENT_S), journal).numbers(journal)
        anchor.Anchor.create(data, journal, journal.head, needed)
    (data / checkpoint.FILE_NAME).unlink()


def _copies(pattern, rounds):
    for count in range(1, rounds + 1):
        shift, plant_s = count * len(pattern), (count - rounds) * SECONDS_PER_ROUND
        for number, kind, author, role, wall, _, proposal, synthetic, _, rests_on, summary, data in pattern:
            key = proposal_key(author, str(number + shift)) if number == proposal else None
            if kind == "receipt":
                data = re.sub(r'"until_s":[^,}]+', f'"until_s":{plant_s}', data)
            where = (plant_s, proposal + shift, synthetic, key)
            yield (number + shift, kind, author, role, wall, *where, rests_on, summary, data)


def _chained(previous, rows):
    for row in rows:
        previous = layout.link(previous, row)
        yield (*row, previous)
