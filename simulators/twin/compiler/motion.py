"""The model as the solver integrates it: with ramping inputs, drifting quantities and delayed signals."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simulators.twin.compiler.graph import Node, substitute
from simulators.twin.compiler.system import ModelGraph
from simulators.twin.rollout import Floats
from simulators.twin.solver.job import DRIFT, HIGH, LOW, NOISE_ROW, RAMP_FIELDS, ROW, SLOPE_ROW
from simulators.twin.strokes import longest_strokes_s


class Ramp(NamedTuple):
    """A `given` row that changes at the rate in another. A drifting state has only the rate."""

    name: str
    row: int
    slope_row: int


class Motion:
    """What depends on time reads a clock: one more state, which the solver keeps setting back to zero."""

    def __init__(self, system: ModelGraph) -> None:
        self._system = system
        model = system.profile.model
        self.clock = system.graph.leaf("state", len(model.states))
        self.rows = list(system.delays.rows)  # those that the solver changes between changes of input
        self.ramps: list[Ramp] = []
        self._ramped: dict[Node, Node] = {}
        self.pushes: list[Ramp] = []
        self._rates = list(system.rates)
        for i, (name, state) in enumerate(model.states.items()):
            if state.drift:
                self.rows.append(push := system.setting(0.0))
                self.pushes.append(Ramp(name, i, int(push.value)))
                self._rates[i] += push
        for name in (*model.disturbances, *system.watched, *longest_strokes_s(system.profile)):
            self.ramp(name, system.symbols[name])
        self.numbers = {ramp.name: i for i, ramp in enumerate(self.pushes + self.ramps)}
        self._drifts = {name: q.drift for name, q in (model.states | model.disturbances).items() if q.drift}
        self.drifting = tuple(self._drifts)
        self.has_clock = bool(self.ramps or self.pushes or len(system.delays))

    def ramp(self, name: str, row: Node) -> Node:
        self.rows += [row, slope := self._system.setting(0.0)]
        self.ramps.append(Ramp(name, int(row.value), int(slope.value)))
        self._ramped[row] = row + slope * self.clock
        return row

    def table(self) -> Floats:
        """The kernel's `ramps`. Those with no bounds here never move by themselves."""
        system, profile = self._system, self._system.profile
        bounds = system.bounds | {name: profile.tags[profile.inputs[name]].bounds for name in system.watched}
        table = np.zeros((len(self.pushes + self.ramps), RAMP_FIELDS))
        for line, (name, row, slope_row) in zip(table, self.pushes + self.ramps, strict=True):
            line[[ROW, SLOPE_ROW, LOW, HIGH]] = row, slope_row, *bounds.get(name, (math.nan, math.nan))
        for noise_row, (name, drift) in enumerate(self._drifts.items()):
            table[self.numbers[name], [NOISE_ROW, DRIFT]] = noise_row, drift / math.sqrt(profile.model.unit_s)
        return table

    def of(self, roots: Iterable[Node]) -> list[Node]:
        return substitute(self._system.delays.within_a_step(roots, self.clock), self._ramped)

    def rates(self) -> list[Node]:
        return self.of(self._rates) + [self._system.graph.node(1.0)] * self.has_clock
