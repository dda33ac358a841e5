"""How one instrument responds to its sources: the form of the model, and its columns in a regression.

Each term, a source or a product of sources, enters a chain of lags at every link. So the states number only
as many as the lags, however many terms there are. Time is in steps, and values are standardised.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from simulators.identification.history import Flags
from simulators.identification.kernels import through_lags
from simulators.twin.rollout import Floats

Term = tuple[str, ...]  # the sources that are multiplied; none for the constant


class Source(NamedTuple):
    """An actuator, or the part of another instrument's reading that the actuators do not explain."""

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
    bend: float = 0.0  # see `bent`
    smoothing: float = 1.0  # the fit takes the noise's variance to be this many times what it is

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term))

    @property
    def complexity(self) -> float:
        """Roughly, what it costs to review and to run."""
        others = self.integrates + len(self.direct) + bool(self.bend) + (self.smoothing != 1)
        return len(self.lags) + 4 * len(self.delays) + len(self.terms) + others

    def delay(self, source: str) -> int:
        return dict(self.delays).get(source, 0)

    def form(self, term: Term) -> "Form":
        is_direct = bool(term) and all(name in self.direct and not self.delay(name) for name in term)
        return Form(term, tuple(map(self.delay, term)), self.lags if term else (), self.integrates, is_direct)

    @property
    def forms(self) -> list["Form"]:
        return [self.form(term) for term in (*self.terms, *[()] * self.integrates)]


class Form(NamedTuple):
    """All that decides one term's columns: one for each lag, then the integral, then the direct part."""

    term: Term
    delays: tuple[int, ...]
    lags: tuple[float, ...]
    integrates: bool
    is_direct: bool

    @property
    def width(self) -> int:
        return len(self.lags) + self.integrates + self.is_direct

    def columns(self, sources: Mapping[str, Source], starts: Flags, horizon: int) -> Floats:
        """[column, step]"""
        held, now = np.ones(len(starts)), np.ones(len(starts))
        for name, delay in zip(self.term, self.delays, strict=True):
            held, now = held * delayed(sources[name].held, delay, starts), now * sources[name].now
        return self._columns(held, now, starts, horizon)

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


def delayed(values: Floats, steps: int, starts: Flags) -> Floats:
    if not steps:
        return values
    rows = np.arange(len(values))
    return np.asarray(values[np.maximum(rows - steps, np.maximum.accumulate(rows * starts))])


def bent(linear: Floats, bend: float) -> Floats:
    """The reading for a linear response. Its slope goes from `1 - bend` to `1 + bend`, so it never levels."""
    return linear + bend * (np.sqrt(linear**2 + 1) - 1) if bend else linear


def unbent(reading: Floats, bend: float) -> Floats:
    shifted = reading + bend
    return (shifted - bend * np.sqrt(shifted**2 + 1 - bend**2)) / (1 - bend**2)


def slope(linear: Floats, bend: float) -> Floats:
    return 1 + bend * linear / np.sqrt(linear**2 + 1)


def rounded(value: float, figures: int = 5) -> float:
    return float(f"{value:.{figures}g}") if math.isfinite(value) else value


@lru_cache(maxsize=256)
def _chain(lags: tuple[float, ...]) -> tuple[Floats, Floats]:
    rates = np.append(0.0, 1 / np.array(lags))
    step = expm(np.diag(rates[1:], -1) - np.diag(rates))
    return np.ascontiguousarray(step[1:, 1:]), np.ascontiguousarray(step[1:, 0])
