"""The console's pure parts."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual.color import Color

from console.records.views import ActuatorBounds
from console.tui.attention import RING_AGAIN_S, Bell
from console.tui.plots.chart import Chart, Level, Trace, draw
from console.tui.settings import load_settings
from console.tui.text import countdown, paragraph
from console.tui.themes import THEMES
from console.tui.typed import typed_number
from profiles.errors import InputError

VALVE = ActuatorBounds(name="FV103", unit="%", now=40)


@pytest.mark.parametrize(
    ("typed", "value"), [("20", 20), (" 20.5 % ", 20.5), ("20,5%", 20.5), ("−0,125", -0.125)]
)
def test_a_number_is_read_as_people_type_it(typed, value):
    assert typed_number(typed, VALVE) == value


@pytest.mark.parametrize("typed", ["1,000", "nan", "1e999", "20 bar", "2 0", "1,000.5", "%"])
def test_an_unclear_number_is_refused(typed):
    with pytest.raises(InputError, match="FV103"):
        typed_number(typed, VALVE)


@given(st.text(max_size=300), st.integers(20, 100), st.integers(1, 4))
def test_any_text_wraps_inside_its_lines_and_after_its_lead(text, width, most):
    rows = paragraph("Says ", text, width, most)
    assert 1 <= len(rows) <= most
    assert all(row.cell_length <= width and row.plain.isprintable() for row in rows)
    assert all(row.plain.startswith(" " * 5) for row in rows[1:])


def test_a_countdown_never_rounds_up():
    assert [countdown(s) for s in (-3, 59.9, 119.9, 7199)] == ["0 s", "59 s", "1 min 59 s", "1 h 59 min"]


def test_the_bell_rings_for_news_repeats_until_acknowledged_and_does_not_clatter():
    bell = Bell()
    assert bell.due({"a"}, 0)
    assert not bell.due({"a", "b"}, 0.5)
    assert bell.due({"a", "b"}, 3)
    assert not bell.due({"a", "b"}, 10)
    assert bell.due({"a", "b"}, 3 + RING_AGAIN_S)
    bell.acknowledge()
    assert not bell.due({"a", "b"}, 1000)
    assert bell.due({"c"}, 1001)
    assert not bell.due(set(), 2000)


values = st.lists(st.none() | st.floats(-1e12, 1e12), min_size=1, max_size=40)


@given(
    values,
    st.floats(-1e12, 1e12),
    st.sampled_from(["solid", "dotted", "line"]),
    st.integers(30, 200),
    st.integers(5, 40),
)
def test_a_chart_of_any_values_keeps_to_its_room(samples, limit, look, width, height):
    trace = Trace("no action", look, range(len(samples)), samples, samples)
    rows = draw(Chart("T", "K", (0, 40), [trace], [Level("limit", limit, "max")]), width, height)
    assert len(rows) <= height
    assert all(row.cell_length <= width for row in rows[1:])


def test_a_peak_between_columns_is_drawn_past_the_limit():
    samples = [100.0 if index == 2501 else 50.0 for index in range(5000)]
    chart = Chart(
        "T",
        "K",
        (0, 5000),
        [Trace("measured", "line", range(5000), samples, samples)],
        [Level("limit", 80, "max")],
    )
    top_row = draw(chart, 60, 12)[1].plain
    assert any("⠁" <= character <= "⣿" for character in top_row)


def test_the_bands_are_labelled_in_their_order_about_the_limit():
    def level(label, look, value):
        return Trace(label, look, [0, 60], [70, value - 1], [70, value + 1])

    traces = [level("no action", "dotted", 400), level("with action", "solid", 60)]
    rows = [row.plain for row in draw(Chart("T", "K", (0, 60), traces, [Level("limit", 90, "max")]), 80, 8)][
        1:
    ]
    found = [
        next(n for n, row in enumerate(rows) if row.endswith(word))
        for word in ("no action", "limit", "with action")
    ]
    assert all(above < below for above, below in pairwise(found))


def luminance(colour):
    linear = [
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in Color.parse(colour).normalized
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


@pytest.mark.parametrize("theme", THEMES, ids=lambda theme: theme.name)
def test_every_ink_stands_out_from_its_paper(theme):
    for ink in (theme.foreground, theme.warning, theme.error, theme.variables["quiet"]):
        for paper in (theme.background, theme.panel):
            darker, lighter = sorted(map(luminance, (ink, paper)))
            assert lighter / darker >= (7 if theme.name == "contrast" else 4.5)


def test_keys_are_read_as_people_write_them(tmp_path):
    path = tmp_path / "console.toml"
    path.write_text(
        '\ufefftheme = "light"\r\n[keys]\nexecute = "Ctrl-X"\nhelp = "F1"\nsearch = "?"\n', "utf-8"
    )
    settings = load_settings(path)
    assert (settings.theme, settings.keys) == (
        "light",
        {"execute": "ctrl+x", "help": "f1", "search": "question_mark"},
    )


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('keys.exceute = "X"', "Did you mean 'execute'"),
        ('keys.execute = "e"', "'execute' and 'escalate' both have the key 'e'"),
        ('keys.confirm = "x"', "both have the key 'x'"),
        ('keys.execute = "down"', "kept for moving about"),
        ('keys.execute = "any key"', "is not a key"),
        ('theme = "pink"', "theme"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, says):
    path = tmp_path / "console.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=says):
        load_settings(path)
