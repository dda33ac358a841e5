import math
import re
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from console.engineering.pages import Line, SvgBand, SvgLevel, plot, render


def test_users_text_stays_text_in_a_page_and_in_its_plots(tmp_path):
    template, text = tmp_path / "page.html", '<b onload="x">{{ 7 * 7 }}\x1b[2J'
    template.write_text('{% extends "base.html" %}{% block body %}{{ text }}{{ figure }}{% endblock %}')
    page = render(
        template, text=text, figure=plot(text, [SvgLevel(text, 1)], x_label=text, marks=[(0, text)])
    )
    assert page.count("&lt;b onload=&#34;x&#34;&gt;{{ 7 * 7 }}") == 6
    assert "<b onload" not in page and "\x1b" not in page and "<svg" in page


def test_a_value_that_is_not_finite_leaves_a_gap():
    figure = plot("", [Line("", [0, 1, 2, 3, 4], [0, 1, math.nan, 3, 4])])
    assert re.search(r'd="M[^M"]+M[^M"]+" fill="none"', str(figure))


@given(st.lists(st.tuples(st.floats(), st.floats()), max_size=6))
def test_any_numbers_give_a_well_formed_plot_inside_its_frame(points):
    x, y = [at for at, _ in points], [value for _, value in points]
    figure = ElementTree.fromstring(plot("", [Line("", x, y), SvgBand("", x, y, y)]))
    numbers = [float(n) for path in figure.iter("path") for n in re.split("[MLHV ]", path.get("d")) if n]
    assert all(0 <= number <= 720 for number in numbers)
