"""Loading a million rows, and `check` from the command line. Run: python -m tests.benchmarks.files"""

import json
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from plant_adapters.files import read_recording
from profiles.loading import load_profile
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


def least(work, repeats=3):
    """The least wall time, and the least processor time of this process."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.min(times, axis=0)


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

    return least(run)[0]


def main():
    profile = load_profile(TANK)
    with tempfile.TemporaryDirectory() as name:
        paths = write_forms(Path(name))
        bare_s = least(lambda: pl.read_csv(paths["plain"], try_parse_dates=True))[0]
        print(f"A million rows. Bare polars on the plain file: {bare_s:.2f} s")
        for form, path in paths.items():
            wall_s, cpu_s = least(lambda path=path: read_recording(path, profile))
            print(f"  {form:<16}{wall_s:6.2f} s ({cpu_s:.2f} s of processor), {wall_s / bare_s:.1f} x bare")
        first = json.loads((DATA / "proposals.jsonl").read_text().splitlines()[0])
        many = Path(name, "many.jsonl")
        many.write_text(
            "\n".join(json.dumps(first | {"id": str(n), "set": {"FV103": 10 + n / 20}}) for n in range(500))
        )
        example_s = check_s(DATA / "proposals.jsonl", DATA / "feed_loss.csv")
        print(f"check, warm. The worked example: {example_s:.2f} s")
        for label, proposals, readings in (
            ("500 proposals", many, DATA / "feed_loss.csv"),
            ("a million rows", DATA / "proposals.jsonl", paths["plain"]),
        ):
            seconds = check_s(proposals, readings)
            print(f"  {label:<16}{seconds:6.2f} s, {seconds / example_s:.1f} x the example")


if __name__ == "__main__":
    main()
