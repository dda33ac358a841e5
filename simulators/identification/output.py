"""One instrument's readings and sources, with the folds and the forecasts that score a model of it."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from simulators.identification.curve import Curve
from simulators.identification.error import Setting
from simulators.identification.excitation import LEAST_CHANGE
from simulators.identification.history import Flags, filled
from simulators.identification.response import OWN, ResponseForm, ResponseSource
from simulators.twin.rollout import Floats

FOLDS = 5
MOST_ORIGINS = 600
SETTLING_HORIZONS = 3
EXCERPT_STEPS, EXCERPT_HORIZONS, EXCERPT_MOVES = 5000, 100, 15
_CACHED_NUMBERS = 3_000_000


class Output:
    """One instrument's standardised readings, with the sources that may explain them."""

    def __init__(
        self, readings: Floats, sources: Mapping[str, ResponseSource], starts: Flags, horizon: int
    ) -> None:
        # What moved the plant before a stretch began is not known, so its first readings are left out.
        firsts, stretch = np.flatnonzero(starts), np.cumsum(starts) - 1
        settling = np.minimum(SETTLING_HORIZONS * horizon, np.diff(firsts, append=len(starts)) // 12)
        self.seen = ~np.isnan(readings) & (np.arange(len(starts)) >= (firsts + settling)[stretch])
        self.readings = filled(readings)
        self.sources, self.starts, self.horizon = sources, starts, horizon
        # Folds hold equal numbers of readings.
        rows = np.flatnonzero(self.seen)
        edges = [0, *rows[len(rows) * np.arange(1, FOLDS) // FOLDS].tolist(), len(starts)]
        self.folds = [slice(*pair) for pair in pairwise(edges)]
        self.cached = max(_CACHED_NUMBERS // (4 * len(starts)), len(sources) + 12)
        self.columns = lru_cache(self.cached)(
            lambda form: ResponseForm.columns(form, sources, starts, horizon)
        )
        self.offset = np.zeros(len(starts))  # the part of the response that no coefficient multiplies

    @cached_property
    def needs_one_lag(self) -> bool:
        """See `ResponseSource.is_integral`."""
        return any(source.is_integral for source in self.sources.values())

    @cached_property
    def excerpt(self) -> "Output":
        """A part long enough to choose a structure on, in which each actuator makes enough moves."""
        moved = [np.abs(np.diff(s.now, prepend=s.now[0])) for s in self.sources.values() if s.is_actuator]
        counts = np.cumsum([self.seen, *(each > LEAST_CHANGE * each.max() for each in moved)], axis=1)
        length = max(EXCERPT_STEPS, EXCERPT_HORIZONS * self.horizon)
        needed = np.minimum(
            counts[:, -1:], [[0.6 * length * self.seen.mean()], *[[EXCERPT_MOVES]] * len(moved)]
        )
        while length < 0.7 * len(self.starts):
            within = counts[:, length:] - counts[:, :-length]
            merit = (within >= needed).all(axis=0) * np.sqrt(within / np.maximum(counts[:, -1:], 1)).sum(
                axis=0
            )
            if merit.any():
                rows = slice(first := int(merit.argmax()) + 1, first + length)
                sources = {n: s._replace(now=s.now[rows], held=s.held[rows]) for n, s in self.sources.items()}
                readings = np.where(self.seen, self.readings, np.nan)[rows]
                return Output(readings, sources, np.append(True, self.starts[rows][1:]), self.horizon)
            length *= 2
        return self

    def linearised(self, own: ResponseSource, closed: Callable[[Floats], Floats]) -> "Output":
        """About this course of the chain's output. `closed` gives the response to a small change in it."""
        output, sources = copy.copy(self), {**self.sources, OWN: own}

        def columns(form: ResponseForm) -> Floats:
            rows = form.columns(sources, self.starts, self.horizon)
            for row in rows[: len(form.lags)]:
                row[:] = closed(row)
            return rows

        output.sources, output.columns = sources, lru_cache(self.cached)(columns)
        output.offset = np.zeros(len(self.starts))
        return output

    @cached_property
    def origins(self) -> NDArray[np.intp]:
        """Steps to forecast from: each has readings behind it and ahead, and no start within its horizon."""
        stretch, count = np.cumsum(self.starts), np.cumsum(self.seen)
        rows = np.flatnonzero(count[self.horizon :] > count[: -self.horizon])
        behind = count - np.maximum.accumulate(np.where(self.starts, count, 0))
        rows = rows[(stretch[rows] == stretch[rows + self.horizon]) & (behind[rows] >= 3)]
        spread = np.random.default_rng(0).permutation(len(rows))[:MOST_ORIGINS]
        return np.asarray(rows[np.sort(spread)])

    @cached_property
    def ahead(self) -> NDArray[np.intp]:
        """[origin, lead]: the steps that are forecast."""
        return self.origins[:, None] + np.arange(1, self.horizon + 1)

    @cached_property
    def scored(self) -> Flags:
        """[origin, lead]: the readings that come before any later move made in answer to the readings.

        Such a move gives away the upset that it answers, so the best forecast given it has the wrong gains.
        """
        answers = np.zeros(len(self.starts), int)
        for source in (source for source in self.sources.values() if source.is_in_a_loop):
            changes = np.abs(np.diff(source.now, prepend=source.now[0]))
            answers += changes > (LEAST_CHANGE * changes.max() if source.may_be_direct else -1)
        counts = np.cumsum(answers)
        return np.asarray(self.seen[self.ahead] & (counts[self.ahead - 1] == counts[self.origins, None]))

    def setting(self, curve: Curve) -> Setting:
        shares = np.where(self.seen, curve.slope(self.readings) ** -2, np.inf)
        return Setting(self.starts, shares, np.empty((0, 0)), np.empty(0), self.horizon)
