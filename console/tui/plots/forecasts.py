"""Forecasts and histories as charts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from textual.content import Content

from console.records.forecasts import Band, Forecast, PlanView, Series
from console.records.previews import PredictionOnly
from console.records.verdicts import Verdict
from console.records.views import InstrumentView, ProposalView, TagHistory
from console.tui.plots.chart import Chart, Level, Trace, draw
from console.tui.plots.plan import draw_plan
from console.tui.text import BLANK, line

Drawing = Callable[[int, int], list[Content]]
_WORST_FIRST = ("breached", "at_risk", "no_worse", "rescued", "unreachable", "inside")


def _levels(label: str, low: float | None, high: float | None) -> list[Level]:
    levels = [] if low is None else [Level(label, low, "min", label == "limit")]
    return levels if high is None else [*levels, Level(label, high, "max", label == "limit")]


def consequence_chart(forecast: Forecast, series: Series) -> Chart:
    traces = [Trace("no action", "dotted", forecast.times_s, series.no_action.low, series.no_action.high)]
    if band := series.with_action:
        traces.append(Trace("with action", "solid", forecast.times_s, band.low, band.high))
    levels = _levels("limit" if series.kind == "limit" else "target", series.min, series.max)
    return Chart(
        f"Predicted {series.name}",
        series.unit,
        (0, forecast.times_s[-1]),
        traces,
        levels,
        marks_s=forecast.steps_s,
        now=series.no_action.middle[0],
    )


def _closeness(series: Series, band: Band) -> float:
    """How much of its present room to a bound the band uses up. Past the bound it is above 1."""
    start = band.middle[0]
    reaches = [(series.max, max(band.high), 1), (series.min, min(band.low), -1)]
    shares = (
        side * (extreme - start) / (side * (bound - start)) if side * (bound - start) > 0 else 2.0
        for bound, extreme, side in reaches
        if bound is not None
    )
    return max(shares, default=0.0)


def telling_series(forecast: Forecast, view: ProposalView | PredictionOnly | Verdict | None) -> list[Series]:
    """Limits and then targets, those that decide the verdict first."""
    outlooks = view.consequence.limits if view and view.consequence else ()
    worst_last = sorted(outlooks, key=lambda outlook: -_WORST_FIRST.index(outlook.status))
    status = {outlook.limit: _WORST_FIRST.index(outlook.status) for outlook in worst_last}

    def order(series: Series) -> tuple[bool, int, float]:
        closeness = max(_closeness(series, band) for band in (series.no_action, series.with_action) if band)
        # Coarse steps, so that noise does not swap the plots about.
        return series.kind != "limit", min(status.get(series.name, 2), 2), -int(2 * min(closeness, 1))

    return sorted((series for series in forecast.series if series.kind != "instrument"), key=order)


def drawings(
    forecast: Forecast | None, view: ProposalView | PredictionOnly | Verdict | None
) -> list[Drawing]:
    """Every picture that the forecast gives, the most telling first."""
    if forecast is None or len(forecast.times_s) < 2:
        return []
    charts = [consequence_chart(forecast, series) for series in telling_series(forecast, view)]
    found: list[Drawing] = [partial(draw, chart) for chart in charts]
    if forecast.plan_view is None:
        return found
    return [partial(_plan_and_chart, forecast.plan_view, found[0] if found else None), *found]


def _plan_and_chart(plan: PlanView, chart: Drawing | None, width: int, height: int) -> list[Content]:
    """The plan keeps its proportions, and a chart takes what width it leaves."""
    left = draw_plan(plan, width, height)
    right = chart(width - left[0].cell_length - 1, height) if chart and left else []
    return [line(one, " ", other) for one, other in zip_longest(left, right, fillvalue=BLANK)]


def on_one_scale(charts: list[Chart]) -> list[Chart]:
    extents = [extent for chart in charts if (extent := chart.extent())]
    scale = (min(low for low, _ in extents), max(high for _, high in extents)) if extents else None
    return [replace(chart, scale=scale) for chart in charts]


def trend_chart(
    tag: InstrumentView, history: TagHistory, forecast: Forecast | None, now_s: float, span_s: float
) -> Chart:
    """The past span, and up to half as long again of forecast with no action."""
    samples = [(t - now_s, v) for t, v in zip(history.times_s, history.values, strict=True)]
    first = max((index for index, (t, _) in enumerate(samples) if t <= -span_s), default=0)
    times, values = [t for t, _ in samples[first:]], [v for _, v in samples[first:]]
    traces, ahead_s = [Trace("measured", "line", times, values, values)], 0.0
    for series in forecast.series if forecast else ():
        if forecast and series.kind == "instrument" and series.name == tag.name:
            ahead_s = min(span_s / 2, forecast.times_s[-1])
            count = sum(t < ahead_s for t in forecast.times_s) + 1
            band = series.no_action
            traces.insert(
                0, Trace("forecast", "dotted", forecast.times_s[:count], band.low[:count], band.high[:count])
            )
    marks = [at_s - now_s for at_s, _ in history.moves if at_s >= now_s - span_s]
    levels = _levels("normal", *(tag.normal or (None, None)))
    return Chart(f"{tag.name} {tag.description}".strip(), tag.unit, (-span_s, ahead_s), traces, levels, marks)
