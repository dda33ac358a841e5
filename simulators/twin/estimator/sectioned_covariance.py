"""The covariance of a large plant: low rank, plus a dense block for each section.

Only the entries within a section, and those between anything and the border, are kept. Each operation gives
those exactly. The others are taken to be what the border implies, as if sections were independent once the
border is known. This is assumed-density filtering on a junction tree (Boyen and Koller).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from simulators.twin.estimator.covariance import Correction, Covariance, Root, square_root
from simulators.twin.estimator.matrices import EVERY, Indices, Matrix, Placement, Selection
from simulators.twin.estimator.sections import BORDER, Sections
from simulators.twin.rollout import Floats


@dataclass(frozen=True)
class SectionedCovariance(Covariance):
    """`values` is flat: first [tracked, border], then each section's block."""

    sections: Sections

    @classmethod
    def zero(cls, sections: Sections) -> Self:
        return cls(np.zeros(sections.starts[-1]), sections)

    def diagonal(self) -> Floats:
        return self.values[self.sections.diagonal]

    def columns(self, chosen: Indices) -> Floats:
        count = len(chosen)
        picks = Placement(np.arange(count), chosen, (count, len(self.sections.owners)))
        return self.times(picks.sparse(np.ones(count)))

    def times(self, matrix: Matrix) -> Floats:
        shared, own = self._factors
        product: Floats = shared @ (matrix @ shared).T
        for number, reached, block in self._column_blocks(matrix):
            product[np.ix_(self.sections.members[number], reached)] += own[number] @ block.T
        return product

    def loosened(self, variances: Floats) -> Self:
        loosened = self._copy()
        loosened.values[self.sections.diagonal] += variances
        return loosened

    def widened(self, directions: Floats, rows: Selection = EVERY, weight: float = 1.0) -> Self:
        widened = self._copy()
        widened._add(weight * directions, directions, rows)
        return widened

    def without(self, rows: Sequence[int]) -> Self:
        cleared, is_gone = self._copy(), np.isin(np.arange(len(self.sections.owners)), rows)
        across, blocks = cleared._parts
        across[is_gone] = across[:, is_gone[self.sections.border]] = 0
        for members, block in zip(self.sections.members, blocks, strict=True):
            block[is_gone[members]] = block[:, is_gone[members]] = 0
        return cleared

    def corrected(self, step: Correction) -> Self:
        """Joseph's form would need every entry. Whitening by a Cholesky factor keeps this accurate."""
        (shared, own), after = self._factors, self.zero(self.sections)
        after.values[self.sections.diagonal] = step.noise.variances
        carried = np.hstack([step.transition @ shared, step.noise.directions])
        after._add(carried, carried)
        for number, reached, block in self._column_blocks(step.transition):
            after._add(block @ own[number], block, reached)
        if step.cross.size:
            told = solve_triangular(
                np.linalg.cholesky(step.spread), step.cross.T, lower=True, check_finite=False
            )
            after._add(-told.T, told.T)
        return after

    def root(self, rows: Indices) -> Root:
        (shared, own), variances = self._factors, self._variances
        owners, places = self.sections.owners[rows], self.sections.places[rows]
        shared = shared[rows]
        local = np.zeros((len(rows), np.bincount(owners[owners != BORDER]).max(initial=0)))
        for number, block in enumerate(own):
            chosen = np.flatnonzero(owners == number)
            kept = block[np.ix_(places[chosen], places[chosen])]
            local[chosen, : len(chosen)] = square_root(kept, variances[rows[chosen]])
        spread = np.hstack([shared[:, shared.any(axis=0)], local])
        return Root(spread, np.maximum(owners, 0), local.shape[1])

    @cached_property
    def _variances(self) -> Floats:
        """Without those so small that their correlations are only rounding errors."""
        variances = self.diagonal()
        return np.where(variances > self.sections.least_variances, variances, 0.0)

    @cached_property
    def _factors(self) -> tuple[Floats, list[Floats]]:
        """[tracked, direction]: a root of all that the border explains. Then what is left in each section."""
        (across, blocks), border, variances = self._parts, self.sections.border, self._variances
        used = np.flatnonzero(variances[border])
        rows = border[used]
        root = square_root(across[np.ix_(rows, used)], variances[rows])
        shared = solve_triangular(root, across[:, used].T, lower=True, check_finite=False).T
        shared[rows] = root
        explained = (shared[members] for members in self.sections.members)
        return shared, [block - part @ part.T for block, part in zip(blocks, explained, strict=True)]

    @cached_property
    def _parts(self) -> tuple[Floats, list[Floats]]:
        """Views of `values`."""
        sections = self.sections
        across, *blocks = np.split(self.values, sections.starts[:-1])
        shaped = [
            block.reshape(len(rows), len(rows)) for block, rows in zip(blocks, sections.members, strict=True)
        ]
        return across.reshape(len(sections.owners), len(sections.border)), shaped

    def _copy(self) -> Self:
        return replace(self, values=self.values.copy())

    def _add(self, left: Floats, right: Floats, rows: Selection = EVERY) -> None:
        """Adds the symmetric `left @ right.T` in place, so only to a copy that nothing has read yet."""
        across, blocks = self._parts
        owners, places = self.sections.owners[rows], self.sections.places[rows]
        everywhere = np.arange(len(across))[rows]
        for number in np.unique(owners).tolist():
            chosen = np.flatnonzero(owners == number)
            if number == BORDER:
                target, at, product = across, everywhere, left @ right[chosen].T
            else:
                target, at, product = blocks[number], places[chosen], left[chosen] @ right[chosen].T
            if product.shape == target.shape:
                target += product
            else:
                target[np.ix_(at, places[chosen])] += product

    def _column_blocks(self, matrix: Matrix) -> Iterator[tuple[int, Indices, Floats]]:
        """For each section: its number, the rows in which its columns are not zero, and that dense part."""
        columns = matrix.tocsc()[:, np.concatenate(self.sections.members)]
        first = 0
        for number, members in enumerate(self.sections.members):
            starts = columns.indptr[first : first + len(members) + 1]
            first, entries = first + len(members), slice(starts[0], starts[-1])
            is_reached = np.bincount(columns.indices[entries], minlength=matrix.shape[0]) > 0
            if (reached := np.flatnonzero(is_reached)).size:
                block, rows = np.zeros((len(reached), len(members))), np.cumsum(is_reached) - 1
                within = np.repeat(np.arange(len(members)), np.diff(starts))
                block[rows[columns.indices[entries]], within] = columns.data[entries]
                yield number, reached, block
