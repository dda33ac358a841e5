"""Recent readings, for trends, in a table of fixed size. A start fills it again from the record."""

import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from console.historian.frames import Frame, StoredFrame
from console.historian.trends import HeldValues, Points
from profiles.schema.profile import Profile

MAX_CELLS = 2_000_000
MAX_ROWS = 14_400
MIN_ROWS = 120
MIN_SPAN_S = 3600.0


class Trends:
    def __init__(self, profile: Profile) -> None:
        self.held = HeldValues(profile.tags)
        rows = max(MIN_ROWS, min(MAX_ROWS, MAX_CELLS // max(1, len(profile.tags))))
        self._every_s = max(profile.connection.scan, max(MIN_SPAN_S, profile.consequence.horizon) / rows)
        self.span_s = self._every_s * rows
        self._table = np.full((rows, len(profile.tags)), np.nan)
        self._times_s = np.full((rows, 2), -np.inf)  # the plant's, and the time of day
        self._row = -1
        self._slot = -math.inf

    def take(self, frame: Frame) -> None:
        self.held.take(frame)
        self._add_row(frame.scan.at_s, frame.wall_ms, frame.distrusted)

    def recall(self, stored: StoredFrame, wall_ms: int, columns: NDArray[np.int64]) -> None:
        """`columns` are those of its file's tags."""
        self.held.recall(stored, columns)
        self._add_row(stored.at_s, wall_ms, stored.distrusted)

    def _add_row(self, at_s: float, wall_ms: int, distrusted: Collection[str] | None) -> None:
        # A loss of sight always gets a row, or the trend would be drawn straight across it.
        is_new_gap = distrusted is None and not np.isnan(self._table[self._row]).all()
        if (slot := at_s // self._every_s) <= self._slot and not is_new_gap:
            return
        self._slot, self._row = max(slot, self._slot), (self._row + 1) % len(self._times_s)
        self._times_s[self._row] = at_s, wall_ms / 1000
        self._table[self._row] = self.held.trusted(distrusted)

    def points(self, name: str) -> Points:
        """Oldest first. There are none for a tag that only an earlier profile had."""
        if (column := self.held.columns.get(name)) is None:
            return np.zeros((0, 3))
        points: Points = np.roll(
            np.column_stack([self._times_s, self._table[:, column]]), -self._row - 1, axis=0
        )
        return points[np.isfinite(points[:, 0])]
