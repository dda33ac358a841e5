"""A large model through the commands and the station, each a process of its own.

python -m tests.benchmarks.large_models.commands [FAMILY [STATES]]
"""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import tomlkit

from console.client.client import Client
from tests.benchmarks.commands import run
from tests.benchmarks.consoles import tokens_for
from tests.benchmarks.large_models.equations import proposal
from tests.benchmarks.timing import print_table, show_time
from tests.simulators.twin.families import FAMILIES
from tests.stations import PLANTGATE, plantgate, served

SETTLING_S, WATCHED_S = 20, 40


def write_inputs(folder, table):
    for name, tag in (table["instruments"] | table["actuators"]).items():
        tag["node"] = f"nsu=urn:example:large;s={name}"
    (folder / "plant.toml").write_text(tomlkit.dumps(table))
    (folder / "moves.jsonl").write_text("\n".join(json.dumps(proposal(feed)) for feed in (53, 95)))
    names = list(table["instruments"])
    for label, rows in (("minute", 60), ("day", 86_400 // 10)):
        values = 50 + 0.1 * np.random.default_rng(0).standard_normal((rows, len(names)))
        columns = np.column_stack([np.arange(rows) * (1 if rows == 60 else 10), np.full(rows, 50), values])
        np.savetxt(
            folder / f"{label}.csv", columns, "%.7g", ",", header=",".join(["time", "U", *names]), comments=""
        )


async def watch(station, tokens):
    process, waits_s, problems = psutil.Process(station.process.pid), [], set()
    async with (
        Client(station.url, tokens["operator0"], timeout_s=120) as operator,
        Client(station.url, tokens["advisor"], timeout_s=120) as advisor,
    ):

        async def look(seconds):
            until_s = time.perf_counter() + seconds
            while (began_s := time.perf_counter()) < until_s:
                overview = await operator.overview()
                waits_s.append(time.perf_counter() - began_s)
                problems.update(filter(None, (overview.link_problem, overview.trouble, *overview.notices)))
                await asyncio.sleep(0.2)

        await asyncio.sleep(SETTLING_S)
        used_s = sum(process.cpu_times()[:2])
        await look(WATCHED_S)
        yield (
            "The whole station, with no proposal",
            f"{(sum(process.cpu_times()[:2]) - used_s) / WATCHED_S:.0%} of a core",
        )
        looking, began_s = asyncio.create_task(look(15)), time.perf_counter()
        view = await advisor.proposal(await advisor.propose(proposal(53)))
        yield f"A proposal, until it is {view.outcome}", show_time(time.perf_counter() - began_s)
        await looking
    yield "The overview: median, worst", f"{show_time(np.median(waits_s))}, {show_time(max(waits_s))}"
    yield "The station's memory", f"{process.memory_info().rss / 1e9:.2f} GB"
    yield "Notices and link problems", "; ".join(problems) or "None"


async def listed(rows):
    return [row async for row in rows]


def measure(folder):
    plant, data = folder / "plant.toml", folder / "data"

    def timed(name, line):
        return name, "{} of wall time, {} of processor time".format(*map(show_time, run(line)))

    yield timed("profile lint", f"profile lint {plant}")
    for label in ("minute", "day"):
        yield timed(
            f"check, on a {label}", f"check {plant} {folder}/moves.jsonl --readings {folder}/{label}.csv"
        )
    line = [*PLANTGATE, "simulate", str(plant), "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as simulator:
        try:
            endpoint = next(
                found[0] for text in simulator.stdout if (found := re.search(r"opc\.tcp://[^\s,]+", text))
            )
            said = plantgate("doctor", plant, "--endpoint", endpoint).stdout
            yield "doctor", next(text for text in said.splitlines() if "model:" in text)
            tokens = tokens_for(data, 1)
            with served(plant, data, "--endpoint", endpoint) as station:
                yield from asyncio.run(listed(watch(station, tokens)))
            began_s = time.perf_counter()
            with served(plant, data, "--endpoint", endpoint):
                yield "A restart, until it listens", show_time(time.perf_counter() - began_s)
        finally:
            simulator.terminate()
    yield timed("journal replay", f"journal replay --data {data}")
    yield "The data folder", f"{sum(path.stat().st_size for path in data.rglob('*')) / 1e6:.0f} MB"


def main():
    family, count = [*sys.argv[1:], *("chain", "2000")[len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), FAMILIES[family](int(count), min(int(count) // 4, 1000)))
        print_table(f"A {family} of {count} states", ("", "Measured"), list(measure(Path(folder))))


if __name__ == "__main__":
    main()
