"""Gives our parsers damaged and swollen input, under caps on time and memory.

Each input must be read, or refused with a message. Any that is not is saved in the system's temporary folder.
Run: python -m tests.benchmarks.fuzz [SECONDS_EACH [SEED [PARSER...]]]
"""

import itertools
import multiprocessing
import random
import re
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

import psutil

from console.engineering.cases import Cases
from console.engineering.proposal_files import read_proposals
from console.gate.record import read_record
from plant_adapters.files import FileOptions, read_recording
from profiles.documents import Document
from profiles.drills import load_drill
from profiles.errors import InputError
from profiles.expressions import Expression
from profiles.loading import BUNDLED, load_profile
from profiles.units import compare_units
from tests.benchmarks.timing import print_table, show_time
from tests.conftest import DATA
from tests.plant_adapters.files.test_exports import EXPORTS
from tests.plant_adapters.files.test_forms import FORMS
from tests.plant_adapters.files.test_qualifiers import MARKS, long_file

MAX_CPU_S = 5.0
MAX_BYTES = 1_000_000_000
SWOLLEN = (4_000, 100_000, 400_000)  # characters
PIECES = [
    *".,;:\t\n \"'\\[]{}()=#%-+*/\0°\ufffd9",
    *("a.", "1e999", "nan", "inf", "-0", "1e-320", "0x", "true", "**", "not ", '""', "[]", "{}", "9" * 30),
    *("time", "Name", "quality", ".unit", "TI101", "CET", "9999-12-31 23:59", "0001-01-01", "\\ud800"),
]
TANK = load_profile(DATA / "heated_tank.toml")
FLAGS = [FileOptions(), FileOptions(zone="Europe/Berlin"), FileOptions(stored_on_change=True)]


def expression(path):
    with suppress(ValueError):
        Expression(path.read_text("utf-8")).bind(TANK.tags, {"MODE": {"AUTO": 1}})


def readings(path):
    recording = read_recording(path, TANK, FLAGS[path.stat().st_size % len(FLAGS)])
    next(recording.scans(recording.end_s))


def proposals(path):
    for entry in read_proposals(path)[:50]:
        if not entry.problem:
            read_record(TANK, entry.raw, entry.name)


def texts(*paths):
    return [path.read_text("utf-8") for path in paths]


# Each parser, and the sound inputs that are damaged for it.
PARSERS = {
    "expressions": (
        expression,
        ["min(TI101, 2) ** -1.5 if MODE == 'AUTO' and not FI102 < 3 else (pi + 1) / 2"],
    ),
    "units": (
        lambda path: compare_units(path.read_text("utf-8"), "m3/h"),
        ["1000 Nm³/h", "kJ/(kg·°C)", "psi g"],
    ),
    "profiles": (load_profile, texts(DATA / "heated_tank.toml", BUNDLED / "reactor.toml")),
    "drills": (lambda path: load_drill(str(path)), texts(*sorted(BUNDLED.glob("drills/*.toml")))),
    "cases": (
        lambda path: Document.read(path).parse(Cases),
        texts(*BUNDLED.parents[1].glob("console/**/cases.toml")),
    ),
    "proposals": (proposals, texts(DATA / "proposals.jsonl")),
    "readings": (
        readings,
        [
            *EXPORTS.values(),
            *(f for f in FORMS.values() if isinstance(f, str)),
            *(long_file(*m[:3]) for m in MARKS),
        ],
    ),
}


def damaged(text, chance):
    for _ in range(chance.choice((1, 1, 2, 4))):
        tokens = [found.span() for found in re.finditer(r"\w+|\W", text[:20_000])] or [(0, 0)]
        first = int(len(tokens) * chance.random() ** chance.choice((1, 3)))
        start, end = (
            tokens[first][0],
            tokens[min(first + chance.choice((0, 0, 1, 2, 20)), len(tokens) - 1)][1],
        )
        other = slice(*chance.choice(tokens))
        piece = chance.choice(
            (text[start:end], text[other], chance.choice(PIECES), chance.choice(PIECES), "")
        )
        if piece and chance.random() < 0.15:
            piece *= chance.choice(SWOLLEN) // len(piece)
        text = text[:start] + piece + text[chance.choice((start, end)) :]
    return text


def serve(name, pipe):
    while path := pipe.recv():
        began, fault = time.process_time(), ""
        try:
            PARSERS[name][0](path)
        except InputError:
            pass
        except BaseException as error:  # a panic in polars is no Exception
            ours = [
                frame
                for frame in traceback.extract_tb(error.__traceback__)
                if "site-packages" not in frame.filename
            ]
            fault = f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
        pipe.send((time.process_time() - began, fault))


class Worker:
    """A parser in a process of its own, which is ended if it passes a cap."""

    def __init__(self, name):
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(name, far_end), daemon=True)
        self.process.start()
        far_end.close()
        self.peak_bytes = 0

    def parse(self, path, allowed_s=MAX_CPU_S):
        usage = psutil.Process(self.process.pid)
        began = sum(usage.cpu_times()[:2])
        self.pipe.send(path)
        while not self.pipe.poll(0.02):
            self.peak_bytes = max(self.peak_bytes, usage.memory_info().rss)
            spent_s = sum(usage.cpu_times()[:2]) - began
            if spent_s > allowed_s or self.peak_bytes > MAX_BYTES:
                self.end()
                return spent_s, f"over the cap on {'time' if spent_s > allowed_s else 'memory'}"
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.end()
            return 0.0, "the process died"

    def end(self):
        self.process.kill()
        self.process.join()


def fuzz(name, seconds, seed, folder):
    """The number of inputs, the slowest, the most memory, and an input for each fault."""
    seeds, chance, path = PARSERS[name][1], random.Random(seed), folder / f"{name}.toml"
    worker, slowest_s, peak_bytes, faults, spent_s = None, 0.0, 0, {}, 0.0
    for count in itertools.count(1):
        if worker is None or not worker.process.is_alive():
            worker = Worker(name)
            path.write_text(seeds[0], "utf-8")
            worker.parse(path, allowed_s=60)
        path.write_text(damaged(chance.choice(seeds), chance), "utf-8")
        began = time.monotonic()
        cpu_s, fault = worker.parse(path)
        slowest_s, peak_bytes = max(slowest_s, cpu_s), max(peak_bytes, worker.peak_bytes)
        if fault:
            faults[fault] = path.replace(folder / f"{name}-{count}.txt")
        if (spent_s := spent_s + time.monotonic() - began) > seconds:
            break
    worker.end()
    path.unlink(missing_ok=True)
    return count, slowest_s, peak_bytes, faults


def main(seconds="10", seed="0", *names):
    folder, rows, found = Path(tempfile.mkdtemp(prefix="plantgate-fuzz-")), [], []
    for name in names or PARSERS:
        count, slowest_s, peak_bytes, faults = fuzz(name, float(seconds), int(seed), folder)
        rows.append((name, count, show_time(slowest_s), f"{peak_bytes / 1e6:.0f} MB", len(faults)))
        found += [f"{path}: {fault}" for fault, path in faults.items()]
    print_table("Damaged input", ("Parser", "Inputs", "Slowest", "Most memory", "Faults"), rows)
    if not found:
        folder.rmdir()
    return "\n".join(found) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
