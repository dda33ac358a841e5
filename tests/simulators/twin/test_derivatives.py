"""The compiler's derivatives, against differences of the model's own values."""

import numpy as np
import pytest
from scipy.linalg import expm

from profiles.loading import load_profile
from simulators.twin.model import Model
from tests.simulators.twin.building import model_of


@pytest.mark.parametrize("plant", ["reactor", "robot"])
def test_jacobians_match_differences_for_every_variable_and_input(plant):
    model = Model(load_profile(plant))
    point = np.append(model.mean, model.held(model.calm_inputs))
    point += 0.01 * (abs(point) + 0.01) * np.random.default_rng(0).uniform(size=len(point))
    nudges, count = np.diag(1e-7 * (abs(point) + 1e-3)), len(model.variables)

    def parted(points):
        return points[:count], dict(zip(model.inputs, points[count:], strict=True))

    def values(points):
        limits = model.shown(*parted(points))[: len(model.profile.envelope)]
        return np.vstack(
            [model.rates(*parted(points))[: len(model.states)], model.measure(*parted(points)), limits]
        )

    changes = (values(point[:, None] + nudges) - values(point[:, None] - nudges)) / 2
    exact = (
        np.concatenate(model.jacobians(*parted(np.column_stack([0.5 * point, point]))), axis=1)[1] @ nudges
    )
    rounding = 1e-5 * abs(changes).max(axis=1, keepdims=True) + 1e-14 * abs(values(point[:, None]))
    assert (abs(exact - changes) <= rounding).all()


def test_an_overflow_in_one_term_leaves_the_others_derivatives():
    model = model_of({"x": (1, "1 / (1 + exp(1000 * x)) - 3 * x + 2 * u")}, inputs=["u"])
    assert model.jacobians(model.start({"u": 0}), {"u": 0}).rates[0, 0] == pytest.approx([-3, 2])


def test_the_jacobian_carries_a_change_through_a_delay_as_the_solver_does():
    model = model_of({"x": (0, "(u - x) / 20"), "y": (0, "(delay(x, 30) - y) / 10")}, inputs=["u"])
    rest = model.start({"u": 0})
    rates = model.jacobians(rest, {"u": 0}).rates[0]
    for seconds in (20, 45, 90):
        by_input = expm(seconds * np.vstack([rates, 0 * rates[0]]))[:-1, -1]
        assert by_input == pytest.approx(model.advance(rest, {"u": 1}, seconds)[:, 0], abs=0.03)


def test_a_reading_through_a_delay_depends_on_its_time():
    model = model_of(
        {"x": (0, "2")},
        model={"time_unit": "min", "parameters": {"dead": 3}},
        instruments={"X": {"range": [0, 100], "measures": "delay(x, dead)"}},
    )
    batch = model.advance(model.with_history(model.start({})), {}, 600)
    assert model.jacobians(batch, {}).measures[0, 0] == pytest.approx([0] * 8 + [1, -2])
