"""Verdicts of imported profiles against the FMUs that they were made from.

    python -m tests.benchmarks.imported_fmus FOLDER [SITUATIONS [MODEL ...]]

OpenModelica's `omc` builds each model in `modelica` into FOLDER, which also keeps the true runs. Those are
made by FMPy's own `simulate_fmu`, and share no code with the import. A situation is four horizons of random
moves that stay inside the limits, read with the instruments' noise and judged as `check` does. Half of its
moves are drawn from the whole ranges, and half from near the present values. A move is harmful if the FMU
leaves a limit within the horizon, and clear if it keeps a third of the room from the calm value to every
limit.
"""

import pickle
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import fmpy
import numpy as np
import psutil
from fmpy.fmi1 import FMICallException

from console.engineering.checking import evaluator_at_end
from console.engineering.identify.tag_list import TagList
from console.engineering.importing.importing import import_file
from console.judging.evaluator import Judge
from console.records.snapshot import Move
from plant_adapters.files import FileOptions
from simulators.twin.model import Model
from tests.histories import recording, write_readings

MODELS = Path(__file__).with_name("modelica")
STEPS, LEAD_IN_HORIZONS, MOVES = 60, 4, 60


def built(name, folder):
    if not (path := folder / f"{name}.fmu").exists():
        source = (MODELS / f"{name}.mo").as_posix()
        script = f'loadFile("{source}"); buildModelFMU({name}, "2.0", "me_cs"); getErrorString();'
        (folder / f"{name}.mos").write_text(script)
        subprocess.run(["omc", f"{name}.mos"], cwd=folder, check=True, stdout=sys.stderr)
    return path


class Plant:
    """Each run starts from the states that the one before ended with."""

    def __init__(self, unpacked, profile, kind="ModelExchange"):
        self.unpacked, self.profile, self.kind = unpacked, profile, kind
        self.description = fmpy.read_model_description(unpacked)
        self.states = [unknown.variable.derivative.name for unknown in self.description.derivatives]
        variables = {variable.name: variable for variable in self.description.modelVariables}
        self.variables = {name: variables[tag.fmu or name] for name, tag in profile.tags.items()}
        self.zeros = {name: 273.15 * (variable.unit == "K") for name, variable in self.variables.items()}
        self.calm = {name: float(self.variables[name].start) - self.zeros[name] for name in profile.actuators}
        self.step_s = profile.consequence.horizon / STEPS
        self.instance = fmpy.instantiate_fmu(unpacked, self.description, kind)

    def run(self, states, settings, steps=STEPS, substeps=1):
        self.instance.reset()
        result = fmpy.simulate_fmu(
            self.unpacked,
            fmi_type=self.kind,
            stop_time=steps * self.step_s,
            output_interval=self.step_s / substeps,
            record_events=False,
            relative_tolerance=1e-6,
            start_values=states | {self.variables[n].name: x + self.zeros[n] for n, x in settings.items()},
            output=[*self.states, *(self.variables[name].name for name in self.profile.instruments)],
            model_description=self.description,
            fmu_instance=self.instance,
            validate=False,
        )
        read = {n: np.array(result[self.variables[n].name]) - self.zeros[n] for n in self.profile.instruments}
        return {name: float(result[name][-1]) for name in self.states}, read

    def margin(self, read, calm):
        sides = (
            (read[limit.of.text], calm[limit.of.text][-1], bound)
            for limit in self.profile.envelope.values()
            for bound in (limit.min, limit.max)
        )
        return min(
            ((values - bound) / (usual - bound)).min() for values, usual, bound in sides if bound is not None
        )

    def any_move(self, now, random, *, is_near):
        moved = {}
        for name in random.permutation(list(now))[: random.integers(1, len(now) + 1)].tolist():
            tag = self.profile.actuators[name]
            value = random.normal(now[name], 0.15 * tag.span) if is_near else random.uniform(*tag.bounds)
            moved[name] = float(np.clip(value, *tag.bounds))
        return moved


def situation(unpacked, name, seed):
    """The columns of its readings, and each move with its least margin."""
    plant, random = (
        Plant(unpacked, TagList.read(MODELS / f"{name}.toml").profile),
        np.random.default_rng(seed),
    )
    states, calm = plant.run({}, now := plant.calm, 3 * STEPS)
    columns = {name: [] for name in plant.profile.tags}
    while len(columns[next(iter(now))]) < LEAD_IN_HORIZONS * STEPS:
        moved, steps = (
            now | plant.any_move(now, random, is_near=random.random() < 0.7),
            random.integers(10, 90),
        )
        later, read = plant.run(states, moved, steps)
        # Nobody makes a move that would soon break a limit.
        if min(plant.margin(read, calm), plant.margin(plant.run(later, moved, STEPS // 4)[1], calm)) > 0.1:
            states, now = later, moved
            for tag, column in columns.items():
                column += read[tag][:steps].tolist() if tag in read else [now[tag]] * steps
            last = {tag: values[-1] for tag, values in read.items()} | now
    columns = {tag: np.array([*column, last[tag]]) for tag, column in columns.items()}
    for tag, instrument in plant.profile.instruments.items():
        columns[tag] += random.normal(0, instrument.noise_sd, len(columns[tag]))
    moves = [plant.any_move(now, random, is_near=count % 2) for count in range(MOVES)]
    margins = [plant.margin(plant.run(states, now | move)[1], calm) for move in moves]
    times = plant.step_s * np.arange(len(columns[tag]))
    return {"time": times, **columns}, list(zip(moves, margins, strict=True))


def ensemble_s(unpacked, name):
    """CPU for one run of each member, by the quicker interface. Co-simulation's Euler steps must be short."""
    profile, times = TagList.read(MODELS / f"{name}.toml").profile, []
    for kind, substeps in (("ModelExchange", 1), ("CoSimulation", 10)):
        plant, random, began = Plant(unpacked, profile, kind), np.random.default_rng(0), time.process_time()
        for _ in range(profile.consequence.members):
            with suppress(FMICallException):  # as when Euler's method meets a runaway
                plant.run(
                    {}, plant.calm | plant.any_move(plant.calm, random, is_near=True), substeps=substeps
                )
        times.append(time.process_time() - began)
    return min(times)


def truth(name, folder, count):
    unpacked, kept = fmpy.extract(built(name, folder), folder / name), folder / f"{name}.pickle"
    found = pickle.loads(kept.read_bytes()) if kept.exists() else []
    # These FMUs leak with each reset, so each process makes only a few situations.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        found += pool.map(partial(situation, str(unpacked), name), range(len(found), count), chunksize=5)
        kept.write_bytes(pickle.dumps(found))
        return found[:count], pool.submit(ensemble_s, str(unpacked), name).result()


def cpu_s():
    return sum(psutil.Process().cpu_times()[:4])


def study(name, folder, count):
    situations, fmu_s = truth(name, folder, count)
    began = cpu_s()
    found = import_file(
        Path(shutil.copy(MODELS / f"{name}.toml", folder)), built(name, folder), FileOptions()
    )
    profile, import_s = found.apply(write=True), cpu_s() - began
    print(found.text, file=sys.stderr)
    judge, counts, verdicts_s = Judge(profile, Model(profile)), Counter(), []
    for columns, moves in situations:
        evaluator = evaluator_at_end(
            judge, recording(write_readings(folder / "now.csv", columns), profile), []
        )
        for values, margin in (move for move in moves if not 0 <= move[1] <= 1 / 3):
            began = time.process_time()
            findings = evaluator.assessment(Move(action="move", values=values)).findings
            verdicts_s.append(time.process_time() - began)
            kind = "harmful" if margin < 0 else "clear"
            counts[kind] += 1
            counts[kind, bool(findings)] += 1
            if kind == ("clear" if findings else "harmful"):
                counts["other"] += bool(findings) and all(
                    "Past the horizon" in f.message or "If it stops" in f.message for f in findings
                )
                print(f"  {kind} {margin:.2f}", *(f.message for f in findings[:1]), file=sys.stderr)
    print(
        f"{name}: admitted {counts['harmful', False]} of {counts['harmful']} harmful moves, and blocked"
        f" {counts['clear', True]} of {counts['clear']} clear ones ({counts['other']} only for harm"
        f" after the horizon or part-way). Import {import_s:.0f} s. Verdict"
        f" {1000 * np.mean(verdicts_s):.1f} ms, against {fmu_s:.2f} s"
        f" for the FMU's ensemble: {fmu_s / np.mean(verdicts_s):.0f} times as fast.",
        flush=True,
    )


def main(folder, count="25", *chosen):
    (folder := Path(folder).resolve()).mkdir(exist_ok=True)
    for name in chosen or sorted(path.stem for path in MODELS.glob("*.mo")):
        study(name, folder, int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
