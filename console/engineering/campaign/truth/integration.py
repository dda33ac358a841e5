"""Integrates many true plants side by side, by Bogacki and Shampine's Runge–Kutta pair with step control.

The profile's instructions are interpreted, so this is compiled once and serves every profile. A delay is read
from the record of its source. The last axis of an array is the plant.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

TOLERANCE = 1e-5
DIVERGED = 1e30
SAME_TIME_S = 1e-7

Op = IntEnum(
    "Op",
    "ADD SUB MUL DIV MIN MAX POW LT LE EQ NE AND OR CHOOSE DELAY"
    " ABS SQRT EXP LOG LOG10 SIN COS TAN TANH SIGN",
)
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    return cast(Function, njit(cache=True, error_model="numpy")(function))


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


@compiled
def _evaluate(
    code: Indices, count: int, r: Floats, t: float, record_s: Floats, record: Floats, kept: int
) -> None:
    lanes = r.shape[1]
    for i in range(count):
        op, d, a, b = code[i, 0], np.uint64(code[i, 1]), np.uint64(code[i, 2]), np.uint64(code[i, 3])
        if op == Op.MUL:
            for j in range(lanes):
                r[d, j] = r[a, j] * r[b, j]
        elif op == Op.ADD:
            for j in range(lanes):
                r[d, j] = r[a, j] + r[b, j]
        elif op == Op.SUB:
            for j in range(lanes):
                r[d, j] = r[a, j] - r[b, j]
        elif op == Op.DIV:
            for j in range(lanes):
                r[d, j] = r[a, j] / r[b, j]
        elif op == Op.DELAY:
            _delay(r, code[i, 1], code[i, 2], code[i, 3], code[i, 4], t, record_s, record, kept)
        else:
            for j in range(lanes):
                r[d, j] = _apply(op, r[a, j], r[b, j], r[code[i, 4], j])


@compiled
def _apply(op: int, a: float, b: float, c: float) -> float:
    if op == Op.MIN:
        return b if b < a else a
    if op == Op.MAX:
        return b if b > a else a
    if op == Op.POW:
        return a * a if b == 2 else float(a**b)
    if op == Op.CHOOSE:
        return b if a != 0 else c
    if op == Op.LT or op == Op.LE:
        return 1.0 * (a < b or (op == Op.LE and a == b))
    if op == Op.EQ or op == Op.NE:
        return 1.0 * ((a == b) == (op == Op.EQ))
    if op == Op.AND or op == Op.OR:
        return 1.0 * ((a != 0 and b != 0) if op == Op.AND else (a != 0 or b != 0))
    if op == Op.ABS or op == Op.SIGN:
        return abs(a) if op == Op.ABS else float(np.sign(a))
    if op == Op.SQRT or op == Op.EXP:
        return float(np.sqrt(a) if op == Op.SQRT else np.exp(a))
    if op == Op.LOG or op == Op.LOG10:
        return float(np.log(a) if op == Op.LOG else np.log10(a))
    if op == Op.SIN or op == Op.COS:
        return float(np.sin(a) if op == Op.SIN else np.cos(a))
    return float(np.tan(a) if op == Op.TAN else np.tanh(a))


@compiled
def _delay(
    r: Floats, d: int, a: int, b: int, slot: int, t: float, record_s: Floats, record: Floats, kept: int
) -> None:
    """Before the record begins, the source was at rest."""
    later = 0
    for j in range(r.shape[1]):
        then = t - r[b, j]
        if j == 0 or r[b, j] != r[b, j - 1]:
            later = int(np.searchsorted(record_s[:kept], then, side="right"))
        if kept == 0 or then >= t:
            r[d, j] = r[a, j]
        elif later == 0:
            r[d, j] = record[0, slot, j]
        else:
            next_s, value = (t, r[a, j]) if later == kept else (record_s[later], record[later, slot, j])
            last_s, last = record_s[later - 1], record[later - 1, slot, j]
            r[d, j] = last + (value - last) * (then - last_s) / (next_s - last_s)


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
def _error(y: Floats, r: Floats, k: Floats, scale: Floats, h: float) -> float:
    """In tolerances, of the worst plant that has not diverged."""
    worst = 0.0
    for i in range(len(y)):
        for j in range(y.shape[1]):
            slip = -5 / 72 * k[0, i, j] + k[1, i, j] / 12 + k[2, i, j] / 9 - k[3, i, j] / 8
            error = abs(h * slip) / (TOLERANCE * (scale[i, j] + abs(y[i, j])))
            if not error <= worst and abs(y[i, j]) < DIVERGED and abs(k[0, i, j]) < DIVERGED:
                worst = error if error < DIVERGED else DIVERGED
    return worst


@compiled
def _step(
    s: System,
    b: Batch,
    r: Floats,
    k: Floats,
    moving: Indices,
    push: Floats,
    times: tuple[float, float, float],
    record_s: Floats,
    record: Floats,
    kept: int,
) -> None:
    """Leaves the states at the end of the step in the registers. A step of no length only finds the rates."""
    since_s, t, h = times
    y, speeds, rates = b.states, b.speeds, s.rates
    for stage in range(1 if h else 0, 4 if h else 1):
        first, second, third = ((0.0, 0.0, 0.0), (0.5, 0.0, 0.0), (0.0, 0.75, 0.0), (2 / 9, 1 / 3, 4 / 9))[
            stage
        ]
        for i in range(len(y)):
            for j in range(y.shape[1]):
                change = first * k[0, i, j] if first else 0.0
                change += second * k[1, i, j] if second else 0.0
                r[i, j] = y[i, j] + h * (change + (third * k[2, i, j] if third else 0.0))
        at_s = t + h * (first + second + third)
        _load(s, b, r, moving, push, at_s, since_s)
        _evaluate(s.code, s.for_rates if 0 < stage < 3 else len(s.code), r, at_s, record_s, record, kept)
        for i in range(len(y)):
            for j in range(y.shape[1]):
                k[stage, i, j] = speeds[i, j] * r[rates[i], j] + push[i, j]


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
    k, push = np.zeros((4, n, lanes)), np.zeros((n + len(s.low), lanes))
    scale, h = np.maximum(np.abs(y), 0.1), s.longest_s
    _load(s, b, r, np.arange(len(s.low)), push, times_s[0], times_s[0])
    for at in range(len(times_s)):
        since_s = t = times_s[at]
        until_s = times_s[min(at + 1, len(times_s) - 1)]
        for i, row in enumerate(s.drifting):
            for j in range(lanes):
                push[row, j] = kicks[at, i, j] / (until_s - t) if at < len(kicks) else 0.0
        step_s = 0.0
        while True:
            _step(s, b, r, k, moving, push, (since_s, t, step_s), record_s, record, kept)
            if step_s:
                error = _error(y, r, k, scale, step_s)
                proposed_s = step_s * min(max(0.8 * (error + 1e-9) ** (-1 / 3), 0.2), 4.0)
                h = max(proposed_s if error > 0.5 else max(h, proposed_s), s.shortest_s)
                if error > 1 and step_s > 1.01 * s.shortest_s:
                    step_s = min(h, step_s)
                    continue
                t += step_s
                _accept(y, r, k)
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
def _accept(y: Floats, r: Floats, k: Floats) -> None:
    for i in range(len(y)):
        for j in range(y.shape[1]):
            y[i, j], k[0, i, j] = r[i, j] if abs(r[i, j]) < DIVERGED else np.nan, k[3, i, j]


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
