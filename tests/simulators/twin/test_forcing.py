"""Trends, random walks, strokes and pulses in a roll-out, against closed forms and plain simulation."""

import math

import numpy as np
import pytest

from simulators.twin.ensemble import Ensemble
from simulators.twin.rollout import Change, Forcing
from tests.simulators.twin.building import model_of

CALM = {"valve": 20.0, "dose": 0.0, "outflow": 20.0}


@pytest.fixture(scope="module")
def tank():
    return model_of(
        {"level": (0, "valve + dose + leak - outflow")},
        limits={"high": {"of": "level", "max": 1000}, "leaking": {"of": "leak", "max": 3}},
        model={"disturbances": {"leak": {"value": 0, "min": -2, "max": 5, "drift": 0.1}}},
        actuators={
            "V": {"range": [0, 100], "drives": "valve", "readback": {"within": "50s"}},
            "D": {"type": "boolean", "momentary": True, "drives": "dose"},
        },
        instruments={"F": {"range": [0, 30], "drives": "outflow", "initial": 20}},
        simulation={"trips": {"full": {"when": "level > 500 and dose < 1", "set": {"valve": 0}}}},
    )


def run(model, count, plan=(), inputs=None, beyond_s=0.0, **forcing):
    members = np.repeat(model.start(CALM), count, axis=1)
    ensemble = Ensemble(model, members, CALM | (inputs or {}), forcing=Forcing(**forcing))
    return ensemble.roll([tuple(Change(*change) for change in plan)], beyond_s)[0]


def levels(rollout):
    return rollout.end[0] + 1000


def test_each_member_strokes_in_its_own_time(tank):
    moved = run(tank, 3, [(0, {"valve": 80})], strokes={"valve": np.array([0, 0.5, 1])})
    assert levels(moved) == pytest.approx(6000 - 30 * np.array([0, 25, 50]))


def test_a_stroke_turns_back_from_where_it_has_got_to(tank):
    assert levels(
        run(tank, 1, [(0, {"valve": 80}), (10, {"valve": 20})], strokes={"valve": 1})
    ) == pytest.approx(12 * 60 / 2)


def test_a_stroke_under_way_goes_on_with_no_action(tank):
    strokes = {"valve": np.array([0, 0.2, 1])}
    idle = run(tank, 3, inputs={"valve": 80}, strokes=strokes, under_way={"valve": (20, 10)})
    assert levels(idle) == pytest.approx([6000, 6000, 6000 - 48 * 40 / 2])


def test_a_running_pulse_ends_at_each_members_time_unless_it_is_sent_again(tank):
    running = {"inputs": {"dose": 1}, "pulses": {"dose": np.array([0, 12.5, 400])}}
    assert levels(run(tank, 3, **running)) == pytest.approx([0, 12.5, 100], abs=1e-9)
    assert levels(run(tank, 3, [(0, {"dose": 1}), (30, {"dose": 0})], **running)) == pytest.approx(30)


def test_a_trend_stops_at_the_declared_bound_or_the_tags_range(tank):
    assert levels(run(tank, 3, trends={"leak": np.array([0.01, 0.1, -0.1])})) == pytest.approx(
        [50, 375, -180]
    )
    assert levels(run(tank, 1, trends={"outflow": 1.0})) == pytest.approx(-950)


def test_running_on_finds_a_later_breach_and_a_trend_ends_when_told(tank):
    later = run(tank, 1, trends={"leak": 0.02}, until_s=100, beyond_s=900)
    assert later.left_s[0] == pytest.approx(550) and later.outside_s[0] == pytest.approx(450)
    undone = run(tank, 1, [(0, {"valve": 29}), (100, {"valve": 20})], beyond_s=900)
    assert undone.peak[0] == pytest.approx(-100)


def test_inputs_and_offsets_may_differ_by_member(tank):
    found = run(tank, 2, inputs={"outflow": np.array([19.0, 21])}, offsets={"high": np.array([950.0, 0])})
    assert found.end[0] == pytest.approx([50, -1100]) and found.left_s[0] == pytest.approx([50, np.inf])
    assert tank.advance(tank.start(CALM), CALM, 10, {"leak": 0.2})[:, 0] == pytest.approx([10, 2])


def test_a_trip_is_seen_and_not_acted_on(tank):
    filling = run(tank, 1, [(0, {"valve": 30})])
    assert (filling.trip_start.item(), filling.trip_s.item()) == pytest.approx((-500, 50), rel=1e-4)
    assert levels(filling) == pytest.approx(1000) and filling.trip_peak > 0


def test_a_walk_stays_within_its_bounds_however_far_out_it_is_drawn(tank):
    noise = 10 * np.random.default_rng(0).standard_normal((tank.noise_rows, 64))
    members = np.repeat(tank.start(CALM), 64, axis=1)
    leaks = Ensemble(tank, members, CALM, forcing=Forcing(noise)).trace(()).limits["leaking"]
    assert (leaks.min(), leaks.max()) == (-2, 5)


def test_running_on_keeps_the_path_up_to_the_horizon(tank):
    noise = np.random.default_rng(1).standard_normal((tank.noise_rows, 5))
    usual, longer = (run(tank, 5, noise=noise, until_s=100, beyond_s=beyond_s) for beyond_s in (0, 300))
    assert longer.course == pytest.approx(usual.course) and (usual.course[:, -1] == usual.end).all()


@pytest.mark.parametrize(("pull", "bound"), [(0, 22), (0.02, 13), (0.2, 5.4), (2, 2.1)])
def test_drift_crosses_a_limit_as_often_as_the_true_random_process(pull, bound):
    model = model_of(
        {"x": {"value": 0, "drift": 1, "rate": "-pull * x"}},
        limits={"high": {"of": "x", "max": bound}},
        model={"parameters": {"pull": pull}},
    )
    random, count, step_s = np.random.default_rng(2), 4000, 0.02
    x, crossed = np.zeros(count), np.zeros(count, bool)
    for _ in range(round(100 / step_s)):
        before, x = x, x * math.exp(-pull * step_s) + math.sqrt(step_s) * random.standard_normal(count)
        # A Brownian bridge between the two samples.
        crossed |= (bound - before) * (bound - x) < random.exponential(step_s / 2, count)
    noise = random.standard_normal((model.noise_rows, count))
    found = Ensemble(model, np.repeat(model.start({}), count, axis=1), {}, forcing=Forcing(noise)).baseline
    assert crossed.mean() > 0.01 and 0.6 < (found.peak > 0).mean() / crossed.mean() < 1.8
    assert found.end.std() == pytest.approx(x.std(), rel=0.12)


def test_the_variance_of_a_walk_and_of_its_integral_grows_as_it_should():
    model = model_of(
        {"x": (0, "d")},
        limits={"walk": {"of": "d", "max": 1}, "integral": {"of": "x", "max": 1}},
        model={"time_unit": "min", "disturbances": {"d": {"value": 0, "drift": 3}}},
        horizon="1h",
    )
    basis = np.eye(model.noise_rows)
    members = np.repeat(model.start({}), len(basis), axis=1)
    paths = Ensemble(model, members, {}, forcing=Forcing(basis)).trace((), points=5).limits
    minutes = np.linspace(0, 60, 5)
    assert (paths["walk"] ** 2).sum(axis=1) == pytest.approx(9 * minutes)
    assert (paths["integral"] ** 2).sum(axis=1) == pytest.approx(3 * minutes**3, rel=0.07)


@pytest.mark.parametrize(
    "rate",
    ["1 - 2 * delay(x > 0, 0.5)", "0.3 * x * (1 - x * x)", "0.3 * x"],
    ids=["cycling", "tipping over", "unstable"],
)
def test_a_slight_drift_gets_a_slight_allowance_however_sensitive_the_declared_plant_is(rate):
    model = model_of(
        {"x": {"value": 1e-3, "drift": 0.01, "rate": rate}}, limits={"high": {"of": "x", "max": 1}}
    )
    still, allowed = (
        Ensemble(model, np.zeros_like(model.start({})), {}, forcing=Forcing(noise)).baseline.peak
        for noise in (None, np.zeros((0, 1)))
    )
    assert 0 < allowed - still < 0.05
