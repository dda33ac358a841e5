"""A mean with its covariance, and the few things that are done to one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simulators.twin.estimator.covariance import Covariance
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.matrices import EVERY, Selection
from simulators.twin.rollout import Floats


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Covariance

    @property
    def variance(self) -> Floats:
        return np.abs(self.covariance.diagonal())

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.variance)

    def widened(self, directions: Floats, rows: Selection = EVERY) -> "Gaussian":
        """With a further independent error along each column, which is zero outside these rows."""
        return Gaussian(self.mean, self.covariance.widened(directions, rows)) if directions.any() else self

    def loosened(self, variances: Floats) -> "Gaussian":
        """With a further independent error in each quantity."""
        return Gaussian(self.mean, self.covariance.loosened(variances))

    def without(self, rows: Sequence[int]) -> "Gaussian":
        """With these quantities at exactly zero from now on."""
        mean = self.mean.copy()
        mean[list(rows)] = 0
        return Gaussian(mean, self.covariance.without(rows))

    def drawn_to(self, row: int, value: float, variance: float) -> "Gaussian":
        """As if one quantity had been read at this value, just well enough to leave it no more variance."""
        column = self.covariance.columns(np.array([row]))
        if not (own := column[row, 0]) > variance:
            return self
        share = 1 - variance / own
        mean = self.mean + column[:, 0] / own * share * (value - self.mean[row])
        return Gaussian(mean, self.covariance.widened(column / np.sqrt(own), weight=-share))

    def mean_within(self, layout: Layout) -> Floats:
        """The mean inside the declared bounds. What depends on a quantity moves back with it."""
        mean = self.mean
        for _ in range(3):
            excess = mean - layout.bounded(mean)
            if not excess.any():
                return mean
            row = (np.abs(excess) / layout.scale).argmax()
            column = self.covariance.columns(np.array([row]))[:, 0]
            if column[row] > 0:
                mean = mean - column * (excess[row] / column[row])
        return layout.bounded(mean)


def independent(layout: Layout, mean: Floats, variances: Floats) -> Gaussian:
    """With no quantity's error related to another's."""
    if layout.sections is None:
        return Gaussian(mean, Covariance(np.diag(variances)))
    from simulators.twin.estimator.sectioned_covariance import SectionedCovariance  # SciPy is slow to import

    return Gaussian(mean, SectionedCovariance.zero(layout.sections).loosened(variances))


def merged(parts: Sequence[Gaussian], weights: Floats) -> Gaussian:
    """The mean and covariance of a mixture."""
    weights, means = weights / weights.sum(), np.array([part.mean for part in parts])
    values = np.tensordot(weights, [part.covariance.values for part in parts], 1)
    mean, within = weights @ means, replace(parts[0].covariance, values=values)
    return Gaussian(mean, within).widened((means - mean).T * np.sqrt(weights))


def merging_cost(layout: Layout, pair: Sequence[Gaussian], weights: Floats) -> float:
    """Runnalls's bound on the information that merging two Gaussians loses, taken quantity by quantity."""
    shares, least = weights / weights.sum(), (1e-3 * layout.scale) ** 2
    variances = np.array([part.variance for part in pair]) + least
    together = shares @ variances + shares.prod() * (pair[0].mean - pair[1].mean) ** 2
    return float((weights @ np.log(together / variances)).max(initial=0.0)) / 2
