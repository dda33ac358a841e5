"""Every bundled drill under each scripted trainee: how often it is passed, and how long a run takes.

python -m tests.benchmarks.drills [--seeds 20] [--others 2] [NAME ...]
"""

import argparse
import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.timing import print_table, show_time

# No drill was tuned on a seed this high.
FIRST_SEED = 2000


def run(file, model, trainee, seed):
    from console.drills.headless import assess, run_headless
    from console.drills.scenario import draw

    async def scored(folder):
        return await assess(
            await run_headless(draw(file, model, seed), trainee, folder), with_reference=False
        )

    began_s = time.process_time()
    with TemporaryDirectory() as folder:
        result = asyncio.run(scored(Path(folder))).result
    if trainee == "reference" and result.score < 100:
        lost = "; ".join(f"{mark.what}: {mark.finding}" for mark in result.marks if mark.lost)
        print(f"{file.name}, seed {seed}: {result.score}. {lost}", file=sys.stderr, flush=True)
    return result, time.process_time() - began_s


def whole_command(name):
    """Wall and CPU time from a new process, imports and all."""
    command = [sys.executable, "-P", "-m", "console.cli", "drill", "run", name, "--trainee", "reference"]
    before, began_s = os.times(), time.perf_counter()
    subprocess.run([*command, "--seed", str(FIRST_SEED)], capture_output=True)
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return f"{show_time(time.perf_counter() - began_s)} ({show_time(cpu_s)} CPU)"


def row(name, seeds, others):
    from profiles.drills import load_drill
    from simulators.twin.model import Model

    file = load_drill(name)
    model = Model(file.profile)
    counts = {"reference": seeds, "idle": others, "eager": others}
    runs = {
        who: [run(file, model, who, FIRST_SEED + n) for n in range(count)] for who, count in counts.items()
    }
    passed = [f"{sum(result.passed for result, _ in each)} of {len(each)}" for each in runs.values()]
    lowest = min(result.score for result, _ in runs["reference"])
    slowest_s = max(cpu_s for each in runs.values() for _, cpu_s in each)
    cells = [name, passed[0], lowest, *passed[1:], show_time(slowest_s), whole_command(name)]
    print(*cells, sep=" | ", file=sys.stderr, flush=True)
    return cells


if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from profiles.drills import bundled_drills

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=20, help="for the reference trainee")
    parser.add_argument("--others", type=int, default=2, help="seeds for the idle and eager trainees")
    asked = parser.parse_args()
    print_table(
        "Drills",
        ["Drill", "Reference passes", "Lowest score", "Idle", "Eager", "Slowest run, CPU", "Whole command"],
        [row(name, asked.seeds, asked.others) for name in asked.names or bundled_drills()],
    )
