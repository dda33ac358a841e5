"""The functions that the solver calls for one profile, and their compiled code."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from pathlib import Path

from simulators.twin.compiler import native
from simulators.twin.compiler.calculus import gradients, jacobian_size
from simulators.twin.compiler.emitter import emit
from simulators.twin.compiler.graph import Node, rewrite, rows_read, walk
from simulators.twin.compiler.intervals import Interval, enclose
from simulators.twin.compiler.sparsity import Factors, plan_factors
from simulators.twin.compiler.switches import signature, soften, switches
from simulators.twin.compiler.system import System
from simulators.twin.rollout import Side
from simulators.twin.solver.job import FAR, LANES, SAMPLES

# A target that cannot be worked out ranks last. It must not fail the member, since targets never block.
_WORST_MISS = 1e6
# Past this many operations, the stiff method would cost more to compile and to run than it saves.
_LARGEST_JACOBIAN = 25_000


class Program:
    """After the system's own, the `given` rows are each state's blur, then what `prepare` works out."""

    def __init__(self, system: System) -> None:
        self.system = system
        graph = system.graph
        self.sides = tuple(
            Side(name, kind, bound)
            for name, limit in system.profile.envelope.items()
            for kind in ("min", "max")
            if (bound := getattr(limit, kind)) is not None
        )
        # For each limit that follows its rule, the setting that makes it count regardless.
        self.always = {name: len(system.settings) + i for i, name in enumerate(system.follows)}
        forced = {name: system.setting(0.0) for name in system.follows}
        excesses = [self._excess(side, forced) for side in self.sides]
        misses = [
            abs(of - system.setting(goal.value)) * (1.0 / system.setting(goal.tolerance))
            for of, goal in zip(system.targets, system.profile.targets.values(), strict=True)
        ]
        found = switches(system.rates)
        self.has_switches = bool(found)
        self._blur = {graph.leaf("given", system.given_rows + i) for i in range(len(system.states))}
        rates = [*system.rates, graph.node(signature(found))]
        rates = soften(rates, lambda row: graph.leaf("given", system.given_rows + row))
        rates = rewrite(rates, _multiply_by_reciprocals)
        self.factors, jacobian = _jacobian(rates[:-1])
        self.watched = rows_read(excesses + misses, "state")
        self.has_ceilings = not all(map(_is_plain, excesses))
        heading = gradients(excesses, lambda state: {0: system.rates[int(state.value)]})
        solving: dict[str, Sequence[Node | float]] = {
            "rates": rates,
            "jacobian": jacobian,
            "goals": [
                *(excess.at_least(-FAR) for excess in excesses),
                *(graph.node(_WORST_MISS).at_most(miss) for miss in misses),
            ],
            "headings": [_finite(gradient[0]) if gradient else 0.0 for gradient in heading],
            "ceilings": self._ceilings(excesses),
        }
        self.functions = self._hoist({name: list(map(graph.node, rows)) for name, rows in solving.items()})
        self.functions |= {
            "exact_rates": system.rates,
            "at_rest": system.at_rest,
            "measures": system.measures,
            "equations": system.equations,
            "shown": [*system.limits, *system.targets, *system.points],
        }

    def load(self, announce: Callable[[], None]) -> Callable[[str], int]:
        def write_ir() -> str:
            announce()
            return emit(self.functions)

        nodes = {node: i for i, node in enumerate(walk(n for f in self.functions.values() for n in f))}
        listing = [(node.op, node.value, *map(nodes.get, node.args)) for node in nodes]
        outputs = {name: [nodes[node] for node in rows] for name, rows in self.functions.items()}
        generator = native.fingerprint(Path(__file__).with_stem(stem) for stem in ("emitter", "elementary"))
        return native.load(repr((generator, LANES, listing, outputs)), write_ir)

    def _excess(self, side: Side, forced: dict[str, Node]) -> Node:
        system = self.system
        of, bound = system.limits[list(system.profile.envelope).index(side.limit)], system.setting(side.bound)
        excess = of - bound if side.kind == "max" else bound - of
        if side.limit in forced:
            return system.applies[side.limit].or_else(1.0).max(forced[side.limit]).choose(excess, -FAR)
        return excess

    def _ceilings(self, excesses: list[Node]) -> list[Node | float]:
        """The most that each excess can be, at or between the states' samples. FAR marks a plain one."""
        graph, count = self.system.graph, len(self.system.states)

        def span(row: int) -> Interval:
            x = [graph.leaf("state", k * count + row) for k in range(SAMPLES)]
            bends = [abs(x[k - 1] + x[k + 1] - 2.0 * x[k]) for k in range(1, SAMPLES - 1)]
            bulge = 0.25 * reduce(Node.max, bends)
            return reduce(Node.at_most, x) - bulge, reduce(Node.at_least, x) + bulge

        sharp = [excess for excess in excesses if not _is_plain(excess)]
        highest = {excess: high for excess, (_, high) in zip(sharp, enclose(sharp, span), strict=True)}
        return [highest.get(excess, FAR) for excess in excesses]

    def _hoist(self, functions: dict[str, list[Node]]) -> dict[str, list[Node]]:
        """Move what stays constant between changes of input into `prepare`."""
        nodes = walk(node for rows in functions.values() for node in rows)
        moving = set(self._blur)
        for node in nodes:
            if node.varies or moving.intersection(node.args):
                moving.add(node)
        needed = [arg for node in nodes if node in moving for arg in node.args]
        needed += [node for rows in functions.values() for node in rows]
        fixed = list(dict.fromkeys(node for node in needed if node.args and node not in moving))
        first = self.system.given_rows + len(self.system.states)
        rows = {node: self.system.graph.leaf("given", first + i) for i, node in enumerate(fixed)}
        hoisted = {name: rewrite(outputs, lambda n, _: rows.get(n)) for name, outputs in functions.items()}
        return {"prepare": fixed, **hoisted}


def _jacobian(rates: Sequence[Node]) -> tuple[Factors, list[Node | float]]:
    """The entries of minus the Jacobian, laid out for factoring. None at all if it is too dense."""
    if jacobian_size(rates) <= _LARGEST_JACOBIAN:
        slopes = gradients(rates)
        factors = plan_factors(slopes)
        if len(factors.columns) <= _LARGEST_JACOBIAN:
            return factors, [
                _finite(-slopes[row][column]) if column in slopes[row] else 0.0
                for row, (first, end) in zip(factors.order, pairwise(factors.starts), strict=True)
                for column in factors.columns[first:end]
            ]
    return plan_factors([]), []


def _multiply_by_reciprocals(node: Node, args: list[Node]) -> Node | None:
    return args[0] * (1.0 / args[1]) if node.op == "div" and not args[1].varies else None


def _finite(node: Node) -> Node:
    return (node + (node - node)).or_else(0.0)


def _is_plain(excess: Node) -> bool:
    """Whether it is linear in the states. Its samples then give its whole course within a step."""
    return all(
        node.op in ("state", "add", "sub", "neg")
        or (node.op == "mul" and not (node.args[0].varies and node.args[1].varies))
        or (node.op == "div" and not node.args[1].varies)
        for node in walk([excess])
        if node.varies
    )
