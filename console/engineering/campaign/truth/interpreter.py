"""Carries out a `Program`'s instructions for many plants side by side.

Interpreting them means that this is compiled once and serves every profile. A delay is read from the record
of its source. The last axis of an array is the plant.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

Op = IntEnum(
    "Op",
    "ADD SUB MUL DIV MIN MAX POW LT LE EQ NE AND OR CHOOSE DELAY"
    " ABS SQRT EXP LOG LOG10 SIN COS TAN TANH SIGN",
)
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    return cast(Function, njit(cache=True, error_model="numpy")(function))


@compiled
def evaluate(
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
