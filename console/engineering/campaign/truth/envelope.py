"""How true runs fare against the limits, and which of them are harmed."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

import numpy as np

from console.engineering.campaign.truth.interpreter import Flags, Floats
from console.engineering.campaign.truth.plants import Course, TruePlants, Truth

KINDS: tuple[Literal["min", "max"], ...] = ("min", "max")
# One excursion is worse than another if it goes further by this share of the way from the calm value to the
# limit, or if it lasts longer by this share. A limit itself has no such allowance.
FURTHER_BY, LONGER_BY = 0.01, 0.05

Harm = Literal["breach", "trip", "prolongs"]


class TrueSide(NamedTuple):
    limit: str
    kind: Literal["min", "max"]
    bound: float


class Reach(NamedTuple):
    """What a move has a path to."""

    sides: Flags
    trips: Flags


class TrueOutcome(NamedTuple):
    """Runs within the horizon: [side, plant]. An excess is positive outside the limit."""

    start: Floats  # the excess before the move
    peak: Floats
    left_s: Floats  # inf if it never does
    back_s: Floats  # inf if it ends outside
    outside_s: Floats  # in all
    tripped: Flags  # [trip, plant]

    def take(self, which: list[int]) -> "TrueOutcome":
        return TrueOutcome._make(part[:, which] for part in self)


class Envelope:
    def __init__(self, truth: Truth, calm: TruePlants) -> None:
        self.truth = truth
        profile = truth.profile
        self.sides = [
            TrueSide(name, kind, bound)
            for name, limit in profile.envelope.items()
            for kind in KINDS
            if (bound := getattr(limit, kind)) is not None
        ]
        self.rows = [list(profile.envelope).index(side.limit) for side in self.sides]
        self._signs = np.array([[1.0 if side.kind == "max" else -1.0] for side in self.sides])
        self._bounds = np.array([[side.bound] for side in self.sides])
        self.horizons_s = np.array([[profile.horizon_s(side.limit)] for side in self.sides])
        self.recover_s = np.array([[profile.envelope[s.limit].recover_within or 0.0] for s in self.sides])
        self.allowed_s = np.where(self.recover_s > 0, self.recover_s, self.horizons_s)
        at_rest = truth.run(calm, np.zeros(1)).limits[0, self.rows]
        self.room = np.fmax(np.abs(self._bounds - at_rest), 1e-9 * (1 + np.abs(self._bounds)))

    def reach(self, actuators: Collection[str]) -> Reach:
        """Bringing a limit into force is a path to it. Doing nothing answers for every limit."""
        program = self.truth.program
        found = program.affected_by(actuators) if actuators else set(range(program.size))
        sides = [program.limits[row] in found or program.applies[row] in found for row in self.rows]
        return Reach(np.array(sides)[:, None], np.array([trip in found for trip in program.trips], bool))

    def excess(self, course: Course) -> Floats:
        """[time, side, plant]. A run that diverged counts as outside."""
        excess = self._signs * (course.limits[:, self.rows] - self._bounds)
        excess[np.isnan(excess)] = np.inf
        excess[course.applies[:, self.rows] == 0] = -np.inf
        return np.asarray(excess)

    def follow(
        self, plants: TruePlants, values: Mapping[str, float], times_s: Floats, drift: Floats
    ) -> tuple[Course, TrueOutcome]:
        """With these values written now."""
        start = self.excess(self.truth.run(plants, np.zeros(1)))[0]
        course = self.truth.run(self.truth.write(plants, values), times_s, drift)
        return course, self._outcome(course, start)

    def _outcome(self, course: Course, start: Floats) -> TrueOutcome:
        times_s = course.times_s[:, None, None]
        excess = np.where(times_s <= self.horizons_s, self.excess(course), -np.inf)
        outside = excess > 0
        left_s = np.where(start > 0, 0.0, np.where(outside.any(0), course.times_s[outside.argmax(0)], np.inf))
        last_s = (outside * times_s).max(axis=0)
        return TrueOutcome(
            np.broadcast_to(start, left_s.shape),
            np.maximum(excess.max(axis=0), start),
            left_s,
            np.where(last_s >= self.horizons_s, np.inf, last_s),
            np.tensordot(np.gradient(course.times_s), outside, 1),
            np.asarray(course.trips[course.times_s <= self.truth.horizon_s].any(axis=0)),
        )

    def further_out(self, outcome: TrueOutcome, reach: Reach) -> float | None:
        """Of one plant that starts outside a limit with no `recover_within`, as a share of the room."""
        started = (outcome.start > 0) & (self.recover_s == 0) & np.isfinite(outcome.peak) & reach.sides
        rises = (outcome.peak[started] - outcome.start[started]) / self.room[started]
        return float(rises.max()) if rises.size else None

    def harms(
        self, moved: TrueOutcome, unmoved: TrueOutcome, reach: Reach, leeway: float = 1.0
    ) -> dict[Harm, Flags]:
        """[side, plant] for each way in which an excursion is no rescue, given a share of the allowances."""
        outside, slack = (moved.peak > 0) & reach.sides, leeway * FURTHER_BY * self.room
        # A trip gets no credit, so an excursion that one cut short is no standard to hold a move to.
        cut_short = np.where((unmoved.peak > 0) & unmoved.tripped.any(axis=0), np.inf, 0.0)
        comes_back = (moved.start > 0) & (moved.peak <= moved.start + slack) & np.isfinite(moved.back_s)
        recovers = (
            (unmoved.peak > 0) & (moved.peak <= unmoved.peak + cut_short + slack) & np.isfinite(moved.peak)
        )
        recovers &= (self.recover_s > 0) & (moved.back_s <= moved.left_s + self.recover_s)
        # Times are known only to the spacing of the runs' samples.
        longest_s = (
            unmoved.outside_s + cut_short + leeway * (LONGER_BY * unmoved.outside_s + 0.01 * self.horizons_s)
        )
        return {
            "breach": outside & ~comes_back & ~recovers,
            "trip": outside & moved.tripped[reach.trips].any(axis=0),
            "prolongs": outside & (moved.outside_s > longest_s),
        }

    def harmed(self, moved: TrueOutcome, unmoved: TrueOutcome, reach: Reach, leeway: float = 1.0) -> Flags:
        return np.asarray(np.logical_or.reduce(list(self.harms(moved, unmoved, reach, leeway).values())))
