"""Recent readings, for trends, in a table of fixed size. A start fills it again from the record."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from console.historian.frames import Frame, StoredFrame
from profiles.schema.profile import Profile

MAX_CELLS = 2_000_000
MAX_ROWS = 14_400
MIN_ROWS = 120
MIN_SPAN_S = 3600.0
MAX_POINTS = 1200


class Trends:
    def __init__(self, profile: Profile) -> None:
        self._columns = {name: column for column, name in enumerate(profile.tags)}
        rows = max(MIN_ROWS, min(MAX_ROWS, MAX_CELLS // max(1, len(self._columns))))
        self._every_s = max(profile.connection.scan, max(MIN_SPAN_S, profile.consequence.horizon) / rows)
        self.span_s = self._every_s * rows
        self._latest = np.full(len(self._columns) + 1, np.nan)  # the last place takes tags that are not ours
        self._table = np.full((rows, len(self._columns) + 1), np.nan)
        self._times_s = np.full(rows, -np.inf)
        self._row = -1
        self._slot = -math.inf

    def columns_of(self, tags: Sequence[str | None]) -> NDArray[np.int64]:
        return np.array([self._columns.get(tag or "", -1) for tag in tags], np.int64)

    def take(self, frame: Frame) -> None:
        samples = frame.scan.samples
        self._latest[self.columns_of([s.tag for s in samples])] = np.array([s.value for s in samples], float)
        self._add_row(frame.scan.at_s, frame.distrusted)

    def recall(self, stored: StoredFrame, columns: NDArray[np.int64]) -> None:
        """`columns` are those of its file's tags."""
        self._latest[columns[stored.columns]] = stored.values
        self._add_row(stored.at_s, stored.distrusted)

    def _add_row(self, at_s: float, distrusted: Collection[str] | None) -> None:
        # A loss of sight always gets a row, or the trend would be drawn straight across it.
        is_new_gap = distrusted is None and not np.isnan(self._table[self._row]).all()
        if (slot := at_s // self._every_s) <= self._slot and not is_new_gap:
            return
        self._slot, self._row = max(slot, self._slot), (self._row + 1) % len(self._times_s)
        self._times_s[self._row] = at_s
        self._table[self._row] = math.nan if distrusted is None else self._latest
        if distrusted:
            self._table[self._row, self.columns_of(list(distrusted))] = math.nan

    def since(self, name: str, since_s: float) -> tuple[list[float], list[float | None]]:
        """Oldest first. A long span is thinned to the extremes of each stretch, so that no spike is lost."""
        rows = np.roll(np.arange(len(self._times_s)), -self._row - 1)
        rows = rows[np.isfinite(self._times_s[rows]) & (self._times_s[rows] >= since_s)]
        column = self._table[:, self._columns[name]]
        if len(rows) > MAX_POINTS:
            stretches = np.array_split(rows, MAX_POINTS // 2)
            picked = (part[sorted({column[part].argmin(), column[part].argmax()})] for part in stretches)
            rows = np.concatenate(list(picked))
        return self._times_s[rows].tolist(), [v if math.isfinite(v) else None for v in column[rows].tolist()]
