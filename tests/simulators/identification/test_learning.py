"""The learner, on small plants whose true response is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from console.engineering.identify.identifying import identify
from console.engineering.identify.tag_list import TagList
from profiles.errors import InputError
from simulators.identification.curve import Curve
from tests.histories import tag_list

ROWS, HORIZON = 2000, 20


def lag(values, steps, delay=0):
    keep = np.exp(-1 / steps)
    return lfilter([*[0] * (delay + 1), 1 - keep], [1, -keep], values)


def steps(random, every=25):
    return random.uniform(-1, 1, ROWS)[np.cumsum(random.random(ROWS) < 1 / every)]


@pytest.fixture
def learn(tmp_path):
    def learn(*runs, **columns):
        columns = columns or runs[0]
        ranges = dict.fromkeys(columns, (-50, 50))
        instruments, actuators = ({n: r for n, r in ranges.items() if n[0] in kind} for kind in ("yw", "u"))
        path = tmp_path / "unit.toml"
        path.write_text(tag_list(instruments, actuators, {"y": (-9, 9)}, horizon_s=HORIZON, step_s=1))
        series = [
            {n: (np.flatnonzero(~np.isnan(v)) * 1.0, v[~np.isnan(v)]) for n, v in run.items()}
            for run in runs or [columns]
        ]
        return identify(TagList.read(path), series, lambda _: None)

    return learn


def response(identified, actuator="u"):
    """To a unit step, and its standard deviation at the horizon."""
    found = identified.found
    own = found.instruments["y"]
    per_unit = own.scale / found.sources[actuator].scale
    error = own.calibration.error.gain_errors[own.calibration.actuators.index(actuator)]
    return per_unit * own.responses[actuator], per_unit * error


def drifting(random, size=0.02):
    return size * (np.cumsum(random.normal(size=ROWS)) + random.normal(size=ROWS))


@pytest.mark.parametrize("seed", range(4))
def test_any_lag_with_dead_time_is_found_under_drift(learn, seed):
    random = np.random.default_rng(seed)
    gain, slow, delay = (
        random.choice([-1, 1]) * random.uniform(1, 3),
        random.uniform(1, 8),
        random.integers(8),
    )
    u = steps(random)
    found, _ = response(learn(y=gain * lag(u, slow, delay) + drifting(random), u=u))
    assert found == pytest.approx(gain * lag(np.ones(HORIZON + 1), slow, delay)[1:], abs=0.06 * abs(gain))


def controlled(random, dither):
    """A level under proportional control, against a large unmeasured load."""
    load, y, u, level = lag(random.normal(size=ROWS), 30) * 0.5, np.zeros(ROWS), np.zeros(ROWS), 0.0
    for row in range(ROWS):
        y[row] = level + 0.02 * random.normal()
        u[row] = -1.5 * y[row] + dither[row]
        level += 0.2 * u[row] + load[row]
    return {"y": y, "u": u}


def test_a_tight_loop_does_not_hide_the_gain_or_reverse_it(learn):
    random = np.random.default_rng(0)
    identified = learn(**controlled(random, 0.4 * steps(random)))
    assert identified.found.sources["u"].is_in_a_loop
    assert response(identified)[0][[4, -1]] == pytest.approx([1.0, 4.0], rel=0.15)


def test_an_actuator_that_only_a_loop_moved_is_not_learnt(learn):
    random = np.random.default_rng(0)
    with pytest.raises(InputError, match="u moved only in answer to the readings"):
        learn(**controlled(random, np.zeros(ROWS)))


def test_a_response_within_the_sample_keeps_its_gain(learn):
    random = np.random.default_rng(1)
    u = steps(random)
    assert response(learn(y=2 * u + drifting(random), u=u))[0] == pytest.approx([2] * HORIZON, rel=0.05)


def test_an_instrument_between_actuator_and_limit_does_not_hide_the_actuator(learn):
    random = np.random.default_rng(2)
    u = steps(random)
    flow = lag(u, 1) + drifting(random, 0.04)
    identified = learn(y=3 * lag(flow, 4) + drifting(random, 0.005), w=flow, u=u)
    assert "w" in identified.found.instruments["y"].structure.sources
    assert response(identified)[0][-1] == pytest.approx(3, rel=0.1)


def test_an_actuator_that_barely_moved_has_a_wide_error(learn):
    random = np.random.default_rng(3)
    u, timid = steps(random), 0.15 * (np.arange(ROWS) % 700 > 350) * 2
    identified = learn(y=lag(u + 0.5 * timid, 3) + drifting(random, 0.05), u=u, u2=timid)
    found, sd = response(identified, "u2")
    assert sd > 0.15
    assert abs(found[-1] - 0.5) < 3 * sd


def test_a_curve_is_learnt_where_the_data_earn_it(learn):
    random = np.random.default_rng(4)
    u = steps(random)
    curved, straight = (
        learn(y=lag(u + bend * u**2, 3) + drifting(random, 0.005), u=u).found.instruments["y"]
        for bend in (1, 0)
    )
    assert curved.scale * curved.calibration.rmse < 0.03
    assert (straight.structure.terms, straight.structure.curve) == ((("u",),), Curve())


def test_a_daily_load_is_forecast(learn):
    random = np.random.default_rng(10)
    u, load = steps(random), np.sin(np.arange(ROWS) // 4 * 4 * 2 * np.pi / 60)
    found = learn(y=lag(u, 3) + load + drifting(random, 0.005), u=u).found.instruments["y"]
    assert found.scale * found.calibration.rmse < 0.15


def test_gaps_spikes_freezes_and_separate_files_do_not_spoil_the_fit(learn):
    random, runs = np.random.default_rng(5), []
    for offset in (0, 3):
        u = steps(random)
        y = offset + 2 * lag(u, 4) + drifting(random)
        y[random.integers(ROWS, size=12)] = 30
        y[300:420], y[900:1000], y[1500:1560] = np.nan, y[900], 50
        runs.append({"y": y, "u": u})
    identified = learn(*runs)
    assert response(identified)[0][-1] == pytest.approx(2, rel=0.05)
    assert identified.stated.tags["y"]["noise"] < 0.04


def test_an_analyser_that_holds_its_value_gets_a_period(learn):
    random = np.random.default_rng(6)
    u = steps(random, 50)
    identified = learn(y=np.repeat((2 * lag(u, 5) + drifting(random))[::8], 8), u=u)
    assert identified.stated.tags["y"]["period"] == "8s"
    assert response(identified)[0][-1] == pytest.approx(2, rel=0.1)


def test_a_flow_that_often_stopped_may_stop_again_and_a_totaliser_is_not_watched(learn):
    random = np.random.default_rng(7)
    u = steps(random)
    stopping = np.where(steps(random, 100) > 0, 10 + random.normal(size=ROWS), -50)
    tags = learn(y=lag(u, 3) + drifting(random), u=u, w=stopping, w2=np.arange(ROWS) / 50).experience["tags"]
    assert tags["w"]["seen"][0] == -50
    assert "w2" not in tags


def test_a_loop_that_sees_the_plant_better_than_the_history_does_widens_the_error(learn):
    random = np.random.default_rng(0)
    u, y, u2, state = 5 * steps(random, 70), np.zeros(ROWS), np.zeros(ROWS), 0.0
    for row in range(1, ROWS):
        y[row], u2[row] = state + 0.2 * random.normal(), u2[row - 1] + 0.03 * state
        state += (3 * u[row] - 2.2 * u2[row] - state) / 7 + 0.1 * random.normal()
    found, sd = response(learn(y=y, u=u, u2=u2))
    assert abs(found[-1] - 3 * (1 - (6 / 7) ** HORIZON)) < 2 * sd


def test_tags_that_always_moved_together_are_related(learn):
    random = np.random.default_rng(8)
    u, flow = steps(random), 5 * steps(random)
    twin = 2 * flow + 0.05 * random.normal(size=ROWS)
    tags = learn(y=lag(u, 3) + drifting(random), u=u, w=flow, w2=twin).experience["tags"]
    assert tags["w2"]["relation"]["weights"] == {"w": pytest.approx(2, rel=0.01)}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda y, u: (y[:50], u[:50]), "needs at least 60 s"),
        (lambda y, u: (y[:2], u[:2]), "no run of good readings"),
        (lambda y, u: (y * 0 + 1, u), "y never changed"),
        (lambda y, u: (y * 0 + 50, u), "no run of good readings"),
        (lambda y, u: (y, u * 0), "u never moved"),
        (lambda y, u: (np.where(np.arange(ROWS) % 15, np.nan, y), u), "are 15 s apart"),
        (lambda y, u: (np.where(np.arange(ROWS) % 200 < 15, y, np.nan), u), "too broken up"),
    ],
)
def test_unusable_history_says_what_is_missing(learn, change, words):
    random = np.random.default_rng(9)
    y, u = change(drifting(random), steps(random))
    with pytest.raises(InputError, match=words):
        learn(y=y, u=u)


@pytest.mark.parametrize("curve", [Curve(), Curve(-0.85), Curve(0.5, 2.0, 0.4), Curve(0.0, 0.8, -1.0)])
def test_a_curve_can_be_undone(curve):
    values = np.linspace(-20, 20, 41)
    assert curve.linear(curve.reading(values)) == pytest.approx(values, abs=1e-9)
