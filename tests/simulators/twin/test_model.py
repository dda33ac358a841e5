import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from profiles.errors import InputError
from profiles.rules import evaluate
from simulators.twin.model import Model
from tests.simulators.twin.building import course, model_of, profile_of, roll

CALM = {"steam": 40.0, "quench": 0.0}


def test_variables_are_states_then_disturbances_then_parameters_in_seconds(tank):
    model = Model(tank)
    assert model.variables == ("T", "opening", "feed", "volume", "inlet", "valve_lag", "heating")
    assert model.instruments == ("TI101", "TI104", "FI102", "ZI103")
    assert model.drift_per_root_s[2] == pytest.approx(0.05 / math.sqrt(60))
    batch = model.start(CALM)
    assert model.measure(batch, CALM)[:, 0].tolist() == [60, 60, 50, 40]
    assert model.rates(batch, {**CALM, "steam": 52})[:, 0] == pytest.approx([0, 1, 0, 0, 0, 0, 0])
    assert model.evaluate(batch, {**CALM, "quench": 10})["cold_flow"] == 55
    assert model.goals(batch, CALM) == ({"tank_temperature": 60}, {"product_temperature": 60})


def test_a_batch_of_the_wrong_shape_never_reaches_the_kernel(tank):
    with pytest.raises(ValueError, match="7 variables"):
        Model(tank).advance(np.zeros((6, 4)), CALM, 1)


@pytest.mark.parametrize("seconds", [-1, math.nan, math.inf])
def test_time_runs_only_forward_and_not_for_ever(tank, seconds):
    model = Model(tank)
    with pytest.raises(ValueError, match="cannot advance"):
        model.advance(model.start(CALM), CALM, seconds)


def test_a_member_fails_alone_and_the_batch_given_is_untouched():
    model = model_of({"x": (1, "x * x")})
    batch = np.array([[0.1, 1.0, math.nan, -1.0]])
    assert model.advance(batch, {}, 2)[0] == pytest.approx([0.125, math.nan, math.nan, -1 / 3], nan_ok=True)
    assert batch[0, 0] == 0.1


def test_an_input_that_is_missing_fails_the_member(tank):
    model = Model(tank)
    assert np.isnan(model.advance(model.start(CALM), {"steam": 40}, 1)).all()


def generated(rng):
    """A coupled, damped system with time constants up to five decades apart."""
    names = [f"x{i}" for i in range(rng.integers(2, 9))]
    forms = ("sin({})", "tanh({} * {})", "clip({}, -0.3, 0.4)", "exp(-{}**2)", "{} / (1 + {}**2)", "abs({})")
    speeds = 10 ** rng.uniform(-1.5, rng.choice([0, 3.5]), len(names))
    states = {}
    for name, speed in zip(names, speeds, strict=True):
        terms = [
            f"{rng.uniform(-0.6, 0.6):.3f} * {rng.choice(forms).format(*rng.choice(names, 2))}" for _ in "ab"
        ]
        states[name] = (
            rng.uniform(-2, 2),
            f"{speed:.4g} * ({' + '.join(terms)} + {rng.uniform(-1, 1):.3f} * u - {name})",
        )
    return states


@pytest.mark.parametrize("seed", range(12))
def test_generated_models_agree_with_scipy(seed):
    states = generated(np.random.default_rng(seed))
    model = model_of(states, inputs=["u"], horizon="30s", limits={"l": {"of": "x0 * x1 + x1", "max": 0.1}})
    rates = [state.rate for state in model.profile.model.states.values()]

    def derivative(_, y):
        values = {"u": 1.5, **dict(zip(states, y.tolist(), strict=True))}
        return [evaluate(rate, values) for rate in rates]

    start = model.start({"u": 0})
    truth = solve_ivp(derivative, (0, 30), start[:, 0], "LSODA", rtol=1e-10, atol=1e-12, dense_output=True)
    for seconds in (0.7, 30):
        assert model.advance(start, {"u": 1.5}, seconds)[:, 0] == pytest.approx(truth.sol(seconds), abs=2e-5)
    x = truth.sol(np.union1d(truth.t, np.linspace(0, 30, 3000)))
    assert roll(model, (0, {"u": 1.5}), u=0).peak.item() == pytest.approx(
        (x[0] * x[1] + x[1]).max() - 0.1, abs=3e-4
    )


@pytest.mark.parametrize("lag_s", [1e-2, 1e-6])
def test_a_quick_lag_under_a_long_horizon_stays_within_the_step_budget(lag_s):
    model = model_of(
        {"valve": (0, "(u - valve) / lag"), "level": (0, "(valve - level) / 1000")},
        inputs=["u"],
        model={"parameters": {"lag": lag_s}},
    )
    found = course(model, [1000, 36000], u=1)["level"]
    assert found == pytest.approx([1 - math.exp(-1) * 1000 / (1000 - lag_s), 1], abs=1e-6)


def test_a_member_that_needs_too_many_steps_fails():
    model = model_of({"x": (1, "1e4 * v"), "v": (0, "-1e4 * x")})
    assert np.isnan(model.advance(model.start({}), {}, 3600)).all()


@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        ("clip(10 * (3 - x), -0.5, 0.5)", [1, 3, 3]),
        ("0.5 * sign(3 - x)", [1, 3, 3]),
        ("0.5 if x < 3 else -0.2", [1, 3, 3]),
        ("0.5 - 0.7 * (x >= 3 and x < 50)", [1, 3, 3]),
        ("0.5 if x < 3 else 0", [1, 3, 3]),
    ],
)
def test_a_rate_that_switches_at_a_level_holds_that_level(rate, expected):
    assert course(model_of({"x": (0, rate)}), [2, 20, 36000])["x"] == pytest.approx(expected, abs=2e-3)


def test_an_on_off_heater_holds_its_setpoint_and_warms_its_surroundings():
    model = model_of(
        {"T": (20, "(1 if T < 60 else 0) - (T - wall) / 100"), "wall": (20, "(T - wall) / 1000")},
        horizon="1h",
        limits={"wall": {"of": "wall", "max": 50}},
    )
    rollout = roll(model)
    assert not rollout.failed.item()
    assert rollout.end.item() + 50 == pytest.approx(60 - 40 * math.exp(-(3600 - 23.5) / 1000), abs=0.01)


@pytest.mark.parametrize("window", ["500 < clock < 501", "abs(clock - 500.5) < 0.5"])
def test_a_brief_pulse_in_a_rate_is_not_stepped_over(window):
    model = model_of({"clock": (0, "1"), "dosed": (0, f"2 if {window} else 0")})
    assert course(model, [3600])["dosed"] == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize("outflow", ["sqrt(h)", "h ** 0.5", "h ** 0.45"])
def test_a_tank_can_drain_to_its_bound_and_fill_again(outflow):
    model = model_of({"h": {"value": 1, "min": 0, "rate": f"u - {outflow}"}}, inputs=["u"])
    empty = model.advance(model.start({"u": 0}), {"u": 0}, 100)
    assert empty.item() == pytest.approx(0, abs=1e-5)
    assert model.advance(empty, {"u": 1}, 100).item() == pytest.approx(1, abs=1e-5)


def test_a_bound_does_not_hide_a_breach():
    model = model_of({"h": {"value": 1, "max": 20, "rate": "1"}}, limits={"level": {"of": "h", "max": 20}})
    assert roll(model).left_s.item() == pytest.approx(19)


def test_a_delayed_signal_is_its_source_some_time_ago():
    model = model_of(
        {"clock": (0, "1")},
        model={
            "time_unit": "min",
            "parameters": {"dead": 2},
            "equations": {"late": "delay(sin(0.4 * clock), dead)", "later": "delay(late, 0.5)"},
        },
    )
    minutes = np.arange(8, 30.0)
    found = course(model, 60 * minutes)
    assert found["late"] == pytest.approx(np.sin(0.4 * (minutes - 2)), abs=2e-5)
    assert found["later"] == pytest.approx(np.sin(0.4 * (minutes - 2.5)), abs=2e-5)


def test_each_member_has_its_own_dead_time_and_none_is_no_delay():
    model = model_of({"x": (0, "delay(u, dead)")}, inputs=["u"], model={"parameters": {"dead": 5}})
    batch = np.repeat(model.start({"u": 0}), 4, axis=1)
    batch[model.variables.index("dead")] = [0, 0.001, 5, 20]
    assert model.advance(batch, {"u": 1}, 100)[0] == pytest.approx([100, 99.999, 95, 80], abs=1e-4)


def test_delays_start_at_rest_on_the_batch_given():
    model = model_of({"x": (1, "0"), "y": (0, "delay(delay(x, 3) + u, 2) - x - u")}, inputs=["u"])
    batch = np.repeat(model.start({"u": 0}), 2, axis=1)
    batch[0] = [4, 7]
    assert model.rates(model.start({"u": 2}, batch), {"u": 2}) == pytest.approx(0, abs=1e-12)


def test_too_many_delays_are_refused_by_name():
    profile = profile_of(
        {"x": (0, "1")}, model={"equations": {f"d{i}": f"delay(x, {i + 1})" for i in range(101)}}
    )
    with pytest.raises(InputError, match="101 different delays"):
        Model(profile)


def test_a_long_chain_of_equations_compiles():
    chain = {"e0": "x", **{f"e{i}": f"e{i - 1} * 0.999 + 0.001 * x" for i in range(1, 1100)}}
    model = model_of({"x": (1, "-e1099")}, model={"equations": chain})
    assert course(model, [1])["x"] == pytest.approx(math.exp(-1), rel=1e-6)


def test_an_input_reaches_limits_through_states_delays_and_rules():
    model = model_of(
        {"x": (0, "a - x"), "y": (0, "delay(x, 5) - y"), "z": (0, "b - z")},
        inputs="abcd",
        limits={
            "downstream": {"of": "y", "max": 1},
            "apart": {"of": "z + c", "max": 1},
            "ruled": {"of": "z", "max": 1, "applies_when": "D > 0"},
        },
    )
    assert [model.reaches([name]) for name in "abcd"] == [
        {"downstream"},
        {"apart", "ruled"},
        {"apart"},
        {"ruled"},
    ]
    assert model.reaches([]) == set()


def test_a_model_too_dense_for_the_stiff_method_is_solved_without_it():
    names = [f"x{i}" for i in range(180)]
    parts = {
        "first": " + ".join(names[:90]),
        "second": " + ".join(names[90:]),
        "mean": "(first + second) / 180",
    }
    model = model_of(
        {name: (i, f"10 * (mean - {name})") for i, name in enumerate(names)}, model={"equations": parts}
    )
    assert model.advance(model.start({}), {}, 60) == pytest.approx(89.5, rel=1e-5)
