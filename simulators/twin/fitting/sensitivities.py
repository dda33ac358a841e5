"""Exact derivatives of the readings along a run, by the forward sensitivity equations.

Each state and each instrument gets a twin, which holds its derivative along one direction. Each member of a
batch has a direction of its own, so the compiled model is twice the size however many unknowns there are.
"""

import json
import math
from functools import lru_cache, reduce

import numpy as np

from profiles.loading import restore_profile
from profiles.schema.profile import Profile
from simulators.twin.compiler.calculus import directional
from simulators.twin.compiler.graph import Node, walk
from simulators.twin.compiler.system import ModelGraph
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

MOST_STATES, MOST_CONSTANTS = 200, 900
_TWIN, _AT_BOUND = "_sensitivity_{}", "_sensitivity_at_bound"


class Sensitivities:
    def __init__(self, plain: Model, model: Model) -> None:
        self.model, self._count = model, len(plain.instruments)
        self._own = [model.variables.index(name) for name in plain.variables]
        self._twins = [model.variables.index(_TWIN.format(row)) for row in range(len(plain.variables))]
        # The solver sizes its steps for each state's own magnitude, so a direction must be of that order.
        self.sizes = np.where(
            np.maximum(abs(plain.mean), plain.sd) > 0, np.maximum(abs(plain.mean), plain.sd), 1
        )

    def batch(self, start: Floats, rows: list[int]) -> Floats:
        """A member for the derivative by each of these variables."""
        batch = np.zeros((len(self.model.variables), len(rows)))
        batch[self._own] = start[:, None]
        batch[np.take(self._twins, rows), range(len(rows))] = self.sizes[rows]
        return batch

    def derivatives(self, predicted: Floats, rows: list[int]) -> Floats | None:
        """[time, instrument, variable]. None if a state was held at a bound, or the run failed."""
        found = predicted[:, self._count : -1] / self.sizes[rows]
        return found if np.isfinite(found).all() and not predicted[1:, -1].any() else None


@lru_cache(maxsize=1)
def sensitivities_of(plain: Model) -> Sensitivities | None:
    """None if an unknown can move a jump in time, which these equations cannot see."""
    states = len(plain.states)
    if states > MOST_STATES or len(plain.variables) - states > MOST_CONSTANTS or _can_jump(plain.profile):
        return None
    system = ModelGraph(profile := _with_twins(plain))
    symbols = system.symbols
    changes = {symbols[name]: symbols[_TWIN.format(row)] for row, name in enumerate(plain.variables)}
    count = len(plain.instruments)
    found = directional([*system.rates[:states], *system.measures[:count]], changes)
    system.rates[states:], system.measures[count:-1] = found[:states], found[states:]
    bounds = [
        side
        for name, low, high in zip(plain.states, plain.low.tolist(), plain.high.tolist(), strict=False)
        for side, end in ((symbols[name] <= low, low), (symbols[name] >= high, high))
        if math.isfinite(end)
    ]
    system.measures[-1] = reduce(Node.max, bounds, system.graph.node(0.0))
    return Sensitivities(plain, Model(profile, system=system))


def _can_jump(profile: Profile) -> bool:
    system = ModelGraph(profile)
    unknown = {system.symbols[name] for name in profile.model.quantities}
    for node in walk([*system.rates, *system.measures]):
        if unknown.intersection(node.args):
            unknown.add(node)
        if node.op == "delay" or (node.op in ("lt", "le", "eq", "ne") and node in unknown):
            return True
    return False


def _with_twins(plain: Model) -> Profile:
    """Their rates and readings are placeholders."""
    table = json.loads(plain.profile.canonical)
    for row, name in enumerate(plain.variables):
        if name in plain.states:
            size = max(abs(plain.mean[row]), plain.sd[row])
            table["model"]["states"][_TWIN.format(row)] = {"value": 0, "sd": size, "rate": "0"}
        else:
            table["model"]["parameters"][_TWIN.format(row)] = 0
    for name in (*(_TWIN.format(f"reading_{n}") for n in range(len(plain.instruments))), _AT_BOUND):
        table["instruments"][name] = {"range": [0, 1], "measures": _TWIN.format(0)}
    return restore_profile(json.dumps(table), plain.profile.folder)
