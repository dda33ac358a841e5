"""Expressions as a graph in which each distinct subexpression stands once.

Truth is 1 or 0, and NaN is unknown: it passes through every operation, comparisons included.
"""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import TypeAlias

Operand: TypeAlias = "Node | float"

_FOLDED: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
    "pow": math.pow,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tanh")},
}
_COMMUTATIVE = frozenset(("add", "mul", "min", "max", "eq", "ne"))
_TRUTH_VALUED = frozenset(("lt", "le", "eq", "ne"))
_RIGHT_IDENTITY = {"add": 0.0, "sub": 0.0, "mul": 1.0, "div": 1.0}


def _binary(op: str, *, reflected: bool = False) -> Callable[["Node", Operand], "Node"]:
    if reflected:
        return lambda this, other: this.graph.apply(op, other, this)
    return lambda this, other: this.graph.apply(op, this, other)


class Node:
    """An operation, or a leaf: a `constant`, or row `value` of the `state` or of what is `given`."""

    __slots__ = ("args", "graph", "number", "op", "value", "varies")

    def __init__(self, graph: "Graph", number: int, op: str, args: tuple["Node", ...], value: float) -> None:
        self.graph, self.number, self.op, self.args, self.value = graph, number, op, args, value
        self.varies: bool = op == "state" or any(arg.varies for arg in args)

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", reflected=True)
    __lt__, __gt__ = _binary("lt"), _binary("lt", reflected=True)
    __le__, __ge__ = _binary("le"), _binary("le", reflected=True)
    equals, differs = _binary("eq"), _binary("ne")
    min, max = _binary("min"), _binary("max")
    at_most, at_least = _binary("at_most"), _binary("at_least")  # quicker, but they pass over a NaN bound

    def __neg__(self) -> "Node":
        return self.to("neg")

    def __abs__(self) -> "Node":
        return self.to("abs")

    def to(self, op: str, *others: Operand) -> "Node":
        return self.graph.apply(op, self, *others)

    def choose(self, then: Operand, otherwise: Operand) -> "Node":
        """Only the branch that is taken matters: the other may be NaN."""
        return self.to("where", then, otherwise)

    def or_else(self, fallback: Operand) -> "Node":
        """The fallback where this is NaN."""
        return self.to("or_else", fallback)

    def truth(self) -> "Node":
        return self if self.op in _TRUTH_VALUED else self.differs(0.0)

    def is_constant(self, value: float) -> bool:
        return self.op == "constant" and self.value == value


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[tuple[object, ...], Node] = {}

    def leaf(self, kind: str, value: float) -> Node:
        return self._intern((kind, float(value).hex()), kind, (), value)

    def node(self, operand: Operand) -> Node:
        return operand if isinstance(operand, Node) else self.leaf("constant", float(operand))

    def apply(self, op: str, *operands: Operand) -> Node:
        args = [self.node(operand) for operand in operands]
        if op in _FOLDED and all(arg.op == "constant" for arg in args):
            try:
                return self.node(_FOLDED[op](*(arg.value for arg in args)))
            except (ArithmeticError, ValueError):
                pass  # left for the machine, which gives infinity or NaN
        if op in _COMMUTATIVE:
            args.sort(key=lambda arg: (arg.op == "constant", arg.number))
        if op in _RIGHT_IDENTITY and args[1].is_constant(_RIGHT_IDENTITY[op]):
            return args[0]
        if op == "mul" and args[1].is_constant(-1.0):
            return -args[0]
        if op == "neg" and args[0].op == "neg":
            return args[0].args[0]
        return self._intern((op, *args), op, tuple(args), 0.0)

    def _intern(self, key: tuple[object, ...], op: str, args: tuple[Node, ...], value: float) -> Node:
        if key not in self._nodes:
            self._nodes[key] = Node(self, len(self._nodes), op, args, value)
        return self._nodes[key]


def is_truth(node: Node) -> bool:
    return node.op in _TRUTH_VALUED or (node.op in ("min", "max") and all(map(is_truth, node.args)))


def walk(roots: Iterable[Node]) -> list[Node]:
    """Every node under these, each once and after its arguments. A long chain needs no deep stack."""
    done: dict[Node, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack += [(arg, False) for arg in node.args[::-1] if arg not in done]
    return list(done)


def rows_read(roots: Iterable[Node], kind: str) -> list[int]:
    return sorted(int(node.value) for node in walk(roots) if node.op == kind)


def dependence(nodes: Iterable[Node], leaves: Iterable[Node]) -> dict[Node, int]:
    """For each node of a `walk`, a bit for each of these leaves that it reads. The first leaf's is lowest."""
    reads = {leaf: 1 << place for place, leaf in enumerate(leaves)}
    for node in nodes:
        if node not in reads:
            reads[node] = reduce(operator.or_, map(reads.__getitem__, node.args), 0)
    return reads


def set_bits(number: int) -> list[int]:
    places = []
    while number:
        places.append(number.bit_length() - 1)
        number ^= 1 << places[-1]
    return places[::-1]


def rewrite(roots: Iterable[Node], rule: Callable[[Node, list[Node]], Node | None]) -> list[Node]:
    """Rebuild from the leaves up. The rule gets a node and its rebuilt arguments; None keeps it."""
    roots = list(roots)
    new: dict[Node, Node] = {}
    for node in walk(roots):
        args = [new[arg] for arg in node.args]
        unchanged = tuple(args) == node.args
        new[node] = rule(node, args) or (node if unchanged else node.graph.apply(node.op, *args))
    return [new[root] for root in roots]


def substitute(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    return rewrite(roots, lambda node, _: replacements.get(node))
