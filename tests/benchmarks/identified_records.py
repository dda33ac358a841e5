"""`profile identify` on the first 60 % of recordings of real equipment, and `profile validate` on the rest.

    python -m tests.benchmarks.identified_records FOLDER [RECORD ...]

FOLDER holds `daisy/`, `tclab/` and `cascaded_tanks/`. An error is the RMSE over all steps ahead, in standard
deviations of the fitted part, averaged over the outputs.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.histories import learnt, tag_list, validated, write_readings

DAISY = {"dryer": 30, "evaporator": 30, "exchanger": 30, "hair_dryer": 20}


def records(folder):
    for name, steps in DAISY.items():
        table = np.genfromtxt(folder / "daisy" / f"{name}.csv", delimiter=",", names=True)
        yield name, steps, {column: table[column] for column in table.dtype.names}, 0.6
    rows = np.loadtxt(folder / "tclab" / "two_heater_b.txt", delimiter=",", skiprows=1, usecols=range(5))
    yield "two_heaters", 60, dict(zip(("time", "u1", "u2", "y1", "y2"), rows.T, strict=True)), 0.6
    rows = np.loadtxt(
        folder / "cascaded_tanks" / "dataBenchmark.csv", delimiter=",", skiprows=1, usecols=range(4)
    )
    both = {"time": 4.0 * np.arange(2 * len(rows)), "u1": rows[:, :2].T.ravel(), "y1": rows[:, 2:].T.ravel()}
    yield "cascaded_tanks", 30, both, 0.5


def main(folder, *chosen):
    for name, steps, columns, share in records(Path(folder)):
        if chosen and name not in chosen:
            continue
        cut, outputs = round(share * len(columns["time"])), [n for n in columns if n.startswith("y")]
        ranges = {n: (v.min() - np.ptp(v) / 2, v.max() + np.ptp(v) / 2) for n, v in columns.items()}
        step_s = float(np.median(np.diff(columns["time"])))
        text = tag_list(
            {n: ranges[n] for n in outputs},
            {n: ranges[n] for n in columns if n.startswith("u")},
            {n: ranges[n] for n in outputs},
            horizon_s=steps * step_s,
            step_s=step_s,
        )
        with tempfile.TemporaryDirectory() as work:
            early, late = (
                write_readings(Path(work, f"{part}.csv"), {n: v[rows] for n, v in columns.items()})
                for part, rows in (("early", slice(cut)), ("late", slice(cut, None)))
            )
            began = time.process_time()
            path, summary = learnt(Path(work), text, early)
            seconds = time.process_time() - began
            last = validated(path, late)
        error = np.mean([last["limits"][n]["rmse"] / columns[n][:cut].std() for n in outputs])
        held = " ".join(f"{last['limits'][n]['held']:.0%}" for n in outputs)
        print(
            f"{name}: error {error:.3f}, held {held}, untrusted {last['untrusted']:.1%},"
            f" {seconds:.1f} s of CPU"
        )
        if chosen:
            print(summary.text(), last, time.process_time() - began)


if __name__ == "__main__":
    main(*sys.argv[1:])
