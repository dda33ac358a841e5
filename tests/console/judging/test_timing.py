"""A fast plant on a link, where it matters when each reading was true and when each input changed."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from console.engineering.direct_adapter import DirectAdapter
from console.judging.snapshot_builder import SnapshotBuilder
from profiles.loading import load_profile
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model

TICK_S = 0.05  # five to a scan


@cache
def robot():
    return Model(load_profile("robot"))


class Link:
    """The arm is moved from elsewhere. Instruments are heard at one tick of a scan, and goals at another."""

    def __init__(self, seed, *, instruments_at, goals_at, dated=True, live=True):
        self.plant = SimulatedPlant(robot(), seed=seed)
        self.builder = SnapshotBuilder(robot().profile, robot(), live=live)
        self._adapter, self._ticks, self._dated = DirectAdapter(self.plant), 0, dated
        self._turns = {False: instruments_at, True: goals_at}
        self._waiting = []
        self.builder.feed(self._adapter.scan())
        self.run(2)

    def move(self, base, shoulder=-70, elbow=80):
        self.plant.command({"Base": base, "Shoulder": shoulder, "Elbow": elbow})
        return self

    def run(self, seconds):
        for _ in range(round(seconds / TICK_S)):
            self.plant.advance(TICK_S)
            self._ticks += 1
            scan, actuators = self._adapter.scan(), self.plant.profile.actuators
            self._waiting += scan.samples if self._ticks % 5 == 0 else []
            due = [s for s in self._waiting if self._turns[s.tag in actuators] == self._ticks % 5]
            self._waiting = [s for s in self._waiting if s not in due]
            heard = [s._replace(at_s=scan.at_s, sampled_s=s.sampled_s if self._dated else None) for s in due]
            if heard:
                self.builder.feed(replace(scan, samples=heard))
        return self

    @property
    def estimate(self):
        return self.builder.snapshot(self.plant.now_s).estimate

    def base_angle(self):
        """The estimate's error and its standard deviation."""
        row, estimate = robot().variables.index("q1"), self.estimate
        return abs(estimate.mean[row] - self.plant.values[row, 0]), np.linalg.norm(estimate.spread[row])


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize(("instruments_at", "goals_at"), [(0, 0), (0, 3), (1, 4), (2, 2)])
def test_moves_made_elsewhere_are_followed_in_whichever_order_they_are_heard(instruments_at, goals_at, dated):
    link = Link(goals_at, instruments_at=instruments_at, goals_at=goals_at, dated=dated)
    random = np.random.default_rng(instruments_at)
    for base in (-100, 40, -90, 50):
        link.run(TICK_S * random.integers(5)).move(base, random.uniform(-80, -50), random.uniform(50, 90))
        link.run(0.75)
        for _ in range(4):
            error, sd = link.run(0.25).base_angle()
            assert error < 3.2 * sd < 20
            assert link.estimate.untrusted is None


@pytest.mark.parametrize(("dated", "live"), [(True, True), (False, False)])
def test_timed_readings_place_a_moving_arm_within_a_degree(dated, live):
    error, sd = Link(0, instruments_at=0, goals_at=0, dated=dated, live=live).move(-150).run(1).base_angle()
    assert error < 2 * sd < 1


def test_a_timed_instrument_gets_no_credit_on_a_link_that_cannot_date_it():
    _, sd = Link(0, instruments_at=0, goals_at=0, dated=False).move(-150).run(1).base_angle()
    assert sd > 2
