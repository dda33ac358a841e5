"""Fits a response's coefficients for one instrument, and forecasts each part of the history from the others.

Readings and columns both pass through the error's filter first. That is the prediction-error method, which
stays unbiased where people or loops move the actuators in answer to the readings.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from simulators.identification.error import ErrorModel, Filter, Setting
from simulators.identification.history import Flags, filled
from simulators.identification.response import Form, Source, Structure, bent, slope, unbent
from simulators.twin.rollout import Floats

FOLDS = 5
MOST_ORIGINS = 600
SETTLING_HORIZONS = 3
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

    def setting(self, bend: float) -> Setting:
        shares = np.where(self.seen, slope(unbent(self.readings, bend), bend) ** -2, np.inf)
        return Setting(self.starts, shares, np.empty((0, 0)), np.empty(0), self.horizon)


class Regression:
    """Fits any number of structures under one error model."""

    def __init__(self, output: Output, error: ErrorModel, bend: float = 0.0) -> None:
        self.output, self.error, setting = output, error, output.setting(bend)

        def filter_of(smoothing: float) -> Filter:
            return Filter(replace(error, noise=error.noise * smoothing**0.5), setting)

        def whitened(form: Form, smoothing: float) -> Floats:
            return np.array([filters(smoothing).whitened(row) for row in output.columns(form)])

        self.filters = filters = lru_cache(2)(filter_of)
        self.whitened = lru_cache(output.cached)(whitened)


@dataclass(frozen=True)
class Fit:
    regression: Regression
    structure: Structure

    @cached_property
    def places(self) -> dict[Form, slice]:
        forms = self.structure.forms
        edges = accumulate((form.width for form in forms), initial=0)
        return {form: slice(*pair) for form, pair in zip(forms, pairwise(edges), strict=True)}

    @cached_property
    def linear(self) -> Floats:
        return unbent(self.regression.output.readings, self.structure.bend)

    @cached_property
    def coefficients(self) -> Floats:
        return self._solved(self._products.sum(axis=0), self._precisions)

    @cached_property
    def residuals(self) -> Floats:
        return self.linear - self._predicted(self.coefficients, slice(None))

    @cached_property
    def held_out_residuals(self) -> Floats:
        """Each fold's changes, by the coefficients that the other folds give."""
        total, changes = self._products.sum(axis=0), [np.zeros(1)]
        for fold, own in zip(self.regression.output.folds, self._products, strict=True):
            rows = slice(max(fold.start - 1, 0), fold.stop)
            changes.append(np.diff(self._predicted(self._solved(total - own, self._precisions), rows)))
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
            errors = (output.readings - bent(self.linear - innovations, self.structure.bend)) ** 2
            return float(np.sqrt(np.average(errors, weights=1 / kalman.variances)))
        forecasts = (self.linear - residuals)[output.ahead] + kalman.means(states, output.origins)
        errors = output.readings[output.ahead] - bent(forecasts, self.structure.bend)
        return float(np.sqrt(np.mean(errors[output.seen[output.ahead]] ** 2)))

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
        precisions[place] = self._variance / BROAD_PRIOR
        responses = np.array([self._solved(total - own, precisions)[place] @ shape for own in self._products])
        covariance = self._variance * np.linalg.inv(total[:-1, :-1] + np.diag(precisions))[place, place]
        in_theory = np.einsum("il,ij,jl->l", shape, covariance, shape)
        return np.asarray(np.sqrt(np.maximum(in_theory, (FOLDS - 1) * responses.var(axis=0))))

    @cached_property
    def _products(self) -> Floats:
        """[fold, column, column]. The readings are the last column."""
        regression, smoothing = self.regression, self.structure.smoothing
        rows = [regression.whitened(form, smoothing) for form in self.places]
        stacked = np.concatenate([*rows, regression.filters(smoothing).whitened(self.linear)[None]])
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
        for _ in range(6 * bool(len(term))):
            inverse = np.linalg.inv(total[:-1, :-1] + np.diag(precisions))
            determined = np.bincount(term, 1 - precisions * inverse.diagonal())
            sizes = np.bincount(term, (inverse @ total[-1, :-1]) ** 2) / np.maximum(determined, 1e-9)
            precisions = self._variance / np.clip(sizes, 1e-8, BROAD_PRIOR)[term]
        return precisions

    def _predicted(self, coefficients: Floats, rows: slice) -> Floats:
        columns = self.regression.output.columns
        parts = (coefficients[place] @ columns(form)[:, rows] for form, place in self.places.items())
        return sum(parts, np.zeros(len(self.linear[rows])))

    @staticmethod
    def _solved(products: Floats, precisions: Floats) -> Floats:
        return np.asarray(np.linalg.solve(products[:-1, :-1] + np.diag(precisions), products[-1, :-1]), float)
