"""Subset simulation (Au and Beck): a small chance as a product of large ones, each found by Markov chains.

It costs several times as much as importance sampling, but needs no design point.
"""

import numpy as np

from simulators.twin.risk.normal import LimitState

CHAINS = 160
STEPS = 4  # so each level keeps a quarter of the one before
BEST_ACCEPTANCE = 0.44


def subset_chance(margins: LimitState, event: int, directions: int, seed: int, least: float) -> float:
    """It stops once the chance is seen to be under `least`."""
    random = np.random.default_rng(seed)
    z = random.standard_normal((directions, CHAINS * STEPS))
    margin, chance, stride = margins(z).failure[event], 1.0, 0.6
    while True:
        leaders = np.argsort(-margin, kind="stable")[:CHAINS]
        level = margin[leaders[-1]]
        # Draws that tie with the level give the chains nothing to climb.
        reaching = float((margin >= level).mean())
        if level > 0 or chance < least or reaching > 0.5:
            return chance * float((margin > 0).mean())
        chance *= reaching
        chains = [(z[:, leaders], margin[leaders])]
        for _ in range(STEPS):
            here, value = chains[-1]
            # This step leaves the standard normal distribution as it is, in any number of directions.
            there = np.sqrt(1 - stride**2) * here + stride * random.standard_normal(here.shape)
            tried = margins(there).failure[event]
            moved = tried >= level
            chains.append((np.where(moved, there, here), np.where(moved, tried, value)))
            stride = min(stride * np.exp(moved.mean() - BEST_ACCEPTANCE), 1.0)
        z, margin = (np.hstack(part) for part in zip(*chains[1:], strict=True))
