"""From a parsed expression to the graph, with the meaning that `profiles.rules` gives it."""

import ast
import math
import operator
from collections.abc import Callable
from functools import reduce

from simulators.twin.compiler.graph import Graph, Node, is_truth

_LARGEST_UNROLLED_POWER = 64
_TINY = 1e-300  # makes a margin of exactly zero count as positive


def _power(base: Node, power: Node) -> Node:
    halves = 2 * abs(power.value)
    if power.op != "constant" or not 0 < halves <= 2 * _LARGEST_UNROLLED_POWER or halves % 1:
        return base.to("pow", power)
    factors = [base.to("sqrt")] if halves % 2 else []
    for digit in f"{int(halves) // 2:b}"[::-1]:
        factors += [base] * int(digit)
        base = base * base
    product: Node = reduce(operator.mul, factors)
    return product if power.value > 0 else 1.0 / product


def _all(*terms: Node) -> Node:
    return reduce(Node.min, [term.truth() for term in terms])


def _unary(op: str) -> Callable[[Node], Node]:
    return lambda x: x.to(op)


_OPERATIONS: dict[type[ast.AST], Callable[..., Node]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: lambda x: x,
    ast.Not: lambda x: x.equals(0.0),
    ast.And: _all,
    ast.Or: lambda *terms: reduce(Node.max, [term.truth() for term in terms]),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: Node.equals,
    ast.NotEq: Node.differs,
}
_FUNCTIONS: dict[str, Callable[..., Node]] = {
    **{name: _unary(name) for name in ("abs", "sqrt", "exp", "log", "sin", "cos", "tanh")},
    "log10": lambda x: x.to("log") / math.log(10),
    "tan": lambda x: x.to("sin") / x.to("cos"),
    "sign": lambda x: (x > 0.0) - (x < 0.0),
    "min": lambda *terms: reduce(Node.min, terms),
    "max": lambda *terms: reduce(Node.max, terms),
    "clip": lambda x, low, high: x.max(low).min(high),
    "delay": lambda x, time: x.to("delay", time),
}


def translate(graph: Graph, tree: ast.expr, name: Callable[[str], Node], *, strict: bool = False) -> Node:
    """An equation may pass through infinity, as 1 / (1 + exp(1000)) does. If `strict`, that is unknown."""

    def apply(function: Callable[..., Node], *operands: ast.expr) -> Node:
        result = function(*map(visit, operands))
        return result + (result - result) if strict and result.op in ("div", "exp", "log", "pow") else result

    def visit(node: ast.expr) -> Node:
        match node:
            case ast.Constant(value=float(number)):
                return graph.node(number)
            case ast.Name(id=symbol):
                return name(symbol)
            case ast.BinOp(left=left, op=op, right=right):
                return apply(_OPERATIONS[type(op)], left, right)
            case ast.UnaryOp(op=op, operand=operand):
                return apply(_OPERATIONS[type(op)], operand)
            case ast.BoolOp(op=op, values=terms):
                return apply(_OPERATIONS[type(op)], *terms)
            case ast.Call(func=ast.Name(id=function), args=arguments):
                return apply(_FUNCTIONS[function], *arguments)
            case ast.Compare(left=left, ops=ops, comparators=rest):
                terms_ = [visit(term) for term in (left, *rest)]
                return _all(*(_OPERATIONS[type(op)](*terms_[i : i + 2]) for i, op in enumerate(ops)))
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return apply(Node.choose, test, body, orelse)
        raise ValueError("The expression has not been bound to a profile.")

    return visit(tree)


def margin(condition: Node) -> Node:
    """Positive where the condition holds. For comparisons, it also says by how much."""
    op, args = condition.op, condition.args
    if op in ("lt", "le"):
        return args[1] - args[0] + _TINY * (op == "le")
    if op in ("min", "max") and is_truth(condition):
        return margin(args[0]).to(op, margin(args[1]))
    if op in ("eq", "ne") and args[1].is_constant(0.0) and is_truth(args[0]):
        return margin(args[0]) if op == "ne" else _TINY - margin(args[0])
    return condition.truth() - 0.5
