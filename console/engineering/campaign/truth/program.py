"""A profile's expressions as a list of instructions on numbered registers, for `interpreter` to interpret."""

import ast
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

import numpy as np

from console.engineering.campaign.truth.interpreter import Op
from profiles.expressions import Expression
from profiles.schema.profile import Profile

_OPERATORS: dict[type[ast.AST], Op] = {
    **{ast.Add: Op.ADD, ast.Sub: Op.SUB, ast.Mult: Op.MUL, ast.Div: Op.DIV, ast.Pow: Op.POW},
    **{ast.Lt: Op.LT, ast.LtE: Op.LE, ast.Eq: Op.EQ, ast.NotEq: Op.NE, ast.And: Op.AND, ast.Or: Op.OR},
}
_MIRRORED: dict[type[ast.AST], Op] = {ast.Gt: Op.LT, ast.GtE: Op.LE}


class RegisterProgram:
    """The first registers are the states, and the next are the `signals`, which follow a schedule.

    The signals are the disturbances, the parameters, the tags that the model does not work out, and two for
    each instrument that a loop acts on. `followers` names the instruments that in truth copy an actuator,
    though the profile does not say so.
    """

    def __init__(self, profile: Profile, followers: Mapping[str, str], input_lag_s: float = 0.0) -> None:
        self._profile = profile
        model, instruments = profile.model, profile.instruments
        self.constants = (*model.disturbances, *model.parameters)
        self.measured = tuple(name for name, i in instruments.items() if i.measures and not i.drives)
        self.tags = tuple(n for n in profile.tags if n not in self.measured and n not in followers)
        self.lagged = tuple(
            name for name, a in profile.actuators.items() if input_lag_s and a.drives and not a.choices
        )
        self.states = len(model.states) + len(self.lagged)
        self.signals = len(self.constants) + len(self.tags) + 2 * len(self.measured)
        self.constant_rows = {name: row for row, name in enumerate(self.constants)}
        self.tag_rows = {name: row for row, name in enumerate(self.tags, len(self.constants))}
        self.tag_rows |= {name: self.tag_rows[leader] for name, leader in followers.items()}
        self.looped: set[str] = set()
        self.literals: dict[float, int] = {}
        self.size = self.states + self.signals
        self._made: dict[tuple[Op, int, int, int], int] = {}

        tags = {name: self.states + row for name, row in self.tag_rows.items()}
        lags = {name: row for row, name in enumerate(self.lagged, len(model.states))}
        self.symbols = {name: row for row, name in enumerate(model.states)}
        self.symbols |= {name: self.states + row for name, row in self.constant_rows.items()}
        self.symbols |= {name: tags[tag] for name, tag in profile.inputs.items()}
        self._known = self.symbols | {n: lags[tag] for n, tag in profile.inputs.items() if tag in lags}
        for name in model.equation_order:
            self._known[name] = self._term(model.equations[name])
        unit, lag = self._literal(model.unit_s), self._literal(input_lag_s)
        self.rates = [self._op(Op.DIV, self._term(state.rate), unit) for state in model.states.values()]
        self.rates += [self._op(Op.DIV, self._op(Op.SUB, tags[n], row), lag) for n, row in lags.items()]

        readings = tags | {name: self._term(i.measures) for name, i in instruments.items() if i.measures}
        limits, trips = profile.envelope.values(), profile.simulation.trips.values()
        self.readings = [(readings | tags)[name] for name in profile.tags]
        self.limits = [self._term(limit.of) for limit in limits]
        self.applies = [
            self._emit(limit.applies_when.tree, (readings | tags).__getitem__)
            if limit.applies_when
            else self._literal(1.0)
            for limit in limits
        ]
        self.trips = [self._term(trip.when) for trip in trips]
        self.resets = [self._term(t.resets_when) if t.resets_when else self._literal(0.0) for t in trips]
        self._assemble()

    def sensor_rows(self, instrument: str) -> tuple[int, int]:
        """The signals that spoil what a loop sees of this instrument: a loss of gain, and an offset."""
        first = len(self.constants) + len(self.tags) + 2 * self.measured.index(instrument)
        return first, first + 1

    def affected_by(self, tags: Iterable[str]) -> set[int]:
        """Every register that these tags have a path to, at once or through a state."""
        found, count = {self.states + self.tag_rows[name] for name in tags}, -1
        while count != len(found):
            count = len(found)
            for (_, *operands), register in self._made.items():
                if not found.isdisjoint(operands):
                    found.add(register)
            found |= {state for state, rate in enumerate(self.rates) if rate in found}
        return found

    def _assemble(self) -> None:
        """What the rates need comes first, so that the inner stages of a step can stop there."""
        needed = set(self.rates)
        for (_, *operands), register in reversed(self._made.items()):
            if register in needed:
                needed.update(operands)
        rows = [[op, register, *operands] for (op, *operands), register in self._made.items()]
        delays = [row for row in rows if row[0] == Op.DELAY]
        for slot, row in enumerate(delays):
            row[4] = slot
        self.delays = np.array([row[2:4] for row in delays], np.int64).reshape(-1, 2)  # source and seconds
        self.code = np.array(sorted(rows, key=lambda row: row[1] not in needed), np.int64).reshape(-1, 5)
        self.for_rates = sum(row[1] in needed for row in rows)

    def _term(self, expression: Expression) -> int:
        return self._emit(expression.tree, self._known.__getitem__)

    def _literal(self, value: float) -> int:
        return self.literals.get(value) or self.literals.setdefault(value, self._register())

    def _op(self, op: Op, a: int, b: int | None = None, c: int | None = None) -> int:
        key = (op, a, a if b is None else b, a if c is None else c)
        return self._made.get(key) or self._made.setdefault(key, self._register())

    def _register(self) -> int:
        self.size += 1
        return self.size - 1

    def _emit(self, node: ast.expr, look_up: Callable[[str], int]) -> int:
        if isinstance(node, ast.Constant) and isinstance(node.value, float):
            return self._literal(node.value)
        if isinstance(node, ast.Name):
            return look_up(node.id)
        children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        parts = [self._emit(child, look_up) for child in children if isinstance(child, ast.expr)]
        match node:
            case ast.BinOp(left=left, op=ast.Sub(), right=right):
                return self._op(
                    Op.SUB, self._sensed(left, right, parts[0]), self._sensed(right, left, parts[1])
                )
            case ast.BinOp(op=op) | ast.BoolOp(op=op):
                return self._fold(_OPERATORS[type(op)], parts)
            case ast.UnaryOp(op=ast.UAdd()):
                return parts[0]
            case ast.UnaryOp(op=op):
                return self._op(Op.EQ if isinstance(op, ast.Not) else Op.SUB, self._literal(0.0), *parts)
            case ast.Compare(ops=ops):
                return self._fold(Op.AND, [self._compare(op, *parts[i : i + 2]) for i, op in enumerate(ops)])
            case ast.IfExp():
                return self._op(Op.CHOOSE, *parts)
            case ast.Call(func=ast.Name(id=function)):
                return self._call(function, parts)
        raise ValueError("The expression has not been bound to a profile.")

    def _fold(self, op: Op, parts: list[int]) -> int:
        return reduce(lambda a, b: self._op(op, a, b), parts)

    def _compare(self, op: ast.cmpop, a: int, b: int) -> int:
        if type(op) in _MIRRORED:
            return self._op(_MIRRORED[type(op)], b, a)
        return self._op(_OPERATORS[type(op)], a, b)

    def _call(self, function: str, parts: list[int]) -> int:
        if function == "delay":
            unit = self._literal(self._profile.model.unit_s)
            return self._op(Op.DELAY, parts[0], self._op(Op.MUL, parts[1], unit))
        if function == "clip":
            return self._op(Op.MIN, self._op(Op.MAX, *parts[:2]), parts[2])
        op = Op[function.upper()]
        return self._fold(op, parts) if len(parts) > 1 else self._op(op, parts[0])

    def _sensed(self, term: ast.expr, other: ast.expr, register: int) -> int:
        """An actuator's input less a measured state is a loop's error, from the first such instrument."""
        profile = self._profile
        if not (isinstance(other, ast.Name) and profile.inputs.get(other.id) in profile.actuators):
            return register
        for name in self.measured if isinstance(term, ast.Name) and term.id in profile.model.states else ():
            if str(profile.instruments[name].measures) == ast.unparse(term):
                self.looped.add(name)
                loss, offset = (self.states + row for row in self.sensor_rows(name))
                return self._op(Op.ADD, self._op(Op.SUB, register, self._op(Op.MUL, loss, register)), offset)
        return register
