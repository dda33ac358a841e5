"""Jacobians and transition matrices: plain arrays for a small plant, and SciPy's sparse ones for a large."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped, unused-ignore]

from simulators.twin.rollout import Floats

Indices = NDArray[np.intp]
Matrix: TypeAlias = Any  # `Floats` or `scipy.sparse.csr_array`
Selection = Indices | slice
EVERY = slice(None)

# A sparse exponential leaves out entries under this share of the largest change in their row.
NEGLIGIBLE_ENTRY = 1e-6
_SERIES_NORM = 2.0  # the largest norm for which the series is summed
_NEARLY_FULL = 0.05  # past this share of entries, a dense product is the quicker


class Placement(NamedTuple):
    """Where some values go in a matrix."""

    rows: Indices
    columns: Indices
    shape: tuple[int, int]

    def dense(self, values: Floats) -> Floats:
        matrix = np.zeros(self.shape)
        matrix[self.rows, self.columns] = values
        return matrix

    def sparse(self, values: Floats) -> Matrix:
        from scipy.sparse import csr_array  # slow to import

        return csr_array((values, (self.rows, self.columns)), self.shape)


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def submatrix(matrix: Matrix, rows: Selection, columns: Selection) -> Matrix:
    """Dense, unless it has every column. SciPy's own indexing takes several times as long."""
    if isinstance(columns, slice):
        return matrix if rows is EVERY else matrix[rows]
    places, starts = np.full(matrix.shape[1], -1), matrix.indptr[:-1][rows]
    places[columns], counts = np.arange(len(columns)), matrix.indptr[1:][rows] - starts
    entries = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
    part = np.zeros((len(starts), len(columns) + 1))  # the last column takes what is not wanted
    part[np.repeat(np.arange(len(starts)), counts), places[matrix.indices[entries]]] = matrix.data[entries]
    return part[:, :-1]


def rows_scaled(matrix: Matrix, factors: Floats) -> Matrix:
    scaled = factors[:, None] * matrix
    return scaled if isinstance(scaled, np.ndarray) else scaled.tocsr()


def with_row(matrix: Matrix, row: int, values: Floats) -> Matrix:
    changed = dense(matrix).copy()
    changed[row] = values
    return changed if isinstance(matrix, np.ndarray) else type(matrix)(changed)


def exponential(matrix: Matrix) -> Matrix:
    """Its rows and columns should be in like units."""
    of_dense = _dense_exponential()
    return of_dense(matrix) if isinstance(matrix, np.ndarray) else _sparse_exponential(matrix)


@cache
def _dense_exponential() -> Callable[[Floats], Floats]:
    from scipy.linalg import expm  # slow to import

    # On matrices this small, BLAS threads only wait for each other, a hundred times over on a busy machine.
    threadpool_limits(1, user_api="blas")
    return expm  # type: ignore[no-any-return]


def _sparse_exponential(matrix: Matrix) -> Matrix:
    """By scaling and squaring a Taylor series. SciPy's own keeps every entry, and so fills in."""
    from scipy.sparse import eye_array

    sizes = abs(matrix)
    # A constant's column only passes through the states, so it does not slow the series.
    norm = float((sizes @ (sizes.sum(axis=1) > 0)).max(initial=0.0))
    if not math.isfinite(norm):
        raise ArithmeticError("The model's rates of change are not finite.")
    squarings = max(math.ceil(math.log2(max(norm, 1.0) / _SERIES_NORM)), 0)
    least = NEGLIGIBLE_ENTRY * np.minimum(dense(sizes.max(axis=1)).ravel(), 1.0) / 2**squarings
    change = term = step = matrix / 2**squarings
    order = 1
    while term.nnz:
        order += 1
        term = _thinned(term @ step / order, least)
        change = change + term
    for _ in range(squarings):
        least = 2 * least
        is_full = change.nnz > _NEARLY_FULL * math.prod(change.shape)
        square = type(change)(dense(change) @ dense(change)) if is_full else change @ change
        change = _thinned(2 * change + square, least)
    return change + eye_array(len(least), format="csr")


def _thinned(matrix: Matrix, least: Floats) -> Matrix:
    matrix.data[~(np.abs(matrix.data) > np.repeat(least, np.diff(matrix.indptr)))] = 0
    matrix.eliminate_zeros()
    return matrix
