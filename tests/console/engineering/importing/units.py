"""Imports a file into a profile, and judges moves with the result."""

import numpy as np

from console.engineering.checking import evaluator_at_end
from console.engineering.identify.identifying import run_of
from console.engineering.importing.importing import import_file
from console.judging.evaluator import Judge
from console.records.snapshot import Move
from plant_adapters.files import FileOptions
from simulators.twin.model import Model
from tests.histories import recording, write_readings


def imported(folder, text, source, *readings, **options):
    """The profile as written, and the report."""
    (path := folder / "unit.toml").write_text(text)
    runs = (lambda tags: [run_of(tags, recording(file, tags)) for file in readings]) if readings else None
    found = import_file(path, source, FileOptions(**options), runs)
    return found.apply(write=True), found.text


def steady_judge(folder, profile, seconds, step_s=10, **values):
    """A function that gives T4's codes for a move, after steady readings of these values."""
    times, random = np.arange(0, seconds + 1, step_s), np.random.default_rng(0)
    noise = {name: instrument.noise_sd for name, instrument in profile.instruments.items()}
    columns = {name: random.normal(value, noise.get(name, 0), len(times)) for name, value in values.items()}
    file = write_readings(folder / "now.csv", {"time": times, **columns})
    evaluator = evaluator_at_end(Judge(profile, Model(profile)), recording(file, profile), [])
    return lambda **moved: [f.code for f in evaluator.assessment(Move(action="move", values=moved)).findings]
