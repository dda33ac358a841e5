"""Evaluates a rule on many sets of readings at once, to search a recording or a range of values."""

import ast
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from profiles.expressions import Expression

Floats = NDArray[np.float64]

_OPERATIONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_FOLDS = {"min": np.minimum, "max": np.maximum}


def truths(rule: Expression, columns: Mapping[str, Floats], size: int) -> Floats:
    """1 for true and 0 for false; NaN, which equals neither, where a reading is NaN."""
    result = np.broadcast_to(value_of(rule.tree, columns), size) != 0
    known = np.all([np.isfinite(columns[name]) for name in rule.names], axis=0)
    return np.where(known, result, np.nan)


@np.errstate(all="ignore")
def value_of(node: ast.expr, columns: Mapping[str, Floats]) -> Any:
    match node:
        case ast.Constant(value=number):
            return number
        case ast.Name(id=name):
            return columns[name]
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATIONS[type(op)](value_of(left, columns), value_of(right, columns))
        case ast.UnaryOp(op=op, operand=operand):
            return 1.0 * _OPERATIONS[type(op)](value_of(operand, columns))
        case ast.BoolOp(op=op, values=terms):
            return 1.0 * reduce(_OPERATIONS[type(op)], (value_of(term, columns) for term in terms))
        case ast.Compare(left=left, ops=ops, comparators=rest):
            sides = [value_of(side, columns) for side in (left, *rest)]
            tests = (_OPERATIONS[type(op)](sides[i], sides[i + 1]) for i, op in enumerate(ops))
            return 1.0 * reduce(np.logical_and, tests)
        case ast.IfExp(test=test, body=body, orelse=orelse):
            return np.where(*(value_of(part, columns) for part in (test, body, orelse)))
        case ast.Call(func=ast.Name(id=name), args=arguments):
            values = [value_of(argument, columns) for argument in arguments]
            return reduce(_FOLDS[name], values) if name in _FOLDS else getattr(np, name)(*values)
    raise ValueError("The expression has not been bound to a profile.")
