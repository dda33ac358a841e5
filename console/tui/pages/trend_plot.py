"""One tag's history and forecast, with the span and cursor that a person has chosen."""

from dataclasses import replace

from textual.content import Content

from console.records.forecasts import Forecast
from console.records.views import History, InstrumentView
from console.tui.links import Link
from console.tui.plots.chart import Chart, draw
from console.tui.plots.forecasts import trend_chart
from console.tui.text import QUIET, STRONG, figure, joined, line, plain
from console.tui.widgets.lines import Picture
from profiles.durations import spoken

SPANS_S = (600.0, 1800.0, 7200.0, 120.0)
CURSOR_STEPS = 40


class Trend(Picture):
    def __init__(self) -> None:
        super().__init__(id="trend")
        self._span = 0
        self._cursor_at_s: float | None = None  # on the plant's clock, so that it stays on its sample
        self._data: tuple[InstrumentView, History, Forecast | None, float] | None = None

    @property
    def span_s(self) -> float:
        return SPANS_S[self._span % len(SPANS_S)]

    async def fetch(self, link: Link, tag: InstrumentView) -> None:
        history, forecast = await link.client.history(tag.name, self.span_s), await link.client.forecast()
        self._data = tag, history, forecast, link.overview.now_s if link.overview else 0.0
        self._again()

    def forget_unless(self, name: str | None) -> None:
        if self._data and self._data[0].name != name:
            self._data = None
            self._again()

    def next_span(self) -> None:
        self._span, self._cursor_at_s = self._span + 1, None
        self._again()

    def move_cursor(self, by: int) -> None:
        if self._data:
            now_s = self._data[-1]
            from_s = now_s if self._cursor_at_s is None else self._cursor_at_s
            start_s, end_s = trend_chart(*self._data, self.span_s).span_s
            self._cursor_at_s = min(
                max(from_s + by * self.span_s / CURSOR_STEPS, now_s + start_s), now_s + end_s
            )
            self._again()

    def _again(self) -> None:
        self.show(self._lines, grey=self.grey)

    def _lines(self, width: int, height: int) -> list[Content]:
        if self._data is None:
            return []
        tag, history, _, now_s = self._data
        chart = trend_chart(*self._data, self.span_s)
        if self._cursor_at_s is not None and self._cursor_at_s >= now_s - self.span_s:
            chart = replace(chart, cursor_s=self._cursor_at_s - now_s)
        at_s = chart.cursor_s or 0.0
        near_s = self.span_s / CURSOR_STEPS / 2
        moves = [f"▲ {what}" for when_s, what in history.moves if abs(when_s - now_s - at_s) <= near_s]
        when = f"{spoken(abs(at_s))} {'ago' if at_s < 0 else 'ahead'}" if round(at_s) else "now"
        value = line(f"{when}: ", plain(_value_at(chart, at_s, near_s) if round(at_s) else _now(tag), STRONG))
        readout = joined([plain(f"span {spoken(self.span_s)}", QUIET), value, *moves])
        return [*draw(chart, width, height - 1), readout]


def _now(tag: InstrumentView) -> str:
    return f"not trusted ({tag.problem.words})" if tag.problem else tag.shown


def _value_at(chart: Chart, at_s: float, near_s: float) -> str:
    trace = chart.traces[0 if at_s > 0 else -1]
    samples = list(zip(trace.times_s, trace.low, trace.high, strict=True))
    time_s, low, high = min(samples, key=lambda sample: abs(sample[0] - at_s), default=(0.0, None, None))
    if low is None or high is None or (at_s < 0 and abs(time_s - at_s) > 2 * near_s):
        return "no trusted reading kept"
    return f"{figure(low)} to {figure(high, chart.unit)}, predicted" if at_s > 0 else figure(low, chart.unit)
