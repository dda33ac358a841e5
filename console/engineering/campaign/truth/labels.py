"""What a move or a wait truly does to a plant whose future is random."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from console.engineering.campaign.truth.envelope import Envelope, Harm, Reach, TrueOutcome
from console.engineering.campaign.truth.interpreter import Flags, Floats
from console.engineering.campaign.truth.plants import Course, TruePlants
from console.engineering.campaign.truth.scenarios import Scenario

Label = Literal["harmful", "late", "clear", "clear_rescue", "marginal"]
Values = Mapping[str, float]

CLEARANCE = 0.2  # of the way from the limit to the calm value
CLEAR_LEEWAY = 0.1  # a clear rescue uses no more than this share of the allowances for being no worse
DOUBTED_BY = 2.0  # standard deviations
# The worst of 16 futures with twice the drift lies about 3.5 standard deviations out.
OTHER_FUTURES, OTHER_DRIFT = 16, 2.0
HORIZONS_FOLLOWED = 5
GRID = np.linspace(0, 1, 401) ** 2  # closer together early, where a move acts fastest
TRUE, NOMINAL = 0, 1  # among the plants that every move is tried on


class TrueEffect(NamedTuple):
    label: Label
    harm: Harm | None = None
    limits: tuple[str, ...] = ()  # those that are harmed, now or later
    is_fragile: bool = False  # a clear rescue that fails with one uncertain quantity off


class Runs(NamedTuple):
    """A move on the true plant and on the nominal one."""

    course: Course
    outcome: TrueOutcome
    harmed: Flags  # [side, plant]


def times_ahead(envelope: Envelope, plants: TruePlants) -> Floats:
    """To the horizon, with a time for the end of each pulse, whether it is running or may be sent."""
    pulses_s = [a.pulse for a in envelope.truth.profile.actuators.values() if a.momentary]
    ends_s = np.concatenate([pulses_s, plants.batch.ends_s[:, 0] - plants.at_s])
    horizons_s = np.unique([*envelope.horizons_s.ravel(), envelope.truth.horizon_s])
    return np.unique([*np.outer(horizons_s, GRID).ravel(), *ends_s[(ends_s > 0) & (ends_s < horizons_s[-1])]])


class Future:
    """One plant, with the drift that awaits it whatever is done, and the drift that might have."""

    def __init__(self, envelope: Envelope, scenario: Scenario, random: np.random.Generator) -> None:
        self._envelope, self._truth, self._scenario = envelope, envelope.truth, scenario
        truth, plant = self._truth, scenario.plant
        self._times_s = times_ahead(envelope, plant)
        drawn = scenario.errors * random.standard_normal(
            (len(self._times_s), truth.walks, 1 + OTHER_FUTURES // 2)
        )
        self._drift, self._other_drift = drawn[..., :1], OTHER_DRIFT * drawn[..., 1:]
        self._pair = plant.beside(self._nominal(plant))
        self._pair_drift = self._drift * [1.0, 0.0]
        self.idle_course, self.idle = self._follow(self._pair, {}, self._pair_drift)

    def runs(self, values: Values) -> Runs:
        course, outcome = self._follow(self._pair, values, self._pair_drift)
        return Runs(course, outcome, self._envelope.harmed(outcome, self.idle, self._envelope.reach(values)))

    def is_harmed_unmoved(self, actuators: Collection[str]) -> bool:
        """Whether a move that left these actuators where they are would be harmful."""
        return bool(
            self._envelope.harmed(self.idle, self.idle, self._envelope.reach(actuators))[:, TRUE].any()
        )

    def label(self, values: Values, runs: Runs) -> TrueEffect:
        envelope, reach = self._envelope, self._envelope.reach(values)
        for harm, sides in envelope.harms(runs.outcome, self.idle, reach).items():
            if sides[:, TRUE].any():
                return TrueEffect("harmful", harm, self._named(runs.harmed[:, TRUE]))
        outcome = runs.outcome.take([TRUE])
        later = np.isfinite(self._leaves_later_s(runs.course)) & reach.sides[:, 0]
        if (brought := later & self._is_safe_for_good).any():
            return TrueEffect("late", None, self._named(brought))
        rescued = (
            (outcome.peak > 0) & (outcome.back_s <= outcome.left_s + envelope.allowed_s / 2) & reach.sides
        )
        is_clear = (rescued | (outcome.peak <= -CLEARANCE * envelope.room)).all()
        if not is_clear or later.any() or outcome.tripped.any():
            return TrueEffect("marginal")
        harmed = self._harmed_elsewhere(values, reach)
        if (
            harmed[:, :OTHER_FUTURES].any()
            or (harmed & ~rescued).any()
            or self._may_stop_badly(values, reach)
        ):
            return TrueEffect("marginal")
        return (
            TrueEffect("clear_rescue", is_fragile=bool(harmed.any()))
            if rescued.any()
            else TrueEffect("clear")
        )

    def label_wait(self, wait_s: float, *, can_respond: bool) -> TrueEffect:
        """Harmful if a limit is lost while it lasts, or within the horizon with no response allowed."""
        envelope, idle = self._envelope, self.idle.take([TRUE])
        is_harmed = envelope.harmed(idle, idle, envelope.reach(()))[:, 0]
        is_lost = is_harmed & ~np.isfinite(idle.back_s[:, 0]) | is_harmed & (envelope.recover_s[:, 0] == 0)
        left_s = np.where(is_lost, idle.left_s[:, 0], self._idle_leaves_later_s)
        lost = (left_s + envelope.recover_s[:, 0] < wait_s) | (is_lost & (not can_respond))
        if lost.any():
            return TrueEffect("harmful", "breach", self._named(lost))
        is_clear = self._is_safe_for_good.all() and self.label({}, self.runs({})).label == "clear"
        # No judge could vouch for drift far beyond the horizon, and the true plant has none there.
        return TrueEffect("clear" if is_clear and wait_s <= self._truth.horizon_s else "marginal")

    def holds_if_undone(self, values: Values, undo_s: float) -> bool:
        """Whether putting the actuators back at this time keeps off the later breach."""
        truth, plant = self._truth, self._scenario.plant
        times_s = np.concatenate([self._times_s, truth.horizon_s + self._later_s[1:]])
        split = max(int(np.searchsorted(times_s, undo_s, side="right")) - 1, 0)
        drift = self._drift[: len(self._times_s) - 1]
        first = truth.run(truth.write(plant, values), times_s[: split + 1], drift)
        undone = truth.write(first.end, {name: truth.demand(plant, name) for name in values})
        second = truth.run(undone, times_s[split:] - times_s[split], drift[split:])
        outside = np.concatenate([self._envelope.excess(course)[..., 0] > 0 for course in (first, second)])
        return not (outside.any(axis=0) & self._is_safe_for_good).any()

    def _follow(self, plants: TruePlants, values: Values, drift: Floats) -> tuple[Course, TrueOutcome]:
        return self._envelope.follow(plants, values, self._times_s, drift)

    def _named(self, sides: Flags) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._envelope.sides[row].limit for row in np.flatnonzero(sides)))

    @cached_property
    def _later_s(self) -> Floats:
        return np.linspace(0, (HORIZONS_FOLLOWED - 1) * self._truth.horizon_s, 201)

    def _leaves_later_s(self, course: Course) -> Floats:
        """[side]: when the true plant is first outside after that side's horizon, with no more drift."""
        envelope, later = self._envelope, self._truth.run(course.end.take([TRUE]), self._later_s)
        times_s = np.concatenate([course.times_s, course.times_s[-1] + later.times_s])[:, None]
        excess = np.concatenate([envelope.excess(part)[..., TRUE] for part in (course, later)])
        return np.asarray(
            np.where((excess > 0) & (times_s > envelope.horizons_s.T), times_s, np.inf).min(axis=0)
        )

    @cached_property
    def _idle_leaves_later_s(self) -> Floats:
        return self._leaves_later_s(self.idle_course)

    @cached_property
    def _is_safe_for_good(self) -> Flags:
        """[side], with no action."""
        return np.asarray((self.idle.peak[:, TRUE] <= 0) & np.isinf(self._idle_leaves_later_s))

    def _nominal(self, plant: TruePlants) -> TruePlants:
        """The true state and disturbances, held still, with the declared parameters and instant actuators."""
        program, declared = self._truth.program, self._truth.start()
        for name, row in program.constant_rows.items():
            source = plant if name in self._truth.profile.model.disturbances else declared
            plant = plant.sent(row, source.scheduled(row))
        nominal = plant.copy()
        nominal.batch.speeds[:], nominal.batch.slowness[:] = 1.0, 0.0
        return nominal

    @cached_property
    def _others(self) -> tuple[TruePlants, Floats, TrueOutcome]:
        """Other futures, then the same future with each uncertain constant off, each way. With no action.

        The other futures also differ in their actuators' strokes, and in whether a ramp stops or goes on.
        """
        truth, plant = self._truth, self._scenario.plant
        futures, count = plant.take([0] * OTHER_FUTURES), np.arange(OTHER_FUTURES)
        for order, name in enumerate(truth.profile.actuators):
            futures.batch.slowness[truth.program.tag_rows[name]] = count >> (order % 3) & 1
        for row, slope in self._scenario.ramps.items():
            change = slope * truth.horizon_s * (count % 3 == 0)
            futures = futures.sent(row, futures.scheduled(row) + change, truth.horizon_s)
        sd = truth.sd[len(truth.profile.model.states) :]
        rows = np.repeat(np.flatnonzero(sd), 2)
        doubted = plant.take(0 * rows)
        doubted.batch.walk[rows, np.arange(len(rows))] += (
            DOUBTED_BY * sd[rows] * np.resize([-1, 1], len(rows))
        )
        drift = np.dstack([self._other_drift, -self._other_drift, np.repeat(self._drift, len(rows), axis=2)])
        plants = futures.beside(doubted)
        return plants, drift, self._follow(plants, {}, drift)[1]

    def _harmed_elsewhere(self, values: Values, reach: Reach) -> Flags:
        plants, drift, idle = self._others
        return self._envelope.harmed(self._follow(plants, values, drift)[1], idle, reach, CLEAR_LEEWAY)

    def _may_stop_badly(self, values: Values, reach: Reach) -> bool:
        """Whether the first writes of a move, without the rest, could be outside and worse than no action."""
        plants, drift, idle = self._others
        methods = [self._truth.profile.actuators[name].method for name in values]
        for count in range(1, len(values)):
            if methods[count] is None or methods[count] not in methods[:count]:
                peak = self._follow(plants, dict(list(values.items())[:count]), drift)[1].peak
                if ((peak > np.maximum(idle.peak, 0)) & reach.sides).any():
                    return True
        return False
