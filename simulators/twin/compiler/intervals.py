"""Interval arithmetic: bounds on an expression that hold wherever the states lie within theirs."""

import math
from collections.abc import Callable, Iterable
from functools import reduce

from simulators.twin.compiler.graph import Node, walk

Interval = tuple[Node, Node]


def _hull(*values: Node) -> Interval:
    """Only the first and last values pass NaN on. Of a product's corners, those two read every end."""
    most, last = values[:-1] or values, values[-1]
    return reduce(Node.at_most, most).min(last), reduce(Node.at_least, most).max(last)


def _size(a: Interval) -> Interval:
    return a[0].max(-a[1]).max(0.0), a[1].max(-a[0])


def _product(a: Interval, b: Interval) -> Interval:
    if a == b:
        least, most = _size(a)
        return least * least, most * most
    if b[0] is b[1] and b[0].op == "constant":
        ends = a[0] * b[0], a[1] * b[0]
        return ends if b[0].value >= 0 else (ends[1], ends[0])
    return _hull(*dict.fromkeys(x * y for x in a for y in b))


def _reciprocal(a: Interval) -> Interval:
    if a[0] is a[1]:
        return 1.0 / a[0], 1.0 / a[0]
    spans_zero = (a[0] < 0.0).min(a[1] >= 0.0)
    return spans_zero.choose(-math.inf, 1.0 / a[1]), spans_zero.choose(math.inf, 1.0 / a[0])


def _rising(op: str, domain_from: float | None = None) -> Callable[[Interval], Interval]:
    return lambda a: ((a[0] if domain_from is None else a[0].max(domain_from)).to(op), a[1].to(op))


def _wave(op: str) -> Callable[[Interval], Interval]:
    def bounds(a: Interval) -> Interval:
        middle, radius = (a[0] + a[1]) * 0.5, (a[1] - a[0]) * 0.5
        reach = radius * (abs(middle.to("cos" if op == "sin" else "sin")) + radius * 0.5)
        return (middle.to(op) - reach).max(-1.0), (middle.to(op) + reach).min(1.0)

    return bounds


def _power(a: Interval, b: Interval) -> Interval:
    """Powers are monotonic on each side of zero. A corner outside the domain counts as zero."""
    bases = (*a, a[0].max(0.0).min(a[1]))
    return _hull(*(base.to("pow", power).or_else(0.0) for base in bases for power in dict.fromkeys(b)))


def _equal(a: Interval, b: Interval) -> Interval:
    return (a[1] <= b[0]).min(b[1] <= a[0]), (a[0] <= b[1]).min(b[0] <= a[1])


def _negated(truth: Interval) -> Interval:
    return 1.0 - truth[1], 1.0 - truth[0]


def _choice(condition: Interval, a: Interval, b: Interval) -> Interval:
    least, most = _size(condition)
    always, ever = least > 0.0, most > 0.0
    return (
        always.choose(a[0], ever.choose(a[0].min(b[0]), b[0])),
        always.choose(a[1], ever.choose(a[1].max(b[1]), b[1])),
    )


_RULES: dict[str, Callable[..., Interval]] = {
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "sub": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "neg": lambda a: (-a[1], -a[0]),
    "mul": _product,
    "div": lambda a, b: _product(a, _reciprocal(b)),
    "abs": _size,
    "sqrt": _rising("sqrt", 0.0),
    "log": _rising("log", 0.0),
    "exp": _rising("exp"),
    "tanh": _rising("tanh"),
    "sin": _wave("sin"),
    "cos": _wave("cos"),
    "pow": _power,
    "min": lambda a, b: (a[0].min(b[0]), a[1].min(b[1])),
    "max": lambda a, b: (a[0].max(b[0]), a[1].max(b[1])),
    "lt": lambda a, b: (a[1] < b[0], a[0] < b[1]),
    "le": lambda a, b: (a[1] <= b[0], a[0] <= b[1]),
    "eq": _equal,
    "ne": lambda a, b: _negated(_equal(a, b)),
    "where": _choice,
    "or_else": lambda a, b: (a[0].or_else(b[0]), a[1].or_else(b[1])),
}
_RULES |= {"at_most": _RULES["min"], "at_least": _RULES["max"]}


def enclose(roots: Iterable[Node], state: Callable[[int], Interval]) -> list[Interval]:
    roots = list(roots)
    found: dict[Node, Interval] = {}
    for node in walk(roots):
        if not node.varies:
            found[node] = node, node
        elif node.op == "state":
            found[node] = state(int(node.value))
        else:
            found[node] = _RULES[node.op](*(found[arg] for arg in node.args))
    return [found[root] for root in roots]
