"""Lines, bands and limits as inline SVG."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from markupsafe import Markup

from console.engineering.pages.rendering import environment

Colour = Literal["blue", "orange", "green", "red", "grey", "black"]
COLOURS = {
    "blue": "#1767b0",
    "orange": "#c76a00",
    "green": "#1b6b3a",
    "red": "#b3261e",
    "grey": "#77818b",
    "black": "#1c2126",
}
WIDTH, HEIGHT = 720, 280
LEFT, RIGHT, TOP, BOTTOM = 60, 700, 22, 242


class Line(NamedTuple):
    """A value that is not finite leaves a gap."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    colour: Colour = "blue"
    dashed: bool = False


class SvgBand(NamedTuple):
    label: str
    x: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    colour: Colour = "blue"


class SvgLevel(NamedTuple):
    """A horizontal line, such as a limit."""

    label: str
    y: float
    colour: Colour = "red"


class _SvgShape(NamedTuple):
    label: str
    path: str
    colour: str
    filled: bool = False
    dashed: bool = False


class _Axis:
    def __init__(self, values: Iterable[float], first_px: int, last_px: int, margin: float) -> None:
        finite = [value for value in values if abs(value) < 1e300] or [0.0]
        low, high = min(finite), max(finite)
        room = margin * (high - low) if high - low > 1e-9 * max(abs(high), 1e-9) else abs(high) / 10 or 1.0
        self._low, self._span = low - room, high - low + 2 * room
        self._first_px, self._length_px = first_px, last_px - first_px

    def __call__(self, value: float) -> float:
        return round(self._first_px + (value - self._low) / self._span * self._length_px, 1)

    def ticks(self, text: Callable[[float], str] = "{:.10g}".format) -> list[tuple[float, str]]:
        decade = 10.0 ** math.floor(math.log10(self._span / 8))
        step = next(decade * n for n in (1, 2, 5, 10) if self._span / (decade * n) <= 8)
        counts = range(math.ceil(self._low / step), math.floor((self._low + self._span) / step) + 1)
        return [(self(n * step), text(n * step)) for n in counts]


def plot(
    title: str,
    series: Sequence[Line | SvgBand | SvgLevel],
    *,
    x_label: str = "",
    y_label: str = "",
    marks: Sequence[tuple[float, str]] = (),
    x_text: Callable[[float], str] = "{:.10g}".format,
) -> Markup:
    """A figure to place in a template. `marks` are labelled moments on the x axis."""
    along = [x for item in series if not isinstance(item, SvgLevel) for x in item.x]
    x = _Axis([*along, *(at for at, _ in marks)], LEFT, RIGHT, 0.0)
    y = _Axis([value for item in series for value in _heights(item)], BOTTOM, TOP, 0.05)
    figure = environment().get_template("plot.html")
    frame = {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM}
    return Markup(
        figure.render(
            frame,
            title=title,
            x_label=x_label,
            y_label=y_label,
            x_ticks=x.ticks(x_text),
            y_ticks=y.ticks(),
            shapes=[_shape(item, x, y) for item in series],
            marks=[(x(at), text) for at, text in marks],
        )
    )


def _heights(item: Line | SvgBand | SvgLevel) -> Sequence[float]:
    if isinstance(item, SvgBand):
        return [*item.low, *item.high]
    return [item.y] if isinstance(item, SvgLevel) else item.y


def _shape(item: Line | SvgBand | SvgLevel, x: _Axis, y: _Axis) -> _SvgShape:
    colour = COLOURS[item.colour]
    if isinstance(item, SvgLevel):
        return _SvgShape(item.label, f"M{LEFT} {y(item.y)}H{RIGHT}", colour, dashed=True)
    if isinstance(item, Line):
        # The first point is repeated so that a lone one still shows.
        runs = [[run[0], *run] for run in _unbroken(item.x, item.y)]
        return _SvgShape(item.label, _path(runs, x, y), colour, dashed=item.dashed)
    outlines: list[list[tuple[float, ...]]] = [
        [*((at, low) for at, low, _ in run), *((at, high) for at, _, high in reversed(run))]
        for run in _unbroken(item.x, item.low, item.high)
    ]
    return _SvgShape(item.label, _path(outlines, x, y), colour, filled=True)


def _unbroken(*columns: Sequence[float]) -> list[list[tuple[float, ...]]]:
    runs = groupby(zip(*columns, strict=True), key=lambda point: all(abs(v) < 1e300 for v in point))
    return [list(run) for is_finite, run in runs if is_finite]


def _path(runs: list[list[tuple[float, ...]]], x: _Axis, y: _Axis) -> str:
    return "".join("M" + "L".join(f"{x(at)} {y(value)}" for at, value in run) for run in runs)
