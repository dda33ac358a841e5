"""Restarts, activations, clock steps, stalls, kills and restores, beside a station that is never disturbed.

python -m tests.benchmarks.disturbances [RUNS] [FIRST_SEED]
"""

import asyncio
import sys
import tempfile
from collections import Counter
from pathlib import Path

from console.cli.main import tune_process

tune_process()

from tests.console.station.disturbing import Run  # noqa: E402 - NumPy must come after the tuning


async def main(runs=2000, first=0):
    counts, faults = Counter(), Counter()
    for seed in range(first, first + runs):
        with tempfile.TemporaryDirectory() as folder:
            run = await Run(seed, Path(folder)).play()
            run.note.unlink(missing_ok=True)
        counts += run.counts + Counter(event for event in run.events if hasattr(run, event))
        faults.update(fault for fault, _ in run.faults)
        for fault, events in run.faults[:1]:
            print(f"seed {seed}: {fault}, after {'; '.join(events)}", flush=True)
        if (seed + 1 - first) % 100 == 0 or seed + 1 == first + runs:
            print(
                f"{seed + 1 - first} runs: {dict(counts)}. Wrong commands: {dict(faults) or 'none'}",
                flush=True,
            )
    return bool(faults)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*map(int, sys.argv[1:]))))
