"""Small changes to a structure, in groups. A search takes the best of one group before it makes the next."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from simulators.identification.regression import RegressionFit
from simulators.identification.response import OWN, WAVE, ResponseSource, Structure, Term, rounded

MOST_LAGS, MOST_DELAYS, MOST_HELPERS, MOST_PRODUCTS = 8, 3, 3, 8
QUICKEST_LAG, SLOWEST_IN_HORIZONS = 0.3, 4.0
MATTERS = 0.1  # a source's effect, as a share of the largest one's
DELAYS_IN_HORIZONS = (0.1, 0.15, 0.22, 0.3, 0.4, 0.55, 0.75)
BENDS = (-0.95, -0.85, -0.7, -0.5, -0.25, 0.0, 0.25, 0.5, 0.7, 0.85, 0.95)

Groups = Iterator[Iterable[Structure]]


class Neighbours:
    def __init__(self, best: Callable[[], RegressionFit]) -> None:
        self._best, self._horizon = best, best().regression.output.horizon

    @property
    def _now(self) -> Structure:
        return self._best().structure

    def helpers(self) -> Groups:
        others = self._names(lambda name, source: not source.is_actuator and not name.startswith((OWN, WAVE)))
        while len(set(others) & set((now := self._now).sources)) < MOST_HELPERS:
            yield (now.with_terms((name,)) for name in others if name not in now.sources)
            if self._now == now:
                return

    def harmonics(self) -> Groups:
        names = self._names(lambda name, _: name.startswith(WAVE))
        plain = replace(self._now, terms=tuple(t for t in self._now.terms if t[0] not in names))
        yield (plain.with_terms(*zip(names[:count])) for count in range(0, len(names) + 1, 2))

    def direct(self) -> Groups:
        for name in self._names(lambda name, source: source.may_be_direct and name in self._now.sources):
            yield [replace(self._now, direct=tuple(sorted(set(self._now.direct) ^ {name})))]

    def delays(self) -> Groups:
        coarse = {0, 1, 2, 3, *(round(share * self._horizon) for share in DELAYS_IN_HORIZONS)}
        for name in self._that_matter():
            yield self._delayed(name, coarse)
            found = self._now.delay(name)
            yield self._delayed(name, {found + change for change in (-3, -2, -1, 1, 2, 3) if found})

    def banks(self) -> Groups:
        """Whole other sets of lags."""
        slowest = self._horizon * np.geomspace(1 / 24, 1.5, 6)
        shapes = ((1,), (1, 0.3), (1, 0.5, 0.25), (1, 0.6, 0.4, 0.25, 0.15))
        yield (self._with_lags(lag * share for share in shape) for lag in slowest for shape in shapes)
        wide = (np.geomspace(0.7, max(lag, 1.5), count) for lag in slowest[2:] for count in (4, 8))
        yield (self._with_lags(lags.tolist()) for lags in wide)
        now = self._now
        yield (
            replace(self._with_lags(lags), integrates=True)
            for lags in (now.lags, now.lags[:-1] or now.lags, *([lag] for lag in slowest[:3]))
        )

    def lags(self, *, may_switch: bool = True) -> Groups:
        for place in range(len(self._now.lags)):
            lags = self._now.lags
            yield (
                self._with_lags([*lags[:place], lags[place] * by, *lags[place + 1 :]])
                for by in (0.6, 0.85, 1.18, 1.7)
            )
        lags = (now := self._now).lags
        fewer = [lags[:place] + lags[place + 1 :] for place in range(len(lags))] if len(lags) > 1 else []
        extra = (lags[0] / 3, lags[len(lags) // 2], lags[-1] * 3) if len(lags) < MOST_LAGS else ()
        yield [
            *map(self._with_lags, [*fewer, *((*lags, lag) for lag in extra)]),
            *[replace(now, integrates=not now.integrates)] * may_switch,
        ]

    def curves(self) -> Groups:
        for key, values in (("bend", BENDS), ("flattening", (0.0, 0.8, 1.4, 2.0, 2.7))):
            curve = self._now.curve
            yield (replace(self._now, curve=curve._replace(**{key: value})) for value in values)
        for changes in ((-1.0, -0.5, 0.5, 1.0), (-0.2, -0.1, 0.1, 0.2)):
            curve = self._now.curve
            knees = [round(curve.knee + change, 1) for change in changes if curve.bend or curve.flattening]
            yield (replace(self._now, curve=curve._replace(knee=knee)) for knee in knees or [0.0])

    def products(self) -> Groups:
        now, names = self._now, sorted(self._that_matter())
        # An actuator at the top of a curve has no linear effect to be noticed by.
        squares = [(name, name) for name in self._names(lambda _, source: source.is_actuator)]
        cubes = [(*term, term[0]) for term in now.terms if term in squares]
        terms = dict.fromkeys([*combinations_with_replacement(names, 2), *squares, *cubes])
        if sum(len(term) > 1 and OWN not in term for term in now.terms) < MOST_PRODUCTS:
            yield map(now.with_terms, terms)

    def feedback(self) -> Groups:
        """Products with the chain's own output."""
        bilinear: list[Term] = [(OWN, OWN), *((name, OWN) for name in self._that_matter())]
        higher = [(*term, OWN) for term in self._now.terms if len(term) == 2]
        if sum(OWN in term for term in self._now.terms) < MOST_PRODUCTS:
            yield [
                self._now.with_terms(*bilinear),
                *map(self._now.with_terms, (*bilinear, *higher, (OWN,) * 3)),
            ]

    def fewer_terms(self) -> Groups:
        for dropped in [term for term in self._now.terms if len(term) > 1]:
            yield [replace(self._now, terms=tuple(term for term in self._now.terms if term != dropped))]

    def smoothings(self) -> Groups:
        yield (replace(self._now, smoothing=by) for by in (1.0, 30.0, 1000.0))

    def _names(self, is_wanted: Callable[[str, ResponseSource], bool]) -> list[str]:
        return [
            name for name, source in self._best().regression.output.sources.items() if is_wanted(name, source)
        ]

    def _that_matter(self) -> list[str]:
        names = [name for name in self._now.sources if not name.startswith((OWN, WAVE))]
        effects = {name: np.abs(self._best().step_response(name)).max() for name in names}
        ranked = sorted(effects, key=lambda name: -effects[name])
        return [name for name in ranked if effects[name] > MATTERS * effects[ranked[0]]][:4]

    def _delayed(self, name: str, tried: Iterable[int]) -> Iterator[Structure]:
        now = self._now
        others = [pair for pair in now.delays if pair[0] != name]
        for steps in sorted(tried) if len(others) < MOST_DELAYS else ():
            if 0 <= steps < self._horizon:
                yield replace(now, delays=tuple(sorted(others + [(name, steps)] * bool(steps))))

    def _with_lags(self, lags: Iterable[float]) -> Structure:
        slowest = SLOWEST_IN_HORIZONS * self._horizon
        kept = sorted(rounded(min(max(lag, QUICKEST_LAG), slowest), 3) for lag in lags)
        return replace(self._now, lags=tuple(kept))
