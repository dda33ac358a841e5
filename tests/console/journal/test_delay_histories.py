"""A history that was cut down for a snapshot still delivers what was in transit."""

import numpy as np
import pytest

from console.records.delay_histories import rounded_history
from tests.simulators.twin.building import model_of


@pytest.fixture(scope="module")
def pipe():
    states = {"lagged": (0.3, "(u - lagged) / 5"), "total": (0, "delay(lagged, transit) - 0.3")}
    return model_of(states, inputs=["u"], model={"parameters": {"transit": 40}})


def course(pipe, batch, transit_s):
    batch, totals = batch.copy(), []
    batch[pipe.variables.index("transit")], batch[1] = transit_s, 0
    for _ in range(12):
        batch = pipe.advance(batch, {"u": 0.3}, transit_s / 10)
        totals.append(batch[1, 0])
    return np.array(totals)


@pytest.mark.parametrize(("transit_s", "within"), [(40, 1e-3), (75, 1e-3), (160, 0.03)])
@pytest.mark.parametrize("seed", range(3))
def test_it_arrives_at_the_same_time_and_in_the_same_amount(pipe, seed, transit_s, within):
    batch, rows = pipe.with_history(pipe.start({"u": 0.3})), len(pipe.variables)
    for level in np.random.default_rng(seed).uniform(0.3, 1.3, 30):
        batch = pipe.advance(batch, {"u": level}, 20.0)
    cut = batch.copy()
    cut[rows:, 0] = rounded_history(batch[rows:, 0])
    exact = course(pipe, batch, transit_s)
    assert course(pipe, cut, transit_s) == pytest.approx(exact, abs=within * exact.max())
    assert 0 < np.count_nonzero(cut[rows:]) < np.count_nonzero(batch[rows:])


def test_a_plant_at_rest_keeps_its_history_as_it_is(pipe):
    batch = pipe.with_history(pipe.start({"u": 0.3}))
    for history in (batch, pipe.advance(batch, {"u": 0.3}, 100.0)):
        history = history[len(pipe.variables) :, 0]
        assert rounded_history(history)[1:12] == pytest.approx(history[1:12])
