"""Fits a response's coefficients for one instrument, and forecasts each part of the history from the others.

Readings and columns both pass through the error's filter first. That is the prediction-error method, which
stays unbiased where people or loops move the actuators in answer to the readings.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from simulators.identification.curve import STRAIGHT, Curve
from simulators.identification.error import ErrorModel, Filter, Setting
from simulators.identification.excitation import LEAST_CHANGE
from simulators.identification.history import Flags, filled
from simulators.identification.response import OWN, Form, Source, Structure
from simulators.twin.rollout import Floats

FOLDS = 5
MOST_ORIGINS = 600
SETTLING_HORIZONS = 3
EXCERPT_STEPS, EXCERPT_HORIZONS, EXCERPT_MOVES = 5000, 100, 15
BROAD_PRIOR = 400.0  # the variance of a coefficient, before the data say how large a term's are
_CACHED_NUMBERS = 3_000_000


class Output:
    """One instrument's standardised readings, with the sources that may explain them."""

    def __init__(self, readings: Floats, sources: Mapping[str, Source], starts: Flags, horizon: int) -> None:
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
        self.columns = lru_cache(self.cached)(lambda form: Form.columns(form, sources, starts, horizon))
        self.offset = np.zeros(len(starts))  # the part of the response that no coefficient multiplies

    @cached_property
    def needs_one_lag(self) -> bool:
        """See `Source.is_integral`."""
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

    def linearised(self, own: Source, closed: Callable[[Floats], Floats]) -> "Output":
        """About this course of the chain's output. `closed` gives the response to a small change in it."""
        output, sources = copy.copy(self), {**self.sources, OWN: own}

        def columns(form: Form) -> Floats:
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


class Regression:
    """Fits any number of structures under one error model."""

    def __init__(self, output: Output, error: ErrorModel, curve: Curve = STRAIGHT) -> None:
        self.output, self.error, setting = output, error, output.setting(curve)

        def filter_of(smoothing: float) -> Filter:
            return Filter(replace(error, noise=error.noise * smoothing**0.5), setting)

        def whitened(form: Form, smoothing: float) -> Floats:
            return filters(smoothing).whitened_rows(output.columns(form))

        self.filters = filters = lru_cache(2)(filter_of)
        self.whitened = lru_cache(output.cached)(whitened)


@dataclass(frozen=True)
class Fit:
    regression: Regression
    structure: Structure
    given: Floats | None = None  # coefficients to keep, if the output is linearised about their run

    @cached_property
    def places(self) -> dict[Form, slice]:
        forms = self.structure.forms
        edges = accumulate((form.width for form in forms), initial=0)
        return {form: slice(*pair) for form, pair in zip(forms, pairwise(edges), strict=True)}

    @cached_property
    def linear(self) -> Floats:
        return self.structure.curve.linear(self.regression.output.readings)

    @cached_property
    def coefficients(self) -> Floats:
        return self._best if self.given is None else self.given

    def penalty(self, coefficients: Floats) -> float:
        return float(self._precisions @ coefficients**2)

    @cached_property
    def residuals(self) -> Floats:
        return self.linear - self.predicted(self.coefficients)

    @cached_property
    def held_out_residuals(self) -> Floats:
        """Each fold's changes, by the coefficients that the other folds give."""
        others, changes = self._products.sum(axis=0) - self._products, [np.zeros(1)]
        each = self._solved(others, self._precisions) + (0 if self.given is None else self.given - self._best)
        for fold, coefficients in zip(self.regression.output.folds, each, strict=True):
            rows = slice(max(fold.start - 1, 0), fold.stop)
            changes.append(np.diff(self.predicted(coefficients, rows)))
        return self.linear - np.cumsum(np.concatenate(changes))

    def held_out_error(self, *, one_step: bool) -> float:
        """The RMSE of forecasts over the horizon, or else of the innovations."""
        output, residuals, kalman = (
            self.regression.output,
            self.held_out_residuals,
            self.regression.filters(1.0),
        )
        innovations, states = kalman.run(residuals)
        if one_step:
            errors = (output.readings - self.structure.curve.reading(self.linear - innovations)) ** 2
            return float(np.sqrt(np.average(errors, weights=1 / kalman.variances)))
        forecasts = (self.linear - residuals)[output.ahead] + kalman.means(states, output.origins)
        errors = output.readings[output.ahead] - self.structure.curve.reading(forecasts)
        return float(np.sqrt(np.mean(errors[output.scored] ** 2)))

    def step_response(self, source: str) -> Floats:
        """[lead], of its linear term."""
        form = self.structure.form((source,))
        if form not in self.places:
            return np.zeros(self.regression.output.horizon)
        return self.coefficients[self.places[form]] @ form.step_response(self.regression.output.horizon)

    def step_doubt(self, source: str) -> Floats:
        """[lead]: the standard error of a step response with no shrinking, by the jackknife or by theory."""
        form, total = self.structure.form((source,)), self._products.sum(axis=0)
        place, shape = self.places[form], form.step_response(self.regression.output.horizon)
        precisions = self._precisions.copy()
        # Were the others shrunk, an effect that could belong to either of two actuators would look certain.
        for other in (other for other in self.places if len(other.term) == 1):
            precisions[self.places[other]] = self._variance / BROAD_PRIOR
        responses = np.array([self._solved(total - own, precisions)[place] @ shape for own in self._products])
        covariance = self._variance * np.linalg.inv(total[:-1, :-1] + np.diag(precisions))[place, place]
        in_theory = np.einsum("il,ij,jl->l", shape, covariance, shape)
        return np.asarray(np.sqrt(np.maximum(in_theory, (FOLDS - 1) * responses.var(axis=0))))

    @cached_property
    def _best(self) -> Floats:
        return self._solved(self._products.sum(axis=0), self._precisions)

    @cached_property
    def _products(self) -> Floats:
        """[fold, column, column]. The readings are the last column."""
        regression, smoothing = self.regression, self.structure.smoothing
        rows = [regression.whitened(form, smoothing) for form in self.places]
        target = regression.filters(smoothing).whitened(self.linear - regression.output.offset)
        stacked = np.concatenate([*rows, target[None]])
        return np.array([stacked[:, fold] @ stacked[:, fold].T for fold in regression.output.folds])

    @cached_property
    def _variance(self) -> float:
        """Of the whitened residuals."""
        total = self._products.sum(axis=0)
        left = total[-1, -1] - self._solved(total, np.full(len(total) - 1, 1 / BROAD_PRIOR)) @ total[-1, :-1]
        return max(float(left) / max(int(self.regression.output.seen.sum()) - len(total), 1), 1e-9)

    @cached_property
    def _precisions(self) -> Floats:
        """Ridge penalties, one for each term, by MacKay's automatic relevance determination."""
        total = self._products.sum(axis=0)
        term = np.repeat(np.arange(len(self.places)), [form.width for form in self.places])
        precisions = np.full(len(term), self._variance / BROAD_PRIOR)
        for _ in range(4 * bool(len(term))):
            inverse = np.linalg.inv(total[:-1, :-1] + np.diag(precisions))
            determined = np.bincount(term, 1 - precisions * inverse.diagonal())
            sizes = np.bincount(term, (inverse @ total[-1, :-1]) ** 2) / np.maximum(determined, 1e-9)
            precisions = self._variance / np.clip(sizes, 1e-8, BROAD_PRIOR)[term]
        return precisions

    def predicted(self, coefficients: Floats, rows: slice = slice(None)) -> Floats:
        columns = self.regression.output.columns
        parts = (coefficients[place] @ columns(form)[:, rows] for form, place in self.places.items())
        return sum(parts, self.regression.output.offset[rows])

    @staticmethod
    def _solved(products: Floats, precisions: Floats) -> Floats:
        matrices = products[..., :-1, :-1] + np.diag(precisions)
        return np.asarray(np.linalg.solve(matrices, products[..., :-1, -1:])[..., 0], float)
