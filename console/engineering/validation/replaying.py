"""Plays recordings through the gate, forecasting at even times and judging the moves that were made."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from console.judging.attempts import Attempt
from console.judging.hindcasting import Hindcast, Log, Outcomes, hindcasts
from console.judging.prediction import Prediction
from console.judging.snapshot_builder import SnapshotBuilder, with_estimate
from console.records.codes import Code
from console.records.snapshot import Move, Snapshot
from console.records.verdicts import Finding
from plant_adapters.files import Recording
from profiles.durations import spoken
from profiles.errors import InputError
from simulators.twin.model import Model

MOST_FORECASTS, MOST_MOVES = 240, 40
FORECASTS_IN_HORIZON = 8  # at the most
LEAST_MOVE = 0.005  # of an actuator's range


class JudgedMove(NamedTuple):
    """A move that was really made, with what T4 would have said and what followed."""

    at_s: float
    values: Mapping[str, float]
    finding: Finding | None
    outcome: Literal["inside", "crossed", "unknown"]
    crossed: tuple[str, ...]
    was_alone: bool  # no other move followed within the horizon


@dataclass
class Replay:
    starts: int = 0
    refusals: list[Finding] = field(default_factory=list)  # one for each start at which T4 would not judge
    forecasts: list[dict[str, Hindcast]] = field(default_factory=list)
    moves: list[JudgedMove] = field(default_factory=list)
    moves_made: int = 0
    raised: Counter[str] = field(default_factory=Counter)  # by hazard: how often it became active
    active_s: dict[str, float] = field(default_factory=dict)
    length_s: float = 0.0
    readings: dict[str, Log] = field(default_factory=dict)  # by limit


def replay(model: Model, recordings: Sequence[Recording], progress: Callable[[str], None]) -> Replay:
    horizon_s = max(model.profile.horizons_s)
    result = Replay(length_s=sum(recording.end_s - recording.start_s for recording in recordings))
    usable = [recording for recording in recordings if recording.end_s - recording.start_s > horizon_s]
    if not usable:
        raise InputError(
            f"A recording must be longer than the horizon of {spoken(horizon_s)} to score a forecast."
        )
    for recording in usable:
        _Player(model, recording, result).play(progress)
    return result


class _Player:
    def __init__(self, model: Model, recording: Recording, result: Replay) -> None:
        self._model, self._profile, self._recording, self._result = model, model.profile, recording, result
        self._watch, self._outcomes = (
            SnapshotBuilder(model.profile, model, live=False),
            Outcomes(model.profile),
        )
        self._horizon_s = max(model.profile.horizons_s)
        self._last_s = recording.end_s - self._horizon_s
        # The estimator gets a horizon to find the plant, if the recording can spare that.
        self._first_s = recording.start_s + min(self._horizon_s, (self._last_s - recording.start_s) / 2)

    def play(self, progress: Callable[[str], None]) -> None:
        builder, result, recording = self._watch, self._result, self._recording
        every_s = max(self._horizon_s / FORECASTS_IN_HORIZON, result.length_s / MOST_FORECASTS)
        next_s, before_s, active = self._first_s, recording.start_s, set[str]()
        made, waiting, judged = self._moves(), deque[Snapshot](), []
        for scan in recording.scans():
            if scan.at_s in made:
                judged.append(
                    (scan.at_s, made[scan.at_s], self._finding(builder.snapshot(before_s), made[scan.at_s]))
                )
            readings = builder.update(scan)
            builder.estimation.feed(scan, readings)
            self._outcomes.feed(scan, readings.__getitem__)
            for name in active:
                result.active_s[name] = result.active_s.get(name, 0.0) + scan.at_s - before_s
            now_active = {name for name, state in builder.hazards.items() if state.active}
            result.raised.update(now_active - active)
            before_s, active = scan.at_s, now_active
            if next_s <= scan.at_s <= self._last_s:
                progress(
                    "Replaying:"
                    f" {(scan.at_s - recording.start_s) / (recording.end_s - recording.start_s):.0%}"
                )
                waiting.append(self._start(scan.at_s))
                next_s += every_s * (1 + (scan.at_s - next_s) // every_s)
            # A second horizon lets late results come in.
            while waiting and (scan.at_s >= min(waiting[0].at_s + 2 * self._horizon_s, recording.end_s)):
                if found := hindcasts(self._model, waiting.popleft(), self._outcomes):
                    result.forecasts.append(found)
        result.moves += [self._with_outcome(*each) for each in judged]
        for limit, log in self._outcomes.readings.items():
            result.readings.setdefault(limit, []).extend(log)

    def _start(self, at_s: float) -> Snapshot:
        snapshot = with_estimate(self._watch.observed(at_s), self._watch.estimation)
        self._result.starts += 1
        if unpredictable := Prediction(self._profile, self._model, snapshot).unpredictable:
            self._result.refusals.append(unpredictable.findings[0])
        elif snapshot.estimate and snapshot.estimate.unobserved:
            limit, why = snapshot.estimate.unobserved[0]
            self._result.refusals.append(Finding.of(Code.NOT_EVALUABLE, limit, why))
        return snapshot

    def _moves(self) -> dict[float, dict[str, float]]:
        """By time. Of many, the largest in each equal share of them."""
        found: dict[float, dict[str, float]] = {}
        sizes: dict[float, float] = {}
        for name, at_s, value, size in self._changes():
            found.setdefault(at_s, {})[name] = value
            sizes[at_s] = max(sizes.get(at_s, 0.0), size)
        self._result.moves_made += len(found)
        share = (self._recording.end_s - self._recording.start_s) / self._result.length_s
        groups = np.array_split(sorted(found), max(round(MOST_MOVES * share), 1))
        return {
            (at_s := max(group.tolist(), key=sizes.__getitem__)): found[at_s]
            for group in groups
            if len(group)
        }

    def _changes(self) -> Iterator[tuple[str, float, float, float]]:
        for name, actuator in self._profile.actuators.items():
            times_s, values = self._recording.series(name)
            sizes = np.abs(np.diff(values, prepend=values[:1])) / actuator.span
            for row in np.flatnonzero(
                (sizes > LEAST_MOVE) & (self._first_s <= times_s) & (times_s <= self._last_s)
            ):
                yield name, float(times_s[row]), float(values[row]), float(sizes[row])

    def _finding(self, snapshot: Snapshot, values: dict[str, float]) -> Finding | None:
        actions = (
            name for name, action in self._profile.actions.items() if values.keys() <= set(action.actuators)
        )
        attempt = Attempt.of(Move(action=next(actions, ""), values=values))
        return next(
            iter(Prediction(self._profile, self._model, snapshot).assess([attempt])[0].findings), None
        )

    def _with_outcome(self, at_s: float, values: dict[str, float], finding: Finding | None) -> JudgedMove:
        later = {name: self._outcomes.after(name, at_s)[1] for name in self._outcomes.readers}
        crossed = tuple(
            name
            for name, limit in self._profile.envelope.items()
            if name in later
            and not limit.applies_when
            and (
                (limit.min is not None and (later[name] < limit.min).any())
                or (limit.max is not None and (later[name] > limit.max).any())
            )
        )
        is_seen = bool(later) and all(len(read) for read in later.values())
        was_alone = not any(
            at_s < s <= at_s + self._horizon_s for log in self._outcomes.moves.values() for s, _ in log
        )
        return JudgedMove(
            at_s,
            values,
            finding,
            "crossed" if crossed else "inside" if is_seen else "unknown",
            crossed,
            was_alone,
        )
