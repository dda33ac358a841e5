"""The station on a journal of a million facts, or its memory over a simulated week.

Run with `facts N` for another size, or with `days` or `days N` for the memory, which takes minutes.
"""

import asyncio
import gc
import itertools
import math
import os
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from pathlib import Path

import psutil

from tests.benchmarks.long_journal import SECONDS_PER_ROUND, fill, one_round
from tests.benchmarks.timing import print_table, show_time
from tests.console.station.rig import OPERATOR, Rig, routine, tank_model

SMALL = 2000  # enough to fill a page of anything, so that both sizes give answers of the same length
CALLS = 15


async def timed(call):
    began = time.perf_counter()
    await call()
    return time.perf_counter() - began


def calls_on(rig, size):
    station, ids = rig.station, itertools.count()

    def page(**query):
        return lambda: station.facts(OPERATOR, newest_first=True, **query)

    return {
        "overview": lambda: station.overview(OPERATOR),
        "an old proposal": lambda: rig.view(3),
        "a page of facts": lambda: station.facts(OPERATOR, after=size // 2),
        "the latest of a kind": page(kinds=["declined"]),
        "the latest of several kinds": page(kinds=["declined", "withdrawn", "unknown"]),
        "an author with no facts": page(author="nobody"),
        "a search that finds a page": page(text="declined"),
        "a search that finds nothing": page(text="unheard-of"),
        "the same, of two letters": page(text="zq"),
        "a common word in a rare kind": page(text="declined", kinds=["unknown"]),
        "two common words, never together": page(text="declined withdrawn"),
        "a proposal's number": page(text=f"#{size // 2}"),
        "a clock time": page(text=f"{datetime.now().astimezone() + timedelta(hours=6):%H:%M}"),
        "a word with an accent": page(text="überdruck"),
        "non-actions": lambda: station.non_actions(OPERATOR, limit=200),
        "propose": lambda: rig.propose(routine(41, id=f"new-{next(ids)}"), OPERATOR),
    }


async def started(rig, times):
    times["start, without a checkpoint"] = await timed(rig.open)
    await rig.station.close()
    times["start"] = await timed(rig.open)
    await rig.run(15)
    return rig.station


async def facts(size=1_000_000):
    """Both stations are open at once and take turns, so that the machine's load falls on both alike."""
    times = {SMALL: {}, size: {}}
    async with AsyncExitStack() as stack:
        folder, calls = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        for count, found in times.items():
            await fill(folder / str(count), count)
            rig = Rig(folder / str(count), tank_model(), lockstep=False)
            await stack.enter_async_context(await started(rig, found))
            calls[count] = calls_on(rig, count)
        os.sync()  # or the disk is still writing the copies while a proposal waits for it
        for name, _, count in itertools.product(calls[size], range(CALLS), times):
            times[count][name] = min(times[count].get(name, math.inf), await timed(calls[count][name]))
    small, large = times.values()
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
    part = days if sys.argv[1:2] == ["days"] else facts
    asyncio.run(part(*map(int, sys.argv[2:])))
