"""Standard normal draws that a seed fixes, and the form of the functions that are tried on them."""

from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simulators.twin.rollout import Floats

_NORMAL = NormalDist()
_LARGEST_KEPT = 1_000_000  # numbers, in a set of draws that is remembered


class Margins(NamedTuple):
    failure: Floats  # [event, draw]: positive where the event happens
    signals: Callable[[int], Floats]  # for an event, [signal, draw]: smooth quantities that rise towards it


LimitState = Callable[[Floats], Margins]  # of draws, as [direction, draw]


class SampleBatch(NamedTuple):
    """Draws from a normal distribution that is `scale` times as wide as the standard one."""

    z: Floats  # [direction, draw]
    failure: Floats  # [event, draw]
    scale: float = 1.0


def tail(radius: float) -> float:
    """The chance of lying more than this many standard deviations out on one side."""
    return _NORMAL.cdf(-radius)


def radius_of(chance: float) -> float:
    return -_NORMAL.inv_cdf(chance)


def standard_draws(seed: int, count: int, directions: int, stream: int = 0) -> Floats:
    """[direction, draw], each followed by its mirror image. An odd one out is the origin."""
    return (_kept_draws if count * directions <= _LARGEST_KEPT else _draws)(seed, count, directions, stream)


def _draws(seed: int, count: int, directions: int, stream: int) -> Floats:
    half = np.random.default_rng([seed, stream]).standard_normal((directions, count // 2))
    draws = np.zeros((directions, count))
    draws[:, 0 : count - 1 : 2], draws[:, 1::2] = half, -half
    draws.flags.writeable = False
    return draws


_kept_draws = lru_cache(maxsize=32)(_draws)
