"""Many plausible plants, rolled out on the same draws under one plan after another."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from simulators.twin.kernel_inputs import present
from simulators.twin.launcher import CORES, Start, Walk
from simulators.twin.model import Model
from simulators.twin.rollout import Floats, Forcing, Plan, Rollout, Traces, Values
from simulators.twin.solver.job import KEEP, LEFT_S, MARGINS, PEAK, START, UNTIL_S

TOLERANCE = 1e-6  # relative error of a step
_STATES_AT_TOLERANCE, _LOOSEST = 200, 30  # it is looser for a larger model, up to so many times
ROUGH_TOLERANCE = 1e-4  # takes under half as long, and will do for members that stay far from every bound
_ROUGH_ERROR = 100 * ROUGH_TOLERANCE  # of a peak, at the very most, as a share of its side's scale


def _usual_tolerance(states: int) -> float:
    """The solver adds up the squared errors of all the states, which asks more of each the more there are."""
    return TOLERANCE * min(max(states / _STATES_AT_TOLERANCE, 1.0) ** 1.5, _LOOSEST)


@cache
def _fields(sides: int, trips: int) -> Callable[[Floats], tuple[Floats, ...]]:
    """Parts the kernel's rows into a `Rollout`'s fields. To the kernel, a trip is one more side."""
    middle, last = MARGINS * sides, MARGINS * (sides + trips)
    places: list[slice | int] = [slice(i, middle, MARGINS) for i in range(MARGINS)]
    places += [slice(last, -1), -1, *(slice(middle + i, last, MARGINS) for i in (START, PEAK, LEFT_S))]
    return itemgetter(*places)


@lru_cache(maxsize=256)
def _horizons(
    sides_s: tuple[float, ...], targets_s: float, has_targets: bool, beyond_s: float
) -> tuple[list[float], list[float]]:
    """The kernel's horizons, and the times at which a roll-out must stop for them."""
    ends_s = [own_s + beyond_s for own_s in sides_s]
    return [*ends_s, targets_s], sorted({*ends_s, targets_s} if has_targets or not ends_s else set(ends_s))


class Ensemble:
    """Results depend on neither threads nor company.

    A limit in `model.follows` counts only while its rule holds along the path, unless it is in `always`.
    """

    def __init__(
        self,
        model: Model,
        members: Floats,
        inputs: Values,
        always: frozenset[str] = frozenset(),
        *,
        forcing: Forcing | None = None,
        tolerance: float | None = None,
        threads: int = CORES,
    ) -> None:
        self.model = model
        self.members = np.array(members, float, order="C")
        self.inputs = dict(inputs)
        self._forcing = forcing
        self._start, self._first_line = present(model, self.members, inputs, forcing)
        self._noise = model.drift.increments(forcing.noise, self.members.shape[1]) if forcing else None
        # What a plan may write without changing anything. Writing to a running pulse always changes it.
        self._held = {
            name: value
            for name, value in inputs.items()
            if not isinstance(value, np.ndarray) and not (forcing and name in forcing.pulses)
        }
        self._settings = model.settings(always)
        self._tolerance, self._threads = tolerance or _usual_tolerance(len(model.states)), threads
        self._baseline: Rollout | None = None

    @property
    def baseline(self) -> Rollout:
        """With no action. Not a `cached_property`, whose lock makes all ensembles wait for each other."""
        self._baseline = self._baseline or self.roll([()])[0]
        return self._baseline

    def take(self, members: NDArray[np.intp]) -> "Ensemble":
        """Some of the members, for roll-outs."""

        def some(rows: Floats | None) -> Floats | None:  # a single column serves every member
            return rows if rows is None or rows.shape[-1] == 1 else rows.take(members, axis=-1)

        taken, (batch, history, forcing) = copy.copy(self), self._start
        taken.members, taken._baseline = self.members.take(members, axis=-1), None
        taken._start = Start(batch.take(members, axis=-1), some(history), some(forcing))
        taken._noise = some(self._noise)
        return taken

    def doubt(self, run: Rollout) -> Floats:
        """[side, member]: how far the peaks of a rough roll-out may be from the true ones."""
        rise = run.peak - np.where(np.isfinite(run.start), run.start, 0.0)
        return np.asarray(_ROUGH_ERROR * (self.model.side_scales[:, None] + np.maximum(rise, 0.0)))

    def roll(self, plans: Sequence[Plan], beyond_s: float = 0.0, *, rough: bool = False) -> list[Rollout]:
        """Each limit is followed to its own horizon and `beyond_s` further. Targets are not.

        A `rough` roll-out shows who stays inside and who does not, but for those within its `doubt`.
        It may understate how far and how long a member is outside.
        """
        if not plans:
            return []
        if not 0 <= beyond_s < math.inf:
            raise ValueError(f"A roll-out cannot run on for {beyond_s} s.")
        model, horizon_s = self.model, self.model.profile.consequence.horizon
        ends_s, stops_s = _horizons(model.horizons_s, horizon_s, bool(model.targets), beyond_s)
        schedules, walk = [self._schedule(plan, stops_s) for plan in plans], self._walk(stops_s[-1])
        tolerance = ROUGH_TOLERANCE if rough else self._tolerance
        rows, course = model.launcher.margins(
            self._start, schedules, ends_s, self._settings, walk, tolerance, self._threads, rough=rough
        )
        return [self._rollout(rows[i], None if course is None else course[i]) for i in range(len(rows))]

    def trace(
        self, plan: Plan, points: int = 61, horizon_s: float | None = None, *, rough: bool = False
    ) -> Traces:
        """Over the longest horizon, unless one is given. The first point is before any change."""
        model, longest_s = self.model, self.model.longest_s
        times_s = np.linspace(0.0, horizon_s or longest_s, points)
        schedule = np.array(self._schedule(plan, times_s[1:].tolist()), float)
        walk = self._walk(max(longest_s, times_s[-1]))
        tolerance = ROUGH_TOLERANCE if rough else self._tolerance
        plotted = model.launcher.paths(self._start, schedule, tolerance, "plotted", walk)
        rows = iter(plotted[np.searchsorted(schedule[:, UNTIL_S], times_s)].swapaxes(0, 1))
        instruments, limits, targets = (
            {name: next(rows) for name in names}
            for names in (model.instruments, model.profile.envelope, model.targets)
        )
        for name, offset in self._forcing.offsets.items() if self._forcing else ():
            limits[name] = limits[name] + offset
        drawn = np.array(list(rows), float).reshape(-1, 2, points, plotted.shape[2])
        return Traces(times_s, limits, targets, instruments, drawn)

    def _walk(self, length_s: float) -> Walk | None:
        if self._forcing is None:
            return None
        until_s = length_s if self._forcing.until_s is None else self._forcing.until_s
        if self._noise is None or not until_s > 0:
            return Walk(self.model.launcher.ramps, max(until_s, 1e-9), None)
        return Walk(self.model.drift.ramps(until_s), until_s, self._noise)

    def _rollout(self, rows: Floats, course: Floats | None) -> Rollout:
        sides = len(self.model.sides)
        start, peak, peak_s, left_s, back_s, end, rate, outside_s, miss, failed, *trips = _fields(
            sides, len(self.model.trips)
        )(rows)
        course = end[:, None] if course is None else course[:sides]
        return Rollout(
            start,
            peak,
            peak_s,
            left_s,
            back_s,
            end,
            rate,
            miss,
            failed.astype(bool),
            outside_s,
            course,
            *trips,
        )

    def _schedule(self, plan: Plan, stops_s: Sequence[float]) -> list[list[float]]:
        """Lines for the kernel. A change that changes nothing is left out, to give exactly the baseline."""
        changes: dict[float, dict[str, float]] = {}
        for at_s, moved in plan:
            changes.setdefault(max(at_s, 0.0), {}).update(moved)
        held, names = self._held, self.model.inputs
        lines = [[0.0, 1.0, *self._first_line]]  # the present, before any change
        written = kept = [KEEP] * len(names)
        for time_s in sorted(changes.keys() | stops_s):
            moved = changes.get(time_s, {})
            new = (
                [moved[n] if n in moved and moved[n] != held.get(n) else KEEP for n in names]
                if moved
                else kept
            )
            if time_s > 0 and (new != kept or time_s in stops_s):
                lines.append([time_s, float(written is not kept), *written])
                written = kept
            if not stops_s or time_s >= stops_s[-1]:
                break
            if new != kept:
                held, written = {**held, **moved}, new
        return lines
