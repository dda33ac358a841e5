"""Fits a response's coefficients for one instrument, and forecasts each part of the history from the others.

Readings and columns both pass through the error's filter first. That is the prediction-error method, which
stays unbiased where people or loops move the actuators in answer to the readings.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

import numpy as np

from simulators.identification.curve import STRAIGHT, Curve
from simulators.identification.error import ErrorFilter, ErrorModel
from simulators.identification.output import FOLDS, Output
from simulators.identification.response import ResponseForm, Structure
from simulators.twin.rollout import Floats

BROAD_PRIOR = 400.0  # the variance of a coefficient, before the data say how large a term's are


class Regression:
    """Fits any number of structures under one error model."""

    def __init__(self, output: Output, error: ErrorModel, curve: Curve = STRAIGHT) -> None:
        self.output, self.error, setting = output, error, output.setting(curve)

        def filter_of(smoothing: float) -> ErrorFilter:
            return ErrorFilter(replace(error, noise=error.noise * smoothing**0.5), setting)

        def whitened(form: ResponseForm, smoothing: float) -> Floats:
            return filters(smoothing).whitened_rows(output.columns(form))

        self.filters = filters = lru_cache(2)(filter_of)
        self.whitened = lru_cache(output.cached)(whitened)


@dataclass(frozen=True)
class RegressionFit:
    regression: Regression
    structure: Structure
    given: Floats | None = None  # coefficients to keep, if the output is linearised about their run

    @cached_property
    def places(self) -> dict[ResponseForm, slice]:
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
