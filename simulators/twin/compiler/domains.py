"""The signs that the equations take for granted, whether or not the profile gives `min` and `max`.

A wide spread would otherwise draw a negative time constant, or a negative level under a root.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from simulators.twin.compiler.graph import Node

LEAST_DIVISOR = 1e-3  # of its declared value
_PRODUCTS = ("mul", "div")

Bounds = tuple[float, float]


def implied_bounds(roots: Iterable[Node], declared: Mapping[Node, float]) -> dict[Node, Bounds]:
    """For the leaves that have one. `declared` holds the value of each state and constant."""
    under_roots: dict[Node, Bounds] = {}
    divisors: dict[Node, Bounds] = {}
    for node in _always_evaluated(roots):
        if node.op == "sqrt" or (node.op == "pow" and not _is_whole(node.args[1])):
            under_roots |= dict.fromkeys(_positive_factors(node.args[0], declared), (0.0, math.inf))
        elif node.op == "div":
            for leaf in _factors(node.args[1]):
                if not leaf.varies and (least := LEAST_DIVISOR * declared.get(leaf, 0.0)):
                    divisors[leaf] = (least, math.inf) if least > 0 else (-math.inf, least)
    return under_roots | divisors


def _always_evaluated(roots: Iterable[Node]) -> set[Node]:
    """A branch is left out, since its condition may be what keeps it in its domain."""
    waiting = list(roots)
    found = set(waiting)
    for node in waiting:
        unseen = set(node.args[:1] if node.op == "where" else node.args) - found
        found |= unseen
        waiting += unseen
    return found


def _is_whole(exponent: Node) -> bool:
    """An exponent that is not a plain number may be whole, and then any base will do."""
    return exponent.op != "constant" or exponent.value.is_integer()


def _factors(product: Node) -> dict[Node, bool]:
    """What is multiplied or divided to give this, and whether each is there only once."""
    counts: Counter[Node] = Counter()
    waiting = [product]
    for node in waiting:
        counts[node] += 1
        if node.op in _PRODUCTS and counts[node] <= 2:
            waiting += node.args
    return {node: count == 1 for node, count in counts.items() if node.op not in _PRODUCTS}


def _positive_factors(radicand: Node, declared: Mapping[Node, float]) -> list[Node]:
    """Those that must stay positive for the product to be. Empty if any factor's sign is in doubt."""
    factors = _factors(radicand)
    values = (node.value if node.op == "constant" else declared.get(node, -1.0) for node in factors)
    if min(values) < 0:
        return []
    return [node for node, once in factors.items() if once and node in declared]
