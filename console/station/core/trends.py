"""Recent readings, for trends. They are held in memory, in a table of fixed size, and never journalled."""

import math
from collections.abc import Callable, Collection

import numpy as np

from plant_adapters.interface import Scan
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
        span_s = max(MIN_SPAN_S, profile.consequence.horizon)
        self._every_s = max(profile.connection.scan, span_s / rows)
        self._latest = [math.nan] * len(self._columns)
        self._table = np.full((rows, len(self._columns)), np.nan)
        self._times_s = np.full(rows, -np.inf)
        self._row = -1
        self._slot = -math.inf

    def take(self, scan: Scan, distrusted: Callable[[], Collection[str] | None]) -> None:
        """`distrusted` gives None when nothing can be trusted."""
        for sample in scan.samples:
            if (column := self._columns.get(sample.tag)) is not None:
                self._latest[column] = math.nan if sample.value is None else sample.value
        if (slot := scan.at_s // self._every_s) <= self._slot:
            return
        self._slot, self._row = slot, (self._row + 1) % len(self._times_s)
        self._times_s[self._row] = scan.at_s
        names = distrusted()
        self._table[self._row] = math.nan if names is None else self._latest
        for name in names or ():
            self._table[self._row, self._columns[name]] = math.nan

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
