"""What each stage costs at 1, 10 and 25 times the size. Each row is a process, and compiles afresh.

python -m tests.benchmarks.large_models.costs [STATES ...]
"""

import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from console.engineering.direct_adapter import DirectAdapter
from console.journal import blobs
from console.judging.evaluator import Judge
from console.judging.snapshot_builder import SnapshotBuilder
from console.records.snapshot import ProposalContext
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model
from tests.benchmarks.large_models.equations import proposal
from tests.benchmarks.timing import print_table, show_time
from tests.simulators.twin.families import FAMILIES, chain, chained_equations, profile_from

SCANS, SETTLING_SCANS = 30, 12


def timed(work):
    """Its result, processor time and wall time."""
    began = time.process_time(), time.perf_counter()
    return work(), time.process_time() - began[0], time.perf_counter() - began[1]


def compiled(table):
    """The model, and the time to load and compile it with its derivatives. The solver is compiled already."""
    Model(profile_from(chain(1, 1)))

    def work():
        model = Model(profile_from(table))
        model.derivatives("limits", model.mean[:, None], model.calm_inputs)
        return model

    with tempfile.TemporaryDirectory() as os.environ["PLANTGATE_CACHE"]:
        return timed(work)[:2]


def equations_row(count):
    return f"{count:,}", show_time(compiled(chained_equations(count))[1])


def plant_row(family, states):
    model, compile_s = compiled(FAMILIES[family](states, min(states // 4, 1000)))
    del os.environ["PLANTGATE_CACHE"]
    plant, builder, scans_s = SimulatedPlant(model, seed=0), SnapshotBuilder(model.profile, model), []
    adapter = DirectAdapter(plant)
    for _ in range(SCANS):
        plant.advance(1.0)
        scan = adapter.scan()
        snapshot, cost_s, _ = timed(lambda scan=scan: builder.feed(scan) or builder.snapshot(plant.now_s))
        scans_s.append(cost_s)
    judge, _ = Judge(model.profile, model), model.drift
    moves = [(judge.read(proposal(53), ""), ProposalContext())]
    [verdict], verdict_s, wall_s = timed(lambda: judge.evaluator_for(snapshot).verdicts(moves))
    if verdict.outcome != "eligible":
        raise RuntimeError(f"A safe move was refused: {verdict}")
    stored = len(blobs._packed(blobs.Parts.of(snapshot.model_dump_json()), blobs.Parts()))
    times = compile_s, sum(scans_s[SETTLING_SCANS:]) / (SCANS - SETTLING_SCANS), verdict_s, wall_s
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    sizes = f"{len(model.states):,}", f"{len(model.instruments):,}"
    return family, *sizes, *map(show_time, times), f"{peak:.2f} GB", f"{stored / 1e3:.0f} kB"


def alone(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main():
    print_table("Chained equations", ("Equations", "Compile"), [alone(equations_row, n) for n in (400, 4000)])
    sizes = list(map(int, sys.argv[1:])) or [200, 2000, 5000]
    headings = ("Family", "States", "Instruments", "Compile", "A scan", "First verdict", "Its wall time")
    rows = [alone(plant_row, family, states) for family in FAMILIES for states in sizes]
    print_table("Processor times", (*headings, "Peak memory", "A stored snapshot"), rows)


if __name__ == "__main__":
    main()
