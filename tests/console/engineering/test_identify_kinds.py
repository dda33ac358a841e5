"""Kinds of plant that a linear response cannot follow, through the written profile and the gate."""

import numpy as np
import pytest

from console.engineering.checking import evaluator_at_end
from console.judging.evaluator import Judge
from console.records.codes import Code
from console.records.snapshot import Move
from simulators.twin.model import Model
from tests.histories import learnt, recording, tag_list, validated, write_readings

HORIZON = 20


def steps(random, rows, low, high):
    return random.uniform(low, high, rows + 1)[np.cumsum(random.random(rows) < 0.04)]


def simulated(rate, reading, first, moves, random):
    state, values = first, []
    for row, u in enumerate(zip(*moves.values(), strict=True)):
        values.append(reading(state, row) + 0.01 * random.normal())
        for _ in range(5):
            state += rate(state, *u) / 5
    return {"time": np.arange(len(values)) * 60.0, "y": np.array(values), **moves}


def identified(folder, columns, limit=(-40, 40)):
    actuators = dict.fromkeys(list(columns)[2:], (-5, 5))
    text = tag_list({"y": (-50, 50)}, actuators, {"y": limit}, horizon_s=60 * HORIZON, step_s=60)
    return learnt(folder, text, write_readings(folder / "history.csv", columns))


def daily_pattern(level, row):
    return level + sum(np.sin(2 * np.pi * n * row / 90 + n) / n for n in (1, 2, 3))


@pytest.mark.parametrize(
    ("rate", "reading"),
    [
        pytest.param(lambda x, a, b: (a - b * x**0.5) / 4, lambda x, _: x, id="an outflow under gravity"),
        pytest.param(
            lambda x, a, b: (a - b - x) / 4, lambda x, _: np.arcsinh(12 * x), id="a titration curve"
        ),
        pytest.param(lambda x, a, b: (a - b - x) / 4, daily_pattern, id="a pattern of several harmonics"),
    ],
)
def test_it_is_forecast_to_a_few_percent(tmp_path, rate, reading):
    random = np.random.default_rng(0)
    early, late = (
        simulated(rate, reading, 1.0, {name: steps(random, rows, 0.6, 1.4) for name in "ab"}, random)
        for rows in (2000, 500)
    )
    path, _ = identified(tmp_path, early)
    last = validated(path, write_readings(tmp_path / "late.csv", late))
    assert last["untrusted"] < 0.01
    assert last["limits"]["y"]["held"] > 0.85
    assert last["limits"]["y"]["rmse"] < (0.2 if reading is daily_pattern else 0.04) * early["y"].std()


@pytest.mark.parametrize("kind", ["in ratio", "with a small trim", "one row later", "with a fixed sum"])
def test_actuators_that_always_moved_together_may_only_move_together(tmp_path, kind):
    random = np.random.default_rng(1)
    fuel, other = (np.append(steps(random, 1400, -1, 1), np.zeros(100)) for _ in range(2))
    air = {
        "in ratio": 2 * fuel,
        "with a small trim": 2 * fuel + 0.03 * other,
        "one row later": 2 * np.roll(fuel, 1),
        "with a fixed sum": 2 * fuel - other,
    }[kind]
    moves = {"fuel": fuel, **({"other": other} if kind == "with a fixed sum" else {}), "air": air}
    columns = simulated(lambda x, *u: (5 * u[0] - 2 * u[-1] - x) / 4, lambda x, _: x, 0.0, moves, random)
    path, summary = identified(tmp_path, columns, limit=(-2, 2))
    assert "air always moved with fuel" in summary.text()
    judge = Judge(summary.profile, Model(summary.profile))
    evaluator = evaluator_at_end(judge, recording(path.with_name("history.csv"), summary.profile), [])

    def codes(action, **values):
        return [finding.code for finding in evaluator.assessment(Move(action=action, values=values)).findings]

    assert codes("set_fuel", fuel=0.6) == codes("set_air", air=-1.2) == [Code.OUTSIDE_EXPERIENCE]
    assert not codes("move", **dict.fromkeys(moves, 0.0) | {"fuel": 0.2, "air": 0.4})
