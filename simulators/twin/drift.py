"""Random walks in a roll-out: how finely they are drawn, and an allowance for what that leaves out.

A walk is a straight line over each of some equal intervals. A real one also wanders within each, and so
peaks higher. The allowance makes up for that, and is added to each side's excess. It has two parts: the
continuity correction for a barrier that is watched only at intervals (Broadie, Glasserman and Kou,
Mathematical Finance 7, 1997), and the variance that is lost where the plant is quicker than an interval.
Both are worked out from the calm plant's response to a small impulse in each drifting quantity.
"""

import math
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from simulators.twin.finite_differences import differences
from simulators.twin.rollout import Floats
from simulators.twin.solver.job import HIGH, LOW, TREND

if TYPE_CHECKING:
    from simulators.twin.model import Model

INTERVALS = (8, 16, 32, 64, 128)
_MOST_NOISE_ROWS = 16_384  # where very many quantities drift there are fewer, and so a larger allowance
# The fewest intervals are used whose allowance is under either of these, for every side.
_OF_SPREAD, _OF_SIZE = 0.4, 0.002
# Where a plant is too quick for even the most, it is enough to be under this share of the calm clearance.
_OF_CLEARANCE = 0.1
_CONTINUITY = 0.5826  # times the walk's standard deviation over one interval
_ROUGHEST = 1.3  # and no more than this many standard deviations of what is left out
_TAIL = 3.5  # standard deviations: where in the tail the lost variance is made good
_PAST_THE_USUAL_PEAK = 0.45  # standard deviations
_IMPULSE = 1e-3  # of the walk's standard deviation at the horizon
_MOST_RESPONSES = 31  # members
_FAR_AWAY = 1e3  # times its declared values: a plant that has gone this far is not settling
_BEGINNING = 1 / 32  # of the horizon
_RISE = 0.25  # the allowance starts from nothing, and takes this share of an interval to grow


class Drift:
    def __init__(self, model: "Model") -> None:
        self._model, self.intervals = model, 1
        self.ramps = lru_cache(maxsize=64)(self._ramps)
        if model.drifting:
            self._times_s, self._responses, calm = _responses(model)
            needed = (self._needed(side, abs(excess)) for side, excess in enumerate(calm.tolist()))
            affordable = (n for n in INTERVALS if n * len(model.drifting) <= _MOST_NOISE_ROWS)
            self.intervals = min(max(needed, default=INTERVALS[0]), max(affordable, default=INTERVALS[0]))

    def increments(self, noise: Floats | None, members: int) -> Floats | None:
        """From `Forcing.noise` to independent steps of unit variance: [interval, quantity, member]."""
        count = len(self._model.drifting)
        if noise is None or not count:
            return None
        if noise.ndim != 2 or noise.shape[1] != members or len(noise) > count * self.intervals:
            raise ValueError(
                f"The noise must be [up to {count * self.intervals}, members], not {noise.shape}."
            )
        if missing := -len(noise) % count:
            noise = np.concatenate([noise, np.zeros((missing, members))])
        weights, cosines = noise.reshape(len(noise) // count, count * members), _cosines(self.intervals)
        steps: Floats = cosines[: len(weights)].T @ weights
        return steps.reshape(self.intervals, count, members)

    def _ramps(self, length_s: float) -> Floats:
        """The kernel's table, with the allowances for walks of this length."""
        table, interval_s = self._model.launcher.ramps.copy(), length_s / self.intervals
        horizons_s = self._model.horizons_s
        for side, line in enumerate(table[len(table) - len(horizons_s) :]):
            allowance = self._allowance(side, interval_s)[0]
            line[[LOW, HIGH, TREND]] = 0.0, allowance, allowance / (_RISE * min(interval_s, horizons_s[side]))
        return table

    def _needed(self, side: int, clearance: float) -> int:
        found = {n: self._allowance(side, self._model.longest_s / n) for n in INTERVALS}
        least, spread = found[INTERVALS[-1]]
        allowed = max(_OF_SPREAD * spread, _OF_SIZE * self._model.side_sizes[side])
        if least > allowed:
            allowed = _OF_CLEARANCE * clearance
        return next((n for n, (allowance, _) in found.items() if allowance <= allowed), INTERVALS[-1])

    def _allowance(self, side: int, interval_s: float) -> tuple[float, float]:
        """With the standard deviation that drift gives the excess by its horizon."""
        within = self._times_s <= self._model.horizons_s[side]
        times_s, responses = self._times_s[within], self._responses[within, side]
        variance = float(np.trapezoid((responses**2).sum(axis=1), times_s))
        at_knots, between = (
            max(variance - _kept(times_s, responses, interval_s, p), 0.0) for p in (0.0, 0.5)
        )
        diffusion = float((responses[0] ** 2).sum())
        rough = _CONTINUITY * math.sqrt(interval_s * diffusion)
        lost = math.sqrt(variance) - math.sqrt(max(variance - at_knots, 0.0))
        # The quicker the plant, the more chances it has to peak, and the higher that peak is.
        chances = diffusion * times_s[-1] / (2 * variance) if variance else 0.0
        tail = max(_TAIL, math.sqrt(2 * math.log(max(chances, 1.0))) + _PAST_THE_USUAL_PEAK)
        return min(rough, _ROUGHEST * math.sqrt(between)) + tail * lost, math.sqrt(variance)


def _responses(model: "Model") -> tuple[Floats, Floats, Floats]:
    """Times, impulse responses per root second of drift as [time, side, quantity], and calm excesses."""
    length_s, rows = model.longest_s, [model.variables.index(name) for name in model.drifting]
    even = np.linspace(0.0, length_s, 2 * INTERVALS[-1] + 1)
    times_s = np.union1d(even, np.geomspace(1e-6 * length_s, even[8], 64))
    declared = model.start(model.calm_inputs)
    settled = model.advance(declared, model.calm_inputs, 2 * length_s)
    is_usable = abs(settled - declared).max() < _FAR_AWAY * (abs(declared).max() + 1.0)
    # Only sums of squared responses are used. Impulses with random signs that share a member keep those sums.
    members = np.arange(len(rows)) % _MOST_RESPONSES
    signs = np.where(members < np.arange(len(rows)), np.random.default_rng(0).choice([-1, 1], len(rows)), 1)
    calm, impulses = settled if is_usable else declared, np.zeros((len(declared), members.max() + 1))
    impulses[rows, members] = signs * _IMPULSE * math.sqrt(length_s) * model.drift_per_root_s[rows]
    inputs = np.tile(model.held(model.calm_inputs), (len(times_s), 1))
    excesses = partial(model.simulate, times_s=times_s, inputs=inputs, function="excesses")
    responses = differences(excesses, calm, impulses) / (_IMPULSE * math.sqrt(length_s))
    # A response that does not die away may be a cycle's shift in time, or an instability. The intervals give
    # those their due, so only its beginning counts.
    sizes, early = np.nan_to_num(abs(responses), nan=np.inf), times_s <= _BEGINNING * length_s
    lasts = sizes[times_s > 0.75 * length_s].max(axis=0) >= 0.5 * sizes.max(axis=0)
    responses[~early] = np.where(lasts, responses[early][-1], responses[~early])
    at_rest = model.simulate(calm, times_s[:1], inputs[:1], function="excesses")[0, :, 0]
    return times_s, np.nan_to_num(responses, posinf=0.0, neginf=0.0), at_rest


def _kept(times_s: Floats, responses: Floats, interval_s: float, phase: float) -> float:
    """The variance that steps held over each interval give, this share of an interval before a knot."""
    areas = np.cumsum(np.diff(times_s)[:, None] * (responses[1:] + responses[:-1]) / 2, axis=0)
    edges_s = np.append(np.arange(-phase * interval_s, times_s[-1] * (1 - 1e-9), interval_s), times_s[-1])
    widths_s = np.diff(edges_s)
    return sum(
        float((np.diff(np.interp(edges_s, times_s, np.append(0.0, area))) ** 2 / widths_s).sum())
        for area in areas.T
    )


@cache
def _cosines(count: int) -> Floats:
    """[cosine, interval], orthonormal. The first is level, and alone decides where a walk ends."""
    cosines: Floats = np.cos(np.pi * np.outer(np.arange(count), np.arange(count) + 0.5) / count)
    cosines[1:] *= math.sqrt(2)
    return cosines / math.sqrt(count)
