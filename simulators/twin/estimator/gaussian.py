"""A mean with its covariance, and the few things that are done to one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats

    @property
    def variance(self) -> Floats:
        return np.abs(self.covariance.diagonal())

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.variance)

    def widened(self, directions: Floats) -> "Gaussian":
        """With a further independent error along each column."""
        return Gaussian(self.mean, self.covariance + directions @ directions.T)

    def loosened(self, variances: Floats) -> "Gaussian":
        """With a further independent error in each quantity."""
        covariance = self.covariance.copy()
        covariance.flat[:: len(variances) + 1] += variances
        return Gaussian(self.mean, covariance)

    def without(self, rows: Sequence[int]) -> "Gaussian":
        """With these quantities at exactly zero from now on."""
        mean, covariance, chosen = self.mean.copy(), self.covariance.copy(), list(rows)
        mean[chosen] = covariance[chosen] = covariance[:, chosen] = 0
        return Gaussian(mean, covariance)

    def drawn_to(self, row: int, value: float, variance: float) -> "Gaussian":
        """As if one quantity had been read at this value, just well enough to leave it this variance."""
        column = self.covariance[:, row]
        gain = column / column[row] * (1 - variance / column[row])
        return Gaussian(self.mean + gain * (value - self.mean[row]), self.covariance - np.outer(gain, column))

    def mean_within(self, layout: Layout) -> Floats:
        """The mean inside the declared bounds. What depends on a quantity moves back with it."""
        mean = self.mean
        for _ in range(3):
            excess = mean - layout.bounded(mean)
            if not excess.any():
                return mean
            row = (np.abs(excess) / layout.scale).argmax()
            if self.covariance[row, row] > 0:
                mean = mean - self.covariance[:, row] * (excess[row] / self.covariance[row, row])
        return layout.bounded(mean)


def merged(parts: Sequence[Gaussian], weights: Floats) -> Gaussian:
    """The mean and covariance of a mixture."""
    weights, means = weights / weights.sum(), np.array([part.mean for part in parts])
    mean, within = weights @ means, np.tensordot(weights, [part.covariance for part in parts], 1)
    return Gaussian(mean, within).widened((means - mean).T * np.sqrt(weights))


def merging_cost(layout: Layout, pair: Sequence[Gaussian], weights: Floats) -> float:
    """Runnalls's bound on the information that merging two Gaussians loses, taken quantity by quantity."""
    shares, least = weights / weights.sum(), (1e-3 * layout.scale) ** 2
    variances = np.array([part.variance for part in pair]) + least
    together = shares @ variances + shares.prod() * (pair[0].mean - pair[1].mean) ** 2
    return float((weights @ np.log(together / variances)).max(initial=0.0)) / 2


def square_root(covariance: Floats) -> Floats:
    """A lower triangular root, which unlike an eigenvector basis changes smoothly with the covariance."""
    sd = np.sqrt(np.abs(covariance.diagonal()))
    unit = np.where(sd > 0, sd, 1.0)
    correlation = covariance / unit / unit[:, None]
    # Exact relations make it singular, and rounding can take it a little further.
    for jitter in (1e-9, 1e-6, 1e-3, 0.1):
        np.fill_diagonal(correlation, 1 + jitter)
        try:
            return np.asarray(np.linalg.cholesky(correlation) * sd[:, None], float)
        except np.linalg.LinAlgError:
            continue
    raise ArithmeticError("The estimate's spread could not be worked out.")
