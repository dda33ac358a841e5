"""A covariance matrix, and what the filter does to one. `sectioned_covariance` does the same at size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from simulators.twin.estimator.matrices import EVERY, Indices, Matrix, Selection, dense
from simulators.twin.rollout import Floats


class ProcessNoise(NamedTuple):
    """An independent error in each quantity, and a further one along each of some directions."""

    variances: Floats
    directions: Floats  # [tracked, direction]

    def widened(self, direction: Floats) -> "ProcessNoise":
        return self._replace(directions=np.column_stack([self.directions, direction]))

    def times(self, matrix: Matrix) -> Floats:
        """Its covariance times this matrix's transpose."""
        product = dense(matrix.T * self.variances[:, None])
        return product + self.directions @ (matrix @ self.directions).T if self.directions.size else product


class Correction(NamedTuple):
    """The matrices of one Kalman step. The readings respond to the errors at its start and to its noise."""

    transition: Matrix
    noise: ProcessNoise
    jacobian: Matrix  # [reading, tracked at the start]
    of_noise: Matrix  # [reading, tracked]: the Jacobian by the process noise
    variance: Floats  # [reading]: of its own error
    spread: Floats  # the innovation's covariance
    precision: Floats  # and its inverse
    cross: Floats  # [tracked at the end, reading]: their covariance


class Root(NamedTuple):
    """A square root of a covariance, in the form of `Component`'s fields of the same names."""

    spread: Floats
    sections: Indices = np.zeros(0, np.intp)
    local: int = 0


@dataclass(frozen=True)
class Covariance:
    """Every entry is kept."""

    values: Floats

    def diagonal(self) -> Floats:
        return self.values.diagonal()

    def columns(self, chosen: Indices) -> Floats:
        return self.values[:, chosen]

    def times(self, matrix: Matrix) -> Floats:
        """This times that matrix's transpose."""
        return np.asarray(self.values @ matrix.T)

    def loosened(self, variances: Floats) -> Self:
        values = self.values.copy()
        values.flat[:: len(variances) + 1] += variances
        return replace(self, values=values)

    def widened(self, directions: Floats, rows: Selection = EVERY, weight: float = 1.0) -> Self:
        """Plus `weight` times each column's outer product. The columns are zero outside these rows."""
        values = self.values.copy()
        values[np.ix_(rows, rows) if isinstance(rows, np.ndarray) else (rows, rows)] += weight * (
            directions @ directions.T
        )
        return replace(self, values=values)

    def without(self, rows: Sequence[int]) -> Self:
        values, chosen = self.values.copy(), list(rows)
        values[chosen] = values[:, chosen] = 0
        return replace(self, values=values)

    def corrected(self, step: Correction) -> Self:
        """At the step's end. Joseph's form stays positive when a precise reading meets a wide prior."""
        gain = step.cross @ step.precision
        carry = step.transition - gain @ step.jacobian
        noise = np.diag(step.noise.variances) + step.noise.directions @ step.noise.directions.T
        kept = noise - gain @ (step.of_noise @ noise)
        values = (
            carry @ self.values @ carry.T + kept + (gain * step.variance - kept @ step.of_noise.T) @ gain.T
        )
        return replace(self, values=(values + values.T) / 2)

    def root(self, rows: Indices) -> Root:
        """Of these quantities alone."""
        return Root(square_root(self.values[np.ix_(rows, rows)]))


def square_root(covariance: Floats, variances: Floats | None = None) -> Floats:
    """A lower triangular root, which unlike an eigenvector basis changes smoothly with the covariance.

    Its rounding errors are a share of these `variances`, or else of its own. A row is zero where they are.
    """
    sd = np.sqrt(np.abs(covariance.diagonal() if variances is None else variances))
    unit = np.where(sd > 0, sd, np.inf)
    correlation = covariance / unit / unit[:, None]
    diagonal = np.abs(correlation.diagonal())
    # Exact relations make it singular, and rounding can take it a little further.
    for jitter in (1e-9, 1e-6, 1e-3, 0.1):
        np.fill_diagonal(correlation, diagonal + jitter)
        try:
            return np.asarray(np.linalg.cholesky(correlation) * sd[:, None], float)
        except np.linalg.LinAlgError:
            continue
    if not np.isfinite(correlation).all():
        raise ArithmeticError("The estimate's spread could not be worked out.")
    # Absurd readings can take it much further. Its negative variances then count as positive.
    sizes, axes = np.linalg.eigh(correlation)
    return np.asarray(axes * np.sqrt(np.abs(sizes)) * sd[:, None])
