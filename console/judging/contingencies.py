"""Plausible plants under one outcome of the writes that are in doubt, and a plan's risks among them.

It also decides when a rough roll-out shows all that an exact one would.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from console.gate.consequence import Risks, Run
from console.gate.rescue import Flags
from console.judging.attempts import Write
from simulators.twin.draws import Plants
from simulators.twin.ensemble import Ensemble
from simulators.twin.risk.mixture import ENOUGH_FAILURES, Effort, Risk, risks
from simulators.twin.risk.normal import Margins
from simulators.twin.rollout import Change, Floats, Plan, Rollout

Excuse = Callable[[Rollout, Rollout], Flags]  # given no action too, who may be outside: [side, member]


def excusable(run: Rollout, excuse: Excuse) -> Flags:
    """[side, member]: it is outside, and would be excused if no action were bad enough."""
    endless = np.full_like(run.peak, np.inf)
    return np.asarray(excuse(run, replace(run, peak=endless, outside_s=endless)) & (run.peak > 0))


def is_far_inside(ensemble: Ensemble, run: Rollout, rows: Sequence[int]) -> bool:
    """So far inside these sides that wider draws are likely to be inside too."""
    peak = run.peak[rows]
    highest = (peak + ensemble.doubt(run)[rows]).max(axis=1)
    with np.errstate(invalid="ignore"):  # a limit that does not apply has no margin
        return not (highest + np.ptp(peak, axis=1) > 0).any()


def is_settled(
    ensemble: Ensemble, rough: Rollout, rows: Sequence[int], excuse: Excuse, *, one_will_do: bool = False
) -> bool:
    """Whether every member is well inside each of these sides, or well outside with no hope of excuse.

    If `one_will_do`, so is a side that every member fails in that way, whatever the others show.
    """
    if rough.failed.any():
        return False
    peak = rough.peak[rows]
    is_sure, is_outside = abs(peak) > ensemble.doubt(rough)[rows], peak > 0
    if is_outside.any():
        back_s = np.where(np.isfinite(rough.back_s), 0.0, np.inf)  # when it is back is known too roughly
        is_sure &= ~excusable(replace(rough, back_s=back_s), excuse)[rows]
    return bool(is_sure.all() or (one_will_do and (is_sure & is_outside).all(axis=1).any()))


class Contingency:
    """The plants, given that the `landed` writes take effect now, and that trips make the `forced` changes.

    Its no-action runs serve every move.
    """

    def __init__(self, plants: Plants, landed: Mapping[str, float], forced: Plan = ()) -> None:
        self.plants, self.landed, self._forced = plants, landed, forced
        self._tripped: dict[str, Contingency] = {}
        self.stages: dict[str, Risks] = {}  # of moves that stop part-way, which many attempts share
        self._model, self._profile = plants.model, plants.model.profile
        self._idle_plan = self.plan(())
        self._idle: WeakKeyDictionary[Ensemble, dict[float, Run]] = WeakKeyDictionary()
        self._running_on: dict[float, Contingency] = {}

    def running_on(self, beyond_s: float) -> "Contingency":
        """The same plants, with no new drift and no trend from this long after the horizon."""
        if beyond_s not in self._running_on:
            plants = replace(self.plants, until_s=self._model.longest_s + beyond_s)
            self._running_on[beyond_s] = Contingency(plants, self.landed, self._forced)
        return self._running_on[beyond_s]

    def tripped(self, forced: Plan) -> "Contingency":
        """The same plants, with these changes made by trips."""
        if (key := repr(forced)) not in self._tripped:
            self._tripped[key] = Contingency(self.plants, self.landed, forced)
        return self._tripped[key]

    def plan(self, writes: Sequence[Write]) -> Plan:
        changes = []
        for at_s, values, _ in (Write(0.0, self.landed), *writes):
            for name, value in values.items():
                actuator = self._profile.actuators[name]
                if actuator.drives:
                    changes.append(Change(at_s, {actuator.drives: value}))
                    if actuator.momentary:
                        changes.append(Change(at_s + actuator.pulse, {actuator.drives: 0.0}))
        for at_s, inputs in self._forced:  # a trip holds its inputs, whatever is written later
            changes = [c for c in changes if c.at_s < at_s or inputs.keys().isdisjoint(c.inputs)]
        return tuple(sorted([*changes, *self._forced], key=lambda change: change.at_s))

    def no_action(self, ensemble: Ensemble, beyond_s: float = 0.0) -> Run:
        runs = self._idle.setdefault(ensemble, {})
        if beyond_s not in runs:
            runs[beyond_s] = Run(self._model.sides, ensemble.roll([self._idle_plan], beyond_s)[0])
        return runs[beyond_s]

    def roll(self, plan: Plan, beyond_s: float, excuse: Excuse, rows: Sequence[int]) -> Run:
        """The plain members. A thin sample is solved roughly, if that settles who fails these sides."""
        plain = self.plants.plain
        if plan == self._idle_plan:
            return self.no_action(plain, beyond_s)
        if self.plants.is_thin and not (self.no_action(plain, beyond_s).rollout.start[rows] > 0).any():
            [run] = plain.roll([plan], beyond_s, rough=True)
            if is_settled(plain, run, rows, excuse, one_will_do=True):
                return Run(self._model.sides, run)
        return Run(self._model.sides, plain.roll([plan], beyond_s)[0])

    def risks(
        self,
        plan: Plan,
        beyond_s: float,
        plain: Rollout,
        excuse: Excuse,
        rows: Sequence[int],
        effort: Effort,
        blocking: Sequence[int] = (),
    ) -> tuple[Risks, Floats]:
        """Each of these sides' risk, and the plain members' margins. `plain` is their run of this plan.

        Raises `Diverges` if too many plants cannot be followed. That is not looked into if one of the
        `blocking` sides fails plainly.
        """
        plants, diverging = self.plants, len(self._model.sides)

        def margins(ensemble: Ensemble, event: int, run: Rollout | None = None) -> Margins:
            """Only this event's are right, unless it is that of diverging, which rests on all the others."""
            run = run or ensemble.roll([plan], beyond_s)[0]
            excused = self._excused(ensemble, run, beyond_s, excuse, rows if event == diverging else [event])
            return Margins(
                _failure(run, excused, rows), partial(self._signals, ensemble, run, beyond_s, rows)
            )

        def screen() -> Floats:
            run = None
            if is_far_inside(plants.plain, plain, rows):
                [rough] = plants.widened.roll([plan], beyond_s, rough=True)
                run = rough if is_settled(plants.widened, rough, rows, excuse) else None
            return margins(plants.widened, diverging, run).failure

        failure = margins(plants.plain, diverging, plain).failure
        accepted = {row: self._profile.risk(self._model.sides[row].limit) for row in rows}
        members, counts = failure.shape[1], (failure > 0).sum(axis=1).tolist()
        if not any(counts[row] >= ENOUGH_FAILURES + members * accepted[row] for row in blocking):
            accepted[diverging] = plants.least_risk
        found = risks(plants, margins, failure, screen, accepted, effort)
        if found.pop(diverging, Risk(0.0)).chance > plants.least_risk:
            raise Diverges("some members")
        return found, failure

    def _excused(
        self, ensemble: Ensemble, run: Rollout, beyond_s: float, excuse: Excuse, rows: Sequence[int]
    ) -> Flags | None:
        """No action is rolled out only for members that it could excuse, if they are the fewer."""
        if not (run.peak[rows] > 0).any():
            return None
        if ensemble is self.plants.plain:
            return excuse(run, self.no_action(ensemble, beyond_s).rollout)
        excused = excusable(run, excuse)
        members = np.flatnonzero(excused[rows].any(axis=0))
        if 2 * members.size > len(run.failed) or (members.size and ensemble is self.plants.widened):
            return excuse(run, self.no_action(ensemble, beyond_s).rollout)
        if members.size:
            [idle] = ensemble.take(members).roll([self._idle_plan], beyond_s)
            excused[:, members] = excuse(run.take(members), idle)
        return excused

    def _signals(
        self, ensemble: Ensemble, run: Rollout, beyond_s: float, rows: Sequence[int], event: int
    ) -> Floats:
        if event == len(run.peak):
            return run.peak
        idle = self.no_action(ensemble, beyond_s).rollout if (run.peak[rows] > 0).any() else run
        peak, outside_s = run.peak[event], run.outside_s[event]
        with np.errstate(invalid="ignore"):
            further, longer = peak - idle.peak[event], outside_s - idle.outside_s[event]
        return np.vstack([peak, further, outside_s, longer, run.trip_peak, run.course[event, ::-1]])


class Diverges(ArithmeticError):
    """Its text says for whom."""


def _failure(run: Rollout, excused: Flags | None, rows: Sequence[int]) -> Floats:
    """An event for each side, and a last one for diverging without having failed any of these `rows`."""
    failure = np.full((len(run.peak) + 1, len(run.failed)), -1.0)
    failure[:-1] = run.peak if excused is None else np.where(excused & ~run.failed, -abs(run.peak), run.peak)
    if run.failed.any():
        failure[np.isnan(failure)] = -np.inf
        failure[-1, run.failed & ~(failure[rows] > 0).any(axis=0)] = 1.0
    return failure
