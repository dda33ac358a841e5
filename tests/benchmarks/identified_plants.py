"""Verdicts of identified profiles on plants that we did not write, against what those plants then do.

    python -m tests.benchmarks.identified_plants [SITUATIONS [PLANT ...]]

Each profile is learnt from 100 horizons of history, with a risk of 0.05. Its limits are the 5th and 95th
percentiles of that history. In each new situation, moves are drawn from the range that the operators used,
and judged as `check` does. A move is harmful if the plant, starting inside, leaves a limit within the
horizon. It is clear if its margin to every limit stays over a third of the distance from the middle.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from console.engineering.checking import hear_recording
from console.judging.judge import Judge
from console.records.snapshot import Move
from simulators.twin.model import Model
from tests.benchmarks.black_boxes import STEPS_IN_HORIZON, operate, plants
from tests.histories import learnt, recording, tag_list, write_readings

HORIZONS, LEAD_IN, MOVES = 100, 5, 12


def columns_of(plant, actuators, readings):
    times = {"time": np.arange(len(readings)) * plant.step * plant.unit_s}
    names = [*plant.actuators, *plant.outputs, "load"]
    return times | dict(zip(names, np.hstack([actuators, readings]).T, strict=True))


def margins(plant, limits, x, u, d, random):
    """For each run, the least distance to a limit over the horizon, as a share of the half-width."""
    low, high = np.array(list(limits.values())).T[:, :, None]
    least = np.inf
    for _ in range(STEPS_IN_HORIZON + 1):
        y = x[list(plant.outputs.values())]
        least = np.minimum(least, (np.minimum(y - low, high - y) / ((high - low) / 2)).min(axis=0))
        x, d = plant.advance(x, u, d), plant.wandered(d, random) if random else d
    return least


def study(name, plant, situations, work):
    _, u, _, read = operate(plant, HORIZONS * STEPS_IN_HORIZON, seed=1)
    history, step_s = columns_of(plant, u[..., 0], read[..., 0]), plant.step * plant.unit_s
    ranges = {n: (v.min() - 2 * np.ptp(v), v.max() + 2 * np.ptp(v)) for n, v in history.items()}
    limits = {n: np.quantile(history[n], [0.05, 0.95]).tolist() for n in plant.outputs}
    text = tag_list(
        {n: ranges[n] for n in (*plant.outputs, "load")},
        {n: ranges[n] for n in plant.actuators},
        limits,
        horizon_s=STEPS_IN_HORIZON * step_s,
        step_s=step_s,
    )
    began = time.process_time()
    _, summary = learnt(work, text, write_readings(work / "history.csv", history))
    print(
        f"{name}: identified in {time.process_time() - began:.1f} s of CPU\n{summary.text()}", file=sys.stderr
    )
    judge, random, counts = (
        Judge(summary.profile, Model(summary.profile)),
        np.random.default_rng(3),
        Counter(),
    )
    x, u, d, read = operate(plant, LEAD_IN * STEPS_IN_HORIZON, seed=2, runs=3 * situations)
    u[-1] = u[-2]
    inside = [
        all(a < x[-1, plant.outputs[n], run] < b for n, (a, b) in limits.items()) for run in range(x.shape[2])
    ]
    low, high = np.array(list(plant.actuators.values()), float).T[:, :, None]
    for run in np.flatnonzero(inside)[:situations]:
        file = write_readings(work / "now.csv", columns_of(plant, u[..., run], read[..., run]))
        hearing = hear_recording(judge, recording(file, summary.profile), [])
        counts["refused"] += hearing.model_problem is not None
        moves, now = (
            random.uniform(low, high, (len(low), 4 * MOVES)),
            np.repeat(x[-1, :, run, None], 4 * MOVES, 1),
        )
        least = margins(plant, limits, now, moves, np.repeat(d[-1, :, run, None], 4 * MOVES, 1), random)
        calm = margins(plant, limits, now, moves, np.repeat(d[-1, :, run, None], 4 * MOVES, 1), None)
        for kind, chosen in (("harmful", least < 0), ("clear", least > 1 / 3)):
            for column in np.flatnonzero(chosen)[: MOVES // 2]:
                values = dict(zip(plant.actuators, moves[:, column].tolist(), strict=True))
                findings = hearing.assessment(Move(action="move", values=values)).findings
                counts[kind] += 1
                counts[kind, bool(findings)] += 1
                counts["upset"] += kind == "harmful" and not findings and calm[column] >= 0
                if bool(findings) == (kind == "clear"):
                    print(
                        f"  {kind} {least[column]:.2f}", *(f.message for f in findings[:1]), file=sys.stderr
                    )
    print(
        f"{name}: admitted {counts['harmful', False]} of {counts['harmful']} harmful moves"
        f" ({counts['upset']} harmful only through a later upset), blocked"
        f" {counts['clear', True]} of {counts['clear']} clear ones, refused in {counts['refused']} of"
        f" {min(situations, sum(inside))} situations",
        flush=True,
    )


def main(situations="40", *chosen):
    for name, plant in plants().items():
        if name in chosen or not chosen:
            with tempfile.TemporaryDirectory() as work:
                study(name, plant, int(situations), Path(work))


if __name__ == "__main__":
    main(*sys.argv[1:])
