"""What is asked of the ensemble, and what it answers. Times are seconds from now."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Values = Mapping[str, float | Floats]  # by name: one number for all members, or one for each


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
class Forcing:
    """What moves the members besides a plan. Each is then a fixed function of these numbers."""

    # [row, member], standard normal: the random walks. Row `k * len(model.drifting) + j` is the k-th cosine
    # of quantity j, so coarse rows come first. Of `model.noise_rows`, any that are left out are zero.
    noise: Floats | None = None
    trends: Values = field(default_factory=dict)  # per second, of disturbances and watched inputs
    until_s: float | None = None  # when the noise and the trends stop; by default, at the roll-out's end
    strokes: Values = field(default_factory=dict)  # by input: from 0 for instant to 1 for the longest
    # Inputs that are on their way to their present value: from where, and for how many seconds so far.
    under_way: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    pulses: Values = field(default_factory=dict)  # when these inputs fall to 0, unless a plan writes them
    offsets: Values = field(default_factory=dict)  # by limit: how much higher its quantity really is
    history: Floats | None = None  # [history row] or [history row, member]: what is in transit in delays


def _none() -> Floats:
    return np.empty((0, 0))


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
    outside_s: Floats = field(default_factory=_none)  # the whole time outside
    # [side, time, member]: the excess at even times, the last being `Forcing.until_s`. Without noise, `end`.
    course: Floats = field(default_factory=_none)
    # [trip, member]: the margin by which a trip's condition holds, like an excess. A trip is not acted on.
    trip_start: Floats = field(default_factory=_none)
    trip_peak: Floats = field(default_factory=_none)
    trip_s: Floats = field(default_factory=_none)  # like `left_s`

    def take(self, members: NDArray[np.intp]) -> "Rollout":
        return Rollout(*(getattr(self, each.name)[..., members] for each in fields(self)))


@dataclass(frozen=True, slots=True)
class Traces:
    """One plan's members on an even grid, for plots. Each array is [time, member]."""

    times_s: Floats
    limits: Mapping[str, Floats]
    targets: Mapping[str, Floats]
    instruments: Mapping[str, Floats]
    points: Floats  # [point, x or y, time, member], for the points of the profile's drawing
