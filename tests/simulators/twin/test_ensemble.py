import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

import numpy as np
import pytest

from profiles.loading import load_profile
from simulators.twin.ensemble import Ensemble
from simulators.twin.model import Model
from simulators.twin.rollout import Change, Side
from tests.conftest import DATA
from tests.simulators.twin.building import model_of, roll

RAMP = {"x": (0, "u")}
POSITION = {"XI": {"range": [0, 100], "measures": "x"}, "Door": {"type": "boolean"}}


def ramp(**limit):
    return model_of(RAMP, inputs=["u"], limits={"it": limit}, instruments=POSITION)


def margins(rollout, side=0):
    return [field[side].item() for field in astuple(rollout)[:7]]


def test_margins_follow_a_plan_of_timed_changes():
    model = ramp(of="x", min=-50, max=10)
    rollout = roll(model, (5, {"u": 1}), (25, {"u": -0.5}), u=0)
    assert model.sides == (Side("it", "min", -50), Side("it", "max", 10))
    assert margins(rollout, 0) == pytest.approx([-50, -32.5, 100, math.inf, 0, -32.5, 0.5])
    assert margins(rollout, 1) == pytest.approx([-10, 10, 25, 15, 45, -27.5, -0.5])


def test_the_first_leaving_and_the_last_return_are_reported():
    model = model_of({"x": (0, "v"), "v": (1, "-x")}, horizon="10s", limits={"it": {"of": "x", "max": 0.5}})
    rollout = roll(model)
    assert rollout.left_s.item() == pytest.approx(math.pi / 6, abs=1e-4)
    assert rollout.back_s.item() == pytest.approx(2 * math.pi + 5 * math.pi / 6, abs=1e-4)


def test_a_greater_peak_is_found_while_outside_throughout():
    model = model_of(
        {"x": (0, "v"), "v": (1, "0.2 * v - 1.01 * x")}, horizon="10s", limits={"it": {"of": "x", "max": -9}}
    )
    rollout, at_s = roll(model), 3 * math.pi - math.atan(10)
    assert rollout.peak.item() == pytest.approx(9 + math.exp(0.1 * at_s) * math.sin(at_s), abs=1e-5)
    assert margins(rollout)[2:5] == pytest.approx([at_s, 0, math.inf], abs=1e-3)


def test_a_limit_on_an_input_jumps_with_it_and_starts_before_it():
    model = ramp(of="u", max=5)
    assert margins(roll(model, (0, {"u": 1}), u=7)) == [2, 2, 0, 0, 0, -4, 0]
    assert margins(roll(model, (10, {"u": 6}), (11, {"u": 0}), u=0)) == [-5, 1, 10, 10, 11, -5, 0]


def test_resting_on_the_bound_is_inside():
    assert roll(ramp(of="clip(x, 0, 10)", max=10), u=1).left_s.item() == math.inf


def test_each_limit_is_followed_to_its_own_horizon():
    limits = {name: {"of": "x", "max": 50, "horizon": name} for name in ("10s", "100s", "1h")}
    targets = {"level": {"of": "x", "value": 30, "tolerance": 2}}
    rollout = roll(model_of(RAMP, inputs=["u"], limits=limits, targets=targets), (7200, {"u": 9}), u=1)
    assert rollout.peak[:, 0] == pytest.approx([-40, 50, 3550])
    assert rollout.end[:, 0] == pytest.approx([-40, 50, 3550])
    assert rollout.miss.item() == pytest.approx((30**2 + 70**2) / 2 / 100 / 2, rel=2e-3)


@pytest.mark.parametrize(
    "limit",
    [
        {"of": "abs(x - 61.37)", "min": 0.01},
        {"of": "sqrt((x - 61.37)**2 + 0.006**2)", "min": math.hypot(0.01, 0.006)},
        {"of": "min(abs(x - 61.37), 0.02)", "min": 0.01},
        {"of": "max(0, 0.02 - abs(x - 61.37))", "max": 0.01},
        {"of": "1 if 61.36 < x < 61.38 else 0", "max": 0.5},
        {"of": "exp(-((x - 61.37) / 0.01)**2)", "max": math.exp(-1)},
        {"of": "1 / (1 + ((x - 61.37) / 0.01)**2)", "max": 0.5},
        {"of": "x", "max": 1, "applies_when": "XI > 61.36 and XI < 61.38"},
    ],
    ids=str,
)
def test_a_narrow_excursion_on_a_straight_path_is_not_stepped_over(limit):
    rollout = roll(ramp(**limit), u=1)
    assert (rollout.left_s.item(), rollout.back_s.item()) == pytest.approx((61.36, 61.38), abs=2e-4)


def test_a_narrow_spike_is_found_while_already_outside():
    assert roll(ramp(of="2 + 5 * exp(-((x - 61.37) / 0.01)**2)", max=1), u=1).peak.item() == pytest.approx(
        6, abs=1e-3
    )


def test_a_near_miss_is_measured_and_passes():
    rollout = roll(ramp(of="sqrt((x - 61.37)**2 + 0.011**2)", min=0.01), u=1)
    assert rollout.peak.item() == pytest.approx(-0.001, abs=1e-5)


def test_a_limit_counts_only_while_its_rule_holds_unless_it_is_forced():
    model = ramp(of="x", max=10, applies_when="XI < 30 and U > 0")
    assert model.follows == {"it"}
    assert margins(roll(model, u=1))[:6] == pytest.approx([-10, 20, 30, 10, 30, -math.inf], abs=1e-3)
    assert margins(roll(model, u=0))[:5] == [-math.inf, -math.inf, 0, math.inf, 0]
    assert roll(model, always=frozenset({"it"}), u=1).peak.item() == pytest.approx(90)


@pytest.mark.parametrize("rule", ["Door", "sqrt(XI - 500) > 1", "1 / (U - 1) < 0"])
def test_a_limit_whose_rule_the_model_cannot_work_out_counts_throughout(rule):
    assert roll(ramp(of="x", max=10, applies_when=rule), u=1).peak.item() == pytest.approx(90)


@pytest.mark.parametrize(
    "of", ["min(sqrt(50 - x), 1)", "clip(log(50 - x), 0, 1)", "sqrt(50 - x) > 99", "sqrt(x - 1)"]
)
def test_a_limit_that_turns_nan_fails_the_member(of):
    assert roll(ramp(of=of, max=1000), u=1).failed.item()


def test_a_target_that_cannot_be_worked_out_ranks_last_and_fails_nothing():
    targets = {"ratio": {"of": "x / u", "value": 1, "tolerance": 1}}
    rollout = roll(model_of(RAMP, inputs=["u"], targets=targets), u=0)
    assert not rollout.failed.item()
    assert rollout.miss.item() == pytest.approx(1e6)


def test_a_profile_with_no_model_at_all_rolls_out():
    model = model_of()
    ensemble = Ensemble(model, np.empty((0, 5)), {})
    assert ensemble.baseline.peak.shape == ensemble.baseline.miss.shape == (0, 5)
    assert ensemble.baseline.failed.tolist() == [False] * 5
    assert ensemble.trace(()).points.shape == (0, 2, 61, 5)
    assert model.advance(np.empty((0, 5)), {}, 1).shape == (0, 5)


def test_a_model_with_no_states_still_has_limits():
    model = model_of(inputs=["u"], limits={"it": {"of": "2 * u", "max": 5}})
    assert roll(model, (3, {"u": 4}), u=0).left_s.item() == 3


@pytest.fixture(scope="module")
def crowd():
    """Members that ignite at different times or not at all, and one that fails."""
    model = Model(load_profile(DATA / "textbook_reactor.toml"))
    noise = np.random.default_rng(0).normal(size=(len(model.variables), 70))
    members = model.mean[:, None] + 5 * model.sd[:, None] * noise
    members[0, 20] = math.nan
    return model, members, [(Change(at_s, {"Tc": 303.5}),) for at_s in (0, 30, 200)]


def same(first, second, members=slice(None)):
    sound = ~first.failed[members]
    assert (second.failed == ~sound).all()
    pairs = zip(astuple(first), astuple(second), strict=True)
    return all(np.array_equal(a[..., members][..., sound], b[..., sound]) for a, b in pairs)


def test_a_result_depends_on_neither_threads_nor_company(crowd):
    model, members, plans = crowd
    together = Ensemble(model, members, {"Tc": 300}, threads=3).roll(plans)[1]
    assert np.flatnonzero(together.failed).tolist() == [20]
    for chosen in (np.arange(70)[::-1], [33]):
        assert same(
            together, Ensemble(model, members[:, chosen], {"Tc": 300}, threads=1).roll(plans[1:2])[0], chosen
        )


def test_many_threads_may_roll_one_ensemble_at_once(crowd):
    model, members, plans = crowd
    ensemble = Ensemble(model, members, {"Tc": 300})
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda plan: ensemble.roll([plan])[0], plans * 4))
    assert all(map(same, ensemble.roll(plans) * 4, found))


def test_a_change_that_changes_nothing_is_exactly_no_action(crowd):
    ensemble = Ensemble(*crowd[:2], {"Tc": 300})
    assert same(ensemble.baseline, ensemble.roll([(Change(77, {"Tc": 300}),)])[0])


def test_a_trace_gives_limits_targets_instruments_and_points_on_an_even_grid():
    model = model_of(
        RAMP,
        inputs=["u"],
        limits={"it": {"of": "2 * x", "max": 1}},
        targets={"speed": {"of": "u", "value": 0, "tolerance": 1}},
        instruments=POSITION,
        drawing={"x": [0, 1], "y": [0, 1], "path": ["x", "-x"]},
    )
    traces = Ensemble(model, np.array([[0.0, 1.0]]), {"u": 0}).trace(
        (Change(0, {"u": 1}), Change(60, {"u": -1})), 5
    )
    assert traces.times_s.tolist() == [0, 25, 50, 75, 100]
    assert traces.instruments["XI"][:, 1] == pytest.approx([1, 26, 51, 46, 21])
    assert traces.limits["it"][:, 0] == pytest.approx([0, 50, 100, 90, 40])
    assert traces.targets["speed"][:, 0].tolist() == [0, 1, 1, -1, -1]
    assert traces.points[0, :, 2, 0] == pytest.approx([50, -50])
