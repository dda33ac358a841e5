"""Functions that are too long for straight code, and Jacobians that are found by colours."""

import json

import numpy as np
import pytest
import tomlkit

from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile, restore_profile
from simulators.twin.compiler.sparsity import colours
from simulators.twin.model import Model
from tests.simulators.twin.building import model_of
from tests.simulators.twin.families import chain, chained_equations, profile_from

FORMS = (
    *("({a} + {b}) / 2", "{a} - {n} * tanh({b})", "sin({a}) * cos({b})", "min({a}, {b}) + {n}"),
    *("exp(-abs({a})) - max({b}, {n}) / 4", "sqrt(1 + {a} ** 2) / 2", "log(2 + tanh({a} * {b}))"),
    *("({a} if {b} > {n} else -{b})", "(1 + abs({a})) ** {n} / 2", "{a}", "{n}"),
)
FUNCTIONS = {name: getattr(np, name) for name in ("tanh", "sin", "cos", "exp", "sqrt", "log")}


def random_equations(seed, count):
    random, names, equations = np.random.default_rng(seed), ["x", "y"], {}
    for number in range(count):
        a, b = random.choice(names[-8:] + names[:2]), random.choice(names)
        equations[f"e{number}"] = random.choice(FORMS).format(a=a, b=b, n=f"{random.uniform(0.1, 0.9):.3f}")
        names.append(f"e{number}")
    return equations


@pytest.mark.parametrize("seed", [0, 1])
def test_a_long_irregular_function_gives_what_python_does(seed):
    equations = random_equations(seed, 500)
    model = model_of({"x": (1, "-x"), "y": (1, "-y")}, model={"equations": equations})
    batch = np.random.default_rng(seed).uniform(-2, 2, (2, 40))
    found = model.evaluate(batch, {})
    for member in (0, 9, 31, 39):
        values = {"x": batch[0, member], "y": batch[1, member]}
        for name, text in equations.items():
            values[name] = eval(text, FUNCTIONS, values)
        assert [found[name][member] for name in values] == pytest.approx(list(values.values()), abs=1e-9)


def test_a_long_chain_of_equations_has_the_right_slope():
    model = Model(profile_from(chained_equations(600)))
    batch, inputs = model.mean[:, None] + np.outer([1, 0, 0], [-1e-3, 0, 1e-3]), {"u": 50.0}
    rates = model.rates(batch, inputs)[0]
    assert model.jacobians(batch, inputs).rates[1, 0, 0] == pytest.approx((rates[2] - rates[0]) / 2e-3)


def test_no_row_has_two_columns_of_one_colour():
    random = np.random.default_rng(0)
    pattern = [random.choice(200, 4, replace=False).tolist() for _ in range(300)]
    found = colours(pattern, 200)
    assert all(len({found[column] for column in row}) == 4 for row in pattern)
    assert max(colours([[n, n + 1, 1001] for n in range(1000)], 1002)) == 2


def test_a_model_past_the_limits_is_refused_with_its_size():
    assert len(profile_from(chain(5000, 1000)).model.states) == 5000
    with pytest.raises(InputError, match="The model has 5,001 states; the limit is 5,000"):
        profile_from(chain(5001, 1))
    crowded = chain(1, 1)
    crowded["instruments"] = {f"X{n}": {"range": [0, 100], "measures": "x0"} for n in range(1001)}
    with pytest.raises(InputError, match=r"1,001 instruments .* the limit is 1,000"):
        parse_profile(Document("crowded.toml", tomlkit.dumps(crowded)))
    assert len(restore_profile(json.dumps(crowded)).instruments) == 1001  # as a journal may hold one
