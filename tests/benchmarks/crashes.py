"""Kills a real station at every step from proposal to effect, in seeded runs, and checks each restart."""

import asyncio
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.benchmarks import timing
from tests.console.station.crashing import POINTS, crash_and_recover

RUNS = 200


async def main(runs):
    states, broken = Counter(), []
    for seed in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            try:
                states[await crash_and_recover(Path(folder), seed, seed % POINTS)] += 1
            except AssertionError as error:
                broken.append(f"seed {seed}: {error}")
    rows = [*sorted(states.items()), ("a promise broken", len(broken))]
    timing.print_table(f"{runs} kills, at {min(runs, POINTS)} points", ("After the restart", "Runs"), rows)
    return "\n".join(broken) or 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else RUNS)))
