"""Comparisons that make a rate jump as the states move."""

import math
from collections.abc import Callable, Sequence

from simulators.twin.compiler.calculus import gradients
from simulators.twin.compiler.graph import Node, is_truth, rewrite, walk


def switches(rates: Sequence[Node]) -> list[Node]:
    return [node for node in walk(rates) if node.varies and node.op in ("lt", "le")]


def signature(found: Sequence[Node]) -> Node | float:
    """A number that changes when any switch does, so that no step passes over a brief one unnoticed."""
    # A window written as abs(x - centre) < width shows only in the sign under the abs.
    centres = [node.args[0] < 0.0 for node in walk(found) if node.varies and node.op == "abs"]
    return sum(test.or_else(0.0) * math.sqrt(i + math.pi) for i, test in enumerate([*found, *centres]))


def soften(rates: Sequence[Node], blur: Callable[[int], Node]) -> list[Node]:
    """Turn each jump into a ramp, as wide as the `blur` of the states that it compares. No blur, no ramp.

    An on-off controller or dry friction can hold a state on its switch, which then flips without end. On the
    ramp the state settles instead, into the average motion, and the stiff method takes long steps again.
    """
    found = switches(rates)
    derivatives = dict(zip(found, gradients(node.args[1] - node.args[0] for node in found), strict=True))
    partial: set[Node] = set()  # rebuilt truth values that may lie between 0 and 1

    def rule(node: Node, args: list[Node]) -> Node | None:
        if derivatives.get(node):
            width = node.graph.node(
                sum(abs(derivative) * blur(row) for row, derivative in derivatives[node].items())
            )
            ramp = (args[1] - args[0]) / width.to("frozen") + float(node.op == "le")
            result = (width > 0.0).choose(ramp.max(0.0).min(1.0), args[0].to(node.op, args[1]))
            result = result.or_else(args[0].to(node.op, args[1]))
        elif node.op in ("min", "max") and partial.intersection(args) and all(map(is_truth, node.args)):
            result = args[0].to(node.op, args[1])
        elif node.op in ("eq", "ne") and args[0] in partial and args[1].is_constant(0.0):
            result = args[0] if node.op == "ne" else 1.0 - args[0]
        elif node.op == "where" and args[0] in partial:
            share, then, otherwise = args
            blend = (otherwise + share * (then - otherwise)).or_else(then).or_else(otherwise)
            return (share >= 1.0).choose(then, (share > 0.0).choose(blend, otherwise))
        else:
            return None
        partial.add(result)
        return result

    return rewrite(rates, rule)
