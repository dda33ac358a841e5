import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiles.durations import parse_duration, spoken
from profiles.expressions import Expression
from profiles.rules import evaluate, holds


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * x ** 2 / 4 - -1", 4),
        ("clip(x, 3, 5) + min(x, 1, 7) + max(x, 1) + abs(-x)", 8),
        ("sqrt(x * 8) + log(exp(x)) + sin(0) + cos(0) + sign(-x)", 6),
        ("1 < x <= 2 and not x == 3", 1),
        ("1 < x < 2 or false", 0),
        ("5 if x > 1 else 1 / 0", 5),
        ("x +\n 1", 3),
    ],
)
def test_expressions_mean_what_they_say(text, expected):
    assert evaluate(Expression(text), {"x": 2.0}) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["y > 0", "not y > 0", "x > 0 or y > 0", "x < 0 and y > 0"])
@pytest.mark.parametrize("unhealthy", [{}, {"y": None}, {"y": math.nan}])
def test_a_rule_over_an_unhealthy_instrument_is_unknown(text, unhealthy):
    assert holds(Expression(text), {"x": 1.0, **unhealthy}) is None


@pytest.mark.parametrize(
    "text", ["1 / x > 0", "log(x) < 1", "9 ** 9 ** 9 > x", "(x - 1) ** 0.5 > 0", "1e299 * 1e299 > x"]
)
def test_arithmetic_that_fails_is_unknown(text):
    assert holds(Expression(text), {"x": 0.0}) is None


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("__import__('os')", "not a function"),
        ("x.real", "not allowed"),
        ("[x for x in y]", "not allowed"),
        ("x ^ 2", r"\*\*"),
        ("x > 1,5", "point"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("clip(x, 1)", "takes 3"),
        ("1e999", "finite"),
        ("x >", "Cannot read"),
        ("-" * 200 + "x", "nests"),
        ("x+" * 3000 + "x", "longer"),
    ],
    ids=lambda value: value[:16],
)
def test_anything_off_the_allow_list_is_refused(text, says):
    with pytest.raises(ValueError, match=says):
        Expression(text)


@given(
    st.lists(st.sampled_from([*"x1.e+-*/()<>=,'\"\\\0[]", " and ", "not ", "exp(", "min(", " if ", " else "]))
)
def test_any_text_is_refused_or_evaluates_to_a_finite_number_or_unknown(parts):
    try:
        expression = Expression("".join(parts))
        expression.bind({"x": None}, {})
    except ValueError as error:
        assert str(error)
    else:
        result = evaluate(expression, {"x": 0.5})
        assert result is None or math.isfinite(result)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("10s", 10), ("5 Min", 300), ("1h 30min", 5400), ("250ms", 0.25), ("1.5 hours", 5400)],
)
def test_durations_as_people_type_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", [10, "10", "", "-5s", "5 parsecs", "1e999s", "s", "1s" * 100])
def test_what_is_not_a_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"duration|limit"):
        parse_duration(text)


@given(st.text("0123456789.e- smhind", max_size=70))
def test_any_text_is_refused_or_is_a_bounded_duration(text):
    try:
        assert 0 <= parse_duration(text) < 4e8
    except ValueError as error:
        assert "duration" in str(error) or "limit" in str(error)


def test_durations_are_spoken_in_a_natural_unit():
    assert [spoken(s) for s in (0.25, 2.54, 90, 600, 9000)] == ["0.25 s", "2.5 s", "90 s", "10 min", "2.5 h"]
