"""exp, log, sin and their kin as plain arithmetic, since the C library takes one number at a time.

Each reduces its argument to a short interval and sums a series there, to within a few last places of
the argument or the result.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from simulators.twin.compiler.graph import Node

# In parts whose leading ones have spare low bits, so that a whole multiple is exact.
_HALF_PI_PARTS = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
# Adding this rounds a number to a whole one, and leaves the exponent of half its power of 2 in the low bits.
_ROUNDER = 2.0**52 + 1022
_SMALLEST_NORMAL = 2.0**-1022


def _polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    """Estrin's scheme: its chain of dependent operations is shorter than Horner's."""
    terms = [x.graph.node(c) for c in coefficients]
    while len(terms) > 1:
        pairs = [terms[i : i + 2] for i in range(0, len(terms), 2)]
        terms = [pair[0] + pair[1] * x if len(pair) == 2 else pair[0] for pair in pairs]
        x = x * x
    return terms[0]


@cache
def _exp_series() -> list[float]:
    """Without its last Chebyshev terms, the series is as good over the interval, and shorter."""
    taylor = np.polynomial.Polynomial([1 / math.factorial(k) for k in range(1, 15)])
    short = taylor.convert([-0.35, 0.35], np.polynomial.Chebyshev).truncate(10)
    return [1.0, *short.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()]


def _exp(x: Node) -> Node:
    x = x.at_least(-708.5).at_most(710.0)
    biased = x * (1 / math.log(2)) + _ROUNDER
    rest = x - (biased - _ROUNDER) * math.log(2)  # no further off than a last place of x
    # The series is doubled and the scale halved, so that the top of the range does not overflow early.
    return _polynomial(rest, [2 * c for c in _exp_series()]) * biased.to("as_exponent")


def _log(x: Node) -> Node:
    tiny = x < _SMALLEST_NORMAL
    normal = tiny.choose(x * 2.0**54, x)
    high = normal.to("mantissa") > math.sqrt(2)
    mantissa = normal.to("mantissa") * (1.0 - 0.5 * high)
    doublings = normal.to("exponent") + high - 54.0 * tiny
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = ratio * _polynomial(ratio * ratio, [2 / (2 * k + 1) for k in range(10)])
    finite = (x < math.inf).choose(doublings * math.log(2) + series, x)
    return (x > 0.0).choose(finite, x.equals(0.0).choose(-math.inf, math.nan))


def _sine(x: Node, quarter_turns_ahead: float) -> Node:
    quarters = (x * (2 / math.pi)).to("round")
    rest = x
    for part in _HALF_PI_PARTS:
        rest = rest - quarters * part
    square = rest * rest
    sine = rest * _polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in range(8)])
    cosine = _polynomial(square, [(-1) ** k / math.factorial(2 * k) for k in range(9)])
    halves = (quarters + quarter_turns_ahead) * 0.5
    value = halves.equals(halves.to("floor")).choose(sine, cosine)
    return (halves * 0.5 - (halves * 0.5).to("floor") < 0.5).choose(value, -value)


def _tanh(x: Node) -> Node:
    near_zero = x * _polynomial(x * x, [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835])
    return (abs(x) < 0.04).choose(near_zero, 1.0 - 2.0 / (_exp(2.0 * x) + 1.0))


def _pow(base: Node, power: Node) -> Node:
    size = power.equals(0.0).choose(base.equals(base), _exp(power * _log(abs(base))))
    odd = (power * 0.5).differs((power * 0.5).to("floor"))
    of_negative = power.equals(power.to("floor")).choose(odd.choose(-size, size), math.nan)
    return (base < 0.0).choose(of_negative, size)


EXPANSIONS: dict[str, Callable[..., Node]] = {
    "exp": _exp,
    "log": _log,
    "sin": lambda x: _sine(x, 0.0),
    "cos": lambda x: _sine(x, 1.0),
    "tanh": _tanh,
    "pow": _pow,
    "frozen": lambda x: x,
}
