"""Instruments, actuators and limits in words and bars."""

from textual.content import Content

from console.records.codes import TIERS, Code
from console.records.forecasts import Gauge
from console.records.views import InstrumentView
from console.tui.text import (
    ALARM,
    CAUTION,
    QUIET,
    STRONG,
    figure,
    fitted,
    joined,
    line,
    paragraph,
    plain,
    some,
)
from console.tui.wording.status import problem_words
from profiles.durations import spoken

Span = tuple[float, float]


def bar(value: float, scale: Span, band: Span | None, limits: list[float], width: int, tone: str) -> Content:
    """The value as a diamond on its scale. The normal band is a double line, and a limit is an upright."""

    def cell(at: float) -> int:
        return min(max(round((at - scale[0]) / ((scale[1] - scale[0]) or 1) * (width - 1)), 0), width - 1)

    cells = ["═" if band and cell(band[0]) <= index <= cell(band[1]) else "─" for index in range(width)]
    for limit in limits:
        cells[cell(limit)] = "┃"
    at = cell(value)
    return line(
        plain("".join(cells[:at]), QUIET), plain("◆", tone or STRONG), plain("".join(cells[at + 1 :]), QUIET)
    )


def _number(tag: InstrumentView) -> float | None:
    return None if isinstance(tag.value, bool | str) else tag.value


def condition(tag: InstrumentView) -> tuple[str, str]:
    """A word, and its tone, for anything abnormal."""
    value = _number(tag)
    if tag.problem:
        return problem_words(tag), CAUTION
    if tag.normal and value is not None and not tag.normal[0] <= value <= tag.normal[1]:
        return "high" if value > tag.normal[1] else "low", CAUTION
    return "", ""


def _columns(name: str, about: str, shown: Content, rest: Content, width: int) -> Content:
    room = min(width - rest.cell_length - 16, 70)
    label = line(plain(name.ljust(8)), " ", plain(about, QUIET))
    return line(fitted(label, room), " ", shown.truncate(14, ellipsis=True).right(14), " ", rest)


def _value(tag: InstrumentView) -> Content:
    shown = tag.shown or "no value"
    return plain(f"({shown})", QUIET) if tag.problem else plain(shown)


def _bar_width(width: int) -> int:
    return min(max((width - 54) // 2, 10), 60)


def unit_row(item: InstrumentView | Gauge, width: int) -> Content:
    if isinstance(item, Gauge):
        return _gauge_row(item, width)
    word, tone = condition(item)
    value, bar_width = _number(item), _bar_width(width)
    drawn = plain(" " * bar_width)
    if value is not None and item.range and not item.problem:
        drawn = bar(value, item.range, item.normal, [], bar_width, tone)
    return _columns(
        item.name, item.description, _value(item), line(drawn, " ", fitted(plain(word, tone), 15)), width
    )


def _gauge_row(gauge: Gauge, width: int) -> Content:
    bounds = [bound for bound in (gauge.min, gauge.max) if bound is not None]
    low, high = min([gauge.value, *bounds]), max([gauge.value, *bounds])
    margin = max(0.25 * (high - low), 0.1 * max(abs(low), abs(high))) or 1.0
    scale, tone = (low - margin, high + margin), ""
    word = " to ".join(figure(bound, digits=5) for bound in bounds)
    if len(bounds) == 1:
        word = f"{'min' if gauge.max is None else 'max'} {word}"
    if not gauge.inside:
        word, tone = ("PAST LIMIT", ALARM) if gauge.kind == "limit" else ("off target", CAUTION)
    elif gauge.leaves_in_s is not None:
        word, tone = f"out in {spoken(gauge.leaves_in_s)}", CAUTION
    band, limits = (None, bounds) if gauge.kind == "limit" else ((min(bounds), max(bounds)), [])
    drawn = line(
        bar(gauge.value, scale, band, limits, _bar_width(width), tone),
        " ",
        fitted(plain(word, tone or QUIET), 15),
    )
    return _columns(gauge.name, gauge.kind, plain(f"≈{figure(gauge.value, gauge.unit)}"), drawn, width)


def health_row(tag: InstrumentView, width: int) -> Content:
    age = "never read" if tag.age_s is None else f"{spoken(round(tag.age_s))} old"
    flagged = ", flagged" if tag.flagged_by and tag.problem != Code.INSTRUMENT_SUSPECT else ""
    working = plain("in doubt", CAUTION) if tag.doubt else plain("healthy", QUIET)
    health = plain(problem_words(tag) + flagged, CAUTION) if tag.problem else working
    return _columns(
        tag.name,
        tag.description,
        _value(tag),
        line(plain(f"{age:>11}  ", QUIET), fitted(health, 18 if width < 100 else 28)),
        width,
    )


def instrument_lines(tag: InstrumentView, width: int) -> list[Content]:
    age = "never read" if tag.age_s is None else f"last current {spoken(round(tag.age_s))} ago"
    normal = tag.normal and f"normal {figure(tag.normal[0])} to {figure(tag.normal[1], tag.unit)}"
    name = line(plain(tag.name, STRONG), " ", tag.description)
    lines = paragraph("", joined([name, _value(tag), age, normal]), width, 2)
    if tag.problem:
        since = f" for {spoken(tag.problem_for_s)}" if tag.problem_for_s is not None else ""
        lines.append(plain(f"Not trusted: {tag.problem.words}{since}", CAUTION))
        lines += paragraph(plain("Why    ", QUIET), tag.message or tag.problem.meaning, width, 3)
        lines.append(line(plain("Owner  ", QUIET), TIERS["T1"].owner))
    else:
        lines.append(plain("Healthy."))
    if tag.doubt:
        lines += paragraph(plain("Doubt  ", QUIET), plain(tag.doubt, CAUTION), width, 3)
    if tag.flagged_by:
        lines.append(line(plain("Flag   ", QUIET), f"set by {tag.flagged_by}"))
    lead = plain("Blocks " if tag.problem else "Needed by ", QUIET)
    return lines + paragraph(lead, some(tag.blocks, 12) or "no action", width, 2)
