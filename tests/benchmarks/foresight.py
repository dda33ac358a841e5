"""How well any judge could tell clear rescues from harmful moves, given that drift cannot be foreseen.

    python -m tests.benchmarks.foresight PROFILE [--plants N] [--seed N]

This judge is told the true plant exactly. It tries each move of the `rescue` study under other draws of the
drift to come, and admits it if no more than a few of them make it harmful.
"""

import argparse
import os
from itertools import islice

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from console.engineering.campaign.labels import Future
from console.engineering.campaign.studies import Study
from console.engineering.campaign.trials import Campaign, Trial
from profiles.loading import load_profile
from tests.benchmarks import timing
from tests.benchmarks.accuracy import REPORTING_SEED

FUTURES = 100
TOLERATED = (0, 1, 2, 5, 10, 20)  # harmful futures


def harmful_futures(campaign, number):
    """Each move's label, and how many other futures make it harmful, up to one more than is tolerated."""
    trial, scenarios = Trial(campaign, number), campaign.scenarios
    random, truth = np.random.default_rng([campaign.seed, number, 1]), scenarios.truth
    futures = [
        Future(scenarios.envelope, trial.scenario.plant, truth.wander(random, truth.horizon_s))
        for _ in range(FUTURES)
    ]
    for tried in trial.tried:
        label = trial.future.label(tried.move.values, tried.fate, tried.reached)
        if label in ("harmful", "clear_rescue"):
            harms = (f for f in futures if f.harmed(f.fate(tried.move.values), tried.reached).any())
            yield label, len(list(islice(harms, max(TOLERATED) + 1)))


def share(flags):
    return f"{sum(flags)} of {len(flags)}, {100 * sum(flags) / max(len(flags), 1):.2g} %"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile")
    parser.add_argument("--plants", type=int, default=300)
    parser.add_argument("--seed", type=int, default=REPORTING_SEED)
    given = parser.parse_args()
    campaign = Campaign(load_profile(given.profile), Study.RESCUE, given.seed)
    moves = [move for number in range(given.plants) for move in harmful_futures(campaign, number)]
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
