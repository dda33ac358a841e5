"""Whether a large plant is trusted, and its verdicts right, against equations that SciPy solves.

Each true plant has its own constants. It is read for a while with a move of the feed in the middle, and then
moves are judged that truly peak a little over the limit, or well under it.

python -m tests.benchmarks.large_models.verdicts [STATES [PLANTS]]
"""

import sys

import numpy as np
from scipy.optimize import brentq

from console.judging.evaluator import Judge
from console.judging.snapshot_builder import SnapshotBuilder
from console.records.snapshot import ProposalContext
from plant_adapters.interface import Sample, Scan
from simulators.twin.model import Model
from tests.benchmarks.large_models.equations import FEED, course, limited_state, proposal
from tests.benchmarks.timing import print_table
from tests.simulators.twin.families import FAMILIES, profile_from

READ_S, LOOKS_EVERY_S, LIMIT = 480, 12, 70.0
HARMFUL, CLEAR = (70.2, 72.0), (65.0, 60.0)  # true peaks


def read_plant(family, model, seed):
    """The last snapshot, how many looks distrusted or doubted, and the truth's states and constants."""
    random, count = np.random.default_rng(seed), len(model.states)
    constants = model.mean[count:] + model.sd[count:] * random.standard_normal(len(model.mean) - count)
    # It has been running for a long time, or else is as far from its declared states as their sd says.
    states = model.mean[:count] + model.sd[:count] * random.standard_normal(count)
    if seed % 2 == 0:
        states = course(family, model.mean[:count], constants, FEED, [30_000.0], 1e-6)[:, 0]
    builder, read, complaints = (
        SnapshotBuilder(model.profile, model),
        [int(n[1:]) for n in model.instruments],
        0,
    )
    for now_s in range(1, READ_S + 1):
        feed = FEED + 4 * (now_s >= READ_S / 2)
        values = (states[read] + 0.1 * random.standard_normal(len(read))).tolist()
        samples = [
            Sample(*pair, at_s=now_s) for pair in (*zip(model.instruments, values, strict=True), ("U", feed))
        ]
        builder.feed(Scan(now_s, tuple(samples)))
        if now_s % LOOKS_EVERY_S == 0:
            snapshot = builder.snapshot(now_s)
            complaints += bool(snapshot.estimate.untrusted or snapshot.estimate.doubts)
        if now_s < READ_S:
            states = course(family, states, constants, feed, [1.0])[:, 0]
    return snapshot, complaints, states, constants


def study(family, count, plants):
    table = FAMILIES[family](count, count // 4)
    model, limited = Model(profile_from(table)), limited_state(table)
    judge, totals, errors = Judge(model.profile, model), np.zeros(3, int), []
    for seed in range(plants):
        snapshot, complaints, states, constants = read_plant(family, model, seed)
        estimate, truth = snapshot.estimate, np.append(states, constants)
        errors.append((estimate.mean - truth) / np.linalg.norm(estimate.spread, axis=1))

        def above(feed, peak, start=(states, constants)):
            return course(family, *start, feed, np.linspace(0, 3600, 241), 1e-6)[limited].max() - peak

        feeds = [round(brentq(above, FEED, 100, (peak,), 1e-3), 2) for peak in (*HARMFUL, *CLEAR)]
        moves = [(judge.read(proposal(feed), ""), ProposalContext()) for feed in feeds]
        passes = [verdict.outcome == "eligible" for verdict in judge.evaluator_for(snapshot).verdicts(moves)]
        totals += complaints, sum(passes[: len(HARMFUL)]), passes[len(HARMFUL) :].count(False)
    tried = plants * READ_S // LOOKS_EVERY_S, plants * len(HARMFUL), plants * len(CLEAR)
    counts = (f"{count} of {of}" for count, of in zip(totals, tried, strict=True))
    return family, f"{len(model.states):,}", *counts, f"{np.mean(np.abs(errors) < 1.645):.0%}"


def main():
    count, plants = map(int, [*sys.argv[1:], *("2000", "4")[len(sys.argv) - 1 :]])
    headings = (
        "Family",
        "States",
        "Distrusted or in doubt",
        "Harmful admitted",
        "Clear blocked",
        "In the 90 % band",
    )
    print_table("Against SciPy", headings, [study(family, count, plants) for family in FAMILIES])


if __name__ == "__main__":
    main()
