"""Help with a refusal: which values would pass, and how long a move can wait."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise

from console.gate.authority import reach
from console.gate.consequence import Assessment
from console.gate.moves import slack
from console.gate.outlooks import later_than_crossing
from console.gate.safe_state import cannot_predict
from console.judging.edges import narrow, passes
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
FINE_VALUE, FINE_DELAY = 0.002, 0.01
# A value on the very edge would be blocked again by the next reading, so an offer steps in by
# this share of range.
OFFER_INSET = 0.02
RESPONSE_INSET = 1 / 3  # the best response to a hazard steps in further: by this share of the values as good

THINKING_TIMES = (0.05, 0.01)  # as shares of the horizon; the first that any value allows is kept

Ranges = dict[str, tuple[tuple[float, float], ...]]
Scan = dict[float, Assessment | None]


def longest_horizon_s(profile: Profile) -> float:
    return max(map(profile.horizon_s, profile.envelope), default=profile.consequence.horizon)


def last_safe_delay_s(
    profile: Profile, horizon_s: float, judge: Callable[[float, Effort], Assessment | None]
) -> float:
    """The delay up to which every delay tried passes, given that no delay does; inf if all of them pass."""
    # Squared spacing looks hardest at the near future, where a deadline matters most.
    ticks = [round(TICKS_IN_HORIZON * (k / DELAYS_SCANNED) ** 2) for k in range(DELAYS_SCANNED + 1)]
    tick_s = horizon_s / TICKS_IN_HORIZON
    tried: dict[float, Assessment | None] = {}
    for good, bad in pairwise(ticks):
        tried[bad] = judge(bad * tick_s, Effort.DECIDE)
        if not passes(tried[bad]):
            more = narrow(
                profile,
                tried,
                good,
                bad,
                lambda tick, effort: judge(tick * tick_s, effort),
                fine=lambda tick: FINE_DELAY * tick,
                rounded=math.floor,
            )
            return tick_s * max((tick for tick, outcome in more.items() if passes(outcome)), default=good)
    return math.inf


@dataclass(frozen=True)
class Explorer:
    profile: Profile
    snapshot: Snapshot
    prediction: Prediction
    move: Move
    attempt_of: Callable[[Move], Attempt | None]  # what T4 is asked of a move; None if T1 to T3 block it

    def explore(self) -> Exploration:
        scans = {name: self._scan(name) for name in self.move.values}
        ranges = {name: self._intervals(name, passing) for name, passing in scans.items()}
        delay_s = self._last_safe_s()
        return Exploration(
            safe_range=ranges,
            safe_choices=self._choices(ranges),
            last_safe_moment_s=None if delay_s is None else min(delay_s, longest_horizon_s(self.profile)),
            can_wait_out_horizon=delay_s == math.inf,
            last_safe_moment_note=None if delay_s is None else self._why_so_late(delay_s),
            nearest=self._settings(self.move) if delay_s is not None else self._nearest(ranges),
            best=self._best(scans),
        )

    def safe_range(self) -> Exploration:
        """Without the last safe moment, and without values to offer."""
        ranges = {name: self._intervals(name, self._scan(name)) for name in self.move.values}
        return Exploration(safe_range=ranges, safe_choices=self._choices(ranges), last_safe_moment_s=None)

    def _choices(self, ranges: Ranges) -> dict[str, tuple[Setting, ...]] | None:
        return {
            name: tuple(actuator.setting(value) for value, _ in ranges[name])
            for name in ranges
            if (actuator := self.profile.actuators[name]).choices
        } or None

    def deadline_s(self) -> float | None:
        delay_s = self._last_safe_s()
        return None if delay_s == math.inf else delay_s

    def _last_safe_s(self) -> float | None:
        outcome = self._judge(self.move, Effort.ESTIMATE)
        if not passes(outcome) or outcome == Assessment():  # on its basis alone, it has no deadline
            return None
        return last_safe_delay_s(
            self.profile,
            longest_horizon_s(self.profile),
            lambda delay_s, effort: self._judge(self.move, effort, delay_s),
        )

    def _why_so_late(self, delay_s: float) -> str | None:
        """Why the move could still be made after the plant has left a limit."""
        outcome = self._judge(self.move, Effort.ESTIMATE)
        crossings = [
            (left_s, outlook.limit, outlook.status)
            for outlook in (outcome.consequence.limits if outcome and outcome.consequence else ())
            if (left_s := self.prediction.leaves_in_s(outlook.limit)) is not None and left_s < delay_s
        ]
        return later_than_crossing(self.profile, *min(crossings)) if crossings else None

    def _with(self, name: str, value: float) -> Move:
        return Move(action=self.move.action, values={**self.move.values, name: value})

    def _judge(self, move: Move, effort: Effort = Effort.DECIDE, later_s: float = 0.0) -> Assessment | None:
        """T4's answer if the move is made this much later; None if an earlier tier blocks it."""
        if (attempt := self.attempt_of(move)) is None:
            return None
        if later_s:  # then it is not ranked, so whether it clears its hazard does not matter
            attempt = attempt._replace(delay_s=attempt.delay_s + later_s, against="")
        [outcome] = self.prediction.assess([attempt._replace(effort=effort)])
        rests_on_its_basis = attempt.only_no_worse and not later_s and cannot_predict(outcome)
        return Assessment() if rests_on_its_basis else outcome

    def _try(self, name: str, values: Iterable[float]) -> Scan:
        return {value: self._judge(self._with(name, value)) for value in sorted(set(values))}

    def _round(self, name: str, value: float) -> float:
        """To the round values that a person would type: a thousandth to a ten-thousandth of range."""
        return round(value, 3 - math.floor(math.log10(self.profile.actuators[name].span))) + 0.0

    def _scan(self, name: str) -> Scan:
        actuator = self.profile.actuators[name]
        if actuator.choices:
            return _passing(self._try(name, [1.0] if actuator.momentary else actuator.choices))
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
        tried = self._try(
            name, (value for value in seeds if low <= value <= high and actuator.accepts(value))
        )
        for one, other in pairwise(sorted(tried)):
            if passes(tried[one]) != passes(tried[other]):
                tried |= narrow(
                    self.profile,
                    tried,
                    *((one, other) if passes(tried[one]) else (other, one)),
                    lambda value, effort: self._judge(self._with(name, value), effort),
                    fine=lambda _: FINE_VALUE * actuator.span,
                    rounded=partial(self._round, name),
                )
        safe_state = self.profile.actions[self.move.action].safe_state
        if safe_state and name in safe_state.set and not any(map(passes, tried.values())):
            tried |= self._try(name, [actuator.number(safe_state.set[name])])
        return _passing(tried)

    def _intervals(self, name: str, scan: Scan) -> tuple[tuple[float, float], ...]:
        if self.profile.actuators[name].choices:
            return tuple((value, value) for value, outcome in scan.items() if outcome)
        runs = [list(run) for is_safe, run in groupby(sorted(scan), lambda v: passes(scan[v])) if is_safe]
        return tuple((run[0], run[-1]) for run in runs)

    def _best(self, scans: dict[str, Scan]) -> dict[str, Setting] | None:
        """The best score is often the least that will do, which the plant overtakes while people think."""
        scored = [
            (self._harm(outcome), -(outcome.score or 0.0), name, -value)
            for name, scan in scans.items()
            for value, outcome in scan.items()
            if outcome
        ]
        if not scored:
            return None
        least = min(scored)[0]
        options = [(name, -value) for harm, _, name, value in sorted(scored) if harm == least]
        waits_s = [share * self.profile.consequence.horizon for share in THINKING_TIMES]
        lasting = (o for s in waits_s for o in options if passes(self._judge(self._with(*o), later_s=s)))
        name, value = next(lasting, options[0])
        as_good = {v: outcome if (name, v) in options else None for v, outcome in scans[name].items()}
        attempt = self.attempt_of(self._with(name, value))
        return self._offer(
            name, value, self._intervals(name, as_good), is_response=bool(attempt and attempt.against)
        )

    def _harm(self, outcome: Assessment) -> tuple[float, bool, bool]:
        """As in a ranking; then whether the hazard clears too late for the move to be seen to have worked."""
        consequence, expect = outcome.consequence, self.profile.actions[self.move.action].expect
        clears_s = consequence.clears_hazard_in_s if consequence else None
        is_slow = bool(clears_s and expect and clears_s > expect.within)
        return *(consequence.harm if consequence else (0.0, True)), is_slow

    def _nearest(self, ranges: Ranges) -> dict[str, Setting] | None:
        edges = [
            (abs(edge - self.move.values[name]) / (self.profile.actuators[name].span or 1), name, edge)
            for name, intervals in ranges.items()
            for interval in intervals
            for edge in interval
        ]
        if not edges:
            return None
        _, name, edge = min(edges)
        return self._offer(name, edge, ranges[name], is_response=False)

    def _offer(
        self, name: str, value: float, intervals: Iterable[tuple[float, float]], *, is_response: bool
    ) -> dict[str, Setting] | None:
        """A value that passes in full, kept clear of any edge that the prediction set."""
        low, high = next((low, high) for low, high in intervals if low <= value <= high)
        actuator = self.profile.actuators[name]
        floor, ceiling = reach(self.profile, self.snapshot, self.move.action, name)
        inset = min(
            max(OFFER_INSET * actuator.span, is_response * RESPONSE_INSET * (high - low)), (high - low) / 2
        )
        low += inset if low > floor + slack(actuator) else 0
        high -= inset if high < ceiling - slack(actuator) else 0
        inside = self._with(
            name, value if low <= value <= high else self._round(name, min(max(value, low), high))
        )
        moves = (inside, self._with(name, value), self._with(name, self._round(name, (low + high) / 2)))
        return next((self._settings(m) for m in moves if passes(self._judge(m, Effort.ESTIMATE))), None)

    def _settings(self, move: Move) -> dict[str, Setting]:
        return {name: self.profile.actuators[name].setting(value) for name, value in move.values.items()}


def _passing(tried: Scan) -> Scan:
    return {value: outcome if passes(outcome) else None for value, outcome in tried.items()}
