"""Loading a million rows, and `check` from the command line. Run: python -m tests.benchmarks.files"""

import json
import subprocess
import sys
import tempfile
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from plant_adapters.files import read_recording
from profiles.loading import load_profile
from tests.benchmarks.timing import best_time, print_table, show_time
from tests.conftest import DATA

ROWS = 1_000_000
TANK = DATA / "heated_tank.toml"


def calm_tank(rows):
    random = np.random.default_rng(0)
    noisy = {"TI101": (60, 0.2), "TI104": (60, 0.2), "FI102": (50, 0.3), "ZI103": (40, 0.1)}
    return pl.select(
        time=datetime(2027, 1, 14) + pl.duration(seconds=2 * pl.int_range(rows)),
        **{tag: random.normal(mean, sd, rows).round(2) for tag, (mean, sd) in noisy.items()},
        LI106=80,
        FV103=40,
        HV105=0,
    )


def write_forms(folder):
    table = calm_tank(ROWS)
    paths = {
        form: folder / f"{form}.csv" for form in ("plain", "decimal commas", "newest first", "a row a sample")
    }
    table.write_csv(paths["plain"], datetime_format="%Y-%m-%dT%H:%M:%SZ")
    table.write_csv(paths["decimal commas"], separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %T")
    table.reverse().write_csv(paths["newest first"], datetime_format="%m/%d/%Y %I:%M:%S %p")
    long = table.head(ROWS // 7 + 1).unpivot(index="time", variable_name="tag").sort("time")
    long.with_columns(quality=192).write_csv(paths["a row a sample"])
    return paths


def check_s(proposals, readings):
    command = [
        sys.executable,
        "-P",
        "-m",
        "console.cli",
        "check",
        TANK,
        proposals,
        "--readings",
        readings,
        "--json",
    ]

    def run():
        verdicts = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
        if len(verdicts) != len(proposals.read_text().splitlines()):
            raise RuntimeError("check did not judge every proposal.")

    return best_time(run, at_least=1, spend_s=0)


def show(title, seconds):
    """Each time, and its ratio to the first."""
    first = next(iter(seconds.values()))
    rows = [(case, show_time(own), f"{own / first:.1f}") for case, own in seconds.items()]
    print_table(title, ("Case", "Time", "Against the first"), rows)


def main():
    profile, example, readings = load_profile(TANK), DATA / "proposals.jsonl", DATA / "feed_loss.csv"
    with tempfile.TemporaryDirectory() as folder:
        paths = write_forms(Path(folder))
        loads = {"bare polars, plain": partial(pl.read_csv, paths["plain"], try_parse_dates=True)}
        loads |= {form: partial(read_recording, path, profile) for form, path in paths.items()}
        show(
            "Loading a million rows",
            {form: best_time(load, at_least=2, spend_s=0) for form, load in loads.items()},
        )
        move, many = json.loads(example.read_text().splitlines()[0]), Path(folder, "many.jsonl")
        moves = (move | {"id": str(n), "set": {"FV103": 10 + n / 20}} for n in range(500))
        many.write_text("\n".join(map(json.dumps, moves)))
        checks = {
            "the worked example": (example, readings),
            "500 proposals": (many, readings),
            "a million rows": (example, paths["plain"]),
        }
        show("`plantgate check`, warm, as a whole process", {case: check_s(*f) for case, f in checks.items()})


if __name__ == "__main__":
    main()
