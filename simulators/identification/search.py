"""Chooses one instrument's lags, delays and terms, by the error of its forecasts on held-out data."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simulators.identification.curve import STRAIGHT, Curve
from simulators.identification.error import (
    SLOWEST_WANDER,
    Cost,
    ErrorFilter,
    ErrorModel,
    best_of,
    bounds,
    first_guesses,
)
from simulators.identification.feedback import linearised, settled, with_structure
from simulators.identification.gains import gain_doubts, unproven, without_negligible
from simulators.identification.neighbours import MOST_LAGS, Groups, Neighbours
from simulators.identification.output import Output
from simulators.identification.regression import Regression, RegressionFit
from simulators.identification.response import OWN, Structure

# What one unit of complexity must earn, as a share of the error: so much, and more with fewer horizons.
PRICE, PRICE_OF_FEW = 0.004, 0.45
PRICE_OF_FEEDBACK = 0.01
LEAST_LEADS = 3  # if forecasts can be scored no further ahead than this, innovations are compared instead
MOST_ROUNDS, WORTH_A_ROUND = 5, 0.04  # of changes to a structure with feedback, and of its error
NEARLY_AS_GOOD = 1.04  # times the error
RULED_OUT = 8.0  # a difference in the log-likelihood of held-out readings


def rough_fit(output: Output) -> RegressionFit:
    """Every actuator through a wide bank of lags, under a guess at the error."""
    actuators = [name for name, source in output.sources.items() if source.is_actuator]
    lags = np.geomspace(max(output.horizon / 40, 0.6), max(output.horizon / 1.5, 2.0), 4)
    lags = lags[2:3] if output.needs_one_lag else lags
    direct = tuple(name for name in actuators if output.sources[name].may_be_direct)
    structure = Structure(tuple((name,) for name in actuators), tuple(lags.tolist()), direct=direct)
    change = max(float(np.std(np.diff(output.readings[output.seen]))), 1e-3)
    lag = max(output.horizon / 4, 1.0)
    guess = ErrorModel(change / 3, change / 10, change / 5, change, lag, lag, 0.3 / lag, output.horizon)
    return RegressionFit(Regression(output, guess), structure)


def refitted(fit: RegressionFit, least_noise: float) -> RegressionFit:
    """With the error model that makes the readings likeliest, the coefficients being refitted for each."""
    output, structure = fit.regression.output, replace(fit.structure, smoothing=1.0)
    setting = output.setting(structure.curve)

    def cost_near(error: ErrorModel) -> Cost:
        residuals = RegressionFit(Regression(output, error, structure.curve), structure).residuals
        return lambda other: (kalman := ErrorFilter(other, setting)).innovation(kalman.run(residuals)[0])

    starts = first_guesses(fit.regression.error, fit.residuals, output.horizon)
    error = best_of(cost_near, starts, bounds(output.horizon, least_noise), 25)
    return RegressionFit(Regression(output, error, structure.curve), fit.structure)


class Search:
    """Takes each change of structure that earns its price.

    A forecast is scored up to the next move that answers the readings. Under a loop that moves at every step,
    that leaves only the innovations.
    """

    best: RegressionFit

    def __init__(self, first: RegressionFit, least_noise: float, *, is_helper: bool) -> None:
        """A helper's response is linear in its state and settles, so that what it leaves has a zero."""
        self._is_plain = is_helper or first.regression.output.needs_one_lag
        self._may_integrate = not self._is_plain
        self._least_noise, self._whole = least_noise, first.regression.output
        self._output = output = self._whole.excerpt
        self._is_closed_loop = any(source.is_in_a_loop for source in output.sources.values())
        count, reach = int(output.seen.sum()), output.scored.sum() / output.seen[output.ahead].sum()
        self._is_one_step = self._is_closed_loop and reach * output.horizon < LEAST_LEADS
        self._price = PRICE * reach**0.5 + PRICE_OF_FEW * min(reach * output.horizon / count, 0.2)
        if self._is_one_step:
            self._price = PRICE / 8 + 4 / count
        self._restart(RegressionFit(Regression(output, first.regression.error), first.structure))
        self._near = Neighbours(lambda: self.best)

    def run(self, set_aside: float) -> list[RegressionFit]:
        """The best fit, and then any rival that the readings do not rule out."""
        # An actuator with no effect to speak of would only slow the search. It comes back at the end.
        every = [term for term in self.best.structure.terms if self._output.sources[term[0]].is_actuator]
        fit = without_negligible(self.best, unproven(self.best, gain_doubts(self.best, ())), set_aside)
        direct = tuple(sorted({*fit.structure.direct} & {*fit.structure.sources}))
        self._restart(RegressionFit(fit.regression, replace(fit.structure, direct=direct)))
        self._improve()
        fits = self._best_and_rival()
        fed_back = None if self._is_plain or not fits[0].structure.terms else self._with_feedback(fits[0])
        simplest = self._simplest(fed_back or fits[0]) if self._is_one_step else []
        if fed_back and (found := settled(replace(self._on_whole(fed_back), given=fed_back.coefficients))):
            fits = [found]
        else:
            fits = list(map(self._on_whole, fits))
        fits += map(self._on_whole, simplest)
        return [with_structure(fit, fit.structure.with_terms(*every)) for fit in fits]

    def _on_whole(self, fit: RegressionFit) -> RegressionFit:
        return RegressionFit(
            Regression(self._whole, fit.regression.error, fit.structure.curve), fit.structure
        )

    def _improve(self) -> None:
        near = self._near
        if self._output.needs_one_lag:
            self._take(near.banks, near.lags, repeats=3)
        for is_first in (True, False):
            self._take(near.harmonics, near.helpers, near.direct, near.delays)
            if is_first:
                self._take(near.banks, near.delays)
            self._take(near.lags, repeats=6)
            self._take(near.curves)
            self._take(near.products, repeats=4)
            if not self._is_one_step:
                self._take(near.smoothings)
            if is_first:
                self._restart(refitted(self.best, self._least_noise))

    def _best_and_rival(self) -> list[RegressionFit]:
        if self._is_plain or not self._is_closed_loop:
            return [self.best]
        # A loop hides what is slow, so a plant that integrates and one that settles can read much alike. Each
        # needs its own error model, so no small change leads from the one to the other.
        first = refitted(self.best, self._least_noise)
        self._restart(refitted(self._opposite(first), self._least_noise))
        self._take(lambda: self._near.lags(may_switch=False), repeats=3)
        fits = [first, refitted(self.best, self._least_noise)]
        errors = [math.log(fit.held_out_error(one_step=True)) for fit in fits]
        fits = fits if errors[0] <= errors[1] else fits[::-1]
        return fits if abs(errors[0] - errors[1]) * self._output.seen.sum() < RULED_OUT else fits[:1]

    def _simplest(self, best: RegressionFit) -> list[RegressionFit]:
        """A single lag, if it does nearly as well.

        A controller sees the plant better than a historian does. Further lags can then lower the innovations
        by using its output as a second instrument, at the cost of wrong gains.
        """
        structure, horizon = best.structure.without_feedback, self._output.horizon
        regression = Regression(self._output, best.regression.error, structure.curve)
        lags = np.geomspace(0.5, 2 * horizon, 50).tolist()
        fits = (RegressionFit(regression, replace(structure, lags=(lag,))) for lag in lags)
        simplest = min(fits, key=self._cost_of)
        errors = [refitted(fit, self._least_noise).held_out_error(one_step=True) for fit in (simplest, best)]
        return [simplest] * (len(structure.lags) > 1 and errors[0] < NEARLY_AS_GOOD * errors[1])

    def _opposite(self, fit: RegressionFit) -> RegressionFit:
        structure, error, horizon = fit.structure, fit.regression.error, self._output.horizon
        if structure.integrates:
            lags = (*structure.lags[: 0 if self._output.needs_one_lag else MOST_LAGS - 1], float(horizon))
            return RegressionFit(
                fit.regression, replace(structure, integrates=False, lags=tuple(sorted(lags)))
            )
        slow = SLOWEST_WANDER * horizon
        error = replace(error, wander_lag=slow, push_sd=error.push_sd * slow / error.wander_lag, swing=0.0)
        structure = replace(structure, integrates=True, lags=structure.lags[:-1] or (1.0,))
        return RegressionFit(Regression(self._output, error, structure.curve), structure)

    def _with_feedback(self, plain: RegressionFit) -> RegressionFit | None:
        """With the chain's output among the factors, if that forecasts better."""
        self._may_integrate = False
        first = self._opposite(plain) if plain.structure.integrates else plain
        # A curve on the output mimics some of what feedback does, and can then keep it from being found.
        found = [self._fed_back(first, curve) for curve in dict.fromkeys((STRAIGHT, first.structure.curve))]
        best = min((fit for fit in found if OWN in fit.structure.sources), key=self._cost_of, default=None)
        return best if best and self._cost_of(best) < self._cost_of(plain) - PRICE_OF_FEEDBACK else None

    def _fed_back(self, first: RegressionFit, curve: Curve) -> RegressionFit:
        regression = Regression(self._output, first.regression.error, curve)
        fit, near = linearised(RegressionFit(regression, replace(first.structure, curve=curve))), self._near
        kinds = [near.feedback, near.lags, near.feedback, near.products, near.curves, near.direct]
        kinds += [near.fewer_terms, *[near.smoothings] * (not self._is_one_step)]
        self._restart(fit)
        for count in range(MOST_ROUNDS):
            before = least = self._cost_of(fit)
            for kind in kinds:
                self._take(kind)
                # The linearisation only proposes. What counts is a true run.
                other = settled(self.best) if self.best.structure != fit.structure else None
                if other and self._cost_of(other) < least:
                    fit, least = other, self._cost_of(other)
                    self._restart(fit)
                self.best = fit
                if OWN not in fit.structure.sources:
                    return fit
            if least > before - WORTH_A_ROUND:
                break
            if count == 0:
                self._restart(fit := settled(refitted(fit, self._least_noise)) or fit)
        return fit

    def _restart(self, fit: RegressionFit) -> None:
        self.best, self._costs = fit, dict[Structure, float]()

    def _take(self, *kinds: Callable[[], Groups], repeats: int = 1) -> None:
        """The best of each group in turn."""
        for _ in range(repeats):
            before = self.best.structure
            for group in (group for kind in kinds for group in kind()):
                chosen = min((self.best.structure, *group), key=self._cost)
                if chosen != self.best.structure:
                    self.best = RegressionFit(self.best.regression, chosen)
            if self.best.structure == before:
                return

    def _cost(self, structure: Structure) -> float:
        if (structure.integrates and not self._may_integrate) or (
            len(structure.lags) > 1 and self._output.needs_one_lag
        ):
            return math.inf
        if structure not in self._costs:
            self._costs[structure] = self._cost_of(RegressionFit(self.best.regression, structure))
        return self._costs[structure]

    def _cost_of(self, fit: RegressionFit) -> float:
        error = fit.held_out_error(one_step=self._is_one_step)
        cost = math.log(error + 1e-6) + self._price * fit.structure.complexity
        return cost if math.isfinite(cost) else math.inf
