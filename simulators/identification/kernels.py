"""The loops over time, compiled.

The error has four states: a level, the error in the gain of recent moves, a wander, and what pushes the
wander. A reading shows the level plus the wander. `moves[k]` is how far the gain's error shifts the level
in step k.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from simulators.twin.rollout import Floats

Flags = NDArray[np.bool_]
_Function = TypeVar("_Function", bound=Callable[..., Any])
UNKNOWN_LEVEL = 100.0  # a variance, in those of the reading


def _compiled(function: _Function) -> _Function:
    try:
        return cast(_Function, numba.njit(cache=True, error_model="numpy")(function))
    except RuntimeError:  # there is no folder to keep the machine code in
        return cast(_Function, numba.njit(error_model="numpy")(function))


@_compiled
def through_lags(transition: Floats, entry: Floats, held: Floats, starts: Flags) -> Floats:
    """[lag, step]: a chain of lags that is at rest at each start."""
    count = len(entry)
    states = np.empty((count, len(held)))
    for k in range(len(held)):
        for i in range(count):
            total = held[k]
            if not starts[k]:
                total *= entry[i]
                for j in range(i + 1):
                    total += transition[i, j] * states[j, k - 1]
            states[i, k] = total
    return states


@_compiled
def _stepped(transition: Floats, entry: Floats, states: Floats) -> float:
    """Advances a chain that is entered at every link, in its transposed form, and gives its free output."""
    free = 0.0
    for i in range(len(entry)):
        total = 0.0
        for j in range(i, len(entry)):
            total += transition[j, i] * states[j]
        states[i] = total
        free += entry[i] * total
    return free


@_compiled
def through_feedback(
    transition: Floats, entry: Floats, slopes: Floats, values: Floats, starts: Flags
) -> Floats:
    """A series plus the sum's mean over each step, fed back through a chain. `slopes` are [step, lag]."""
    closed, states = values.copy(), np.zeros(len(entry))
    for k in range(len(values)):
        if starts[k]:
            states[:] = 0.0
            continue
        at_once = 0.0
        for i in range(len(entry)):
            at_once += entry[i] * slopes[k, i] / 2
        closed[k] = (values[k] + _stepped(transition, entry, states) + at_once * closed[k - 1]) / (
            1 - at_once
        )
        for i in range(len(entry)):
            states[i] += slopes[k, i] * (closed[k - 1] + closed[k]) / 2
    return closed


@_compiled
def polynomial_chain(
    transition: Floats, entry: Floats, rest: Floats, weights: Floats, starts: Flags, parts: int
) -> Floats:
    """[end or mean, step]: the output of a chain that a cubic in that output enters at every link.

    `weights` are [power, lag, step]. Each step is taken in parts, by the implicit midpoint rule.
    """
    _, count, steps = weights.shape
    outputs, states, own = np.zeros((2, steps)), np.zeros(count), 0.0
    for k in range(steps):
        a = b = c = d = 0.0
        for i in range(count):
            a, b = a + entry[i] * weights[0, i, k], b + entry[i] * weights[1, i, k]
            c, d = c + entry[i] * weights[2, i, k], d + entry[i] * weights[3, i, k]
        if starts[k]:
            own = 0.0
            for i in range(count):
                states[i] = 0.0
                for j in range(count):
                    states[i] += rest[i, j] * weights[0, j, k]
                own += entry[i] * states[i]
        for _ in range(0 if starts[k] else parts):
            free, x = _stepped(transition, entry, states), own
            for _ in range(2):
                x -= (own + free + a + x * (b - 2 + x * (c + x * d))) / (b - 2 + x * (2 * c + 3 * x * d))
            own = 2 * x - own
            outputs[1, k] += x / parts
            for i in range(count):
                states[i] += weights[0, i, k] + x * (
                    weights[1, i, k] + x * (weights[2, i, k] + x * weights[3, i, k])
                )
        outputs[0, k] = own
    return outputs


@_compiled
def _advance(f: Floats, q: Floats, move: float, p: Floats, work: Floats) -> None:
    """The covariance `p`, one step later."""
    for j in range(4):
        work[0, j] = p[0, j] + move * p[1, j]
        work[1, j] = f[1, 1] * p[1, j]
        work[2, j] = f[2, 2] * p[2, j] + f[2, 3] * p[3, j]
        work[3, j] = f[3, 2] * p[2, j] + f[3, 3] * p[3, j]
    for i in range(4):
        p[i, 0] = work[i, 0] + move * work[i, 1] + q[i, 0]
        p[i, 1] = f[1, 1] * work[i, 1] + q[i, 1]
        p[i, 2] = f[2, 2] * work[i, 2] + f[2, 3] * work[i, 3] + q[i, 2]
        p[i, 3] = f[3, 2] * work[i, 2] + f[3, 3] * work[i, 3] + q[i, 3]


@_compiled
def kalman_gains(
    f: Floats, q: Floats, at_rest: Floats, moves: Floats, noise: Floats, starts: Flags
) -> tuple[Floats, Floats, Floats]:
    """For each step the gain, the innovation's variance, and the covariance. No reading: infinite noise."""
    steps = len(moves)
    gains, variances, covariances = np.empty((steps, 4)), np.empty(steps), np.empty((steps, 4, 4))
    p, work, shown = np.empty((4, 4)), np.empty((4, 4)), np.empty(4)
    for k in range(steps):
        if starts[k]:
            for i in range(4):
                for j in range(4):
                    p[i, j] = at_rest[i, j]
        else:
            _advance(f, q, moves[k], p, work)
        for i in range(4):
            shown[i] = p[i, 0] + p[i, 2]
        variances[k] = shown[0] + shown[2] + noise[k]
        weight = 1 / variances[k]
        for i in range(4):
            gains[k, i] = shown[i] * weight
            for j in range(i + 1):
                p[i, j] = p[j, i] = covariances[k, i, j] = covariances[k, j, i] = (
                    p[i, j] - gains[k, i] * shown[j]
                )
    return gains, variances, covariances


@_compiled
def filtered(f: Floats, moves: Floats, gains: Floats, values: Floats, starts: Flags) -> tuple[Floats, Floats]:
    """For each step the innovation, and the four states."""
    innovations, states = np.empty(len(values)), np.empty((len(values), 4))
    level = gain = wander = push = 0.0
    for k in range(len(values)):
        level, gain = level + moves[k] * gain, f[1, 1] * gain
        wander, push = f[2, 2] * wander + f[2, 3] * push, f[3, 2] * wander + f[3, 3] * push
        if starts[k]:
            level, gain, wander, push = values[k], 0.0, 0.0, 0.0
        innovations[k] = error = values[k] - level - wander
        states[k, 0] = level = level + gains[k, 0] * error
        states[k, 1] = gain = gain + gains[k, 1] * error
        states[k, 2] = wander = wander + gains[k, 2] * error
        states[k, 3] = push = push + gains[k, 3] * error
    return innovations, states


@_compiled
def whitened_rows(f: Floats, gains: Floats, weights: Floats, rows: Floats, starts: Flags) -> Floats:
    """`filtered` with no moves, for several series at once, which hides each one's wait for its last step."""
    count = len(rows)
    innovations, levels, wanders, pushes = (
        np.empty_like(rows),
        np.zeros(count),
        np.zeros(count),
        np.zeros(count),
    )
    ww, wp, pw, pp = f[2, 2], f[2, 3], f[3, 2], f[3, 3]
    for k in range(len(starts)):
        if starts[k]:
            for i in range(count):
                levels[i], wanders[i], pushes[i] = rows[i, k], 0.0, 0.0
        to_level, to_wander, to_push, weight = gains[k, 0], gains[k, 2], gains[k, 3], weights[k]
        for i in range(count):
            wander, push = ww * wanders[i] + wp * pushes[i], pw * wanders[i] + pp * pushes[i]
            error = rows[i, k] - levels[i] - wander
            levels[i] += to_level * error
            wanders[i], pushes[i] = wander + to_wander * error, push + to_push * error
            innovations[i, k] = error * weight
    return innovations


@_compiled
def means_ahead(f: Floats, moves: Floats, states: Floats, origins: NDArray[np.intp], steps: int) -> Floats:
    """[origin, lead]"""
    means = np.empty((len(origins), steps))
    for row in range(len(origins)):
        k = origins[row]
        level, gain, wander, push = states[k, 0], states[k, 1], states[k, 2], states[k, 3]
        for lead in range(steps):
            level, gain = level + moves[k + lead + 1] * gain, f[1, 1] * gain
            wander, push = f[2, 2] * wander + f[2, 3] * push, f[3, 2] * wander + f[3, 3] * push
            means[row, lead] = level + wander
    return means


@_compiled
def variances_ahead(
    f: Floats, q: Floats, moves: Floats, covariances: Floats, origins: NDArray[np.intp], steps: int
) -> Floats:
    """[origin, lead], without the reading's noise."""
    variances, work = np.empty((len(origins), steps)), np.empty((4, 4))
    for row in range(len(origins)):
        p = covariances[origins[row]].copy()
        for lead in range(steps):
            _advance(f, q, moves[origins[row] + lead + 1], p, work)
            variances[row, lead] = p[0, 0] + 2 * p[0, 2] + p[2, 2]
    return variances
