"""Chooses one instrument's lags, delays and terms, by the error of its forecasts on held-out data."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from simulators.identification.error import (
    SLOWEST_WANDER,
    Cost,
    ErrorModel,
    Filter,
    best_of,
    bounds,
    first_guesses,
)
from simulators.identification.gains import gain_doubts, unproven, without_negligible
from simulators.identification.regression import Fit, Output, Regression
from simulators.identification.response import Structure, rounded

MOST_LAGS, MOST_DELAYS, MOST_HELPERS, MOST_PRODUCTS = 8, 3, 3, 8
QUICKEST_LAG, SLOWEST_IN_HORIZONS = 0.3, 4.0
MATTERS = 0.1  # a source's effect, as a share of the largest one's
# What one unit of complexity must earn, as a share of the error: so much, and more with fewer horizons.
PRICE, PRICE_OF_FEW = 0.004, 0.25
SET_ASIDE = 1.0  # like `gains.NEGLIGIBLE`
RULED_OUT = 8.0  # a difference in the log-likelihood of held-out readings
BENDS = (-0.85, -0.7, -0.5, -0.25, 0.0, 0.25, 0.5, 0.7, 0.85)


def rough_fit(output: Output) -> Fit:
    """Every actuator through a wide bank of lags, under a guess at the error."""
    actuators = [name for name, source in output.sources.items() if source.is_actuator]
    lags = np.geomspace(max(output.horizon / 40, 0.6), max(output.horizon / 1.5, 2.0), 4)
    direct = tuple(name for name in actuators if output.sources[name].may_be_direct)
    structure = Structure(tuple((name,) for name in actuators), tuple(lags.tolist()), direct=direct)
    change = max(float(np.std(np.diff(output.readings[output.seen]))), 1e-3)
    lag = max(output.horizon / 4, 1.0)
    guess = ErrorModel(change / 3, change / 10, change / 5, change, lag, lag, 0.3 / lag, output.horizon)
    return Fit(Regression(output, guess), structure)


def refitted(fit: Fit, least_noise: float) -> Fit:
    """With the error model that makes the readings likeliest, the coefficients being refitted for each."""
    output, structure = fit.regression.output, replace(fit.structure, smoothing=1.0)
    setting = output.setting(structure.bend)

    def cost_near(error: ErrorModel) -> Cost:
        residuals = Fit(Regression(output, error, structure.bend), structure).residuals
        return lambda other: (kalman := Filter(other, setting)).surprise(kalman.run(residuals)[0])

    starts = first_guesses(fit.regression.error, fit.residuals, output.horizon)
    error = best_of(cost_near, starts, bounds(output.horizon, least_noise), 25)
    return Fit(Regression(output, error, structure.bend), fit.structure)


class Search:
    """Takes each change of structure that earns its price.

    Where the actuators answer the readings, the moves that follow a forecast give away the upsets that follow
    it, and the best forecast given those moves has the wrong gains. The innovations are compared instead.
    """

    def __init__(self, first: Fit, least_noise: float, *, may_integrate: bool) -> None:
        self._may_integrate = may_integrate
        self.best, self._least_noise, self._output = first, least_noise, first.regression.output
        self._is_closed_loop = any(source.is_in_a_loop for source in self._output.sources.values())
        count = int(self._output.seen.sum())
        self._price = PRICE + PRICE_OF_FEW * min(self._output.horizon / count, 0.05)
        if self._is_closed_loop:
            self._price = PRICE / 8 + 4 / count
        self._costs: dict[Structure, float] = {}

    def run(self) -> list[Fit]:
        """The best fit, and then any rival that the readings do not rule out."""
        # An actuator with no effect to speak of would only slow the search. It comes back at the end.
        every = self.best.structure.terms
        self.best = without_negligible(self.best, unproven(self.best, gain_doubts(self.best, ())), SET_ASIDE)
        kept = self.best.structure
        self.best = Fit(
            self.best.regression, replace(kept, direct=tuple(sorted({*kept.direct} & {*kept.sources})))
        )
        return [
            Fit(
                fit.regression,
                replace(fit.structure, terms=tuple(dict.fromkeys((*every, *fit.structure.terms)))),
            )
            for fit in self._best_and_rival()
        ]

    def _best_and_rival(self) -> list[Fit]:
        self._improve()
        if not (self._is_closed_loop and self._may_integrate):
            return [self.best]
        # A loop hides what is slow, so a plant that integrates and one that settles can read much alike. Each
        # needs its own error model, so no small change leads from the one to the other.
        first = refitted(self.best, self._least_noise)
        rival = refitted(self._opposite(first), self._least_noise)
        self.best, self._costs = rival, {}
        self._take(lambda: self._lags(may_switch=False), repeats=3)
        fits = [first, refitted(self.best, self._least_noise)]
        errors = [math.log(fit.held_out_error(one_step=True)) for fit in fits]
        fits = fits if errors[0] <= errors[1] else fits[::-1]
        return fits if abs(errors[0] - errors[1]) * self._output.seen.sum() < RULED_OUT else fits[:1]

    def _opposite(self, fit: Fit) -> Fit:
        structure, error, horizon = fit.structure, fit.regression.error, self._output.horizon
        if structure.integrates:
            lags = (*structure.lags[: MOST_LAGS - 1], float(horizon))
            return Fit(fit.regression, replace(structure, integrates=False, lags=tuple(sorted(lags))))
        slow = SLOWEST_WANDER * horizon
        error = replace(error, wander_lag=slow, push_sd=error.push_sd * slow / error.wander_lag, swing=0.0)
        structure = replace(structure, integrates=True, lags=structure.lags[:-1] or (1.0,))
        return Fit(Regression(self._output, error, structure.bend), structure)

    def _improve(self) -> None:
        for is_first in (True, False):
            for changes in (self._helpers, self._direct, self._delays):
                self._take(changes)
            if is_first:
                self._take(self._banks)
                self._take(self._delays)
            self._take(self._lags, repeats=6)
            self._take(self._bends)
            self._take(self._products, repeats=MOST_PRODUCTS // 2)
            if not self._is_closed_loop:
                self._take(self._smoothings)
            if is_first:
                self.best, self._costs = refitted(self.best, self._least_noise), {}

    def _take(self, changes: Callable[[], Iterable[Iterable[Structure]]], repeats: int = 1) -> None:
        """The best of each group in turn. A group is made from the structure that stands by then."""
        for _ in range(repeats):
            before = self.best.structure
            for group in changes():
                chosen = min((self.best.structure, *group), key=self._cost)
                if chosen != self.best.structure:
                    self.best = Fit(self.best.regression, chosen)
            if self.best.structure == before:
                return

    def _cost(self, structure: Structure) -> float:
        if structure.integrates and not self._may_integrate:
            return math.inf
        if structure not in self._costs:
            error = Fit(self.best.regression, structure).held_out_error(one_step=self._is_closed_loop)
            cost = math.log(error + 1e-6) + self._price * structure.complexity
            self._costs[structure] = cost if math.isfinite(cost) else math.inf
        return self._costs[structure]

    def _that_matter(self) -> list[str]:
        effects = {name: np.abs(self.best.step_response(name)).max() for name in self.best.structure.sources}
        ranked = sorted(effects, key=lambda name: -effects[name])
        return [name for name in ranked if effects[name] > MATTERS * effects[ranked[0]]][:4]

    def _helpers(self) -> Iterator[Iterable[Structure]]:
        others = [name for name, source in self._output.sources.items() if not source.is_actuator]
        while len(set(others) & set((now := self.best.structure).sources)) < MOST_HELPERS:
            yield (replace(now, terms=(*now.terms, (name,))) for name in others if name not in now.sources)
            if self.best.structure == now:
                return

    def _direct(self) -> Iterator[Iterable[Structure]]:
        for name in (
            name for name in self.best.structure.sources if self._output.sources[name].may_be_direct
        ):
            now = self.best.structure
            yield [replace(now, direct=tuple(sorted(set(now.direct) ^ {name})))]

    def _delays(self) -> Iterator[Iterable[Structure]]:
        horizon = self._output.horizon
        for name in self._that_matter():
            coarse = {
                0,
                1,
                2,
                3,
                *(round(share * horizon) for share in (0.1, 0.15, 0.22, 0.3, 0.4, 0.55, 0.75)),
            }
            yield self._delayed(name, coarse)
            found = self.best.structure.delay(name)
            yield self._delayed(name, {found + change for change in (-3, -2, -1, 1, 2, 3) if found})

    def _delayed(self, name: str, tried: Iterable[int]) -> Iterator[Structure]:
        now = self.best.structure
        others = [pair for pair in now.delays if pair[0] != name]
        for steps in sorted(tried) if len(others) < MOST_DELAYS else ():
            if 0 <= steps < self._output.horizon:
                yield replace(now, delays=tuple(sorted(others + [(name, steps)] * bool(steps))))

    def _banks(self) -> Iterator[Iterable[Structure]]:
        slowest = self._output.horizon * np.geomspace(1 / 24, 1.5, 6)
        shapes = ((1,), (1, 0.3), (1, 0.5, 0.25), (1, 0.6, 0.4, 0.25, 0.15))
        yield (self._with_lags(lag * share for share in shape) for lag in slowest for shape in shapes)
        wide = (np.geomspace(0.7, max(lag, 1.5), count) for lag in slowest[2:] for count in (4, 8))
        yield (self._with_lags(lags.tolist()) for lags in wide)
        now = self.best.structure
        yield (
            replace(self._with_lags(lags), integrates=True)
            for lags in (now.lags, now.lags[:-1] or now.lags, *([lag] for lag in slowest[:3]))
        )

    def _lags(self, *, may_switch: bool = True) -> Iterator[Iterable[Structure]]:
        for place in range(len(self.best.structure.lags)):
            lags = self.best.structure.lags
            yield (
                self._with_lags([*lags[:place], lags[place] * by, *lags[place + 1 :]])
                for by in (0.6, 0.85, 1.18, 1.7)
            )
        now = self.best.structure
        lags = now.lags
        fewer = [lags[:place] + lags[place + 1 :] for place in range(len(lags))] if len(lags) > 1 else []
        extra = (lags[0] / 3, lags[len(lags) // 2], lags[-1] * 3) if len(lags) < MOST_LAGS else ()
        yield [
            *map(self._with_lags, [*fewer, *((*lags, lag) for lag in extra)]),
            *[replace(now, integrates=not now.integrates)] * may_switch,
        ]

    def _with_lags(self, lags: Iterable[float]) -> Structure:
        slowest = SLOWEST_IN_HORIZONS * self._output.horizon
        kept = sorted(rounded(min(max(lag, QUICKEST_LAG), slowest), 3) for lag in lags)
        return replace(self.best.structure, lags=tuple(kept))

    def _bends(self) -> Iterator[Iterable[Structure]]:
        yield (replace(self.best.structure, bend=bend) for bend in BENDS)

    def _products(self) -> Iterator[Iterable[Structure]]:
        now, names = self.best.structure, sorted(self._that_matter())
        # An actuator at the top of a curve has no linear effect to be noticed by.
        squares = [(name, name) for name, source in self._output.sources.items() if source.is_actuator]
        cubes = [(*term, term[0]) for term in now.terms if term in squares]
        terms = dict.fromkeys([*combinations_with_replacement(names, 2), *squares, *cubes])
        if sum(len(term) > 1 for term in now.terms) < MOST_PRODUCTS:
            yield (replace(now, terms=(*now.terms, term)) for term in terms if term not in now.terms)

    def _smoothings(self) -> Iterator[Iterable[Structure]]:
        yield (replace(self.best.structure, smoothing=by) for by in (1.0, 30.0, 1000.0))
