"""Scores a forecast once its horizon has passed, given the moves that really followed."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from functools import cache
from operator import itemgetter
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from console.judging.prediction import Prediction
from console.records.snapshot import Snapshot
from plant_adapters.interface import Scan
from plant_adapters.readings import Reading
from profiles.dependencies import readers
from profiles.expressions import Expression
from profiles.rules import evaluate
from profiles.schema.profile import Profile
from simulators.twin.draws import Plants
from simulators.twin.model import Model
from simulators.twin.rollout import Change, Floats

BAND = (0.05, 0.5, 0.95)
MOST_POINTS = 240
_JUST_BEFORE = 1e-6  # of the horizon: a reading shows a move that is recorded with it

Log = list[tuple[float, float]]  # times and values, oldest first


class Hindcast(NamedTuple):
    """One limit's later readings, and the 90 % band that was forecast for each, noise included."""

    at_s: float
    leads_s: Floats
    actual: Floats
    low: Floats
    median: Floats
    high: Floats

    @property
    def held(self) -> np.typing.NDArray[np.bool_]:
        return (self.low <= self.actual) & (self.actual <= self.high)


class Outcomes:
    """What the actuators did, and what each limited quantity read. A limit that nothing reads is left out."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        found = {name: readers(profile, limit.of) for name, limit in profile.envelope.items()}
        self.readers = {name: pair for name, pair in found.items() if pair}
        self.readings: dict[str, Log] = {name: [] for name in self.readers}
        self.moves: dict[str, Log] = {name: [] for name, tag in profile.actuators.items() if tag.drives}

    def feed(self, scan: Scan, read: Callable[[str], Reading]) -> None:
        for name, log in self.moves.items():
            if (value := read(name).trusted) is not None and (not log or log[-1][1] != value):
                log.append((scan.at_s, value))
        new = {s.tag: s for s in scan.samples if s.is_new and s.tag in self._profile.instruments}
        for limit, (term, tags) in self.readers.items():
            if samples := [new[tag] for tag in tags.values() if tag in new]:
                value = evaluate(term, {name: read(tag).trusted for name, tag in tags.items()})
                late = self._profile.instruments[samples[0].tag].sampled_at
                at_s = samples[0].sampled_s or samples[0].at_s - (late.ago if late else 0.0)
                if value is not None and not (self.readings[limit] and at_s <= self.readings[limit][-1][0]):
                    self.readings[limit].append((at_s, value))

    def forget(self, before_s: float) -> None:
        for log in (*self.readings.values(), *self.moves.values()):
            del log[: max(bisect_left(log, before_s, key=itemgetter(0)) - 1, 0)]

    def after(self, limit: str, at_s: float) -> Floats:
        """[lead or value, reading], over the limit's horizon."""
        later = _between(
            self.readings[limit], at_s, at_s + self._profile.horizon_s(limit) * (1 + _JUST_BEFORE)
        )
        return np.asarray(np.reshape(later, (-1, 2)).T - np.array([[at_s], [0.0]]))


def hindcasts(model: Model, snapshot: Snapshot, outcomes: Outcomes) -> dict[str, Hindcast]:
    """By limit. The snapshot must have an estimate, which alone says where the plant was."""
    profile, at_s = model.profile, snapshot.at_s
    later = {limit: rows for limit in outcomes.readers if (rows := outcomes.after(limit, at_s)).size}
    if not later or snapshot.estimate is None:
        return {}
    length_s = max(float(leads_s[-1]) for leads_s, _ in later.values())
    interval_s = min(float(np.median(np.diff(leads_s, prepend=0.0))) for leads_s, _ in later.values())
    plan = sorted(
        (
            Change(moved_s - at_s - _JUST_BEFORE * length_s, {profile.actuators[name].drives or "": value})
            for name, log in outcomes.moves.items()
            for moved_s, value in _between(log, at_s, at_s + length_s)
        ),
        key=itemgetter(0),
    )
    inputs = Prediction(profile, model, snapshot).inputs
    plants = Plants(model, snapshot.estimate, inputs, inflation=snapshot.widening)
    traces = plants.plain.trace(tuple(plan), min(round(length_s / interval_s), MOST_POINTS) + 1, length_s)
    found = {}
    for limit, (leads_s, actual) in later.items():
        term, tags = outcomes.readers[limit]
        # While an instrument is in doubt, the limit's quantity may be off from what it will read.
        tag = next(iter(tags.values()))
        is_read = term != profile.envelope[limit].of or (
            tag in traces.instruments and profile.instruments[tag].measures == term
        )
        members = traces.instruments[tag] if is_read else traces.limits[limit]
        noise_sd = snapshot.widening * _noise_sd(profile, snapshot, term, tags)
        noisy = members + noise_sd * _normal_scores(members.shape[1])
        # An instrument reads no further than its range, wherever the quantity goes.
        ends = profile.tags[tags[term.text]].bounds if term.text in tags else (-np.inf, np.inf)
        if np.isfinite(noisy).all():
            low, _, high = np.quantile(noisy, BAND, axis=1)
            lines = (
                np.interp(leads_s, traces.times_s, line) for line in (low, np.median(members, axis=1), high)
            )
            found[limit] = Hindcast(at_s, leads_s, actual, *(line.clip(*ends) for line in lines))
    return found


def _between(log: Log, after_s: float, until_s: float) -> Log:
    first, end = (bisect_right(log, at_s, key=itemgetter(0)) for at_s in (after_s, until_s))
    return log[first:end]


def _noise_sd(profile: Profile, snapshot: Snapshot, term: Expression, tags: Mapping[str, str]) -> float:
    now = {name: snapshot.readings[tag].value or profile.tags[tag].start for name, tag in tags.items()}
    noises = {
        name: profile.instruments[tag].noise_sd for name, tag in tags.items() if tag in profile.instruments
    }
    shifted = [evaluate(term, {**now, name: now[name] + noise}) or 0.0 for name, noise in noises.items()]
    return float(np.linalg.norm(np.subtract(shifted, evaluate(term, now) or 0.0)))


@cache
def _normal_scores(count: int) -> Floats:
    scores = [NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)]
    return np.random.default_rng(0).permutation(scores)
