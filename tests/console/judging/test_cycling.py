"""A watched input that has been going to and fro is not taken to stay where it is."""

import math

import numpy as np
import pytest

from tests.console.judging.small import KILN, bench_of, move, outcomes

SUNLIT = {
    "instruments.SUN": {"range": [-10, 40], "drives": "sun", "noise": 0.05},
    "model.states.T.rate": "(room + power + sun - T) / 100",
}


@pytest.mark.parametrize(
    ("sun_at", "spikes", "passes"),
    [
        pytest.param(lambda s: 15.0 * (s % 200 < 80), (), False, id="it goes on and off"),
        pytest.param(lambda s: 7 - 7 * math.cos((s - 590) / 40), (), False, id="at a smooth trough"),
        pytest.param(lambda s: 15.0 * (100 <= s < 180), (), True, id="it came once"),
        pytest.param(lambda s: 0.0, range(50, 590, 100), True, id="its meter spikes"),
    ],
)
def test_a_load_that_keeps_cycling_will_come_back(sun_at, spikes, passes):
    bench, temperature = bench_of(KILN, SUNLIT), 60.0
    for second, noise in enumerate(np.random.default_rng(0).normal(0, 0.05, 590).tolist()):
        read = sun_at(second) + noise + 15 * (second in spikes)
        bench.hold({"TI": temperature, "HC": 40, "SUN": read}, 1)
        temperature += (60 + sun_at(second) - temperature) * (1 - math.exp(-1 / 100))
    near_the_limit, safe = outcomes(bench, move(HC=57), move(HC=35))
    assert near_the_limit in (["eligible"] if passes else ["ENVELOPE_AT_RISK", "ENVELOPE_BREACHED"])
    assert safe == "eligible"
