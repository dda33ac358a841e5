"""A loop acts on the only gauge of a limited quantity, and that gauge jumps."""

import pytest

from plant_adapters.interface import Sample, Scan
from profiles.documents import Document
from profiles.loading import parse_profile
from tests.console.judging.plants import Bench, codes

PROFILE = """
format = 1
name = "loop"
version = "1"
[instruments.LI]
description = "Level"
unit = "%"
range = [0, 100]
measures = "50 * h"
noise = 0.1
[instruments.ZI]
range = [-5, 105]
measures = "valve"
noise = 0.3
[actuators.SP]
range = [0, 100]
drives = "setpoint"
initial = 50
[model.disturbances]
load = { value = 0, sd = 10, drift = 0.01 }
[model.equations]
output = "integral + 3 * (setpoint - 50 * h)"
[model.states]
h = { value = 1, sd = 0.4, rate = "((valve - load) / 50 - h) / 100" }
valve = { value = 50, sd = 30, rate = "(output - valve) / 4" }
integral = { value = 50, sd = 25, rate = "(output - integral) / 100" }
[consequence]
horizon = "10min"
[envelope.height]
of = "h"
unit = "m"
min = 0.8
max = 1.3
[targets.level]
of = "h"
value = 1
tolerance = 0.1
responses = ["set_level"]
[actions.set_level]
actuators = ["SP"]
authority = "operator"
reversible = true
"""


class Loop(Bench):
    """The limits lie at 40 and 65 % of the gauge."""

    def __init__(self):
        super().__init__(parse_profile(Document("loop.toml", PROFILE)))
        self.level, self._valve, self._integral = 50.0, 50.0, 50.0
        self.run(120)

    def run(self, seconds, error=0.0):
        for _ in range(seconds):
            read = self.level + error
            output = self._integral + 3 * (50 - read)
            self.level += (self._valve - self.level) / 100
            self._valve += (output - self._valve) / 4
            self._integral += (output - self._integral) / 100
            self.hold({"LI": self.level + error, "ZI": self._valve, "SP": 50}, 1)
        return self

    def setting(self, value):
        move = {"action": "set_level", "set": {"SP": value}, "objective": "level", "evidence": []}
        return self.verdict({"decision": "act", "reason": "A trial."} | move)


@pytest.mark.parametrize(("error", "harmful", "safe"), [(-5, 62, 43), (-3, 62.5, 43), (5, 43, 62)])
def test_a_shift_that_the_loop_has_hidden_still_counts_against_the_limit_it_threatens(error, harmful, safe):
    loop = Loop()
    assert codes(loop.setting(harmful)) == []
    loop.run(400, error)
    assert not 40 <= harmful - error <= 65 and loop.level == pytest.approx(50 - error, abs=0.1)
    verdict = loop.setting(harmful)
    assert codes(verdict) == ["ENVELOPE_AT_RISK"]
    assert verdict.failed[0].message.startswith("If LI (Level) has read")
    assert codes(loop.setting(safe)) == codes(loop.setting(52)) == []


def test_the_doubt_ends_when_the_gauge_jumps_back():
    assert codes(Loop().run(400, -5).run(400).setting(62)) == []


def test_the_doubt_ends_when_a_person_has_checked_the_gauge_and_not_when_it_is_merely_silent():
    loop = Loop()
    loop.level -= 5
    assert codes(loop.run(400).setting(62)) == ["ENVELOPE_AT_RISK"]
    loop.builder.health.flag("LI", "Being checked.", loop.now_s)
    loop.run(30).builder.health.unflag("LI")
    assert codes(loop.run(30).setting(62)) == ["ENVELOPE_AT_RISK"]
    loop.builder.estimation.resolve("LI", loop.now_s)
    assert codes(loop.run(30).setting(62)) == []


def test_the_doubt_outlasts_a_silence_of_every_instrument():
    loop = Loop().run(400, -5)
    for _ in range(30):
        loop.now_s += 1
        loop.builder.feed(Scan(loop.now_s, [Sample("SP", 50, loop.now_s)]))
    assert codes(loop.run(30, -5).setting(62)) == ["ENVELOPE_AT_RISK"]


def test_a_single_spike_leaves_no_doubt():
    loop = Loop()
    loop.hold({"LI": 40, "ZI": 50, "SP": 50}, 1)
    assert codes(loop.run(10).setting(62)) == []
