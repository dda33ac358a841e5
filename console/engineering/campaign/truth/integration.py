"""Integrates many true plants side by side, with step control.

It uses Bogacki and Shampine's Runge–Kutta pair, and Verwer's Rosenbrock method ROS2 once a run proves stiff.
"""

from typing import NamedTuple

import numpy as np

from console.engineering.campaign.truth.interpreter import Floats, Indices, compiled, evaluate

TOLERANCE = 1e-5
DIVERGED = 1e30
RACING, RACING_STEPS = 0.01, 500  # a state's change in the shortest step, as a share of its size
SAME_TIME_S = 1e-7
STIFF_STEPS = 50  # for each state, within the longest step: beyond that, implicit steps cost less
GAMMA, NUDGE = 1 + 0.5**0.5, 1e-7
FIRST_ORDER_ERROR = 0.03  # ROS2 estimates the error of a cruder answer than the one that it keeps


class System(NamedTuple):
    code: Indices  # [instruction, (operation, result, three operands)]
    for_rates: int  # how many of them the rates need
    rates: Indices
    delays: Indices  # [delay, (source, seconds)]
    trips: Indices  # [trip, (when, resets when)]
    forced: Indices  # [setting, (trip, register)]
    forced_to: Floats
    drifting: Indices  # the states and signals that take a random walk
    low: Floats  # the signals' bounds
    high: Floats
    shortest_s: float  # of steps
    longest_s: float


class Batch(NamedTuple):
    """Each signal goes from `before` to `after` between two times, and has `walk` added to it."""

    states: Floats
    speeds: Floats  # how much faster than its equation each state moves
    before: Floats
    after: Floats
    begins_s: Floats
    ends_s: Floats
    walk: Floats
    slowness: Floats  # the share of its declared stroke time that an actuator takes
    acting: Floats  # [trip, plant]
    sources: Floats  # [time, delay, plant]: the record of what each delay was given


class Work(NamedTuple):
    """What holds from one output time to the next, and the delays' record so far."""

    since_s: float
    moving: Indices  # the signals that change during this run
    push: Floats  # the drift of each state and signal, as a rate
    record_s: Floats
    record: Floats
    kept: int


@compiled
def _load(s: System, b: Batch, r: Floats, rows: Indices, push: Floats, t: float, since_s: float) -> None:
    """The signals within the interval that began at `since_s`. Steps fall only between intervals."""
    n = len(b.states)
    before, after, begins_s, ends_s, walk = b.before, b.after, b.begins_s, b.ends_s, b.walk
    for row in rows:
        low, high = s.low[row], s.high[row]
        for j in range(r.shape[1]):
            begin_s, end_s = begins_s[row, j], ends_s[row, j]
            done = 1.0 * (since_s + SAME_TIME_S >= end_s)
            if end_s > begin_s:
                done = min(max((t - begin_s) / (end_s - begin_s), 0.0), 1.0)
            value = after[row, j] + (1 - done) * (before[row, j] - after[row, j])
            r[n + row, j] = min(max(value + walk[row, j] + push[n + row, j] * (t - since_s), low), high)
    for i in range(len(s.forced)):
        for j in range(r.shape[1]):
            if b.acting[s.forced[i, 0], j]:
                r[s.forced[i, 1], j] = s.forced_to[i]


@compiled
def _trip(trips: Indices, acting: Floats, r: Floats) -> bool:
    has_changed = False
    for i in range(len(trips)):
        for j in range(r.shape[1]):
            if abs(r[trips[i, int(acting[i, j])], j]) > 0:
                acting[i, j], has_changed = 1 - acting[i, j], True
    return has_changed


@compiled
def _rates(s: System, b: Batch, w: Work, r: Floats, t: float, out: Floats, count: int) -> None:
    """Of the states that are in the registers, by the first `count` instructions."""
    _load(s, b, r, w.moving, w.push, t, w.since_s)
    evaluate(s.code, count, r, t, w.record_s, w.record, w.kept)
    speeds, rates, push = b.speeds, s.rates, w.push
    for i in range(len(out)):
        for j in range(r.shape[1]):
            out[i, j] = speeds[i, j] * r[rates[i], j] + push[i, j]


@compiled
def _combine(out: Floats, y: Floats, k: Floats, h: float, weights: tuple[float, ...]) -> None:
    for i in range(len(y)):
        for j in range(y.shape[1]):
            out[i, j] = y[i, j]
        for stage in range(len(weights)):
            for j in range(y.shape[1] * (weights[stage] != 0)):
                out[i, j] += h * weights[stage] * k[stage, i, j]


@compiled
def _explicit_step(s: System, b: Batch, w: Work, r: Floats, k: Floats, t: float, h: float) -> None:
    """From the rates in `k[0]`. Leaves new states in `r`, their rates in `k[3]` and the error in `k[4]`."""
    for stage, weights in enumerate(((0.5, 0.0, 0.0), (0.0, 0.75, 0.0), (2 / 9, 1 / 3, 4 / 9)), 1):
        _combine(r, b.states, k, h, weights)
        _rates(s, b, w, r, t + h * sum(weights), k[stage], s.for_rates if stage < 3 else len(s.code))
    k[4] = 0.0
    _combine(k[4], k[4], k, h, (-5 / 72, 1 / 12, 1 / 9, -1 / 8))


@compiled
def _implicit_step(s: System, b: Batch, w: Work, r: Floats, k: Floats, t: float, h: float) -> None:
    """The same, for a stiff plant."""
    y = b.states
    n, lanes = y.shape
    matrix = np.empty((n, n, lanes))
    for i in range(n):
        _combine(r, y, k, h, (0.0, 0.0, 0.0))
        for j in range(lanes):
            r[i, j] += NUDGE * (1 + abs(y[i, j]))
        _rates(s, b, w, r, t, k[1], s.for_rates)
        for m in range(n):
            for j in range(lanes):
                matrix[m, i, j] = (m == i) - GAMMA * h * (k[1, m, j] - k[0, m, j]) / (r[i, j] - y[i, j])
    _solve(matrix, k[0], k[1])
    _combine(r, y, k, h, (0.0, 1.0, 0.0))
    _rates(s, b, w, r, t + h, k[2], s.for_rates)
    _combine(k[2], k[2], k, 1.0, (0.0, -2.0, 0.0))
    _solve(matrix, k[2], k[2])
    _combine(r, y, k, h, (0.0, 1.5, 0.5))
    _rates(s, b, w, r, t + h, k[3], len(s.code))
    k[4] = 0.0
    _combine(k[4], k[4], k, h * FIRST_ORDER_ERROR, (0.0, 0.5, 0.5))
    _solve(matrix, k[4], k[4])  # an error in a fast state dies away at once


@compiled
def _solve(matrix: Floats, given: Floats, out: Floats) -> None:
    for j in range(given.shape[1]):
        try:
            solved = np.linalg.solve(matrix[:, :, j], given[:, j])
        except Exception:
            solved = np.full(len(given), np.nan)
        for i in range(len(given)):
            out[i, j] = solved[i]


@compiled
def _error(y: Floats, k: Floats, scale: Floats) -> float:
    """In tolerances, of the worst plant that has not diverged."""
    worst = 0.0
    for j in range(y.shape[1]):
        own, before = 0.0, 0.0
        for i in range(len(y)):
            error = abs(k[4, i, j]) / (TOLERANCE * (scale[i, j] + abs(y[i, j])))
            own, before = (
                max(own, error if error < DIVERGED else DIVERGED),
                before + abs(y[i, j] + k[0, i, j]),
            )
        worst = max(worst, own) if before < DIVERGED else worst
    return worst


@compiled
def integrate(
    s: System,
    b: Batch,
    r: Floats,
    moving: Indices,
    times_s: Floats,
    kicks: Floats,
    wanted: Indices,
    record_s: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Advances the batch in place. `kicks` are the random walks' steps: [interval, drifting, plant].

    Gives the `wanted` registers and then the trips at each time, and the delays' record with its times.
    """
    y, record, kept = b.states, b.sources, len(record_s)
    n, lanes = y.shape
    out = np.empty((len(times_s), len(wanted) + len(s.trips), lanes))
    k, push = np.zeros((5, n, lanes)), np.zeros((n + len(s.low), lanes))
    scale, h, is_stiff = np.maximum(np.abs(y), 0.1), s.longest_s, False
    racing = np.zeros((n, lanes))
    _load(s, b, r, np.arange(len(s.low)), push, times_s[0], times_s[0])
    for at in range(len(times_s)):
        since_s = t = times_s[at]
        until_s = times_s[min(at + 1, len(times_s) - 1)]
        for i, row in enumerate(s.drifting):
            for j in range(lanes):
                push[row, j] = kicks[at, i, j] / (until_s - t) if at < len(kicks) else 0.0
        step_s, steps = 0.0, 0
        while True:
            work, steps = Work(since_s, moving, push, record_s, record, kept), steps + 1
            is_stiff |= steps > STIFF_STEPS * (n + 4) * max(1.0, (until_s - since_s) / s.longest_s)
            if not step_s:
                _combine(r, y, k, 0.0, (0.0, 0.0, 0.0))
                _rates(s, b, work, r, t, k[0], len(s.code))
            else:
                if is_stiff:
                    _implicit_step(s, b, work, r, k, t, step_s)
                else:
                    _explicit_step(s, b, work, r, k, t, step_s)
                error = _error(y, k, scale)
                proposed_s = step_s * min(max(0.8 * (error + 1e-9) ** (-1 / 3), 0.2), 4.0)
                h = max(proposed_s if error > 0.5 else max(h, proposed_s), s.shortest_s)
                if error > 1 and not (is_stiff and step_s < 1.01 * s.shortest_s):
                    step_s, is_stiff = min(h, step_s), is_stiff or step_s < 1.01 * s.shortest_s
                    continue
                t += step_s
                _accept(y, r, k, scale, racing, s.shortest_s)
            if len(s.delays):
                record_s, record = _noted(s.delays, r, t, record_s, record, kept)
                kept += 1
            if t == since_s:
                _report(out[at], r, wanted, b.acting)
            has_tripped = step_s > 0 and _trip(s.trips, b.acting, r)
            if t >= until_s - SAME_TIME_S:
                break
            step_s = 0.0 if has_tripped else (until_s - t) / np.ceil((until_s - t) / min(h, s.longest_s))
        _wander(s.drifting, b.walk, push, until_s - since_s)
    return out, record_s[:kept], record[:kept]


@compiled
def _accept(y: Floats, r: Floats, k: Floats, scale: Floats, racing: Floats, shortest_s: float) -> None:
    """A state that keeps moving too fast for the shortest step has diverged."""
    for i in range(len(y)):
        for j in range(y.shape[1]):
            racing[i, j] += abs(k[3, i, j]) * shortest_s > RACING * (scale[i, j] + abs(r[i, j]))
            has_diverged = racing[i, j] > RACING_STEPS or not abs(r[i, j]) < DIVERGED
            y[i, j], k[0, i, j] = np.nan if has_diverged else r[i, j], k[3, i, j]


@compiled
def _report(out: Floats, r: Floats, wanted: Indices, acting: Floats) -> None:
    for i in range(len(out)):
        for j in range(r.shape[1]):
            out[i, j] = r[wanted[i], j] if i < len(wanted) else acting[i - len(wanted), j]


@compiled
def _wander(drifting: Indices, walk: Floats, push: Floats, seconds: float) -> None:
    states = len(push) - len(walk)
    for row in drifting:
        for j in range(walk.shape[1] * (row >= states)):
            walk[row - states, j] += push[row, j] * seconds


@compiled
def _noted(
    delays: Indices, r: Floats, t: float, record_s: Floats, record: Floats, kept: int
) -> tuple[Floats, Floats]:
    if kept == len(record_s):
        record_s = np.concatenate((record_s, np.empty(kept + 512)))
        record = np.concatenate((record, np.empty((kept + 512, len(delays), r.shape[1]))))
    record_s[kept] = t
    for slot in range(len(delays)):
        for j in range(r.shape[1]):
            record[kept, slot, j] = r[delays[slot, 0], j]
    return record_s, record
