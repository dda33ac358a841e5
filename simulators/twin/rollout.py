"""What is asked of the ensemble, and what it answers. Times are seconds from now."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Change(NamedTuple):
    """From `at_s` on, these model inputs hold these values."""

    at_s: float
    inputs: Mapping[str, float]


Plan = tuple[Change, ...]  # in order of time; empty for no action


class Side(NamedTuple):
    """One bound of one limit."""

    limit: str
    kind: Literal["min", "max"]
    bound: float


@dataclass(frozen=True, slots=True)
class Rollout:
    """One plan's members, reduced to margins. Arrays are [side, member] unless marked.

    An excess is the distance past the bound, in the limit's unit: positive outside, negative inside.
    Each side is followed to its own limit's horizon, between output samples too.
    """

    start: Floats  # excess now, before any change of input
    peak: Floats  # greatest excess, the start included
    peak_s: Floats
    left_s: Floats  # first moment outside: 0 if it starts there, inf if never
    back_s: Floats  # inside for good from this moment: 0 if never outside, inf if outside at the end
    end: Floats  # excess at the horizon
    end_rate: Floats  # its change per second there
    miss: Floats  # [target, member]: time average of |of - value| / tolerance over the profile's horizon
    failed: NDArray[np.bool_]  # [member]: it diverged, gave NaN, or ran out of steps


@dataclass(frozen=True, slots=True)
class Traces:
    """One plan's members on an even grid, for plots. Each array is [time, member]."""

    times_s: Floats
    limits: Mapping[str, Floats]
    targets: Mapping[str, Floats]
    instruments: Mapping[str, Floats]
    points: Floats  # [point, x or y, time, member], for the points of the profile's drawing
