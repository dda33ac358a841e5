"""The time and memory of `profile identify` on 30 tags, at a usual length of history and at ten times it.

    python -m tests.benchmarks.identification_speed [ROWS ...]

The plant is a random network of lags with dead times: 8 actuators, and 22 instruments of which 8 have limits.
"""

import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from tests.histories import tag_list, write_readings
from tests.stations import plantgate

ACTUATORS, LOADS, INSTRUMENTS, LIMITS = 8, 3, 22, 8


def columns_of(rows):
    form, random = np.random.default_rng(0), np.random.default_rng(1)

    def lag(values, steps, delay=0):
        return lfilter([*[0] * (delay + 1), 1 / steps], [1, 1 / steps - 1], values)

    columns = {
        f"u{n}": random.normal(size=rows)[np.cumsum(random.random(rows) < 0.01)] for n in range(ACTUATORS)
    }
    loads = [lag(10 * random.normal(size=rows), 200) for _ in range(LOADS)]
    causes = [*columns.values(), *loads]
    signals = [
        sum(
            form.normal() * lag(lag(causes[n], form.uniform(2, 15)), 2, form.choice([0, 0, 4, 9]))
            for n in form.choice(len(causes), 4, replace=False)
        )
        + lag(random.normal(size=rows), 100)
        for _ in range(INSTRUMENTS - LOADS)
    ]
    columns |= {f"y{n}": y + 0.02 * random.normal(size=rows) for n, y in enumerate([*signals, *loads])}
    return {"time": 60.0 * np.arange(rows), **columns}


def main(*lengths):
    for rows in map(int, lengths or (2000, 20000)):
        columns = columns_of(rows)
        instruments, actuators = ({n: (-30, 30) for n in columns if n[0] == kind} for kind in "yu")
        limits = {f"y{n}": (-9, 9) for n in range(LIMITS)}
        with tempfile.TemporaryDirectory() as work:
            path, file = Path(work, "unit.toml"), write_readings(Path(work, "history.csv"), columns)
            path.write_text(
                tag_list(instruments, actuators, limits, horizon_s=3600, step_s=60), encoding="utf-8"
            )
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            done = plantgate("profile", "identify", path, "--readings", file, "--write")
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(done.stdout, done.stderr, file=sys.stderr)
        print(
            f"{rows} rows: {sum(used[:2]) - before:.1f} s of CPU, {used.ru_maxrss / 1e3:.0f} MB, exit"
            f" {done.returncode}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
