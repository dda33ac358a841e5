"""How one instrument responds to its sources: the form of the model, and its columns in a regression.

Each term, a source or a product of sources, enters a chain of lags at every link. So the states number only
as many as the lags, however many terms there are. The chain's own output may be a factor of a term, which
makes the gains and time constants depend on the state. Time is in steps, and values are standardised.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from simulators.identification.curve import STRAIGHT, Curve
from simulators.identification.history import Flags
from simulators.identification.kernels import polynomial_chain, through_feedback, through_lags
from simulators.twin.rollout import Floats

Term = tuple[str, ...]  # the sources that are multiplied; none for the constant
# The names of sources that are no tags, and that no tag can have: the chain's output, and a cycle's waves.
OWN, WAVE = " own", " wave"


class ResponseSource(NamedTuple):
    """An actuator, a wave, the chain's output, or what the actuators leave unexplained in another reading."""

    centre: float
    scale: float
    now: Floats  # at the end of each step
    held: Floats  # its mean over each step
    is_actuator: bool
    is_in_a_loop: bool = False  # people or a controller move it in answer to the readings
    # It may be taken to act within the step that it changes in. For a controller's output, that would only
    # learn the controller backwards.
    may_be_direct: bool = False
    doubts: Mapping[str, float] = {}  # by actuator: how far a unit step of it might move this source unseen
    # An integral controller's output. Its changes show the plant better than the readings do, so a response
    # of several lags would learn to differentiate it, and take that for a measurement.
    is_integral: bool = False
    is_tied: bool = False  # it is an actuator's departure from others that it always moved with

    @classmethod
    def of_series(cls, now: Floats, centre: float = 0.0, scale: float = 1.0) -> "ResponseSource":
        """For one that changes smoothly, and is already standardised."""
        return cls(centre, scale, now, (now + np.append(now[0], now[:-1])) / 2, is_actuator=False)

    @property
    def covered(self) -> tuple[float, float]:
        return float(self.now.min()), float(self.now.max())


@dataclass(frozen=True)
class Structure:
    terms: tuple[Term, ...]
    lags: tuple[float, ...]  # time constants, the quickest first
    integrates: bool = False
    delays: tuple[tuple[str, int], ...] = ()  # by source
    direct: tuple[str, ...] = ()  # sources whose terms also act within the step that they change in
    curve: Curve = STRAIGHT
    smoothing: float = 1.0  # the fit takes the noise's variance to be this many times what it is

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term))

    @property
    def complexity(self) -> float:
        """Roughly, what it costs to review and to run."""
        others = self.integrates + len(self.direct) + self.curve.complexity + (self.smoothing != 1)
        return len(self.lags) + 4 * len(self.delays) + len(self.terms) + others

    @property
    def without_feedback(self) -> "Structure":
        return replace(self, terms=tuple(term for term in self.terms if OWN not in term))

    def with_terms(self, *terms: Term) -> "Structure":
        return replace(self, terms=tuple(dict.fromkeys((*self.terms, *terms))))

    def delay(self, source: str) -> int:
        return dict(self.delays).get(source, 0)

    def form(self, term: Term) -> "ResponseForm":
        if term and term[0].startswith(WAVE):
            return ResponseForm(term, (0,), self.lags[:1], False, False)  # a sine and a cosine make any phase
        is_direct = bool(term) and all(name in self.direct and not self.delay(name) for name in term)
        return ResponseForm(
            term, tuple(map(self.delay, term)), self.lags if term else (), self.integrates, is_direct
        )

    @property
    def forms(self) -> list["ResponseForm"]:
        return [self.form(term) for term in (*self.terms, *[()] * self.integrates)]


class ResponseForm(NamedTuple):
    """All that decides one term's columns: one for each lag, then the integral, then the direct part."""

    term: Term
    delays: tuple[int, ...]
    lags: tuple[float, ...]
    integrates: bool
    is_direct: bool

    @property
    def width(self) -> int:
        return len(self.lags) + self.integrates + self.is_direct

    def columns(self, sources: Mapping[str, ResponseSource], starts: Flags, horizon: int) -> Floats:
        """[column, step]"""
        return self._columns(*self.product(sources, starts), starts, horizon)

    def product(self, sources: Mapping[str, ResponseSource], starts: Flags) -> tuple[Floats, Floats]:
        """The term's mean over each step, and its value at the end."""
        held, now = np.ones(len(starts)), np.ones(len(starts))
        for name, delay in zip(self.term, self.delays, strict=True):
            held, now = held * delayed(sources[name].held, delay, starts), now * sources[name].now
        return held, now

    def step_response(self, horizon: int) -> Floats:
        """[column, lead], for a unit step in the term."""
        steps = np.arange(horizon + 1)
        held = (steps > max(self.delays, default=0)).astype(float)
        return self._columns(held, np.ones(horizon + 1), steps == 0, horizon)[:, 1:]

    def _columns(self, held: Floats, now: Floats, starts: Flags, horizon: int) -> Floats:
        rows = [lagged(self.lags, held, starts)] if self.lags else []
        if self.integrates:
            rows.append(np.cumsum(held)[None] / horizon)
        return np.concatenate([*rows, *[now[None]] * self.is_direct])


def lagged(lags: tuple[float, ...], held: Floats, starts: Flags) -> Floats:
    """[lag, step]: through the first lag, through the first two, and so on."""
    return through_lags(*_chain(lags), held, starts)


def fed_back(lags: tuple[float, ...], slopes: Floats, values: Floats, starts: Flags) -> Floats:
    return through_feedback(*_chain(lags), slopes, values, starts)


def chain_output(lags: tuple[float, ...], weights: Floats, starts: Flags, parts: int) -> Floats:
    transition, entry = _chain(tuple(parts * lag for lag in lags))
    rest = np.asarray(np.linalg.inv(np.eye(len(lags)) - transition.T), float)
    return polynomial_chain(transition, entry, rest, weights, starts, parts)


def delayed(values: Floats, steps: int, starts: Flags) -> Floats:
    if not steps:
        return values
    rows = np.arange(len(values))
    return np.asarray(values[np.maximum(rows - steps, np.maximum.accumulate(rows * starts))])


def rounded(value: float, figures: int = 5) -> float:
    return float(f"{value:.{figures}g}") if math.isfinite(value) else value


@lru_cache(maxsize=256)
def _chain(lags: tuple[float, ...]) -> tuple[Floats, Floats]:
    rates = np.append(0.0, 1 / np.array(lags))
    step = expm(np.diag(rates[1:], -1) - np.diag(rates))
    return np.ascontiguousarray(step[1:, 1:]), np.ascontiguousarray(step[1:, 0])
