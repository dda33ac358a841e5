"""What an expression means, on one set of readings or on many at once.

Whatever cannot be worked out is unknown: None for one value, and NaN in an array. An expression is unknown
if any name that it reads is, or if any of its arithmetic is not finite, except in a branch that is not taken.
"""

import ast
import math
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from profiles.expressions import Expression

Values = Mapping[str, float | None]
Floats = NDArray[np.float64]
_Evaluator = Callable[[Mapping[str, Any]], Any]


def _folded(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *terms: reduce(function, terms)


_OPERATIONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: _folded(np.logical_and),
    ast.Or: _folded(np.logical_or),
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_NUMPYS_OWN = ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "tanh", "abs", "sign")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _NUMPYS_OWN},
    "min": _folded(np.minimum),
    "max": _folded(np.maximum),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "delay": lambda x, _: x,  # at rest, a delayed signal equals its source
}


def evaluate(expression: Expression, values: Values) -> float | None:
    known = {name: math.nan if (value := values.get(name)) is None else value for name in expression.names}
    result = float(evaluate_many(expression, known))
    return None if math.isnan(result) else result


def holds(rule: Expression, values: Values) -> bool | None:
    """True, False, or None for unknown. Compare with `is`, so that unknown never passes by accident."""
    result = evaluate(rule, values)
    return None if result is None else result != 0


@np.errstate(all="ignore")
def evaluate_many(expression: Expression, columns: Mapping[str, Floats | float]) -> Floats:
    """The columns may have any shapes that broadcast together."""
    result: Floats = _if_known(_evaluator(expression.tree)(columns), *map(columns.get, expression.names))
    return result


def truths(rule: Expression, columns: Mapping[str, Floats | float]) -> Floats:
    """1 for true and 0 for false. NaN, which equals neither, is unknown."""
    return np.abs(np.sign(evaluate_many(rule, columns)))


def _if_known(result: Any, *operands: Any) -> Any:
    """Zero times anything that is not finite is NaN."""
    for each in (*operands, result):
        result = 0.0 * each + result
    return result


@lru_cache(maxsize=16384)
def _evaluator(node: ast.expr) -> _Evaluator:
    match node:
        case ast.Constant(value=float(number)):
            return lambda _: number
        case ast.Name(id=name):
            return lambda values: values[name]
        case ast.BinOp(left=left, op=op, right=right):
            return _apply(_OPERATIONS[type(op)], [left, right])
        case ast.UnaryOp(op=op, operand=operand):
            return _apply(_OPERATIONS[type(op)], [operand])
        case ast.BoolOp(op=op, values=terms):
            return _apply(_OPERATIONS[type(op)], terms)
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return _apply(_FUNCTIONS[name], arguments)
        case ast.Compare(left=left, ops=ops, comparators=rest):
            tests, both = [_OPERATIONS[type(op)] for op in ops], _OPERATIONS[ast.And]
            return _apply(lambda *x: both(*(t(x[i], x[i + 1]) for i, t in enumerate(tests))), [left, *rest])
        case ast.IfExp(test=test, body=body, orelse=orelse):
            parts = [_evaluator(part) for part in (test, body, orelse)]
            return lambda values: _chosen(*(part(values) for part in parts))
    raise ValueError("The expression has not been bound to a profile.")


def _chosen(condition: Any, then: Any, otherwise: Any) -> Any:
    return _if_known(np.where(condition, then, otherwise), condition)


def _apply(function: Callable[..., Any], operands: list[ast.expr]) -> _Evaluator:
    parts = [_evaluator(operand) for operand in operands]

    def run(values: Mapping[str, Any]) -> Any:
        arguments = [part(values) for part in parts]
        return _if_known(function(*arguments), *arguments)

    return run
