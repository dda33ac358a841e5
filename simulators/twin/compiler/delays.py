"""Dead times. The solver records each one's source and reads it back exactly; see `solver.history`.

A filter needs a few numbers to be uncertain about, so each delay also has hidden states: the source's value
at the `AGES`. Their rates are the pseudospectral form of the transport equation (Breda, Maset and
Vermiglio, SIAM Journal on Scientific Computing 27, 2005). They serve derivatives, and are never integrated.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import numpy as np

from profiles.errors import InputError
from simulators.twin.compiler.graph import Node, rewrite, walk
from simulators.twin.solver.job import AGES, BASE, DELAY_ROWS, FOLLOWS, HIDDEN, SECANT

MAX_DELAYS = 100


class Delays:
    """The delays under some roots, inner ones first. Each has `DELAY_ROWS` that the solver fills."""

    def __init__(self, roots: Iterable[Node], unit_s: float, new_row: Callable[[], Node]) -> None:
        nodes = walk(roots)
        self._nodes = [node for node in nodes if _is_delay(node)]
        if len(self._nodes) > MAX_DELAYS:
            raise InputError(f"The model has {len(self._nodes)} different delays; the limit is {MAX_DELAYS}.")
        self._rows = {node: [new_row() for _ in range(DELAY_ROWS)] for node in self._nodes}
        self._unit_s = unit_s
        self.sources = [node.args[0] for node in self._nodes]
        self.times_s = [node.args[1] * unit_s for node in self._nodes]
        self.rows = [row for rows in self._rows.values() for row in rows]
        self.hidden = [row for rows in self._rows.values() for row in rows[HIDDEN:]]
        self.names = tuple(f"delay {i + 1}.{k + 1}" for i in range(len(self)) for k in range(len(AGES)))
        depths: dict[Node, int] = {}
        for node in nodes:
            depths[node] = _is_delay(node) + max((depths[arg] for arg in node.args), default=0)
        self.depth = max(depths.values(), default=0)

    def __len__(self) -> int:
        return len(self._nodes)

    def at_rest(self) -> list[Node]:
        """The hidden states, if every source had always been as it is."""
        sources = rewrite(self.sources, lambda node, args: args[0] if node.op == "delay" else None)
        return [source for source in sources for _ in AGES]

    def within_a_step(self, roots: Iterable[Node], clock: Node) -> list[Node]:
        """With each delayed signal as a polynomial in the time since the step began."""

        def signal(rows: list[Node], source: Node, _: Node) -> Node:
            polynomial = reduce(lambda p, c: p * clock + c, rows[:FOLLOWS][::-1])
            return polynomial + rows[FOLLOWS] * (source - rows[BASE])

        return self._lowered(roots, signal)

    def at_an_instant(self, roots: Iterable[Node]) -> list[Node]:
        """With each at its present value, which has derivatives by its oldest hidden state and its time."""

        def signal(rows: list[Node], _: Node, time: Node) -> Node:
            return rows[0] + _change(rows[-1]) - rows[SECANT] * self._unit_s * _change(time)

        return self._lowered(roots, signal)

    def hidden_rates(self) -> list[Node]:
        """Per second. Where a delay's time is zero they are not read, and rest."""
        lowered, rates = self.at_an_instant([*self.sources, *self.times_s]), []
        for rows, source, time_s in zip(self._rows.values(), lowered, lowered[len(self) :], strict=False):
            speed = (time_s > 0.0).choose(-1.0 / time_s, 0.0).to("frozen")
            for weights in _differentiation()[1:].tolist():
                rates.append(
                    speed * sum(w * (x - source) for w, x in zip(weights[1:], rows[HIDDEN:], strict=True))
                )
        return rates

    def _lowered(self, roots: Iterable[Node], signal: Callable[[list[Node], Node, Node], Node]) -> list[Node]:
        def rule(node: Node, args: list[Node]) -> Node | None:
            if not _is_delay(node):
                return args[0] if node.op == "delay" else None
            late = signal(self._rows[node], *args)
            if args[1].op == "constant":
                return late if args[1].value > 0 else args[0]
            return (args[1] > 0.0).choose(late, args[0])

        return rewrite(roots, rule)


def _is_delay(node: Node) -> bool:
    return node.op == "delay" and not node.args[1].is_constant(0.0)


def _change(node: Node) -> Node:
    """Zero, with the node's derivatives."""
    return node - node.to("frozen")


def _differentiation(ages: Sequence[float] = (0.0, *AGES)) -> np.typing.NDArray[np.float64]:
    """From values at the ages to the slopes, there, of the polynomial through them."""
    gaps = np.subtract.outer(ages, ages) + np.eye(len(ages))
    products = gaps.prod(axis=1)
    matrix: np.typing.NDArray[np.float64] = np.outer(products, 1 / products) / gaps
    np.fill_diagonal(matrix, 1 - matrix.sum(axis=1))
    return matrix
