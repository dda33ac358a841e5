"""Design points: the most likely ways to fail, as in first-order reliability.

Each is where failure begins along a gradient. A quantity that wanders has one for each time at which it may
cross its limit (Au and Beck). Widened draws show ways to fail that no gradient at the origin points to.
"""

from functools import cached_property

import numpy as np

from simulators.twin.finite_differences import HUGE, gradients
from simulators.twin.risk.normal import LimitState, SampleBatch
from simulators.twin.rollout import Floats

RADII = np.array([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.5, 8.5])  # searched along each direction
FEWER_RADII = np.array([0.0, 2.5, 4.5, 7.0])  # where there are more directions than the next figure
FEW_DIRECTIONS = 16
SHARES_OF_RAY = np.linspace(0.0, 1.0, 32)  # searched between the origin and a draw that failed
ALIKE = 0.95  # two directions with a greater cosine are one
MAX_RESTARTS = 3  # searches from draws whose failure no design point explains


class DesignPoints:
    def __init__(self, margins: LimitState, wide: SampleBatch) -> None:
        self._margins, self._wide = margins, wide
        self._origin = np.zeros((len(wide.z), 1))

    def find(self, event: int) -> tuple[Floats, int]:
        """[direction, point], and how many of the widened draws fail in some way that they leave out."""
        if self._at_origin[event] > 0:
            return self._origin, 0
        points = self._follow(event, gradients(self._margins, event, self._origin, central=False))
        depth = self._wide.failure[event].copy()
        for restarts_left in reversed(range(MAX_RESTARTS + 1)):
            radii = np.linalg.norm(points, axis=0)
            depth[((points / radii).T @ self._wide.z > radii[:, None] - 1.0).any(axis=0)] = 0.0
            if restarts_left and (depth > 0).any():
                deepest = int(depth.argmax())
                depth[deepest] = 0.0
                points = np.hstack([points, self._restart(event, self._wide.z[:, deepest, None])])
        return points, int((depth > 0).sum())

    @cached_property
    def _at_origin(self) -> Floats:
        return self._margins(self._origin).failure[:, 0]

    def _restart(self, event: int, failed: Floats) -> Floats:
        """Design points found from where failure begins on the way to a draw that failed."""
        ray = failed * SHARES_OF_RAY
        edge = ray[:, (self._margins(ray).failure[event] > 0).argmax(), None]
        return self._follow(event, np.vstack([gradients(self._margins, event, edge, central=True), edge.T]))

    def _follow(self, event: int, directions: Floats) -> Floats:
        """Where failure begins along each of these that differs from those before it: [direction, point]."""
        sizes = np.linalg.norm(directions, axis=1)
        units = directions[sizes > 0] / sizes[sizes > 0, None]
        alike, kept = units @ units.T > ALIKE, list[int]()
        for row in range(len(units)):
            if not alike[row, kept].any():
                kept.append(row)
        if not kept:
            return self._origin[:, :0]
        rays, radii = units[kept].T, RADII if len(kept) <= FEW_DIRECTIONS else FEWER_RADII
        along = self._margins((rays[:, :, None] * radii[1:]).reshape(len(rays), -1)).failure[event]
        along = np.clip(along, -HUGE, HUGE).reshape(len(kept), -1)
        along = np.column_stack([np.full(len(kept), max(self._at_origin[event], -HUGE)), along])
        hits = np.flatnonzero((along[:, 1:] > 0).any(axis=1))
        last = (along[hits, 1:] > 0).argmax(axis=1)
        inside, outside = along[hits, last], along[hits, last + 1]
        share = np.clip(inside / (inside - outside), 0.15, 0.85)  # it may jump, so never quite at either end
        return np.asarray(rays[:, hits] * (radii[last] + share * np.diff(radii)[last]))
