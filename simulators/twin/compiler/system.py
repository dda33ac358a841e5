"""A profile's model as a graph: its variables, their rates, and all that is worked out from them."""

import math

from profiles.expressions import Expression
from profiles.schema.profile import Profile
from simulators.twin.compiler.delays import Delays
from simulators.twin.compiler.domains import Bounds, implied_bounds
from simulators.twin.compiler.graph import (
    Graph,
    Node,
    dependence,
    rewrite,
    rows_read,
    set_bits,
    substitute,
    walk,
)
from simulators.twin.compiler.translation import margin, translate

# How far below zero, as a share of its size, a state with no `min` may be and still have a root.
UNDERSHOOT = 1e-4


class ModelGraph:
    """The rows that are `given` are the constants, then the inputs, then the `settings`.

    Delays still stand in the graph as operations: `delays` replaces them to suit each use.
    """

    def __init__(self, profile: Profile) -> None:
        model = profile.model
        self.profile = profile
        self.graph = Graph()
        self.constants = (*model.disturbances, *model.parameters)
        self.inputs = tuple(profile.inputs)
        self.watched = tuple(i.drives for i in profile.instruments.values() if i.drives and not i.choices)
        self.settings: list[float] = []
        self.symbols = {name: self.graph.leaf("state", i) for i, name in enumerate(model.states)}
        self.symbols |= {n: self.graph.leaf("given", i) for i, n in enumerate(self.constants + self.inputs)}
        for name in model.equation_order:
            self.symbols[name] = self._term(model.equations[name])

        points = profile.drawing.points if profile.drawing else ()
        measured = {name: i.measures for name, i in profile.instruments.items() if i.measures}
        rules = {name: self._rule(limit.applies_when) for name, limit in profile.envelope.items()}
        self.instruments = tuple(measured)
        self.follows = tuple(name for name, rule in rules.items() if rule)
        groups = [
            [self._term(state.rate) for state in model.states.values()],
            [self.symbols[name] for name in model.equations],
            [self._term(term) for term in measured.values()],
            [self._term(limit.of) for limit in profile.envelope.values()],
            [self._term(target.of) for target in profile.targets.values()],
            [self._term(term) for point in points for term in point],
            [rule for rule in rules.values() if rule],
            [margin(self._term(trip.when)) for trip in profile.simulation.trips.values()],
        ]
        # A limit or a reading may be undefined where the plant itself is not, so only rates imply bounds.
        self.bounds = self._bounds(groups[0])
        roots = self._guard_roots([node for group in groups for node in group])
        self.delays = Delays(roots, model.unit_s, lambda: self.setting(0.0))
        guarded = iter(roots)
        rates, self.equations, self.measures, self.limits, self.targets, self.points, applies, self.trips = (
            [next(guarded) for _ in group] for group in groups
        )
        self.applies = dict(zip(self.follows, applies, strict=True))
        self.rates = [rate * (1 / model.unit_s) for rate in rates]
        self.states = (*model.states, *self.delays.names)

    @property
    def given_rows(self) -> int:
        return len(self.constants) + len(self.inputs) + len(self.settings)

    def setting(self, value: float) -> Node:
        """A number that stays out of the code, so that editing it compiles nothing."""
        self.settings.append(value)
        return self.graph.leaf("given", self.given_rows - 1)

    def inputs_behind(self) -> dict[str, frozenset[str]]:
        """For each limit, the inputs with a path to what it limits or to when it applies."""
        names, limits = (*self.profile.model.states, *self.inputs), self.profile.envelope
        nodes = walk([*self.rates, *self.limits, *self.applies.values()])
        reads, count = dependence(nodes, map(self.symbols.__getitem__, names)), len(self.rates)
        found = {}
        for name, limit in zip(limits, self.limits, strict=True):
            seen = reads[limit] | reads[self.applies.get(name, limit)]
            upstream = set_bits(seen)
            for row in upstream:
                if row < count and (new := reads[self.rates[row]] & ~seen):
                    seen |= new
                    upstream += set_bits(new)
            found[name] = frozenset(names[row] for row in upstream if row >= count)
        return found

    def _term(self, term: Expression) -> Node:
        return translate(self.graph, term.tree, self.symbols.__getitem__)

    def _rule(self, rule: Expression | None) -> Node | None:
        """A rule over tags, written over the model, if the model knows each of those tags."""
        if rule is None:
            return None
        tags = {}
        for name in rule.names:
            instrument, drives = self.profile.instruments.get(name), self.profile.tags[name].drives
            if instrument and instrument.measures:
                tags[name] = self._term(instrument.measures)
            elif drives:
                tags[name] = self.symbols[drives]
            else:
                return None
        return translate(self.graph, rule.tree, tags.__getitem__, strict=True).truth()

    def _bounds(self, rates: list[Node]) -> dict[str, Bounds]:
        """For each declared quantity: its `min` and `max`, or else what the equations imply."""
        quantities = self.profile.model.quantities
        implied = implied_bounds(rates, {self.symbols[name]: q.value for name, q in quantities.items()})
        found = {}
        for name, given in quantities.items():
            low, high = implied.get(self.symbols[name], (-math.inf, math.inf))
            found[name] = low if given.min is None else given.min, high if given.max is None else given.max
        return found

    def _guard_roots(self, roots: list[Node]) -> list[Node]:
        """A draining tank undershoots its `min` by a rounding error. Its root then reads the bound.

        Bounds do no more than that to the motion: a state held at its bound could hide a breach.
        """
        radicands = [node.args[0] for node in walk(roots) if node.op in ("sqrt", "pow")]
        states = list(self.profile.model.states.items())
        bounded = {}
        for row in rows_read(radicands, "state"):
            name, state = states[row]
            leaf = above = self.symbols[name]
            if state.min is not None:
                above = leaf.at_least(self.setting(state.min))
            elif self.bounds[name][0] == 0:
                # With no `min` to vouch for it, a state that is really driven below zero must still fail.
                allowed = self.setting(UNDERSHOOT * (max(state.value, state.sd) or 1.0))
                above = (leaf + allowed).min(0.0).at_least(leaf)
            bounded[leaf] = above if state.max is None else above.at_most(self.setting(state.max))
        within = dict(zip(radicands, substitute(radicands, bounded), strict=True))

        def guard(node: Node, args: list[Node]) -> Node | None:
            if node.op not in ("sqrt", "pow") or within[node.args[0]] is node.args[0]:
                return None
            base, bounded_base = args[0], within[node.args[0]]
            if node.op == "sqrt":
                return base.at_least(bounded_base.min(0.0)).to("sqrt")
            return base.to("pow", args[1]).or_else(bounded_base.to("pow", args[1]))

        return rewrite(roots, guard)
