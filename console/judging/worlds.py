"""Plausible plants in one way that the doubtful writes may have fallen, and a plan's risks among them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from console.gate.consequence import Risks, Run
from console.gate.rescue import Flags
from console.judging.attempts import Write
from simulators.twin.draws import Plants
from simulators.twin.ensemble import Ensemble
from simulators.twin.risk.mixture import Effort, risks
from simulators.twin.risk.normal import Margins
from simulators.twin.rollout import Change, Floats, Plan, Rollout

Excuse = Callable[[Rollout, Rollout], Flags]  # given no action too, who may be outside: [side, member]


class World:
    """The plants, given that the `landed` writes take effect now. Its no-action runs serve every move."""

    def __init__(self, plants: Plants, landed: Mapping[str, float]) -> None:
        self.plants, self.landed = plants, landed
        self.stages: dict[str, Risks] = {}  # of moves that stop part-way, which many attempts share
        self._model, self._profile = plants.model, plants.model.profile
        self._idle_plan = self.plan(())
        self._idle: WeakKeyDictionary[Ensemble, dict[float, Run]] = WeakKeyDictionary()
        self._running_on: dict[float, World] = {}

    def running_on(self, beyond_s: float) -> "World":
        """The same plants, with no new drift and no trend from this long after the horizon."""
        if beyond_s not in self._running_on:
            plants = replace(self.plants, until_s=self._model.longest_s + beyond_s)
            self._running_on[beyond_s] = World(plants, self.landed)
        return self._running_on[beyond_s]

    def plan(self, writes: Sequence[Write]) -> Plan:
        changes = []
        for at_s, values, _ in (Write(0.0, self.landed), *writes):
            for name, value in values.items():
                actuator = self._profile.actuators[name]
                if actuator.drives:
                    changes.append(Change(at_s, {actuator.drives: value}))
                    if actuator.momentary:
                        changes.append(Change(at_s + actuator.pulse, {actuator.drives: 0.0}))
        return tuple(sorted(changes, key=lambda change: change.at_s))

    def no_action(self, ensemble: Ensemble, beyond_s: float = 0.0) -> Run:
        runs = self._idle.setdefault(ensemble, {})
        if beyond_s not in runs:
            runs[beyond_s] = Run(self._model.sides, ensemble.roll([self._idle_plan], beyond_s)[0])
        return runs[beyond_s]

    def roll(self, plan: Plan, beyond_s: float) -> Run:
        if plan == self._idle_plan:
            return self.no_action(self.plants.plain, beyond_s)
        return Run(self._model.sides, self.plants.plain.roll([plan], beyond_s)[0])

    def risks(
        self, plan: Plan, beyond_s: float, plain: Rollout, excuse: Excuse, rows: Sequence[int], effort: Effort
    ) -> tuple[Risks, Floats]:
        """Each of these sides' risk, and the plain members' margins. `plain` is their run of this plan.

        Raises `Diverges` if too many plants cannot be followed.
        """

        def margins(ensemble: Ensemble, run: Rollout | None = None) -> Margins:
            run = run or ensemble.roll([plan], beyond_s)[0]
            is_outside = (run.peak[rows] > 0).any()
            idle = self.no_action(ensemble, beyond_s).rollout if is_outside else run
            return _margins(run, idle, excuse(run, idle) if is_outside else None, rows)

        failure, diverging = margins(self.plants.plain, plain).failure, len(self._model.sides)
        accepted = {row: self._profile.risk(self._model.sides[row].limit) for row in rows}
        found = risks(self.plants, margins, failure, accepted | {diverging: self.plants.least_risk}, effort)
        if found.pop(diverging).chance > self.plants.least_risk:
            raise Diverges("some members")
        return found, failure


class Diverges(ArithmeticError):
    """Its text says for whom."""


def _margins(run: Rollout, idle: Rollout, excused: Flags | None, rows: Sequence[int]) -> Margins:
    """An event for each side, and a last one for diverging without having failed any of these `rows`."""
    failure = np.full((len(run.peak) + 1, len(run.failed)), -1.0)
    failure[:-1] = run.peak if excused is None else np.where(excused & ~run.failed, -abs(run.peak), run.peak)
    if run.failed.any():
        failure[np.isnan(failure)] = -np.inf
        failure[-1, run.failed & ~(failure[rows] > 0).any(axis=0)] = 1.0

    def signals(row: int) -> Floats:
        if row == len(run.peak):
            return run.peak
        with np.errstate(invalid="ignore"):
            further, longer = run.peak[row] - idle.peak[row], run.outside_s[row] - idle.outside_s[row]
        return np.vstack(
            [run.peak[row], further, run.outside_s[row], longer, run.trip_peak, run.course[row, ::-1]]
        )

    return Margins(failure, signals)
