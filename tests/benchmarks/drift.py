"""How often a drifting state crosses a limit in roll-outs, against the Fokker-Planck equation.

Run: python -m tests.benchmarks.drift
"""

import math

import numpy as np
from scipy.linalg import expm

from simulators.twin.ensemble import Ensemble
from simulators.twin.rollout import Forcing
from tests.benchmarks.timing import print_table
from tests.simulators.twin.building import model_of

HORIZON_S, MEMBERS, BATCHES = 100, 20_000, 4
CHANCES = (0.3, 0.03, 0.001)


def true_chance(pull, bound):
    """That dx = -pull x dt + dW goes from 0 past the bound, by the backward equation on a grid."""
    sd = math.sqrt(min(1 / (2 * pull) if pull else math.inf, HORIZON_S))
    x, step = np.linspace(-7 * sd, bound, 700, endpoint=False, retstep=True)
    up, down = (0.5 / step**2 + sign * pull * x / (2 * step) for sign in (-1, 1))
    generator = np.diag(up[:-1], 1) + np.diag(down[1:], -1) - np.diag(up + down)
    generator[0, 0] = -up[0]
    return 1 - np.interp(0, x, expm(generator * HORIZON_S).sum(axis=1))


def main():
    rows, random = [], np.random.default_rng(0)
    for pull in (0, 0.02, 0.2, 2, 20, 200):
        model = model_of(
            {"x": {"value": 0, "drift": 1, "rate": "-pull * x"}},
            horizon=f"{HORIZON_S}s",
            limits={"high": {"of": "x", "max": 0}},
            model={"parameters": {"pull": pull}},
        )
        members = np.repeat(model.start({}), MEMBERS, axis=1)
        noises = (random.standard_normal((model.noise_rows, MEMBERS)) for _ in range(BATCHES))
        peaks = [Ensemble(model, members, {}, forcing=Forcing(noise)).baseline.peak for noise in noises]
        ratios = (true_chance(pull, np.quantile(peaks, 1 - chance)) / chance for chance in CHANCES)
        rows.append((f"{pull * HORIZON_S:g}", model.drift.intervals, *(f"{ratio:.2g}" for ratio in ratios)))
    print_table(
        "The true chance of a crossing over the roll-outs' chance",
        ("Time constants in the horizon", "Intervals", *(f"At {chance:g}" for chance in CHANCES)),
        rows,
    )


if __name__ == "__main__":
    main()
