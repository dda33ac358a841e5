"""The record of readings: what keeping it costs, and how soon a restarted station judges again.

python -m tests.benchmarks.record [--tags 5000] [--hours 4] [--plant column]
"""

import argparse
import asyncio
import io
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from console.historian.export import Export
from console.historian.frames import Frame
from console.historian.recorder import Recorder, Retention
from console.historian.segments import recorded_tags, segments
from plant_adapters.interface import Sample, Scan
from profiles.documents import Document
from profiles.loading import load_profile, parse_profile, restore_profile
from simulators.twin.model import Model
from tests.benchmarks.large_plant import profile_text
from tests.benchmarks.timing import print_table, show_time
from tests.console.station.rig import OPERATOR, Rig

SCANS = 120


def recording(count, folder):
    """Every tag is noisy, in single precision, and changes every second."""
    profile = parse_profile(Document("large.toml", profile_text(count)))
    recorder, tags, noise = Recorder(folder, Retention()), recorded_tags(profile), np.random.default_rng(0)
    spent_s = 0.0
    for second in range(SCANS):
        values, at_s = noise.normal(50, 0.1, len(tags)).astype(np.float32).tolist(), 1.8e9 + second
        frame = Frame(Scan(at_s, [Sample(tag, value, at_s) for tag, value in zip(tags, values, strict=True)]))
        began_s = time.process_time()
        recorder.append(second, frame, tags, True)
        spent_s += time.process_time() - began_s
    recorder.close()
    size, began_s = sum(segment.path.stat().st_size for segment in segments(folder)), time.process_time()
    samples = Export(folder).write(io.StringIO())
    export_s = time.process_time() - began_s
    a_day = size / SCANS * 86_400
    return f"{count:,}", f"{spent_s / SCANS:.2%}", f"{a_day / 1e6:,.0f} MB", f"{samples / export_s:,.0f}"


async def restarts(name, hours, folder):
    model = Model(load_profile(name))
    rig = await Rig(folder / "first", model).open()
    await rig.run(hours * 3600, step_s=model.profile.connection.scan)
    shutil.copytree(rig.data, folder / "killed")
    await rig.station.close()
    table = json.loads(model.profile.canonical)
    next(state for state in table["model"]["states"].values() if state["sd"])["sd"] *= 1.01
    other = Model(restore_profile(json.dumps(table)))
    shutil.copytree(rig.data, folder / "changed")
    rows = []
    for how, data, used in (
        ("A stop", "first", model),
        ("A kill", "killed", model),
        ("A changed model", "changed", other),
    ):
        rig.data, rig.model, began_s = folder / data, used, time.perf_counter()
        await rig.open()
        problem = (await rig.station.overview(OPERATOR)).model_problem
        rows.append((how, show_time(time.perf_counter() - began_s), problem or "yes"))
        await rig.station.close()
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tags", type=int, default=5000)
    parser.add_argument("--hours", type=float, default=4)
    parser.add_argument("--plant", default="column")
    options = parser.parse_args()
    rows = []
    for count in (20, options.tags // 10, options.tags):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(recording(count, Path(folder)))
    print_table("Recording at a 1 s scan", ("Tags", "Of a core", "A day", "Samples exported a second"), rows)
    with tempfile.TemporaryDirectory() as folder:
        rows = asyncio.run(restarts(options.plant, options.hours, Path(folder)))
    title = f"From opening the station to a prediction, on the {options.plant} after {options.hours:g} h"
    print_table(title, ("After", "Time", "It can judge"), rows)


if __name__ == "__main__":
    main()
