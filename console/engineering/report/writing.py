"""Lays the handover out."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from console.client.client import Client
from console.client.handover import Handover
from console.engineering.markdown import literal, table
from console.engineering.pages import Level, Line, plot, render
from console.engineering.report.sections import preface, sections, title
from console.records.text import printable
from console.records.views import History, InstrumentView

MAX_PLOTS = 6


def as_markdown(handover: Handover) -> str:
    parts = [f"# {literal(title(handover))}", literal(preface(handover))]
    for section in sections(handover):
        rows = [[literal(printable(str(cell))) for cell in row] for row in section.rows]
        parts += [f"## {section.title}", table(section.headings, rows) if rows else "None."]
    return "\n\n".join(parts)


def as_html(handover: Handover, plots: Sequence[Markup]) -> str:
    return render(
        Path(__file__).with_name("report.html"),
        heading=title(handover),
        preface=preface(handover),
        sections=sections(handover),
        plots=plots,
    )


async def fetch_plots(client: Client, handover: Handover, span_s: float) -> list[Markup]:
    """Trends of the instruments that the shift's proposals relied on most, and then of the first others."""
    proposals = [*(done.proposal for done in handover.done), *handover.waiting]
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


def _trend(tag: InstrumentView, history: History) -> Markup:
    def minutes(at_s: float) -> float:
        return (at_s - history.times_s[-1]) / 60

    values = [math.nan if value is None else value for value in history.values]
    line = Line(tag.name, [minutes(at_s) for at_s in history.times_s], values)
    normal = [
        Level(f"normal {end}", y, "grey") for end, y in zip(("low", "high"), tag.normal or (), strict=False)
    ]
    marks = [(minutes(at_s), what) for at_s, what in history.moves if at_s >= history.times_s[0]]
    return plot(
        f"{tag.name} {tag.description}",
        [line, *normal],
        x_label="minutes from now",
        y_label=tag.unit,
        marks=marks,
    )
