import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from profiles.expressions import FUNCTIONS
from profiles.rules import evaluate
from simulators.twin.compiler.calculus import gradients
from simulators.twin.compiler.intervals import enclose
from simulators.twin.compiler.program import Program
from simulators.twin.compiler.system import ModelGraph
from simulators.twin.launcher import Launcher
from tests.simulators.twin.building import model_of, profile_of

OPERATORS = ("+", "-", "*", "/", "**", "<", "<=", ">", ">=", "==", "!=", "and", "or")
EVERY_FORM = [
    *(
        f"{name}({', '.join('abc'[: min(most, 3)])})"
        for name, (_, most) in FUNCTIONS.items()
        if name != "delay"
    ),
    *(f"a {operator} b" for operator in OPERATORS),
    *(f"a ** {power}" for power in (0, 1, 2, 3, 7, -1, -2, 0.5, -0.5, 1.5, 0.3, 100)),
    *(
        "-a",
        "+a",
        "not a",
        "a < b <= c",
        "b if a else c",
        "b if a > 0 else c",
        "a * a - b",
        "a * -3",
        "max(a, 0.5)",
        "min(0.5, a)",
        "delay(a, 0)",
    ),
]
STATES = dict.fromkeys("abc", (0, "0"))


def equations(texts):
    return {"equations": {f"e{i}": text for i, text in enumerate(texts)}}


@pytest.fixture(scope="module")
def forms():
    return model_of(STATES, model=equations(EVERY_FORM))


def agree(model, points, tolerance):
    found = model.evaluate(np.transpose(points), {})
    for name, expression in model.profile.model.equations.items():
        for point, value in zip(points, found[name], strict=True):
            expected = evaluate(expression, dict(zip("abc", point, strict=True)))
            if expected is not None:
                assert value == pytest.approx(expected, **tolerance), (expression, point)


numbers = st.floats(-800, 800, allow_subnormal=False) | st.integers(-3, 3).map(float)


@given(st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=20))
def test_every_function_and_operator_means_what_it_does_in_a_rule(forms, points):
    agree(forms, points, {"rel": 1e-11, "abs": 1e-300})


def _combine(parts):
    binary = st.tuples(parts, st.sampled_from(("+", "-", "*", "/", "<", ">=", "and", "or")), parts).map(
        " ".join
    )
    unary = st.builds(
        "{}({})".format, st.sampled_from(("abs", "sqrt", "log", "tanh", "sign", "-", "not ")), parts
    )
    ternary = st.builds(
        str.format, st.sampled_from(("clip({}, {}, {})", "{} if {} else {}")), parts, parts, parts
    )
    return (binary | unary | ternary).map("({})".format)


@settings(max_examples=20)
@given(
    st.lists(
        st.recursive(st.sampled_from(("a", "b", "c", "0", "1", "2.5")), _combine, max_leaves=8),
        min_size=1,
        max_size=6,
    )
)
def test_nested_expressions_mean_what_they_do_in_a_rule(private_cache, texts):
    points = np.random.default_rng(0).normal(size=(20, 3)).tolist()
    agree(model_of(STATES, model=equations(texts)), points, {"rel": 1e-9, "abs": 1e-12})


@pytest.mark.parametrize("unknown", "abc")
def test_nan_passes_through_everything_that_reads_it(forms, unknown):
    point = [
        [math.nan if name == unknown else value] for name, value in zip("abc", (1.0, 0.0, 2.0), strict=True)
    ]
    found = forms.evaluate(np.array(point), {})
    for name, expression in forms.profile.model.equations.items():
        branch_not_taken = unknown == "c" and " else " in expression.text
        assert np.isnan(found[name].item()) == (unknown in expression.names and not branch_not_taken), (
            expression
        )


@pytest.mark.parametrize(
    ("text", "a", "b", "expected"),
    [
        ("exp(a)", 709.7, 0, math.exp(709.7)),
        ("exp(a)", 710, 0, math.inf),
        ("exp(a)", -1e9, 0, 0.0),
        ("exp(a)", -math.inf, 0, 0.0),
        ("log(a)", 5e-324, 0, math.log(5e-324)),
        ("log(a)", 0, 0, -math.inf),
        ("log(a)", math.inf, 0, math.inf),
        ("log(a)", -1, 0, math.nan),
        ("sqrt(a)", -1, 0, math.nan),
        ("sin(a)", 1e6, 0, math.sin(1e6)),
        ("sin(a)", math.inf, 0, math.nan),
        ("tanh(a)", -1e9, 0, -1.0),
        ("a ** b", -8, 1 / 3, math.nan),
        ("a ** b", 0, -1, math.inf),
    ],
)
def test_functions_hold_at_the_ends_of_their_range(forms, text, a, b, expected):
    found = forms.evaluate(np.array([[a], [b], [0.0]]), {})[f"e{EVERY_FORM.index(text)}"].item()
    assert found == pytest.approx(expected, rel=1e-13, abs=0, nan_ok=True)


def test_exp_is_right_to_the_last_few_places_and_exact_at_zero(forms):
    a = np.linspace(-3, 3, 6001)
    found = forms.evaluate(np.array([a, a, a]), {})[f"e{EVERY_FORM.index('exp(a)')}"]
    assert found == pytest.approx(np.exp(a), rel=2e-15, abs=0)
    assert found[3000] == 1


def worked_out(build, batch):
    """Compile what `build` makes of each form's graph, and run it."""
    system = ModelGraph(profile_of(STATES, model=equations(EVERY_FORM)))
    system.measures = [
        system.graph.node(node) for node in build(system.graph, system.delays.at_an_instant(system.equations))
    ]
    launcher = Launcher(Program(system), lambda _: None)
    return launcher.apply("measures", launcher.start(batch), [])


def test_derivatives_match_differences(forms):
    batch = np.random.default_rng(1).uniform(-1.2, 1.2, size=(3, 50))
    exact = worked_out(lambda _, nodes: [g.get(i, 0.0) for g in gradients(nodes) for i in range(3)], batch)
    for i, step in enumerate(1e-7 * np.eye(3)[:, :, None]):
        above, below = forms.evaluate(batch + step, {}), forms.evaluate(batch - step, {})
        for n, text in enumerate(EVERY_FORM):
            slope = (above[f"e{n}"] - below[f"e{n}"]) / 2e-7
            known = np.isfinite(slope)
            assert exact[3 * n + i][known] == pytest.approx(slope[known], rel=1e-5, abs=1e-6), text


def test_intervals_hold_every_value_within_them(forms):
    rng = np.random.default_rng(2)
    middles = rng.uniform(-3, 3, size=(3, 200))

    def bounds(graph, nodes):
        found = enclose(nodes, lambda row: (graph.leaf("state", row) - 0.5, graph.leaf("state", row) + 0.5))
        return [end for interval in found for end in interval]

    ends = worked_out(bounds, middles)
    for _ in range(30):
        values = forms.evaluate(middles + rng.uniform(-0.5, 0.5, size=middles.shape), {})
        for n, text in enumerate(EVERY_FORM):
            value, slack = values[f"e{n}"], 1e-12 * abs(values[f"e{n}"])
            assert not ((value < ends[2 * n] - slack) | (value > ends[2 * n + 1] + slack)).any(), text
