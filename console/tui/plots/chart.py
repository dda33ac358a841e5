"""Bands and lines over time, against limits. Shapes and labels tell them apart without colour."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from textual.content import Content

from console.tui.plots.canvas import Canvas, Dots
from console.tui.text import BLANK, QUIET, STRONG, figure, fitted, line, plain, spread
from profiles.durations import spoken

MIN_HEIGHT = 5
MIN_STACKED_HEIGHT = 3  # a heading and two rows
LEAST_ROWS_FOR_LEVELS = 3
MIN_WIDTH = 30
CLOCK_LABELS_APART = 18  # columns
# A runaway would flatten all that matters, so the scale stops this far past a limit.
OVERSHOOT = 0.6
FULL_CELLS = "⣿⢕"
SWATCHES = {"solid": "⣿⣿", "dotted": "⢕⢕", "line": "⠒⠒"}


class Trace(NamedTuple):
    label: str
    look: Literal["solid", "dotted", "line"]
    times_s: Sequence[float]  # from now
    low: Sequence[float | None]  # None is a gap
    high: Sequence[float | None]


class Level(NamedTuple):
    label: str
    value: float
    side: Literal["min", "max"]
    is_limit: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    span_s: tuple[float, float]
    traces: Sequence[Trace]  # later ones are drawn on top
    levels: Sequence[Level] = ()
    marks_s: Sequence[float] = ()
    cursor_s: float | None = None
    scale: tuple[float, float] | None = None
    now: float | None = None
    origin: str = "now"  # what time zero is called
    clock: Callable[[float], str] | None = None  # labels the axis with times of day

    def extent(self) -> tuple[float, float] | None:
        """The values to show: all the data, the nearest level, and not much beyond a limit."""
        values = np.array([v for t in self.traces for v in (*t.low, *t.high)], dtype=float)
        values = values[np.isfinite(values)]
        if self.scale or not values.size:
            return self.scale
        low, high = float(values.min()), float(values.max())
        if self.levels:
            nearest = min(self.levels, key=lambda level: max(low - level.value, level.value - high)).value
            low, high = min(low, nearest), max(high, nearest)
        needed = [v for t in self.traces for v in (*t.low[:1], *t.high[:1]) if v is not None]
        needed += [v for t in self.traces if t.look == "line" for v in t.low if v is not None]
        for level in (level for level in self.levels if level.is_limit and low < level.value < high):
            if level.side == "max":
                high = min(high, max([level.value + OVERSHOOT * (level.value - low), *needed]))
            else:
                low = max(low, min([level.value - OVERSHOOT * (high - level.value), *needed]))
        margin = 0.04 * (high - low) or 0.01 * abs(high) or 1.0
        return low - margin, high + margin


def draw(chart: Chart, width: int, height: int) -> list[Content]:
    if height < MIN_HEIGHT or width < MIN_WIDTH:
        return []
    extent = chart.extent()
    if extent is None:
        return [plain(chart.title, STRONG), plain("Nothing to plot yet.", QUIET)]
    plot = _Plot(chart, extent, width, height - 2)
    return [_heading(chart, width), *plot.lines(), plot.time_axis()]


def stack_room(height: int) -> int:
    """How many charts fit above one time axis."""
    return max((height - 1) // MIN_STACKED_HEIGHT, 1)


def draw_stacked(charts: Sequence[Chart], width: int, height: int) -> list[Content]:
    """Each on its own scale, above one time axis. If not all fit, the last ones are drawn."""
    shown = charts[-stack_room(height) :]
    if len(shown) == 1 or width < MIN_WIDTH:
        return draw(shown[-1], width, height)
    each, spare = divmod(height - 1, len(shown))
    plots = [
        _Plot(chart, chart.extent() or (0.0, 1.0), width, each - 1 + (number < spare))
        for number, chart in enumerate(shown)
    ]
    left = max(plot.left for plot in plots)
    rows: list[Content] = []
    for plot in plots:
        plot.left, plot.right, plot.canvas = left, 0, Canvas(width - left, plot.height)
        rows += [spread(plain(plot.chart.title, STRONG), _range(plot.chart), width), *plot.lines()]
    return [*rows, plots[-1].time_axis()]


def _range(chart: Chart) -> Content:
    """Of its last trace. A plot of a few rows cannot show how high a peak went."""
    values = [value for value in chart.traces[-1].low if value is not None]
    return plain(f"min {figure(min(values))}  max {figure(max(values))}" if values else "", QUIET)


def _heading(chart: Chart, width: int) -> Content:
    key = [f"{SWATCHES[trace.look]} {trace.label}" for trace in reversed(chart.traces)]
    legend = plain("  ".join(key + ["▲ move"] * bool(chart.marks_s)), QUIET)
    unit = f" ({chart.unit})" if chart.unit else ""
    title = line(
        plain(chart.title, STRONG), unit if chart.now is None else f", now {figure(chart.now, chart.unit)}"
    )
    room = width - legend.cell_length - 1
    return line(fitted(title, room), " ", legend) if room >= min(title.cell_length, 40) else title


def _moment(seconds: float, origin: str) -> str:
    return f"{'+' if seconds > 0 else '-'}{spoken(abs(seconds))}" if seconds else origin


class _Plot:
    def __init__(self, chart: Chart, extent: tuple[float, float], width: int, height: int) -> None:
        self.chart, (self.low, self.high), self.height = chart, extent, height
        self.levels = [level for level in chart.levels if self.low <= level.value <= self.high]
        self.ticks = self._ticks()
        self.left = max(map(len, self.ticks.values())) + 1
        labels = [trace.label for trace in chart.traces] + [level.label for level in self.levels]
        self.right = max(map(len, labels)) + 1 if width >= 56 else 0
        self.canvas = Canvas(width - self.left - self.right, height)
        self.labels: dict[int, Content] = {}

    def lines(self) -> list[Content]:
        canvas = self.canvas
        for level in self.levels:
            row = self._cell_row(level.value)
            canvas.write(
                0, row, ("━" if level.is_limit else "╌") * canvas.width, "" if level.is_limit else QUIET
            )
            self._label(row, plain(level.label, STRONG if level.is_limit else QUIET))
        if self.chart.cursor_s is not None:
            for row in range(self.height):
                canvas.write(self._cell_column(self.chart.cursor_s), row, "│")
        for trace in self.chart.traces:
            self._trace(trace)
        # A limit shows through a wide band as dashes.
        for row in {self._cell_row(level.value) for level in self.levels if level.is_limit}:
            for column in range(0, canvas.width, 3):
                if canvas.cells[row, column] in FULL_CELLS:
                    canvas.write(column, row, "━")
        return [
            line(self._gutter(row), text, " " * bool(self.right), self.labels.get(row, BLANK))
            for row, text in enumerate(canvas.lines())
        ]

    def time_axis(self) -> Content:
        axis = Canvas(self.canvas.width, 1)
        axis.write(0, 0, "─" * axis.width, QUIET)
        for at_s, label in self._time_labels():
            if any(
                abs(self._cell_column(mark_s) - self._cell_column(at_s)) <= len(label) / 2
                for mark_s in self.chart.marks_s
            ):
                continue
            axis.write(self._cell_column(at_s) - len(label) // 2, 0, label, QUIET)
        for at_s in self.chart.marks_s:
            axis.write(self._cell_column(at_s), 0, "▲", STRONG)
        return line(plain("└".rjust(self.left), QUIET), axis.lines()[0])

    def _time_labels(self) -> list[tuple[float, str]]:
        (start_s, end_s), clock = self.chart.span_s, self.chart.clock
        if clock is None:
            times_s = (0.0 if start_s < 0 < end_s else (start_s + end_s) / 2, start_s, end_s)
            return [(at_s, _moment(at_s, self.chart.origin)) for at_s in times_s]
        count = max(self._cell_column(0.0) // CLOCK_LABELS_APART, 1)
        labels = [(start_s * n / count, clock(start_s * n / count)) for n in range(count + 1)]
        has_room = self.canvas.width - self._cell_column(0.0) >= CLOCK_LABELS_APART
        return [*labels, (end_s, _moment(end_s, ""))] if has_room else labels

    def _ticks(self) -> dict[int, str]:
        decimals = 1 - math.floor(math.log10(self.high - self.low))
        per_row = (self.high - self.low) / self.height
        rows = {0, *range(0, self.height - 2, 4), self.height - 1}
        centres = {row: self.high - (row + 0.5) * per_row for row in rows}
        ticks = {row: figure(round(value, max(decimals, 0)), digits=7) for row, value in centres.items()}
        if self.height < LEAST_ROWS_FOR_LEVELS:  # each row spans too much for a level's value to stand for it
            ends = {0: self.high, self.height - 1: self.low}
            return {row: figure(round(value, max(decimals, 0)), digits=7) for row, value in ends.items()}
        exact = {self._cell_row(level.value): figure(level.value, digits=6) for level in self.levels}
        crowded = {row + step for row in exact for step in (-1, 1)} - {0, self.height - 1}
        return {row: tick for row, tick in ticks.items() if row not in crowded} | exact

    def _gutter(self, row: int) -> Content:
        return plain((self.ticks[row] + "┤" if row in self.ticks else "│").rjust(self.left), QUIET)

    def _dot_rows(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        rows: NDArray[np.float64] = (self.high - values) / (self.high - self.low) * 4 * self.height - 0.5
        return rows

    def _cell_row(self, value: float) -> int:
        row = int((self.high - value) / (self.high - self.low) * self.height)
        return min(max(row, 0), self.height - 1)

    def _cell_column(self, at_s: float) -> int:
        start_s, end_s = self.chart.span_s
        return round((at_s - start_s) / (end_s - start_s) * (self.canvas.width - 1))

    def _label(self, row: int, label: Content) -> None:
        free = [other for other in range(self.height) if other not in self.labels]
        if self.right and free:
            self.labels[min(free, key=lambda other: abs(other - row))] = label

    def _trace(self, trace: Trace) -> None:
        if not trace.times_s:
            return
        canvas = self.canvas
        low, high = self._by_column(trace)
        top, bottom = np.rint(self._dot_rows(high)), np.rint(self._dot_rows(low))
        dots = self._fill(trace, top, bottom)
        canvas.draw(dots, {"solid": "", "line": "", "dotted": QUIET}[trace.look])
        for level in (level for level in self.levels if level.is_limit):
            side = 1 if level.side == "max" else -1
            beyond = side * ((high if side > 0 else low) - level.value) > 0
            outer = side * (self._cell_row(level.value) - canvas.rows // 4) >= 0
            canvas.draw(dots & beyond & outer, "$error" if trace.look != "dotted" else "$warning")
        for off_scale, row, arrow in ((low > self.high, 0, "↑"), (high < self.low, self.height - 1, "↓")):
            for column in np.flatnonzero(off_scale[::6]).tolist():
                canvas.write(3 * column, row, arrow, "$error" if trace.look != "dotted" else "$warning")
        ends = np.flatnonzero(np.isfinite(low + high))
        if ends.size and ends[-1] >= 2 * canvas.width - 4:
            tone = QUIET if trace.look == "dotted" else ""
            self._label(self._cell_row((low + high)[ends[-1]] / 2), plain(trace.label, tone))

    def _by_column(self, trace: Trace) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The least and most of each column of dots, so that no peak between columns is lost."""
        edges = np.linspace(*self.chart.span_s, 2 * self.canvas.width + 1)
        times = np.asarray(trace.times_s)
        inside = (times >= edges[0]) & (times <= edges[-1])
        columns = np.minimum(np.searchsorted(edges, times[inside], side="right") - 1, len(edges) - 2)
        bounds = []
        for samples, extreme in ((trace.low, np.fmin), (trace.high, np.fmax)):
            values = np.array(samples, dtype=float)
            at_edges = np.interp(edges, times, values, left=np.nan, right=np.nan)
            bound = extreme(at_edges[:-1], at_edges[1:])
            extreme.at(bound, columns, values[inside])
            bounds.append(bound)
        return bounds[0], bounds[1]

    def _fill(self, trace: Trace, top: NDArray[np.float64], bottom: NDArray[np.float64]) -> Dots:
        rows, columns = self.canvas.rows, self.canvas.columns
        band: Dots = (rows >= top) & (rows <= bottom)
        if trace.look == "solid":
            band |= rows == top + 1
        elif trace.look == "dotted":
            narrow = (bottom - top < 1) & (columns % 2 == 0)
            band &= ((rows + columns) % 2 == 0) & (bottom - top >= 1) | narrow
        return band
