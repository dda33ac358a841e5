"""State space and step responses, against SciPy's simulation of the same system."""

import json
import re

import numpy as np
import pytest
from scipy import signal

from console.engineering.lint import refuse_lint_errors
from profiles.errors import InputError
from simulators.linear.step_fit import fitted
from simulators.twin.model import Model
from tests.console.engineering.importing.units import imported, steady_judge
from tests.histories import tag_list, validated, write_readings

TAGS = tag_list(
    {"T": (0, 120), "L": (0, 100)},
    {"steam": (0, 100), "drain": (0, 100)},
    {"T": (40, 80), "L": (20, 80)},
    horizon_s=1200,
    step_s=20,
    risk=0.001,
)
# In minutes: two lags from steam to T, and a level that integrates the drain.
A, B = np.array([[-0.5, 0, 0], [0.4, -0.4, 0], [0, 0, 0]]), np.array([[0.5, -0.1], [0, 0], [0, -0.1]])
C, D = np.array([[0.0, 1, 0], [0, 0, 1]]), np.zeros((2, 2))
TIMES_S = np.arange(0, 1201, 20.0)


def state_space(folder, a=A, b=B, c=C, **changes):
    model = {
        "A": a.tolist(),
        "B": b.tolist(),
        "C": c.tolist(),
        "D": D.tolist(),
        "u0": [50, 40],
        "y0": [60, 50],
    }
    model |= {"inputs": ["steam", "drain"], "outputs": ["T", "L"], "time_unit": "min", "dt": None} | changes
    (path := folder / "model.json").write_text(json.dumps({k: v for k, v in model.items() if v != "omit"}))
    return path


def response(column, late_s=0):
    inputs = np.outer(late_s <= TIMES_S, np.eye(2)[column])
    return signal.lsim((A, B, C, D), inputs, TIMES_S / 60, interp=False)[1]


def step_table(folder):
    pairs = {
        f"{y}/{u}": response(j)[:, i] for i, y in enumerate("TL") for j, u in enumerate(("steam", "drain"))
    }
    return write_readings(folder / "steps.csv", {"time": TIMES_S, **pairs})


def sampled(folder, late_samples=0):
    a, b, *_ = signal.cont2discrete((A, B, C, D), 1 / 3)
    c = C
    for _ in range(late_samples):
        a = np.block([[a, b], [np.zeros((2, len(a) + 2))]])
        b, c = np.eye(len(a))[:, -2:], np.hstack([c, D])
    return state_space(folder, a, b, c, dt=1 / 3)


SOURCES = {
    "continuous": state_space,
    "discrete": sampled,
    "delayed": lambda f: sampled(f, 3),
    "steps": step_table,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_an_imported_model_responds_as_the_sites_does_and_gates_moves(tmp_path, kind):
    profile, report = imported(tmp_path, TAGS, SOURCES[kind](tmp_path))
    model = Model(profile)
    for column, name in enumerate(("steam", "drain")):
        inputs = np.tile(model.held(model.calm_inputs | {name: model.calm_inputs[name] + 1}), (60, 1))
        start = model.with_history(model.start(model.calm_inputs))
        path = model.simulate(start, TIMES_S[1:], inputs, function="measures")[..., 0]
        assert path - [60, 50] == pytest.approx(response(column, 60 * (kind == "delayed"))[1:], abs=0.01)
    refuse_lint_errors(model)
    assert "standard deviation of 10%" in report
    codes = steady_judge(tmp_path, profile, 2400, 20, T=60, L=50, steam=50, drain=40)
    assert not codes(steam=62) and not codes(steam=38) and not codes(drain=43)
    assert codes(steam=68) == ["ENVELOPE_AT_RISK"]  # the model itself stays inside, at 78
    assert "ENVELOPE_BREACHED" in codes(drain=58)


@pytest.mark.parametrize("basis", [np.eye(3), np.random.default_rng(0).normal(size=(3, 3))])
def test_a_plant_off_the_operating_point_is_judged_from_where_it_is_in_any_basis(tmp_path, basis):
    back = np.linalg.inv(basis)
    profile, _ = imported(
        tmp_path, TAGS, state_space(tmp_path, (basis @ A @ back).round(9), basis @ B, C @ back)
    )
    codes = steady_judge(tmp_path, profile, 2400, 20, T=72, L=50, steam=55, drain=48)
    assert not codes(steam=45) and codes(steam=62.5)
    assert not codes(drain=52) and codes(drain=61.5)  # which takes 90 % of the level's room


@pytest.mark.parametrize("seed", range(12))
def test_a_random_step_response_is_fitted_through_its_noise(seed):
    random, times = np.random.default_rng(seed), np.arange(0, 1801.0, 15)
    poles = [*(-1 / random.uniform(30, 300, random.integers(1, 4))), *[0.0] * (seed % 3 == 0)]
    poles += [-0.01 + 0.02j, -0.01 - 0.02j] * (seed % 4 == 1)
    true = signal.step(
        ([random.uniform(-200, 200) * (len(poles) > 1), 1][len(poles) == 1 :], np.poly(poles).real), T=times
    )[1]
    true = np.interp(times - 15 * random.integers(12), times, true / np.abs(true).max(), left=0)
    part = fitted(times, true + random.normal(0, 0.01 * (seed % 2), len(times)), "u", "y")
    found = np.interp(
        times - part.dead_time_s, 3 * np.arange(601), part.step_responses(3, 601)[:, 0, 0], left=0
    )
    assert found == pytest.approx(true, abs=0.025)
    assert (part.growth_per_s == 0) == (seed % 3 == 0)


def test_step_responses_as_a_european_spreadsheet_saves_them_give_the_same_model(tmp_path):
    clean, _ = imported(tmp_path, TAGS, path := step_table(tmp_path))
    text = (
        path.read_text().replace(",", ";").replace(".", ",").replace("time", "Time (s)").replace("T/", "T / ")
    )
    path.write_bytes(f"\ufeffController 7\n\n{text};;;;\n".replace("\n", "\r\n").encode())
    assert imported(tmp_path, TAGS, path)[0].digest == clean.digest


def test_readings_replace_the_default_uncertainty_with_the_measured_one(tmp_path):
    def history(name, seed):
        random, times = np.random.default_rng(seed), np.arange(0, 20 * 1200, 20.0)
        moves = np.repeat(random.uniform(-8, 8, (len(times) // 40, 2)), 40, axis=0)
        moves[:, 1] = 0.0
        outputs = signal.lsim((A, 1.4 * B, C, D), moves, times / 60, interp=False)[1]
        outputs += random.normal(0, 0.1, outputs.shape) + np.cumsum(
            random.normal(0, 0.02, outputs.shape), axis=0
        )
        columns = np.hstack([outputs + np.array([60, 50]), moves + np.array([50, 40])]).T
        return write_readings(
            tmp_path / name, {"time": times, **dict(zip(("T", "L", "steam", "drain"), columns, strict=True))}
        )

    profile, report = imported(tmp_path, TAGS, state_space(tmp_path), history("a.csv", 1))
    assert profile.instruments["T"].noise == pytest.approx(0.1, rel=0.2)
    assert re.search(r"effect of steam on T is \+1\.(39|4\d?), and not \+0\.99", report), report
    assert "Default uncertainty for drain: each gain" in report and "unmeasured disturbance" not in report
    codes = steady_judge(tmp_path, profile, 2400, 20, T=60, L=50, steam=50, drain=40)
    assert codes(steam=64.5) and not codes(steam=59)  # the plant's gain is 1.4, so the first reaches 80.3
    assert 0.8 < validated(tmp_path / "unit.toml", history("b.csv", 2))["limits"]["T"]["held"] < 0.995


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"B": [[1, 2], [3, 4]]}, "`B` is 2 by 2.*must be 3 by 2"),
        ({"A": [[1, 2, 3], [1], [1, 2, 3]]}, "all of one length"),
        ({"C": [[0, 1, 0], [0, 0, float("nan")]]}, "NaN"),
        ({"u0": [50, "40"]}, "not a finite number"),
        ({"y0": [333, 50]}, "T at 333, outside"),
        ({"dt": "omit"}, "lacks `dt`"),
        ({"dt": -1}, "above zero"),
        ({"time_unit": "weeks"}, "time_unit"),
        ({"inputs": ["stem", "drain"]}, "Did you mean 'steam'"),
        ({"outputs": ["T", "level"]}, "names L, which the model lacks.*no tags are level"),
        ({"InputDelay": [0, 3]}, "InputDelay"),
        ({"A": (10 * np.eye(3)).tolist()}, "unstable"),
    ],
)
def test_a_faulty_state_space_model_is_refused_and_changes_nothing(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, TAGS, state_space(tmp_path, **changes))
    assert (tmp_path / "unit.toml").read_text() == TAGS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L/steam", "other/steam", "no column for L/steam"),
        ("L/steam", "T/steam", "Two columns"),
        ("\n40,", "\n10,", "steps.csv:4: Each row needs a time"),
        ("\n0,0,", "\n0,x,", "steps.csv:2: 'x' under T/steam"),
        ("\n0,0,", "\n0,,", "empty cell"),
        ("\n0,0,", "\n0,60,", "looks like a reading"),
        ("time", "when", "No row has the headings"),
    ],
)
def test_faulty_step_responses_are_refused_with_the_place(tmp_path, old, new, message):
    path = step_table(tmp_path)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        imported(tmp_path, TAGS, path)
