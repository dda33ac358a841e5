"""Small chances, by multiple importance sampling (Veach and Guibas) or subset simulation (Au and Beck)."""

import math

import numpy as np

from simulators.twin.risk.design_points import DesignPoints
from simulators.twin.risk.normal import LimitState, SampleBatch, standard_draws, tail
from simulators.twin.rollout import Floats

DRAWS_IN_ROUND = 256
MAX_ROUNDS = 4
WANTED_ERROR = 0.2  # the standard error, as a share of the chance
WORST_ERROR = 0.3  # past this, or with this many failures unexplained, the design points are not enough
MOST_UNEXPLAINED = 3
NEGLIGIBLE = 0.03  # as a share of the chance that matters


class RareEvents:
    """Events that share one function. The same function, draws and seed give the same chances.

    `plain` and `wide` have been tried already. They must come from streams 0 and 1 of the seed.
    """

    def __init__(self, margins: LimitState, plain: SampleBatch, wide: SampleBatch, seed: int) -> None:
        self._margins, self._seed, self._directions = margins, seed, len(wide.z)
        self._centred = [batch for batch in (plain, wide) if batch.z.shape[1]]
        self._design_points = DesignPoints(margins, wide)

    def chance(self, event: int, matters: float) -> float:
        """It is not refined once it is seen to be far below the chance that `matters`."""
        least = NEGLIGIBLE * matters
        points, unexplained = self._design_points.find(event)
        # One failure alone among the first draws is to be expected of a chance that does not matter.
        is_seen = sum(int((batch.failure[event] > 0).sum()) for batch in self._centred) > 1
        chance, error = self._sample(event, points, 0.0 if is_seen else least)
        if unexplained > MOST_UNEXPLAINED or (error >= WORST_ERROR * chance and (is_seen or chance > least)):
            by_subsets = subset_chance(self._margins, event, self._directions, self._seed, least)
            chance = max(by_subsets, chance - error)  # either is too low if it misses a way to fail
        return min(chance, 1.0)

    def _sample(self, event: int, points: Floats, least: float) -> tuple[float, float]:
        """The chance and its standard error."""
        tails = np.array([tail(radius) for radius in np.linalg.norm(points, axis=0)])
        failed = [batch.z[:, batch.failure[event] > 0] for batch in self._centred]
        chance, error = self._weigh(np.hstack(failed), points, np.zeros(len(tails)))
        if not tails.size or max(chance, tails.sum()) < least:
            return max(chance, float(tails.sum())), error
        shares, pairs = np.cumsum(tails**0.7), DRAWS_IN_ROUND // 2  # flattened, since the radii are rough
        picks = np.searchsorted(shares, (np.arange(pairs) + 0.5) / pairs * shares[-1]).repeat(2)
        for rounds in range(1, MAX_ROUNDS + 1):
            z = standard_draws(self._seed, DRAWS_IN_ROUND, self._directions, 1 + rounds) + points[:, picks]
            failed.append(z[:, self._margins(z).failure[event] > 0])
            counts = rounds * np.bincount(picks, minlength=len(tails)).astype(float)
            chance, error = self._weigh(np.hstack(failed), points, counts)
            if error <= WANTED_ERROR * chance:
                break
        return chance, error

    def _weigh(self, failed: Floats, points: Floats, counts: Floats) -> tuple[float, float]:
        """`counts` draws were made round each of the `points`, besides those round the origin."""
        squares = (failed**2).sum(axis=0)
        # Each row is the logarithm of one source's number of draws times its density, over the true density.
        rows = [
            math.log(z.shape[1]) - len(z) * math.log(scale) + 0.5 * squares * (1 - scale**-2)
            for z, _, scale in self._centred
        ]
        used = points[:, counts > 0]
        around = used.T @ failed + (np.log(counts[counts > 0]) - 0.5 * (used**2).sum(axis=0))[:, None]
        weights = np.exp(-np.logaddexp.reduce(np.vstack([*rows, around]), axis=0))
        return float(weights.sum()), float(np.linalg.norm(weights))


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
