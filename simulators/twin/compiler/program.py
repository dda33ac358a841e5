"""The functions that the solver calls for one profile, and their compiled code."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.compiler import native
from simulators.twin.compiler.calculus import directional, finite, gradients, jacobian_size
from simulators.twin.compiler.emitter import emit
from simulators.twin.compiler.graph import Node, dependence, rewrite, rows_read, set_bits, walk
from simulators.twin.compiler.intervals import Interval, enclose
from simulators.twin.compiler.motion import Motion
from simulators.twin.compiler.sparsity import Factors, colours, plan_factors
from simulators.twin.compiler.switches import signature, soften, switches
from simulators.twin.compiler.system import ModelGraph
from simulators.twin.rollout import Side
from simulators.twin.solver.job import FAR, LANES, SAMPLES

# A target that cannot be worked out ranks last. It must not fail the member, since targets never block.
_WORST_MISS = 1e6
# Past this many operations, the stiff method would cost more to compile and to run than it saves.
_LARGEST_JACOBIAN, _JACOBIAN_FOR_EACH_STATE = 25_000, 60


class Derivative(NamedTuple):
    """A sparse Jacobian by the variables and inputs. Arrays are [entry], in order of row."""

    function: list[Node]  # each row's derivative along the `direction` that a lane is given
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    directions: NDArray[np.intp]  # the one that gives each entry


class Program:
    """After the system's own, the `given` rows are each state's blur, then what `prepare` works out."""

    def __init__(self, system: ModelGraph) -> None:
        self.system = system
        self.sides = tuple(
            Side(name, kind, bound)
            for name, limit in system.profile.envelope.items()
            for kind in ("min", "max")
            if (bound := getattr(limit, kind)) is not None
        )
        # For each limit that follows its rule, the setting that makes it count regardless.
        self.always = {name: len(system.settings) + i for i, name in enumerate(system.follows)}
        forced = {name: system.setting(0.0) for name in system.follows}
        self.motion = motion = Motion(system)
        self.states = len(system.rates) + motion.has_clock
        limited = dict(zip(system.profile.envelope, system.limits, strict=True))
        self.offset_row = system.given_rows
        offsets = {name: system.setting(0.0) for name in limited}
        bare = [
            self._excess(side, limited[side.limit], offsets[side.limit]) for side in self.sides
        ] + system.trips
        sizes = [abs(side.bound) for side in self.sides] + list(map(_largest_number, system.trips))
        self.side_sizes = [size or 1e-2 for size in sizes]
        excesses = list(bare)
        if motion.drifting:  # a ramp for each, up to the allowance that `drift` works out
            excesses = [excess + motion.ramp("", system.setting(0.0)) for excess in excesses]
        for i, side in enumerate(self.sides):
            if side.limit in forced:
                applies = system.applies[side.limit].or_else(1.0).max(forced[side.limit])
                excesses[i] = applies.choose(excesses[i], -FAR)
        excesses = motion.of(excesses)
        # For each target, the setting that holds its value, which a person may change for a while.
        goals = system.profile.targets
        self.target_rows = {name: len(system.settings) + i for i, name in enumerate(goals)}
        values = [system.setting(goal.value) for goal in goals.values()]
        misses = [
            abs(of - value) * (1.0 / system.setting(goal.tolerance))
            for of, value, goal in zip(motion.of(system.targets), values, goals.values(), strict=True)
        ]
        self.direction = system.setting(0.0)  # which columns of a Jacobian a lane works out
        self.functions = self._hoist(self._solving(excesses, misses))
        shown, delays = [*system.limits, *system.targets, *system.points], system.delays
        instant = {"measures": system.measures, "equations": system.equations, "shown": shown}
        instant |= {"plotted": system.measures + shown, "excesses": bare, "exact_rates": system.rates}
        self.functions |= {name: delays.at_an_instant(rows) for name, rows in instant.items()}
        self.functions["exact_rates"] += delays.hidden_rates()
        self.functions["at_rest"] = delays.at_rest()

    @property
    def first_spare_row(self) -> int:
        """The `given` rows from here on hold a long function's intermediate results."""
        return self.system.given_rows + self.states + len(self.functions["prepare"])

    def derivatives(self) -> dict[str, Derivative]:
        """Of the `dynamics` (the rates, then the measures), `limits`, `targets`, and delays `at_rest`."""
        system, functions = self.system, self.functions
        states = [system.symbols[name] for name in system.profile.model.states]
        leaves = [
            *states,
            *system.delays.hidden,
            *(system.symbols[n] for n in system.constants + system.inputs),
        ]

        def derivative(roots: list[Node]) -> Derivative:
            reads = dependence(walk(roots), leaves)
            pattern = [set_bits(reads[root]) for root in roots]
            found = colours(pattern, len(leaves))
            changes = {leaf: self.direction.equals(c) for leaf, c in zip(leaves, found, strict=True)}
            rows = np.repeat(np.arange(len(roots)), np.array([len(read) for read in pattern], int))
            columns = np.fromiter(chain.from_iterable(pattern), int)
            return Derivative(directional(roots, changes), rows, columns, np.array(found, int)[columns])

        return {
            "dynamics": derivative(functions["exact_rates"] + functions["measures"]),
            "limits": derivative(functions["shown"][: len(system.limits)]),
            "targets": derivative(functions["shown"][len(system.limits) :][: len(system.targets)]),
            "at_rest": derivative(functions["at_rest"]),
        }

    def _solving(self, excesses: list[Node], misses: list[Node]) -> dict[str, list[Node]]:
        system, graph, count = self.system, self.system.graph, self.states
        exact = self.motion.rates()
        sources, times_s = self.motion.of(system.delays.sources), self.motion.of(system.delays.times_s)
        inputs = {system.symbols[name] for name in system.inputs}
        self.fixed_delays = [not time.varies and inputs.isdisjoint(walk([time])) for time in times_s]
        found = switches(exact + sources)
        self.has_switches = bool(found)
        self._blur = [graph.leaf("given", system.given_rows + i) for i in range(count)]
        blurs = [*self._blur[: len(system.rates)], graph.node(0.0)]  # the clock is never blurred
        soft = soften([*exact, graph.node(signature(found)), *sources], blurs.__getitem__)
        soft = rewrite(soft, _multiply_by_reciprocals)
        self.factors, jacobian = _jacobian(soft[:count])
        self.watched = rows_read(excesses + misses + sources + times_s, "state")
        self.has_ceilings = not all(map(_is_plain, excesses))
        heading = gradients(excesses, lambda state: {0: exact[int(state.value)]})
        solving: dict[str, Sequence[Node | float]] = {
            "rates": soft[: count + 1],
            "sources": soft[count + 1 :] + times_s,
            "jacobian": jacobian,
            "goals": [
                *(excess.at_least(-FAR) for excess in excesses[: len(self.sides)]),
                # A trip's condition that cannot be worked out does not hold, and fails no member.
                *(graph.node(-FAR).at_least(trip).at_most(FAR / 2) for trip in excesses[len(self.sides) :]),
                *(graph.node(_WORST_MISS).at_most(miss) for miss in misses),
            ],
            "headings": [finite(gradient[0]) if gradient else 0.0 for gradient in heading],
            "ceilings": self._ceilings(excesses),
        }
        return {name: list(map(graph.node, rows)) for name, rows in solving.items()}

    def _excess(self, side: Side, of: Node, offset: Node) -> Node:
        bound = self.system.setting(side.bound) - offset
        return of - bound if side.kind == "max" else bound - of

    def _ceilings(self, excesses: list[Node]) -> list[Node | float]:
        """The most that each excess can be, at or between the states' samples. FAR marks a plain one."""
        graph, count = self.system.graph, self.states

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
        moving = {*self._blur, *self.motion.rows}
        for node in nodes:
            if node.varies or moving.intersection(node.args):
                moving.add(node)
        needed = [arg for node in nodes if node in moving for arg in node.args]
        needed += [node for rows in functions.values() for node in rows]
        fixed = list(dict.fromkeys(node for node in needed if node.args and node not in moving))
        first = self.system.given_rows + self.states
        rows = {node: self.system.graph.leaf("given", first + i) for i, node in enumerate(fixed)}
        hoisted = {name: rewrite(outputs, lambda n, _: rows.get(n)) for name, outputs in functions.items()}
        return {"prepare": fixed, **hoisted}


def load(
    functions: Mapping[str, Sequence[Node]], first_spare: int, announce: Callable[[], None]
) -> tuple[Callable[[str], int], int]:
    """The addresses of the compiled functions by name, and how many spare `given` rows they need."""

    def write_ir() -> str:
        announce()
        return emit(functions, first_spare)

    nodes = {node: i for i, node in enumerate(walk(n for f in functions.values() for n in f))}
    listing = [(node.op, node.value, *map(nodes.get, node.args)) for node in nodes]
    outputs = {name: [nodes[node] for node in rows] for name, rows in functions.items()}
    sources = (Path(__file__).with_stem(stem) for stem in ("emitter", "elementary", "tiling"))
    address = native.load(repr((native.fingerprint(sources), LANES, first_spare, listing, outputs)), write_ir)
    return address, ctypes.CFUNCTYPE(ctypes.c_int64)(address("spare_rows"))()


def _jacobian(rates: Sequence[Node]) -> tuple[Factors, list[Node | float]]:
    """The entries of minus the Jacobian, laid out for factoring. None at all if it is too dense."""
    largest = max(_LARGEST_JACOBIAN, _JACOBIAN_FOR_EACH_STATE * len(rates))
    derivatives = gradients(rates) if jacobian_size(rates) <= largest else []
    factors = plan_factors(derivatives, largest)
    return factors, [
        finite(-derivatives[row][column]) if column in derivatives[row] else 0.0
        for row, (first, end) in zip(factors.order, pairwise(factors.starts), strict=True)
        for column in factors.columns[first:end]
    ]


def _multiply_by_reciprocals(node: Node, args: list[Node]) -> Node | None:
    return args[0] * (1.0 / args[1]) if node.op == "div" and not args[1].varies else None


def _largest_number(node: Node) -> float:
    return max((abs(leaf.value) for leaf in walk([node]) if leaf.op == "constant"), default=0.0)


def _is_plain(excess: Node) -> bool:
    """Whether it is linear in the states. Its samples then give its whole course within a step."""
    return all(
        node.op in ("state", "add", "sub", "neg")
        or (node.op == "mul" and not (node.args[0].varies and node.args[1].varies))
        or (node.op == "div" and not node.args[1].varies)
        for node in walk([excess])
        if node.varies
    )
