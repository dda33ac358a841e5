"""A profile's expressions as one function for SciPy.

It shares nothing with the twin but the parsed expressions, so a fault in the twin's compiler, solver or
delays shows in a campaign instead of cancelling out.
"""

import ast
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit

from profiles.expressions import Expression
from profiles.schema.profile import Profile
from simulators.twin.rollout import Floats

# A delay is the (3, 4) Padé approximation of exp(-s), which is within 0.1 % up to 3 radians.
PADE_A = np.vstack([[-16.0, -120.0, -480.0, -840.0], np.eye(3, 4)])
PADE_B = np.array([840.0, 0.0, 0.0, 0.0])
PADE_C = np.array([-4.0, 60.0, -360.0, 840.0]) / 840
PADE_AT_REST = np.array([0.0, 0.0, 0.0, 1.0])

_SIGNS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.And: "&", ast.Or: "|"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}

_WRAPPERS = """
@jit
def rates(y, t, constants, knot_s, tags, speeds):
    at = min(max(t / knot_s, 0.0), len(constants) - 1.000001)
    knot, p = int(at), np.empty(constants.shape[1])
    for i in range(len(p)):
        p[i] = constants[knot, i] + (at - knot) * (constants[knot + 1, i] - constants[knot, i])
    out = np.zeros({size})
    terms(y, p, tags, out)
    for i in range(len(speeds)):
        out[i] *= speeds[i]
    return out

@jit
def state_rates(y, t, constants, knot_s, tags, speeds):
    return rates(y, t, constants, knot_s, tags, speeds)[: len(y)]

@jit
def outputs(ys, times, constants, knot_s, tags, speeds):
    out = np.empty((len(times), {size} - ys.shape[1]))
    for row in range(len(times)):
        every = rates(ys[row], times[row], constants, knot_s, tags, speeds)
        for i in range(out.shape[1]):
            out[row, i] = every[ys.shape[1] + i]
    return out
"""


@lru_cache(maxsize=8)
def _compiled(source: str) -> tuple[Callable[..., Floats], Callable[..., Floats]]:
    """numba only makes the right-hand side quick to call; the integration is SciPy's."""
    code: dict[str, Any] = {"np": np, "jit": njit(error_model="numpy")}
    exec(source, code)
    return code["state_rates"], code["outputs"]


class Equations:
    """Only numbers and indices go into the code, never a name or text from the profile.

    The state vector is the profile's states, then the inputs' lags, then the delays. The outputs are each
    limit's `of`, whether each applies, each instrument's `measures`, each trip's `when`, and each
    delay's source.
    """

    def __init__(self, profile: Profile, input_lag_s: float = 0.0) -> None:
        self._profile = profile
        dynamics, limits = profile.model, profile.envelope.values()
        self.constants = (*dynamics.disturbances, *dynamics.parameters)
        self.measured = tuple(name for name, instrument in profile.instruments.items() if instrument.measures)
        self.tags = tuple(n for n, tag in profile.tags.items() if tag.drives or n not in self.measured)
        self._tag_rows = {name: row for row, name in enumerate(self.tags)}
        self._lines: list[str] = []
        self._known = {name: f"y[{row}]" for row, name in enumerate(dynamics.states)}
        self._known |= {name: f"p[{row}]" for row, name in enumerate(self.constants)}
        self._known |= {name: f"u[{self._tag_rows[tag]}]" for name, tag in profile.inputs.items()}
        self._hidden_rates: list[str] = []
        self._sources: list[str] = []
        self.lagged: list[int] = []  # rows of `tags`
        for name, tag in profile.inputs.items():
            if input_lag_s and tag in profile.actuators and not profile.tags[tag].choices:
                self._lag(name, tag, input_lag_s)
        for name in dynamics.equation_order:
            self._known[name] = self._term(dynamics.equations[name])

        rates = [f"{self._term(state.rate)} / {dynamics.unit_s!r}" for state in dynamics.states.values()]
        groups = [
            [self._term(limit.of) for limit in limits],
            [self._rule(limit.applies_when) if limit.applies_when else "1.0" for limit in limits],
            [self._term(i.measures) for i in profile.instruments.values() if i.measures],
            [self._term(trip.when) for trip in profile.simulation.trips.values()],
            self._sources,
        ]
        ends = np.cumsum([0, *map(len, groups)]).tolist()
        self.limits, self.applies, self.readings, self.trips, self.sources = map(slice, ends, ends[1:])
        results = [*rates, *self._hidden_rates, *(term for group in groups for term in group)]
        body = [*self._lines, *(f"out[{row}] = {term}" for row, term in enumerate(results))]
        terms = "@jit\ndef terms(y, p, u, out):\n" + "".join(f"    {line}\n" for line in body)
        self.state_rates, self.outputs = _compiled(terms + _WRAPPERS.format(size=len(results)))

    def _lag(self, name: str, tag: str, lag_s: float) -> None:
        state = f"y[{len(self._profile.model.states) + len(self._hidden_rates)}]"
        self._hidden_rates.append(f"({self._known[name]} - {state}) / {lag_s!r}")
        self._known[name] = state
        self.lagged.append(self._tag_rows[tag])

    def _term(self, expression: Expression) -> str:
        return self._emit(expression.tree, self._known.__getitem__)

    def _rule(self, rule: Expression) -> str:
        def perfect_reading(tag: str) -> str:
            measures = getattr(self._profile.tags[tag], "measures", None)
            return (
                f"u[{self._tag_rows[tag]}]" if tag in self._tag_rows or not measures else self._term(measures)
            )

        return self._emit(rule.tree, perfect_reading)

    def _emit(self, node: ast.expr, look_up: Callable[[str], str]) -> str:
        if isinstance(node, ast.Constant):
            return f"({node.value!r})"
        if isinstance(node, ast.Name):
            return look_up(node.id)
        operands = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        parts = [self._emit(child, look_up) for child in operands if isinstance(child, ast.expr)]
        return self._named(self._combine(node, parts))

    def _named(self, text: str) -> str:
        self._lines.append(f"v{len(self._lines)} = {text}")
        return f"v{len(self._lines) - 1}"

    def _combine(self, node: ast.expr, parts: list[str]) -> str:
        match node:
            case ast.BinOp(op=op):
                return f" {_SIGNS[type(op)]} ".join(parts)
            case ast.UnaryOp(op=op):
                return {ast.Not: "1.0 * ({} == 0)", ast.USub: "-{}"}.get(type(op), "{}").format(*parts)
            case ast.BoolOp(op=op):
                return f"1.0 * ({_SIGNS[type(op)].join(f'({part} != 0)' for part in parts)})"
            case ast.Compare(ops=ops):
                tests = (f"({parts[i]} {_SIGNS[type(op)]} {parts[i + 1]})" for i, op in enumerate(ops))
                return f"1.0 * ({' & '.join(tests)})"
            case ast.IfExp():
                return "{1} if {0} != 0 else {2}".format(*parts)
            case ast.Call(func=ast.Name(id=function)):
                return self._call(function, parts)
        raise ValueError("The expression has not been bound to a profile.")

    def _call(self, function: str, parts: list[str]) -> str:
        if function == "delay":
            return self._delay(*parts)
        if function == "clip":
            return "np.minimum(np.maximum({}, {}), {})".format(*parts)
        if function in ("min", "max"):
            rest = parts[1] if len(parts) == 2 else self._call(function, parts[1:])
            return f"np.{function}imum({parts[0]}, {rest})"
        return f"np.{function}({parts[0]})"

    def _delay(self, source: str, time: str) -> str:
        first = len(self._profile.model.states) + len(self._hidden_rates)
        seconds = self._named(f"max({time} * {self._profile.model.unit_s!r}, 1e-6)")

        def weighted(weights: list[float]) -> str:
            return " + ".join(f"{weight!r} * y[{first + i}]" for i, weight in enumerate(weights) if weight)

        for row, gain in zip(PADE_A.tolist(), PADE_B.tolist(), strict=True):
            self._hidden_rates.append(f"({weighted(row)} + {gain!r} * {source}) / {seconds}")
        self._sources.append(source)
        return weighted(PADE_C.tolist())
