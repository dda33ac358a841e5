"""Multiple importance sampling (Veach and Guibas) round the design points.

Plain and widened draws count too. They keep every weight bounded, and cover what the design points miss.
"""

import math

import numpy as np

from simulators.twin.risk.design_points import DesignPoints
from simulators.twin.risk.normal import Batch, LimitState, standard_draws, tail
from simulators.twin.risk.subsets import subset_chance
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

    def __init__(self, margins: LimitState, plain: Batch, wide: Batch, seed: int) -> None:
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
