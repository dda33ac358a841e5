import numpy as np

from simulators.twin.draws import draw
from simulators.twin.estimate import Component, Estimate
from simulators.twin.model import Model
from tests.console.gate.cases import tank_with


def feeds(changes=(), shifts=((1.0, 0.0),)):
    model = Model(tank_with({"model.disturbances.feed.min": 30, **dict(changes)}))
    components = tuple(Component(weight, model.mean + by, np.diag(model.sd)) for weight, by in shifts)
    return draw(model, Estimate(components))[model.variables.index("feed")]


def test_draws_keep_their_bounds_and_change_only_with_the_seed():
    assert feeds().min() == 30
    assert np.array_equal(feeds(), feeds())
    assert not np.array_equal(feeds(), feeds({"consequence.seed": 1}))


def test_each_explanation_gets_its_share_of_the_members():
    assert (feeds(shifts=((0.75, 0.0), (0.25, 1000.0))) > 500).mean() == 0.25
