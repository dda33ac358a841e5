"""A running plant on the campaign's integrator, which shares no code with the twin or the simulated plant."""

import copy
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from console.engineering.campaign.truth.envelope import Envelope
from simulators.plant.signals import Signal

FAILURES = ("stale", "bad", "frozen")


class Change(NamedTuple):
    """At this time a disturbance, or a tag that someone else sets, goes to a value."""

    at_s: float
    name: str
    value: float
    over_s: float = 0.0


class Failure(NamedTuple):
    instrument: str
    kind: str
    from_s: float
    until_s: float


class Process:
    """Copies of one plant under one upset. Its parameters, valve speeds and drift are drawn from the seed."""

    def __init__(self, truth, changes, seed, scan_s):
        self.truth, self.scan_s, self._seed = truth, scan_s, seed
        random, model = np.random.default_rng([seed, 0]), truth.profile.model
        is_parameter = np.array([[name in model.parameters] for name in model.quantities])
        plants = truth.start(is_parameter * random.standard_normal(is_parameter.shape))
        plants.batch.slowness[:] = random.uniform(0, 1, plants.batch.slowness.shape)
        settled = truth.run(plants, np.array([0, 2 * truth.horizon_s]), read=True)
        self.plants, self.readings = settled.end, settled.readings[-1]
        self._envelope = Envelope(truth, self.plants)
        self._changes, self.scans = sorted(changes), 0
        self._outside_s, self.is_held = np.zeros((len(self._envelope.sides), 1)), np.ones(1, bool)
        trips = truth.profile.simulation.trips.values()
        self._is_final = [trip.resets_when is None for trip in trips]

    @property
    def now_s(self):
        return self.scans * self.scan_s

    def copies(self, count):
        copied = copy.copy(self)
        copied.plants = self.plants.take([0] * count)
        return copied

    def write(self, name, values):
        """One value for each copy, NaN where it is left alone."""
        rows = self.truth.program.tag_rows[name]
        for value in np.unique(values[~np.isnan(values)]):
            written, changed = self.truth.write(self.plants, {name: value}).batch, self.plants.copy()
            for own, new in zip(changed.batch[2:6], written[2:6], strict=True):
                own[rows, values == value] = new[rows, values == value]
            self.plants = changed

    def scan(self):
        """Held: no trip that cannot be reset, and no limit broken for over its `recover_within` in all."""
        truth, envelope = self.truth, self._envelope
        while self._changes and self._changes[0].at_s <= self.now_s:
            (_, name, value, over_s), *self._changes = self._changes
            row = (truth.program.constant_rows | truth.program.tag_rows)[name]
            self.plants = self.plants.sent(row, value, over_s)
        drift = np.random.default_rng([self._seed, 1, self.scans]).standard_normal((1, truth.walks, 1))
        course = truth.run(self.plants, np.array([0, self.scan_s]), drift, read=True)
        self.plants, self.readings, self.scans = course.end, course.readings[-1], self.scans + 1
        self._outside_s = self._outside_s + self.scan_s * (envelope.excess(course)[-1] > 0)
        is_lost = (self._outside_s > envelope.recover_s).any(axis=0) | course.trips[-1, self._is_final].any(0)
        self.is_held = self.is_held & ~is_lost


class TruePlant:
    """The `Equipment` that a station reads and writes: one process, through noisy and failing instruments."""

    link_is_up = True

    def __init__(self, process, failures, seed):
        self.process, self.profile, self._failures = process, process.truth.profile, failures
        self._random, instruments = np.random.default_rng([seed, 2]), self.profile.instruments
        self._bias = {name: each.bias * self._random.normal() for name, each in instruments.items()}
        late_s = max(each.sampled_at.ago if each.sampled_at else 0.0 for each in instruments.values())
        self._earlier = deque(maxlen=math.ceil(late_s / process.scan_s) + 1)
        self._shown = {}
        self._show()

    @property
    def now_s(self):
        return self.process.now_s

    @property
    def heartbeat(self):
        return self.process.scans

    def true(self):
        return dict(zip(self.profile.tags, self.process.readings[:, 0].tolist(), strict=True))

    def advance(self, seconds):
        for _ in range(round(seconds / self.process.scan_s)):
            self.process.scan()
            self._show()

    def signals(self):
        process = self.process
        demands = {name: process.truth.demand(process.plants, name) for name in self.profile.actuators}
        return self._shown | {name: Signal(value, self.now_s) for name, value in demands.items()}

    def positions(self):
        actuators, true = self.profile.actuators, self.true()
        by_node = {each.node: name for name, each in self.profile.instruments.items()}
        return {
            name: self._shown[by_node[node]] if node in by_node else Signal(true[name], self.now_s)
            for name, actuator in actuators.items()
            if (node := actuator.readback.node)
        }

    def command(self, values):
        self.process.plants = self.process.truth.write(self.process.plants, values)
        return True

    def _show(self):
        self._earlier.append(self.true())
        failed = {f.instrument: f.kind for f in self._failures if f.from_s <= self.now_s < f.until_s}
        for name, instrument in self.profile.instruments.items():
            last = self._shown.get(name)
            if failed.get(name) == "frozen":
                self._shown[name] = last._replace(stamp_s=self.now_s)
            elif name in failed:
                self._shown[name] = last._replace(status=failed[name])
            elif last is None or self.now_s - last.stamp_s >= (instrument.period or 0.0):
                self._shown[name] = self._measured(name, instrument)

    def _measured(self, name, instrument):
        late = round(instrument.sampled_at.ago / self.process.scan_s) if instrument.sampled_at else 0
        value = self._earlier[max(-1 - late, -len(self._earlier))][name]
        value += self._bias[name] + instrument.noise_sd * self._random.normal()
        is_timed = late or instrument.timed_within
        sampled_s = self.now_s - late * self.process.scan_s if is_timed else None
        return Signal(float(np.clip(value, *instrument.bounds)), self.now_s, "good", sampled_s)
