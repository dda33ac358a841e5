"""The station on a journal of a million facts, and its memory over a simulated week.

Run with `facts N` or `days N` for one part, at another size.
"""

import asyncio
import gc
import itertools
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil

from console.journal.keys import proposal_key
from console.journal.store import Journal
from console.journal.verifying import verify
from tests.benchmarks.timing import print_table, show_time
from tests.console.station.rig import OPERATOR, Rig, example, routine, tank_model

SECONDS_PER_ROUND = 300.0
SMALL = 2000  # enough to fill a page of anything, so that both sizes give answers of the same length
CALLS = 25


async def one_round(rig):
    await rig.do("decline", await rig.propose(routine(41)))
    await rig.do("withdraw", await rig.propose(example("too-big"), OPERATOR))


async def fill(data, size):
    """A station writes one round of facts, and the rest are copies that lead up to plant time zero."""
    async with (rig := await Rig(data, tank_model()).open()).station as station:
        await rig.run(15)
        start = station.head
        await one_round(rig)
    with Journal.open(data, durable=False) as journal:
        pattern = journal.facts(after=start)
        rounds, facts, keys = size // len(pattern), [], {}
        for count in range(1, rounds + 1):
            for fact in pattern:
                number, proposal = fact.number + count * len(pattern), fact.proposal + count * len(pattern)
                plant_s = (count - rounds) * SECONDS_PER_ROUND
                facts.append(
                    replace(fact, number=number, proposal=proposal, plant_s=plant_s, body=_at(fact, plant_s))
                )
                if number == proposal:
                    keys[number] = proposal_key(fact.author, str(number))
            if len(facts) > 5000 or count == rounds:
                journal.append(facts, keys)
                facts, keys = [], {}
    (data / "journal.checkpoint").unlink()


def _at(fact, plant_s):
    if fact.body.kind != "receipt":
        return fact.body
    look_again = fact.body.look_again.model_copy(update={"until_s": plant_s})
    return fact.body.model_copy(update={"look_again": look_again})


async def timed(call):
    began = time.perf_counter()
    await call()
    return time.perf_counter() - began


async def times_on(data, size):
    await fill(data, size)
    rig, ids = Rig(data, tank_model(), lockstep=False), itertools.count()
    times = {"start, rebuilding the checkpoint": await timed(rig.open)}
    await rig.station.close()
    times["start"] = await timed(rig.open)
    async with rig.station as station:
        await rig.run(15)
        calls = {
            "overview": lambda: station.overview(OPERATOR),
            "an old proposal": lambda: rig.view(3),
            "a page of facts": lambda: station.facts(OPERATOR, after=size // 2),
            "the latest facts of a kind": lambda: station.facts(
                OPERATOR, kinds=["declined"], newest_first=True
            ),
            "a search that finds a page": lambda: station.facts(OPERATOR, text="declined", newest_first=True),
            "a search that finds nothing": lambda: station.facts(OPERATOR, text="unheard-of"),
            "non-actions": lambda: station.non_actions(OPERATOR, limit=200),
            "propose": lambda: rig.propose(routine(41, id=f"new-{next(ids)}"), OPERATOR),
        }
        for name, call in calls.items():
            times[name] = min([await timed(call) for _ in range(3 if "nothing" in name else CALLS)])
    with Journal.open(data, read_only=True) as journal:
        times["verify"] = await timed(lambda: asyncio.to_thread(verify, journal))
    return times


async def facts(size=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        small, large = [await times_on(Path(folder) / str(n), n) for n in (SMALL, size)]
    rows = [(n, show_time(small[n]), show_time(large[n]), f"{large[n] / small[n]:.1f}×") for n in small]
    print_table("The station on a long journal", ("", f"{SMALL:,} facts", f"{size:,} facts", "Ratio"), rows)


async def days(count=7):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        rig = await Rig(Path(folder), tank_model(("drift = 0.05", "drift = 0.005"))).open()
        async with rig.station as station:
            for day in range(1, count + 1):
                began = time.process_time()
                for _ in range(round(86_400 / SECONDS_PER_ROUND)):
                    await rig.run(SECONDS_PER_ROUND, step_s=5)
                    await one_round(rig)
                gc.collect()
                memory = f"{psutil.Process().memory_info().rss / 1e6:.1f} MB"
                rows.append((day, station.head, memory, show_time(time.process_time() - began)))
    print_table("Memory, plant and station in one process", ("Day", "Facts", "Resident", "CPU"), rows)


if __name__ == "__main__":
    for part in (facts, days):
        if sys.argv[1:2] in ([], [part.__name__]):
            asyncio.run(part(*map(int, sys.argv[2:])))
