"""Many plausible plants, rolled out on the same draws under one plan after another."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter

import numpy as np

from simulators.twin.launcher import CORES
from simulators.twin.model import Model
from simulators.twin.rollout import Floats, Plan, Rollout, Traces
from simulators.twin.solver.job import FIRST_INPUT, IS_NEW, MARGINS, UNTIL_S

TOLERANCE = 1e-6  # relative error of a step


@cache
def _fields(sides: int) -> Callable[[Floats], tuple[Floats, ...]]:
    """Parts the kernel's rows into a `Rollout`'s fields."""
    last = MARGINS * sides
    return itemgetter(*(slice(i, last, MARGINS) for i in range(MARGINS)), slice(last, -1), -1)


class Ensemble:
    """Disturbances keep their drawn values. Results depend on neither threads nor company.

    A limit in `model.follows` counts only while its rule holds along the path, unless it is in `always`.
    """

    def __init__(
        self,
        model: Model,
        members: Floats,
        inputs: Mapping[str, float],
        always: frozenset[str] = frozenset(),
        *,
        tolerance: float = TOLERANCE,
        threads: int = CORES,
    ) -> None:
        self.model = model
        self.members = np.array(members, float, order="C")
        self.inputs = dict(inputs)
        self._settings = model.settings(always)
        self._tolerance, self._threads = tolerance, threads
        profile = model.profile
        horizons_s = {profile.horizon_s(name) for name in profile.envelope}
        if profile.targets or not horizons_s:
            horizons_s.add(profile.consequence.horizon)
        self._horizons_s = sorted(horizons_s)
        self._baseline: Rollout | None = None

    @property
    def baseline(self) -> Rollout:
        """With no action. Not a `cached_property`, whose lock makes all ensembles wait for each other."""
        self._baseline = self._baseline or self.roll([()])[0]
        return self._baseline

    def roll(self, plans: Sequence[Plan]) -> list[Rollout]:
        if not plans:
            return []
        schedules = [self._schedule(plan, self._horizons_s) for plan in plans]
        rows = self.model.launcher.margins(
            self.members, schedules, self._settings, self._tolerance, self._threads
        )
        return [self._rollout(rows[i]) for i in range(len(rows))]

    def trace(self, plan: Plan, points: int = 61, horizon_s: float | None = None) -> Traces:
        """Over the longest horizon, unless one is given. The first point is before any change."""
        model = self.model
        times_s = np.linspace(0.0, horizon_s or self._horizons_s[-1], points)
        schedule = np.array(self._schedule(plan, times_s[1:].tolist()), float)
        paths = model.simulate(self.members, schedule[:, UNTIL_S], schedule[:, FIRST_INPUT:], self._tolerance)
        lines = np.searchsorted(schedule[:, UNTIL_S], times_s)
        parts = []
        for _, run in groupby(lines, key=np.cumsum(schedule[:, IS_NEW]).__getitem__):
            chosen = list(run)
            batch = paths[chosen].swapaxes(0, 1).reshape(len(model.variables), len(chosen) * paths.shape[2])
            inputs = dict(zip(model.inputs, schedule[chosen[0], FIRST_INPUT:], strict=True))
            parts.append(np.concatenate([model.measure(batch, inputs), model.shown(batch, inputs)]))
        rows = iter(np.concatenate(parts, axis=1).reshape(len(parts[0]), points, paths.shape[2]))
        instruments, limits, targets = (
            {name: next(rows) for name in names}
            for names in (model.instruments, model.profile.envelope, model.targets)
        )
        drawn = np.array(list(rows), float).reshape(-1, 2, points, paths.shape[2])
        return Traces(times_s, limits, targets, instruments, drawn)

    def _rollout(self, rows: Floats) -> Rollout:
        start, peak, peak_s, left_s, back_s, end, end_rate, miss, failed = _fields(len(self.model.sides))(
            rows
        )
        return Rollout(start, peak, peak_s, left_s, back_s, end, end_rate, miss, failed.astype(bool))

    def _schedule(self, plan: Plan, stops_s: Sequence[float]) -> list[list[float]]:
        """Lines for the kernel. A change that changes nothing is left out, to give exactly the baseline."""
        inputs = self.inputs
        held = self.model.held(inputs)
        changes = {0.0: held}
        for at_s, moved in plan:
            inputs = {**inputs, **moved}
            changes[max(at_s, 0.0)] = self.model.held(inputs)
        lines = [[0.0, 1.0, *held]]  # the present, before any change
        is_new, stops = True, set(stops_s)
        for time_s in sorted(stops.union(changes)):
            differs = changes.get(time_s, held) != held
            if time_s > 0 and (differs or time_s in stops):
                lines.append([time_s, float(is_new), *held])
                is_new = False
            if stops_s and time_s >= stops_s[-1]:
                break
            if differs:
                held, is_new = changes[time_s], True
        return lines
