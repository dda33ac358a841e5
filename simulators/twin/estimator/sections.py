"""Splits a large plant into sections that touch only through a thin border."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.matrices import EVERY, Indices, Matrix, Selection
from simulators.twin.rollout import Floats

BORDER = -1  # in place of a section's number
LARGEST_WHOLE = 250  # tracked quantities; up to here a plant is not split
SECTION_SIZES = (60, 120, 240)  # each is tried
# What one more section costs, and one more quantity in the border, against one more in every section.
COST_OF_SECTION, COST_OF_BORDER = 2.0, 1.5
# Changes in this many constants are followed through the whole plant, and the others through their section.
MOST_FOLLOWED_EVERYWHERE = 12
MOST_LAYERS, CHEAP_BORDER = 2, 160  # that are added on each side of the border, while it stays this small
REACH = 4  # a section's window takes in the quantities that are up to this many equations away


@dataclass(frozen=True)
class Sections:
    owners: Indices  # [tracked]: its section, or BORDER
    least_variances: Floats  # [tracked]: any less counts as none

    @cached_property
    def border(self) -> Indices:
        return np.flatnonzero(self.owners == BORDER)

    @cached_property
    def members(self) -> list[Indices]:
        return [np.flatnonzero(self.owners == number) for number in range(self.owners.max() + 1)]

    @cached_property
    def places(self) -> Indices:
        """[tracked]: where it comes in its section, or in the border."""
        places = np.zeros_like(self.owners)
        for rows in (self.border, *self.members):
            places[rows] = np.arange(len(rows))
        return places

    @cached_property
    def starts(self) -> Indices:
        """Where each section's block begins among a covariance's values, and where the last one ends."""
        return np.cumsum([len(self.owners) * len(self.border), *(len(rows) ** 2 for rows in self.members)])

    @cached_property
    def diagonal(self) -> Indices:
        """[tracked]: where its variance lies among a covariance's values."""
        diagonal = np.arange(len(self.owners)) * len(self.border) + self.places
        for start, rows in zip(self.starts, self.members, strict=False):
            diagonal[rows] = start + np.arange(len(rows)) * (len(rows) + 1)
        return diagonal


class Window(NamedTuple):
    """A change in any of the quantities `at_home` here is followed through these `rows` only."""

    rows: Selection
    at_home: NDArray[np.bool_]  # [tracked]


def split(
    reads: Matrix, scale: Floats, constants: list[Indices], is_read: NDArray[np.bool_]
) -> tuple[Sections | None, list[Window]]:
    """None if the plant is too closely knit to gain by it. Both arrays are [tracked].

    `reads` is [tracked, tracked]: whose rate or reading depends on what. Each of the `constants` is a row,
    with its trend's if it has one.
    """
    from scipy.sparse.csgraph import dijkstra  # slow to import

    graph, size = ((reads + reads.T) > 0).astype(float), len(scale)
    # A change far from any instrument shows only outside its own section.
    distances = dijkstra(graph, indices=np.flatnonzero(is_read), unweighted=True, min_only=True)
    ranked = sorted(constants, key=lambda rows: (-len(rows), -distances[rows[0]]))
    is_wide = np.diff(graph.indptr) > SECTION_SIZES[0]
    for rank, rows in enumerate(ranked):
        is_wide[rows] = rank < MOST_FOLLOWED_EVERYWHERE or is_wide[rows[0]]
    owners = min((_owners(graph, is_wide, wanted) for wanted in SECTION_SIZES), key=_cost)
    if _cost(owners) > size:
        return None, [Window(EVERY, np.ones(size, bool))]
    sections = Sections(_renumbered(_thickened(graph, owners, is_wide)), (1e-9 * scale) ** 2)
    return sections, _windows(graph, owners, is_wide)


def _owners(graph: Matrix, is_wide: NDArray[np.bool_], wanted: int) -> Indices:
    """METIS finds equal parts with few edges between them. One end of each such edge joins the border."""
    import pymetis

    owners, rest = np.full(len(is_wide), BORDER), np.flatnonzero(~is_wide)
    if (count := round(len(rest) / wanted)) < 2:
        return owners
    inner = graph[rest][:, rest]
    inner.setdiag(0)
    inner.eliminate_zeros()
    adjacency = pymetis.CSRAdjacency(inner.indptr, inner.indices)
    parts = np.array(pymetis.part_graph(count, adjacency, options=pymetis.Options(seed=0)).vertex_part)
    one, other = inner.nonzero()
    is_cut = parts[one] < parts[other]
    one, other = one[is_cut], other[is_cut]
    cuts = np.bincount(np.concatenate([one, other]), minlength=len(rest))
    parts[np.where(cuts[other] > cuts[one] + 1, other, one)] = BORDER
    owners[rest] = parts
    return owners


def _thickened(graph: Matrix, owners: Indices, is_wide: NDArray[np.bool_]) -> Indices:
    """A border that is a few quantities thick also carries the slope and curvature of an error across it."""
    is_border = owners == BORDER
    for _ in range(MOST_LAYERS):
        thicker = is_border | (graph @ (is_border & ~is_wide) > 0)
        if thicker.sum() > CHEAP_BORDER or thicker.all():
            break
        is_border = thicker
    return np.where(is_border, BORDER, owners)


def _renumbered(owners: Indices) -> Indices:
    """Without the sections that are empty."""
    return np.unique(np.append(owners, BORDER), return_inverse=True)[1][:-1] + BORDER


def _cost(owners: Indices) -> float:
    border, *sizes = np.bincount(owners - BORDER).tolist()
    return float(COST_OF_BORDER * border + max(sizes, default=0) + COST_OF_SECTION * len(sizes))


def _windows(graph: Matrix, parts: Indices, is_wide: NDArray[np.bool_]) -> list[Window]:
    """One over the whole plant, and then one round each part. `parts` has the border at its thinnest."""
    windows, is_homeless = [], parts == BORDER
    for number in np.unique(parts[parts != BORDER]).tolist():
        is_own = parts == number
        is_near = is_own | (graph @ is_own > 0) & ~is_wide
        at_home, is_homeless = is_own | is_near & is_homeless, is_homeless & ~is_near
        for distance in range(2, REACH + 1):
            wider = is_near | (graph @ is_near > 0) & ~is_wide
            is_near = wider if distance == 2 or wider.sum() <= 1.5 * is_own.sum() else is_near
        windows.append(Window(np.flatnonzero(is_near | is_wide), at_home))
    return [Window(EVERY, is_homeless), *windows]
