"""`profile identify` on the first 60 % of recordings of real equipment, and `profile validate` on the rest.

    python -m tests.benchmarks.identified_records FOLDER [RECORD ...]

FOLDER holds `daisy/`, `tclab/` and `cascaded_tanks/`. Or it is the folder of `identified_plants`, and the
records are its black boxes. An error is the RMSE over all steps ahead, in standard deviations of the fitted
part, averaged over the outputs.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.benchmarks.black_box_cases import SITUATIONS, cases_of
from tests.benchmarks.black_boxes import STEPS_IN_HORIZON, plants
from tests.histories import learnt, tag_list, validated, write_readings

DAISY = {"dryer": 30, "evaporator": 30, "exchanger": 30, "hair_dryer": 20}


class SplitRecord(NamedTuple):
    steps: int  # in the horizon
    early: dict  # columns by name
    late: dict
    actuators: list
    outputs: list
    ranges: dict = {}


def records(folder, chosen):
    found = _real(folder) if (folder / "daisy").exists() else _simulated(folder, chosen)
    return ((name, split) for name, split in found if name in chosen or not chosen)


def _real(folder):
    for name, steps in DAISY.items():
        table = np.genfromtxt(folder / "daisy" / f"{name}.csv", delimiter=",", names=True)
        yield name, _split(steps, {column: table[column] for column in table.dtype.names}, 0.6)
    rows = np.loadtxt(folder / "tclab" / "two_heater_b.txt", delimiter=",", skiprows=1, usecols=range(5))
    yield "two_heaters", _split(60, dict(zip(("time", "u1", "u2", "y1", "y2"), rows.T, strict=True)), 0.6)
    rows = np.loadtxt(
        folder / "cascaded_tanks" / "dataBenchmark.csv", delimiter=",", skiprows=1, usecols=range(4)
    )
    both = {"time": 4.0 * np.arange(2 * len(rows)), "u1": rows[:, :2].T.ravel(), "y1": rows[:, 2:].T.ravel()}
    yield (
        "cascaded_tanks",
        _split(30, both, 0.5)._replace(ranges={"y1": (0, 10)}),
    )  # where its sensor saturates


def _simulated(folder, chosen):
    for name in chosen or plants():
        cases = cases_of(name, SITUATIONS, folder)
        actuators = [n for n in cases.history if n not in ("time", "load", *cases.outputs)]
        yield name, SplitRecord(STEPS_IN_HORIZON, cases.history, cases.later, actuators, cases.outputs)


def _split(steps, columns, share):
    cut = round(share * len(columns["time"]))
    parts = ({n: v[rows] for n, v in columns.items()} for rows in (slice(cut), slice(cut, None)))
    return SplitRecord(steps, *parts, *([n for n in columns if n[0] == kind] for kind in "uy"))


def tag_list_of(split):
    whole = {n: np.append(v, split.late[n]) for n, v in split.early.items() if n != "time"}
    ranges = {n: (v.min() - np.ptp(v) / 2, v.max() + np.ptp(v) / 2) for n, v in whole.items()}
    ranges |= split.ranges
    step_s = float(np.median(np.diff(split.early["time"])))
    return tag_list(
        {n: ends for n, ends in ranges.items() if n not in split.actuators},
        {n: ranges[n] for n in split.actuators},
        {n: ranges[n] for n in split.outputs},
        horizon_s=split.steps * step_s,
        step_s=step_s,
    )


def main(folder, *chosen):
    for name, split in records(Path(folder), chosen):
        with tempfile.TemporaryDirectory() as work:
            early, late = (write_readings(Path(work, f"{n}.csv"), split[n]) for n in (1, 2))
            began = time.process_time()
            path, summary = learnt(Path(work), tag_list_of(split), early)
            seconds = time.process_time() - began
            last = validated(path, late)
        error = np.mean([last["limits"][n]["rmse"] / split.early[n].std() for n in split.outputs])
        held = " ".join(f"{last['limits'][n]['held']:.0%}" for n in split.outputs)
        print(summary.text(), last, sep="\n", file=sys.stderr)
        print(
            f"{name}: error {error:.3f}, held {held}, untrusted {last['untrusted']:.1%},"
            f" {seconds:.1f} s of CPU to identify"
            f" and {time.process_time() - began - seconds:.1f} to validate",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
