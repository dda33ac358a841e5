from math import inf

import numpy as np
import pytest

from simulators.twin.draws import draw
from simulators.twin.estimator import Estimator
from tests.simulators.twin.building import model_of, roll

FREE = (-inf, inf)
PARAMETERS = {"a": {"value": 2, "sd": 1}, "b": {"value": -2, "sd": 1}, "c": {"value": 2, "min": -5}}


@pytest.mark.parametrize(
    ("rate", "bounded"),
    [
        ("-h / a", {"a": (0.002, inf)}),
        ("h / (3 * a * b * c * h)", {"a": (0.002, inf), "b": (-inf, -0.002)}),
        ("-sqrt(2 * a * h)", {"a": (0, inf), "h": (0, inf)}),
        ("-h ** 1.7", {"h": (0, inf)}),
        ("h / (1 + a) - sqrt(h + 1) - sqrt(h * h) - h ** a", {}),
        ("sqrt(-2 * b * h)", {}),
        ("-sqrt(h) if h > 0 else sqrt(-h)", {}),
    ],
)
def test_only_a_sign_that_a_rate_depends_on_is_kept(rate, bounded):
    model = model_of({"h": (1, rate)}, model={"parameters": PARAMETERS})
    found = dict(zip(model.variables, zip(model.low, model.high, strict=True), strict=True))
    assert found == {"h": FREE, "a": FREE, "b": FREE, "c": (-5, inf), **bounded}


def test_a_poorly_known_time_constant_is_never_drawn_negative():
    model = model_of({"x": (1, "-x / a")}, model={"parameters": PARAMETERS})
    estimator = Estimator(model)
    estimator.observe(0, {}, [])
    ends = model.advance(draw(model, estimator.estimate(0)), {}, 100)[0]
    assert np.abs(ends).max() < 1e-3


@pytest.mark.parametrize("outflow", ["sqrt(h)", "0.07 * sqrt(1962 * h)", "h ** 0.45"])
def test_a_tank_with_no_min_can_run_empty(outflow):
    model = model_of({"h": (1, f"u - {outflow}")}, inputs=["u"], limits={"level": {"of": "h", "max": 2}})
    run = roll(model, u=0)
    assert not run.failed.any()
    assert run.end.item() == pytest.approx(-2, abs=1e-4)


def test_a_state_that_is_driven_below_zero_under_a_root_still_fails():
    model = model_of({"h": (1, "-0.1 - sqrt(h)")}, limits={"level": {"of": "h", "max": 2}})
    assert roll(model).failed.all()
