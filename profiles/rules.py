"""Evaluates an expression on plain numbers. Whatever cannot be worked out is unknown (None)."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from profiles.expressions import Expression

Values = Mapping[str, float | None]
_Evaluator = Callable[[Mapping[str, Any]], float]

_OPERATIONS: dict[type[ast.AST], Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.And: lambda *terms: all(terms),
    ast.Or: lambda *terms: any(terms),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "tanh")},
    "abs": abs,
    "min": min,
    "max": max,
    "sign": lambda x: (x > 0) - (x < 0),
    "clip": lambda x, low, high: min(max(x, low), high),
    "delay": lambda x, _: x,  # at rest, a delayed signal equals its source
}


def evaluate(expression: Expression, values: Values) -> float | None:
    """Unknown if a name that it reads is missing or None, or if the arithmetic is not finite."""
    for name in expression.names:
        value = values.get(name)
        if value is None or not math.isfinite(value):
            return None
    try:
        return float(_evaluator(expression.tree)(values))
    except (ArithmeticError, ValueError):
        return None


def holds(rule: Expression, values: Values) -> bool | None:
    """True, False, or None for unknown. Compare with `is`, so that unknown never passes by accident."""
    result = evaluate(rule, values)
    return None if result is None else result != 0


@lru_cache(maxsize=16384)
def _evaluator(node: ast.expr) -> _Evaluator:
    match node:
        case ast.Constant(value=float(number)):
            return lambda _: number
        case ast.Name(id=name):
            return operator.itemgetter(name)
        case ast.BinOp(left=left, op=op, right=right):
            return _apply(_OPERATIONS[type(op)], [left, right])
        case ast.UnaryOp(op=op, operand=operand):
            return _apply(_OPERATIONS[type(op)], [operand])
        case ast.BoolOp(op=op, values=terms):
            return _apply(_OPERATIONS[type(op)], terms)
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return _apply(_FUNCTIONS[name], arguments)
        case ast.Compare(left=left, ops=ops, comparators=rest):
            tests = [_OPERATIONS[type(op)] for op in ops]
            return _apply(lambda *x: all(t(x[i], x[i + 1]) for i, t in enumerate(tests)), [left, *rest])
        case ast.IfExp(test=test, body=body, orelse=orelse):
            condition, then, otherwise = _evaluator(test), _evaluator(body), _evaluator(orelse)
            return lambda values: then(values) if condition(values) else otherwise(values)
    raise ValueError("The expression has not been bound to a profile.")


def _apply(function: Callable[..., float], operands: list[ast.expr]) -> _Evaluator:
    parts = [_evaluator(operand) for operand in operands]

    def run(values: Mapping[str, Any]) -> float:
        result = function(*[part(values) for part in parts])
        if not math.isfinite(result):
            raise OverflowError
        return result

    return run
