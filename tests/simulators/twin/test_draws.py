import numpy as np
import pytest

from simulators.twin.draws import draw, standard_draws
from simulators.twin.estimate import Estimate
from tests.simulators.twin.estimator.rig import model_of, tank_with


@pytest.mark.parametrize("directions", [1, 2, 4, 8, 12, 100])
def test_members_reach_about_three_standard_deviations_whichever_way_a_limit_lies(directions):
    ways = np.random.default_rng(1).standard_normal((2000, directions))
    ways[:, 12:] *= 0.1
    reach = (ways / np.linalg.norm(ways, axis=1, keepdims=True) @ standard_draws(0, 256, directions)).max(
        axis=1
    )
    assert np.quantile(reach, 0.05) > (2.9 if directions <= 4 else 2.55) and np.median(reach) < 3.9


@pytest.mark.parametrize("members", [1, 2, 3, 16, 256])
@pytest.mark.parametrize("directions", [0, 1, 30])
def test_any_number_of_members_is_centred_on_the_mean(members, directions):
    draws = standard_draws(0, members, directions)
    assert draws.shape == (directions, members)
    assert np.allclose(np.median(draws, axis=1), 0) and np.allclose(draws.sum(axis=1), 0)


def test_draws_keep_their_bounds_and_change_only_with_the_seed():
    def members(*changes):
        model = model_of(tank_with(("sd = 15,", "sd = 15, min = 30,"), *changes))
        return draw(model, Estimate.gaussian(model.mean, np.diag(model.sd)))[model.variables.index("feed")]

    assert members().min() == 30
    assert np.array_equal(members(), members())
    assert not np.array_equal(members(), members(("members = 256", "members = 256\nseed = 1")))
