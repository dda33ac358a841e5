"""Chances of functions whose true chance is known, or can be counted."""

from statistics import NormalDist

import numpy as np
import pytest

from simulators.twin.risk.importance import RareEvents, subset_chance
from simulators.twin.risk.normal import Margins, SampleBatch, standard_draws


def limit_state(function, signals=lambda z: z[:0]):
    return lambda z: Margins(function(z)[None], lambda _: signals(z))


def chance(margins, directions, seed=0):
    plain, wide = standard_draws(seed, 256, directions), 2.4 * standard_draws(seed, 64, directions, 1)
    batches = SampleBatch(plain, margins(plain).failure), SampleBatch(wide, margins(wide).failure, 2.4)
    return RareEvents(margins, *batches, seed).chance(0, 0.001)


def even(z):
    return z.sum(axis=0) / np.sqrt(len(z))


@pytest.mark.parametrize("directions", [1, 30, 700])
@pytest.mark.parametrize("truth", [0.3, 0.03, 1e-3, 1e-4])
def test_the_chance_does_not_depend_on_how_many_directions_share_it(directions, truth):
    radius = -NormalDist().inv_cdf(truth)
    assert 0.6 < chance(limit_state(lambda z: even(z) - radius), directions) / truth < 1.5


def test_the_few_directions_that_matter_are_found_among_thousands_at_little_cost():
    tried = []

    def margin(z):
        tried.append(z.shape[1])
        return even(z[3000:3040]) - 3.09

    assert 0.6 < chance(limit_state(margin), 5000) / 0.001 < 1.5
    assert sum(tried) < 1200


SHAPES = {
    "either way": lambda z: abs(even(z)),
    "a second way that is steep and hidden at the origin": lambda z: np.maximum(z[0] / 2, 3 * even(z) - 6),
    "a product": lambda z: (1 + 0.3 * z[0]) * (1 + 0.3 * even(z)),
    "a sum of exponentials": lambda z: np.exp(z / 2).sum(axis=0),
    "the worst of many": lambda z: z.max(axis=0),
}


@pytest.fixture(scope="module")
def crowd():
    return np.random.default_rng(7).standard_normal((30, 200_000))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("truth", [0.01, 0.001])
def test_curved_and_separate_ways_to_fail_are_found(crowd, shape, truth):
    bound = np.quantile(SHAPES[shape](crowd), 1 - truth)
    assert 0.5 < chance(limit_state(lambda z: SHAPES[shape](z) - bound), 30) / truth < 2


def test_a_cliff_with_no_slope_before_it_is_found():
    assert 0.5 < chance(limit_state(lambda z: np.where(even(z) > 3.09, 5.0, -1.0)), 30) / 0.001 < 2


def test_a_wandering_quantity_is_counted_at_every_time_that_it_may_cross(crowd):
    path = np.linalg.cholesky(np.exp(-abs(np.subtract.outer(range(30), range(30))) / 2))
    bound = np.quantile((path @ crowd).max(axis=0), 0.999)
    margins = limit_state(lambda z: (path @ z).max(axis=0) - bound, lambda z: path @ z)
    assert 0.6 < chance(margins, 30) / 0.001 < 1.5


def test_the_same_seed_gives_the_same_chance():
    margins = limit_state(lambda z: even(z) - 3)
    assert chance(margins, 5) == chance(margins, 5) != chance(margins, 5, seed=1)


def test_subset_simulation_gives_up_on_a_flat_margin_and_on_a_negligible_chance():
    assert subset_chance(limit_state(lambda z: 0 * z[0] - 1), 0, 3, 0, 1e-5) == 0
    assert subset_chance(limit_state(lambda z: even(z) - 50), 0, 3, 0, 1e-5) == 0


@pytest.mark.parametrize("count", [1, 2, 3, 256])
@pytest.mark.parametrize("directions", [0, 1, 30])
def test_any_number_of_draws_is_centred_on_the_origin(count, directions):
    draws = standard_draws(0, count, directions)
    assert draws.shape == (directions, count)
    assert np.allclose(np.median(draws, axis=1), 0) and np.allclose(draws.sum(axis=1), 0)
