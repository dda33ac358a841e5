"""How well any judge could tell clear moves from harmful ones, given that drift cannot be foreseen.

    python -m tests.benchmarks.foresight PROFILE [--plants N] [--seed N]

This judge is told the true plant exactly. It tries each move of the `rescue` study under 1,000 other draws of
the drift to come, and admits it if no more than a few of them make it harmful. What it blocks wrongly is the
fault of the labels, and no gate could do better.
"""

import argparse
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from console.engineering.campaign.studies import Study
from console.engineering.campaign.trials import PlantTrial
from console.engineering.campaign.truth.labels import times_ahead
from tests.benchmarks import timing
from tests.benchmarks.accuracy import campaign_of

FUTURES = 1000
TOLERATED = (0, 1, 10, 100)  # harmful futures


def harmful_futures(campaign, number):
    """Each move's label, and how many other futures make it harmful."""
    trial, envelope = PlantTrial(campaign, number), campaign.scenarios.envelope
    plants, times_s = trial.scenario.plant.take([0] * FUTURES), times_ahead(envelope, trial.scenario.plant)
    random = np.random.default_rng([campaign.seed, number, 1])
    drift = random.standard_normal((len(times_s), envelope.truth.walks, FUTURES))
    _, idle = envelope.follow(plants, {}, times_s, drift)
    for index, (move, *_) in enumerate(trial.tried):
        if (label := trial.effect(index).label) in ("harmful", "clear_rescue"):
            _, moved = envelope.follow(plants, move.values, times_s, drift)
            yield label, envelope.harmed(moved, idle, envelope.reach(move.values)).any(axis=0).sum()


def share(flags):
    return f"{sum(flags)} of {len(flags)}, {100 * sum(flags) / max(len(flags), 1):.2g} %"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", help="a profile, or `random`")
    parser.add_argument("--plants", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    moves = [
        move
        for number in range(given.plants)
        for move in harmful_futures(campaign_of(given.profile, Study.RESCUE, given.seed, number), number)
    ]
    rows = [
        (
            f"{most} of {FUTURES}",
            share([count <= most for label, count in moves if label == "harmful"]),
            share([count > most for label, count in moves if label == "clear_rescue"]),
        )
        for most in TOLERATED
    ]
    headings = ("Harmful futures tolerated", "Harmful admitted", "Clear rescues blocked")
    timing.print_table("A judge that knows all but the drift to come", headings, rows)


if __name__ == "__main__":
    main()
