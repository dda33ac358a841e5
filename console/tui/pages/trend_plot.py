"""Tags' histories and forecasts on one time axis, with the span and cursor that a person has chosen."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from textual.content import Content

from console.records.forecasts import Forecast
from console.records.views import InstrumentView, Overview, TagHistory
from console.tui.links import StationLink
from console.tui.plots.chart import Chart, draw_stacked, stack_room
from console.tui.plots.forecasts import trend_chart
from console.tui.text import QUIET, STRONG, figure, joined, line, plain, some
from console.tui.widgets.lines import Picture
from profiles.durations import MAX_DURATION_S, spoken

WHOLE_RECORD_S = MAX_DURATION_S
SPANS_S = (600.0, 1800.0, 7200.0, 12 * 3600.0, 7 * 86_400.0, WHOLE_RECORD_S, 120.0)
CURSOR_STEPS = 40
FORECAST_ROOM = 1.0  # beyond the readings, in their range with the normal band
REFRESHES_IN_A_SPAN = 1000  # a long trend is read from disk, and hardly moves in a second


class _Pen(NamedTuple):
    tag: InstrumentView
    history: TagHistory
    asked_for: object  # the span, and in playback the time
    fetched_at: float


class Trend(Picture):
    def __init__(self, link: StationLink) -> None:
        super().__init__(id="trend")
        self._link = link
        self._cursor_at_s: float | None = None  # on the plant's clock, so that it stays on its sample
        self._pens: dict[str, _Pen] = {}
        self._forecast: Forecast | None = None
        self._overview: Overview | None = None

    @property
    def _asked_s(self) -> float:
        return SPANS_S[self._link.trend.span % len(SPANS_S)]

    @property
    def span_s(self) -> float:
        if self._asked_s < WHOLE_RECORD_S:
            return self._asked_s
        starts_s = (pen.history.times_s[0] for pen in self._pens.values() if pen.history.times_s)
        return max(self._now_s - min(starts_s, default=self._now_s), min(SPANS_S))

    @property
    def _now_s(self) -> float:
        return self._overview.now_s if self._overview else 0.0

    async def fetch(self, tags: Sequence[InstrumentView]) -> None:
        client, overview, pens = self._link.client, self._link.overview, {}
        asked_for = self._asked_s, overview and overview.playback and overview.wall_time
        lasts_s = self.span_s / REFRESHES_IN_A_SPAN / max(overview.speed if overview else 1.0, 1.0)
        for tag in tags:
            pen = self._pens.get(tag.name)
            if pen is None or pen.asked_for != asked_for or time.monotonic() - pen.fetched_at >= lasts_s:
                pen = _Pen(tag, await client.history(tag.name, self._asked_s), asked_for, time.monotonic())
            pens[tag.name] = pen._replace(tag=tag)
        self._forecast, self._pens, self._overview = await client.forecast(), pens, overview
        self._again()

    def keep_only(self, names: Sequence[str]) -> None:
        if self._pens.keys() - names:
            self._pens = {name: pen for name, pen in self._pens.items() if name in names}
            self._again()

    def next_span(self) -> None:
        self._link.trend.span, self._cursor_at_s = self._link.trend.span + 1, None
        self._again()

    def move_cursor(self, by: int) -> None:
        if self._pens:
            from_s = self._now_s if self._cursor_at_s is None else self._cursor_at_s
            start_s, end_s = self._charts()[0].span_s
            self._cursor_at_s = self._now_s + min(
                max(from_s - self._now_s + by * self.span_s / CURSOR_STEPS, start_s), end_s
            )
            self._again()

    def cursor_time(self) -> str | None:
        """In ISO 8601, if the cursor is in the past."""
        is_past = self._cursor_at_s is not None and self._cursor_at_s < self._now_s
        found = self._time_of_day((self._cursor_at_s or 0.0) - self._now_s) if is_past else None
        return found.isoformat() if found else None

    def _time_of_day(self, from_now_s: float) -> datetime | None:
        """A simulated plant's clock may run fast or stop, so this is read off the samples."""
        if self._overview is None or not self._overview.wall_time:
            return None
        now, speed = datetime.fromisoformat(self._overview.wall_time).timestamp(), self._overview.speed or 1.0
        history = next((pen.history for pen in self._pens.values() if pen.history.wall_times_s), None)
        plant = np.array([*(history.times_s if history else ()), self._now_s]) - self._now_s
        wall = [*(history.wall_times_s if history else ()), now]
        inside_s = min(max(from_now_s, plant[0]), 0.0)
        return datetime.fromtimestamp(np.interp(inside_s, plant, wall) + (from_now_s - inside_s) / speed, UTC)

    def _label(self, from_now_s: float, *, exact: bool = False) -> str:
        at, ends = self._time_of_day(from_now_s), self._time_of_day(0.0)
        begins = self._time_of_day(-self.span_s)
        if at is None or ends is None or begins is None:
            return ""
        span_s = (ends - begins).total_seconds()
        form = "%d %b %H:%M" if span_s > 20 * 3600 else "%H:%M:%S" if exact or span_s < 590 else "%H:%M"
        return at.astimezone().strftime(form)

    def _again(self) -> None:
        self.show(self._lines, grey=self.grey)

    def _charts(self) -> list[Chart]:
        now_s, span_s, cursor_s = self._now_s, self.span_s, self._cursor_at_s
        charts = [
            trend_chart(tag, past, self._forecast, now_s, span_s) for tag, past, *_ in self._pens.values()
        ]
        ahead_s = max(chart.span_s[1] for chart in charts)
        cursor_s = cursor_s - now_s if cursor_s is not None and cursor_s >= now_s - span_s else None
        clock = self._label if self._label(0.0) else None
        return [
            replace(chart, span_s=(-span_s, ahead_s), cursor_s=cursor_s, clock=clock, scale=_scale(chart))
            for chart in charts
        ]

    def _lines(self, width: int, height: int) -> list[Content]:
        if not self._pens:
            return []
        charts, pens = self._charts(), list(self._pens.values())
        at_s, near_s = charts[0].cursor_s or 0.0, self.span_s / CURSOR_STEPS / 2
        moves = [
            f"▲ {what}"
            for when_s, what in pens[0].history.moves
            if abs(when_s - self._now_s - at_s) <= near_s
        ]
        values = [
            _value_at(chart, at_s, near_s) if round(at_s) else _now(pen.tag)
            for chart, pen in zip(charts, pens, strict=True)
        ]
        is_past = self._overview is not None and self._overview.playback is not None
        side = ("before", "after", "then") if is_past else ("ago", "ahead", "now")
        when = f"{spoken(abs(at_s))} {side[at_s > 0]}" if round(at_s) else side[2]
        when = joined([self._label(at_s, exact=True) if round(at_s) else None, when], ", ").plain
        if len(charts) > 1:
            charts = [
                replace(c, title=f"{c.title}: {value}", unit="")
                for c, value in zip(charts, values, strict=True)
            ]
        value = line(f"{when}: ", plain(values[0], STRONG)) if len(charts) == 1 else when
        whole = "the whole record, " * (self._asked_s == WHOLE_RECORD_S)
        hidden = [pen.tag.name for pen in pens[: -stack_room(height - 1)]]
        no_room = plain(f"no room for {some(hidden)}", QUIET) if hidden else None
        readout = joined([plain(f"span {whole}{spoken(round(self.span_s))}", QUIET), value, no_room, *moves])
        return [*draw_stacked(charts, width, height - 1), readout]


def _scale(chart: Chart) -> tuple[float, float] | None:
    """A forecast that runs away must not flatten the readings, so it may leave the plot."""
    whole, measured = chart.extent(), replace(chart, traces=chart.traces[-1:]).extent()
    if whole is None or measured is None:
        return whole
    bounds = [*measured, *(level.value for level in chart.levels)]
    room = FORECAST_ROOM * (max(bounds) - min(bounds))
    is_bounded = bool(chart.levels)  # without a normal band, mere noise would set the scale
    return (max(whole[0], measured[0] - room), min(whole[1], measured[1] + room)) if is_bounded else whole


def _now(tag: InstrumentView) -> str:
    return f"not trusted ({tag.problem.words})" if tag.problem else tag.shown


def _value_at(chart: Chart, at_s: float, near_s: float) -> str:
    trace = chart.traces[0 if at_s > 0 else -1]
    if at_s > 0 and trace.look == "line":
        return "no forecast"
    samples = list(zip(trace.times_s, trace.low, trace.high, strict=True))
    time_s, low, high = min(samples, key=lambda sample: abs(sample[0] - at_s), default=(0.0, None, None))
    if low is None or high is None or (at_s < 0 and abs(time_s - at_s) > 2 * near_s):
        return "no trusted reading kept"
    return f"{figure(low)} to {figure(high, chart.unit)}, predicted" if at_s > 0 else figure(low, chart.unit)
