"""Exact derivatives by the chain rule, keeping only those that are not always zero."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from simulators.twin.compiler.graph import Node, dependence, walk

Gradient = dict[int, Node]

# From a node, its arguments and the change in one of them, to the change in the node.
_CHAIN_RULES: dict[str, tuple[Callable[..., Node], ...]] = {
    "add": (lambda _, a, b, d: d, lambda _, a, b, d: d),
    "sub": (lambda _, a, b, d: d, lambda _, a, b, d: -d),
    "mul": (lambda _, a, b, d: d * b, lambda _, a, b, d: a * d),
    "div": (lambda _, a, b, d: d * (1.0 / b), lambda f, a, b, d: d * -(f * (1.0 / b))),
    "neg": (lambda _, a, d: -d,),
    "abs": (lambda _, a, d: (a < 0.0).choose(-d, d),),
    "sqrt": (lambda f, a, d: d * (a > 0.0).choose(0.5 / f, 0.0),),
    "exp": (lambda f, a, d: d * f,),
    "log": (lambda _, a, d: d * (1.0 / a),),
    "sin": (lambda _, a, d: d * a.to("cos"),),
    "cos": (lambda _, a, d: d * -a.to("sin"),),
    "tanh": (lambda f, a, d: d * (1.0 - f * f),),
    "pow": (
        lambda f, a, b, d: d * (b * f / a).or_else(0.0),
        lambda f, a, b, d: d * (f * a.to("log")).or_else(0.0),
    ),
}
# These pass on one of their last two arguments: the first of them where this holds.
_SELECTORS: dict[str, Callable[..., Node]] = {
    "min": lambda a, b: a < b,
    "max": lambda a, b: a > b,
    "where": lambda condition, a, b: condition,
    "or_else": lambda a, b: a.equals(a).or_else(0.0),
}
_SELECTORS |= {"at_most": _SELECTORS["min"], "at_least": _SELECTORS["max"]}
_UNBOUNDED = ("div", "exp", "log", "pow")


def gradients(roots: Iterable[Node], seed: Callable[[Node], Gradient] | None = None) -> list[Gradient]:
    """Each root's derivatives by state, or along whatever directions `seed` gives to each state."""
    roots = list(roots)
    found: dict[Node, Gradient] = {}
    for node in walk(roots):
        if node.op == "state":
            found[node] = seed(node) if seed else {int(node.value): node.graph.node(1.0)}
        else:
            found[node] = _gradient(node, [found[arg] for arg in node.args]) if node.varies else {}
    return [found[root] for root in roots]


def directional(roots: Iterable[Node], changes: Mapping[Node, Node]) -> list[Node]:
    """Each root's derivative along one direction, given by the changes of some leaves.

    Its size follows the equations' size, however dense their Jacobian is.
    """
    roots = list(roots)
    found: dict[Node, Gradient] = {leaf: {0: change} for leaf, change in changes.items()}
    for node in walk(roots):
        if node not in found:
            gradient = _gradient(node, [found[arg] for arg in node.args])
            # An infinity on the way, as in 1 / (1 + exp(1000)), must not spoil the terms beside it.
            found[node] = {0: finite(gradient[0])} if gradient and node.op in _UNBOUNDED else gradient
    return [finite(found[root][0]) if found[root] else root.graph.node(0.0) for root in roots]


def finite(node: Node) -> Node:
    """Zero in place of infinity and NaN."""
    return (node + (node - node)).or_else(0.0)


def jacobian_size(roots: Sequence[Node]) -> int:
    """About how many operations `gradients` would make, without making them."""
    nodes = walk(roots)
    reads = dependence(nodes, (node for node in nodes if node.op == "state"))
    costly = [node for node in nodes if node.op not in ("add", "sub")]
    return sum(reads[node].bit_count() for node in (*costly, *roots))


def _gradient(node: Node, inner: list[Gradient]) -> Gradient:
    if node.op in _SELECTORS:
        first, (a, b) = _SELECTORS[node.op](*node.args), inner[-2:]
        return {key: first.choose(a.get(key, 0.0), b.get(key, 0.0)) for key in a | b}
    if node.op == "sub":  # what flows in and straight out again cancels, and needs no entry
        inner = [
            {key: d for key, d in one.items() if other.get(key) is not d}
            for one, other in (inner, inner[::-1])
        ]
    total: Gradient = {}
    for rule, gradient in zip(_CHAIN_RULES.get(node.op, ()), inner, strict=False):
        for key, change in gradient.items():
            term = rule(node, *node.args, change)
            total[key] = total[key] + term if key in total else term
    return total
