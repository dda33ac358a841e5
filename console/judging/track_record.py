"""Scores forecasts as time passes, and says when their bands have proved too narrow."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from console.judging.hindcasting import Hindcast, Outcomes, hindcasts
from console.records.snapshot import Snapshot
from simulators.twin.model import Model

KEPT = 40  # forecasts of each limit
FORECASTS_IN_HORIZON, LEAST_APART_S = 2, 30.0
MISS = 0.1  # the share of readings that a 90 % band should miss
BY_CHANCE = 1e-4  # bands are widened once so many misses are less likely than this
WIDER_BY, WIDEST = (1.25, 3.0), 10.0
_GOLDEN = (5**0.5 - 1) / 2


class Widening(NamedTuple):
    factor: float  # on the profile's own uncertainty
    why: str


class TrackRecord:
    """Each forecast counts once, by one of its later readings. Successive ones take different lead times."""

    def __init__(self, model: Model) -> None:
        self._model, self.outcomes = model, Outcomes(model.profile)
        self._horizon_s = max(model.profile.horizons_s)
        self._waiting: deque[Snapshot] = deque()
        self._next_s, self._count = math.inf, 0
        # By limit: each reading's distance from the median, where 1 is the edge of the band.
        self._distances = {name: deque[float](maxlen=KEPT) for name in self.outcomes.readers}

    @property
    def words(self) -> str | None:
        """For the limit that has fared worst."""
        scored = {name: own for name, own in self._distances.items() if own}
        if not scored:
            return None
        name = min(scored, key=lambda name: _held(scored[name]) / len(scored[name]))
        return _in_words(name, scored[name])

    def wants_forecast(self, now_s: float) -> bool:
        """True once in each interval."""
        every_s = max(self._horizon_s / FORECASTS_IN_HORIZON, LEAST_APART_S)
        is_due = now_s >= self._next_s
        if is_due or self._next_s > now_s + every_s:
            self._next_s = now_s + every_s
            self.outcomes.forget(min((now_s, *(snapshot.at_s for snapshot in self._waiting))))
        return is_due and bool(self._distances)

    def start(self, snapshot: Snapshot) -> None:
        """It must be one on which T4 would have judged."""
        self._waiting.append(snapshot)

    def due(self, now_s: float) -> Snapshot | None:
        """The next forecast whose horizon has passed."""
        is_over = self._waiting and now_s > self._waiting[0].at_s + self._horizon_s
        return self._waiting.popleft() if is_over else None

    def scored(self, snapshot: Snapshot) -> dict[str, Hindcast]:
        """The slow part. It changes nothing, and may run on any thread."""
        return hindcasts(self._model, snapshot, self.outcomes)

    def add(self, snapshot: Snapshot, scored: dict[str, Hindcast]) -> Widening | None:
        """Gives the widening that the record now calls for, if any."""
        self._count += 1
        for name, one in scored.items():
            row = int(self._count * _GOLDEN % 1 * len(one.actual))
            error = one.actual[row] - one.median[row]
            edge = (one.high if error > 0 else one.low)[row] - one.median[row]
            self._distances[name].append(abs(error) / max(abs(edge), 1e-300))
        for name, own in self._distances.items():
            if snapshot.widening < WIDEST and _chance(len(own) - _held(own), len(own)) < BY_CHANCE:
                by = float(np.clip(np.quantile(own, 1 - MISS, method="lower"), *WIDER_BY))
                return Widening(round(min(snapshot.widening * by, WIDEST), 2), _in_words(name, own))
        return None

    def begin_again(self) -> None:
        """After a widening, since what was scored so far had other bands."""
        self._waiting.clear()
        for own in self._distances.values():
            own.clear()


def _held(distances: deque[float]) -> int:
    return sum(bool(distance <= 1) for distance in distances)


def _in_words(limit: str, distances: deque[float]) -> str:
    count, held = len(distances), _held(distances)
    if count == 1:
        return f"the last forecast of {limit} {'held' if held else 'missed'}"
    return f"the last {count} forecasts of {limit} held {held}"


def _chance(misses: int, count: int) -> float:
    """Of so many misses or more, if the bands are right."""
    return sum(math.comb(count, n) * MISS**n * (1 - MISS) ** (count - n) for n in range(misses, count + 1))
