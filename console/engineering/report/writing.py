"""Lays the handover out."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from markupsafe import Markup

from console.client.client import Client
from console.client.handover import Handover
from console.client.handover_sections import HandoverLine, sections
from console.engineering.pages import Line, SvgLevel, plot, render
from console.engineering.tables import literal, table
from console.records.base import printable
from console.records.views import InstrumentView, TagHistory

MAX_PLOTS = 6
HEADINGS = ("Time", "Proposal", "What", "State", "Details")


def _title(handover: Handover) -> str:
    return f"Handover: {handover.now.plant}{' (simulated plant)' * handover.now.synthetic}"


def _preface(handover: Handover) -> str:
    last = handover.accepted
    accepted = f" Last accepted by {last.author} at {_time(last.wall_time)}." if last else ""
    cut = " A list was too long, and shows only its latest entries." * handover.cut
    return (
        f"From {_time(handover.since.isoformat())} to {_time(handover.until.isoformat())} UTC, up to fact "
        f"{handover.now.head}, under profile {handover.now.profile_version}.{accepted}{cut}"
    )


def _time(wall_time: str) -> str:
    return f"{datetime.fromisoformat(wall_time):%Y-%m-%d %H:%M}"


def _tables(handover: Handover) -> dict[str, list[Sequence[str]]]:
    return {title: [_row(line) for line in lines] for title, _, lines in sections(handover)}


def _row(line: HandoverLine) -> Sequence[str]:
    details = " · ".join(f"{label}: {text}" for label, text in line.details if text)
    when = _time(line.wall_time) if line.wall_time else ""
    return when, str(line.proposal or ""), line.what, line.state, details


def as_markdown(handover: Handover) -> str:
    parts = [f"# {literal(_title(handover))}", literal(_preface(handover))]
    for title, rows in _tables(handover).items():
        cells = [[literal(printable(cell)) for cell in row] for row in rows]
        parts += [f"## {title}", table(HEADINGS, cells) if rows else "None."]
    return "\n\n".join(parts)


def as_html(handover: Handover, plots: Sequence[Markup]) -> str:
    return render(
        Path(__file__).with_name("report.html"),
        heading=_title(handover),
        preface=_preface(handover),
        headings=HEADINGS,
        tables=_tables(handover),
        plots=plots,
    )


async def fetch_plots(client: Client, handover: Handover, span_s: float) -> list[Markup]:
    """Trends of the instruments that the shift's proposals relied on most, and then of the first others."""
    proposals = [*(done.proposal for done in handover.done), *handover.now.proposals]
    cited = Counter(
        name for view in proposals if view.decision != "invalid" for name in _evidence(view.record)
    )
    tags = [tag for tag in await client.instruments() if tag.kind == "instrument" and tag.range]
    chosen = sorted(tags, key=lambda tag: -cited[tag.name])[:MAX_PLOTS]
    histories = [await client.history(tag.name, span_s) for tag in chosen]
    return [_trend(tag, history) for tag, history in zip(chosen, histories, strict=True) if history.times_s]


def _evidence(record: dict[str, object]) -> list[str]:
    evidence = record.get("evidence")
    return [name for name in evidence if isinstance(name, str)] if isinstance(evidence, list) else []


def _trend(tag: InstrumentView, history: TagHistory) -> Markup:
    def minutes(at_s: float) -> float:
        return (at_s - history.times_s[-1]) / 60

    values = [math.nan if value is None else value for value in history.values]
    line = Line(tag.name, [minutes(at_s) for at_s in history.times_s], values)
    normal = [
        SvgLevel(f"normal {end}", y, "grey")
        for end, y in zip(("low", "high"), tag.normal or (), strict=False)
    ]
    marks = [(minutes(at_s), what) for at_s, what in history.moves if at_s >= history.times_s[0]]
    return plot(
        f"{tag.name} {tag.description}",
        [line, *normal],
        x_label="minutes from now",
        y_label=tag.unit,
        marks=marks,
    )
