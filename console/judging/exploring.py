"""Help with a refusal: which values would pass, and how long a move can wait."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from console.gate.authority import reach
from console.gate.moves import slack
from console.judging.prediction import Attempt, Prediction
from console.records.snapshot import Move, Snapshot
from console.records.verdicts import Exploration
from profiles.schema.fields import Setting
from profiles.schema.profile import Profile
from simulators.twin.risk.mixture import Effort

VALUES_SCANNED = 32  # an island or a gap narrower than this share of the reach can be missed
DELAYS_SCANNED = 12
TICKS_IN_HORIZON = 4096
# Once an edge is known to within these shares, of the range or of the delay, a risk near it is not estimated.
FINE_VALUE, FINE_DELAY = 0.002, 0.005
# A value on the very edge would be blocked again by the next reading, so an offer steps in by
# this share of range.
OFFER_INSET = 0.02

THINKING_TIMES = (0.05, 0.01)  # as shares of the horizon; the first that any value allows is kept

Ranges = dict[str, tuple[tuple[float, float], ...]]
Scores = dict[float, float | None]  # None where it fails


def longest_horizon_s(profile: Profile) -> float:
    return max(map(profile.horizon_s, profile.envelope), default=profile.consequence.horizon)


def last_safe_delay_s(horizon_s: float, passes: Callable[[float, Effort], bool]) -> float:
    """The delay up to which every delay tried passes, given that no delay does; inf if all of them pass."""
    # Squared spacing looks hardest at the near future, where a deadline matters most.
    ticks = [round(TICKS_IN_HORIZON * (k / DELAYS_SCANNED) ** 2) for k in range(DELAYS_SCANNED + 1)]
    tick_s = horizon_s / TICKS_IN_HORIZON
    good, bad = next(((a, b) for a, b in pairwise(ticks) if not passes(b * tick_s, Effort.DECIDE)), (0, 0))
    if not bad:
        return math.inf
    while bad - good > 1:
        middle = (good + bad) // 2
        effort = Effort.DECIDE if bad - good > FINE_DELAY * bad else Effort.SCREEN
        good, bad = (middle, bad) if passes(middle * tick_s, effort) else (good, middle)
    return good * tick_s


@dataclass(frozen=True)
class Explorer:
    profile: Profile
    snapshot: Snapshot
    prediction: Prediction
    move: Move
    attempt_of: Callable[[Move], Attempt | None]  # what T4 is asked of a move; None if T1 to T3 block it

    def explore(self) -> Exploration:
        scans = {name: self._scan(name) for name in self.move.values}
        ranges = {name: self._intervals(name, scores) for name, scores in scans.items()}
        delay_s = self._last_safe_s()
        return Exploration(
            safe_range=ranges,
            last_safe_moment_s=None if delay_s is None else min(delay_s, longest_horizon_s(self.profile)),
            can_wait_out_horizon=delay_s == math.inf,
            nearest=self._settings(self.move) if delay_s is not None else self._nearest(ranges),
            best=self._best(scans, ranges),
        )

    def deadline_s(self) -> float | None:
        delay_s = self._last_safe_s()
        return None if delay_s == math.inf else delay_s

    def _last_safe_s(self) -> float | None:
        if self._scores([self.move], Effort.ESTIMATE)[0] is None:
            return None

        def passes(delay_s: float, effort: Effort) -> bool:
            return not self.prediction.assess([Attempt.of(self.move, delay_s, effort)])[0].findings

        return last_safe_delay_s(longest_horizon_s(self.profile), passes)

    def _with(self, name: str, value: float) -> Move:
        return Move(action=self.move.action, values={**self.move.values, name: value})

    def _scores(self, moves: Sequence[Move], effort: Effort = Effort.DECIDE) -> list[float | None]:
        """Each move's score by the whole ladder, approval aside."""
        attempts = map(self.attempt_of, moves)
        return [a and self.prediction.assess([a._replace(effort=effort)])[0].score for a in attempts]

    def _try(self, name: str, values: Iterable[float], effort: Effort = Effort.DECIDE) -> Scores:
        tried = sorted(set(values))
        return dict(
            zip(tried, self._scores([self._with(name, value) for value in tried], effort), strict=True)
        )

    def _round(self, name: str, value: float) -> float:
        """To the round values that a person would type: a thousandth to a ten-thousandth of range."""
        return round(value, 3 - math.floor(math.log10(self.profile.actuators[name].span))) + 0.0

    def _scan(self, name: str) -> Scores:
        actuator = self.profile.actuators[name]
        if actuator.choices:
            return self._try(name, [1.0] if actuator.momentary else actuator.choices)
        ends = reach(self.profile, self.snapshot, self.move.action, name)
        low, high = (
            r if abs((r := self._round(name, end)) - end) <= slack(actuator) else end for end in ends
        )
        grid = (self._round(name, low + (high - low) * k / VALUES_SCANNED) for k in range(1, VALUES_SCANNED))
        failed = (
            move.values.get(name, low)
            for move in self.snapshot.failed_moves
            if move.action == self.move.action
        )
        seeds = (low, high, self.move.values[name], *grid, *failed)
        scores = self._try(
            name, (value for value in seeds if low <= value <= high and actuator.accepts(value))
        )
        while edges := [
            (middle, other - one)
            for one, other in pairwise(sorted(scores))
            if (scores[one] is None) != (scores[other] is None)
            and one < (middle := self._round(name, (one + other) / 2)) < other
        ]:
            for middle, width in edges:
                is_fine = width <= FINE_VALUE * actuator.span
                scores |= self._try(name, [middle], Effort.SCREEN if is_fine else Effort.DECIDE)
        return scores

    def _intervals(self, name: str, scores: Scores) -> tuple[tuple[float, float], ...]:
        if self.profile.actuators[name].choices:
            return tuple((value, value) for value, score in scores.items() if score is not None)
        runs = [
            list(run) for passes, run in groupby(sorted(scores), lambda v: scores[v] is not None) if passes
        ]
        return tuple((run[0], run[-1]) for run in runs)

    def _best(self, scans: dict[str, Scores], ranges: Ranges) -> dict[str, Setting] | None:
        """The best score is often the least that will do, which the plant overtakes while people think."""
        scored = [(s, name, v) for name, scores in scans.items() for v, s in scores.items() if s is not None]
        options = [(name, value) for _, name, value in sorted(scored, reverse=True)]
        waits_s = [share * self.profile.consequence.horizon for share in THINKING_TIMES]
        lasting = (
            option
            for wait_s in waits_s
            for option in options
            if not self.prediction.assess([Attempt.of(self._with(*option), wait_s, Effort.DECIDE)])[
                0
            ].findings
        )
        return self._offer(*next(lasting, options[0]), ranges) if options else None

    def _nearest(self, ranges: Ranges) -> dict[str, Setting] | None:
        edges = [
            (abs(edge - self.move.values[name]) / (self.profile.actuators[name].span or 1), name, edge)
            for name, intervals in ranges.items()
            for interval in intervals
            for edge in interval
        ]
        return self._offer(*min(edges)[1:], ranges) if edges else None

    def _offer(self, name: str, value: float, ranges: Ranges) -> dict[str, Setting]:
        """A value that passed, kept clear of any edge that the prediction set."""
        low, high = next((low, high) for low, high in ranges[name] if low <= value <= high)
        actuator = self.profile.actuators[name]
        floor, ceiling = reach(self.profile, self.snapshot, self.move.action, name)
        inset = min(OFFER_INSET * actuator.span, (high - low) / 2)
        low += inset if low > floor + slack(actuator) else 0
        high -= inset if high < ceiling - slack(actuator) else 0
        inside = self._with(
            name, value if low <= value <= high else self._round(name, min(max(value, low), high))
        )
        return self._settings(inside if self._scores([inside])[0] is not None else self._with(name, value))

    def _settings(self, move: Move) -> dict[str, Setting]:
        return {name: self.profile.actuators[name].setting(value) for name, value in move.values.items()}
