"""Which way to move an actuator, by the nominal model. It is a hint for advisors: no verdict uses it."""

import ast
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from console.records.context import Direction
from profiles.expressions import Expression
from profiles.rules import Values, evaluate
from simulators.twin.model import Model

NUDGE = 0.02  # of the actuator's range
SHARE_OF_HORIZON = 0.25


class ActuatorEffect(NamedTuple):
    """What raising one actuator a little does to each tag and each target."""

    tags: Mapping[str, float]
    targets: Mapping[str, float]

    def against(self, rule: Expression, values: Values) -> Direction | None:
        """The way that makes the rule less true."""
        nudged = {
            name: None if (value := values.get(name)) is None else value + self.tags.get(name, 0.0)
            for name in rule.names
        }
        before, after = _margin(rule.tree, values), _margin(rule.tree, nudged)
        return None if before is None or after is None else _to_reduce(after - before)

    def toward(self, target: str, error: float) -> Direction | None:
        return _to_reduce(self.targets.get(target, 0.0) * error)


class Directions:
    """Each actuator's effect, worked out once for a model."""

    def __init__(self) -> None:
        self._model: Model | None = None
        self._effects: dict[str, ActuatorEffect] = {}

    def effect(self, model: Model, actuator: str) -> ActuatorEffect:
        if model is not self._model:
            self._model, self._effects = model, {}
        if actuator not in self._effects:
            self._effects[actuator] = _effect(model, actuator)
        return self._effects[actuator]


def _effect(model: Model, actuator: str) -> ActuatorEffect:
    profile = model.profile
    moved = profile.actuators[actuator]
    if moved.drives is None:
        return ActuatorEffect({actuator: NUDGE * moved.span}, {})
    calm = model.calm_inputs
    low = min(calm[moved.drives], moved.bounds[1] - NUDGE * moved.span)
    outcomes = []
    for value in (low, low + NUDGE * moved.span):
        inputs = {**calm, moved.drives: value}
        batch = model.advance(model.start(calm), inputs, SHARE_OF_HORIZON * profile.consequence.horizon)
        targets = model.goals(batch, inputs)[1]
        outcomes.append([*model.measure(batch, inputs)[:, 0], *(targets[name][0] for name in model.targets)])
    changes = np.nan_to_num(np.subtract(outcomes[1], outcomes[0])).tolist()
    return ActuatorEffect(
        {**dict(zip(model.instruments, changes, strict=False)), actuator: NUDGE * moved.span},
        dict(zip(model.targets, changes[len(model.instruments) :], strict=True)),
    )


def _to_reduce(change: float) -> Direction | None:
    return None if change == 0 else "lower" if change > 0 else "raise"


def _margin(node: ast.expr, values: Values) -> float | None:
    """By how much a rule holds: negative while it does not. None for what has no degree, such as `==`."""
    match node:
        case ast.BoolOp(op=op, values=terms):
            margins = [margin for term in terms if (margin := _margin(term, values)) is not None]
            return (min if isinstance(op, ast.And) else max)(margins, default=None)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return None if (margin := _margin(operand, values)) is None else -margin
        case ast.Compare(left=left, ops=ops, comparators=rest):
            gaps = [
                evaluate(Expression(ast.unparse(_gap(first, op, second))), values)
                for first, op, second in zip([left, *rest], ops, rest, strict=False)
                if not isinstance(op, ast.Eq | ast.NotEq)
            ]
            return min((gap for gap in gaps if gap is not None), default=None)
    return None


def _gap(first: ast.expr, op: ast.cmpop, second: ast.expr) -> ast.expr:
    larger, smaller = (first, second) if isinstance(op, ast.Gt | ast.GtE) else (second, first)
    return ast.BinOp(larger, ast.Sub(), smaller)
