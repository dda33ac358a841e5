"""A campaign, or one of its cases, as a self-contained page."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from markupsafe import Markup

from console.engineering.campaign.cases import CampaignCase
from console.engineering.campaign.summary import CONFIDENCE, ERRORS, GOALS, CampaignSummary, rate
from console.engineering.campaign.text import case_lines
from console.engineering.campaign.trials import Campaign, PlantTrial
from console.engineering.campaign.truth.labels import TRUE
from console.engineering.pages import Line, SvgBand, SvgLevel, plot, render

TEMPLATE = Path(__file__).with_name("report.html")
CASES_PLOTTED = 6
CLOSENESS_EDGES = (-1.0, -0.7, -0.5, -0.35, -0.2, -0.1, -0.05, 0.0, 0.05, 0.1, 0.2, 0.35, 0.5)


def campaign_page(campaign: Campaign, summary: CampaignSummary, cases: Sequence[CampaignCase]) -> str:
    by_name = {case.name: case for case in cases}
    one_a_plant: dict[int, CampaignCase] = {}
    for name in summary.misjudged:
        one_a_plant.setdefault(by_name[name].plant, by_name[name])
    shown = list(one_a_plant.values())[:CASES_PLOTTED]
    return render(
        TEMPLATE,
        campaign=campaign,
        summary=summary,
        errors=ERRORS,
        goals=GOALS,
        confidence=CONFIDENCE,
        admissions=_admissions(cases),
        shown=[_section(campaign, PlantTrial(campaign, case.plant), case) for case in shown],
    )


def case_page(campaign: Campaign, trial: PlantTrial, case: CampaignCase) -> str:
    return render(TEMPLATE, campaign=campaign, summary=None, shown=[_section(campaign, trial, case)])


def _admissions(cases: Sequence[CampaignCase]) -> Markup:
    """A perfect gate would fall from 100 % to nothing at the limit."""
    bins = [
        ((low + high) * 50, [c for c in cases if c.closeness is not None and low < c.closeness <= high])
        for low, high in pairwise(CLOSENESS_EDGES)
    ]
    x = [middle for middle, found in bins if found]
    t4 = [rate(found, lambda case: not case.t4) for _, found in bins if found]
    nominal = [rate(found, lambda case: case.nominal_admits) for _, found in bins if found]
    series: list[Line | SvgBand] = [
        Line("T4", x, [100 * r.share for r in t4]),
        SvgBand("its interval", x, [100 * r.low for r in t4], [100 * r.high for r in t4]),
        Line("one nominal run", x, [100 * r.share for r in nominal], "orange"),
    ]
    return plot(
        "Moves admitted, by how close they truly come to a limit",
        series,
        x_label="true peak past the limit, in % of the calm plant's distance from it",
        y_label="% admitted",
        marks=[(0.0, "limit")],
    )


def _section(campaign: Campaign, trial: PlantTrial, case: CampaignCase) -> tuple[list[str], list[Markup]]:
    """The case in words, and a plot of each limit that was objected to or that the truth comes closest to."""
    tried, envelope = trial.tried[case.move], campaign.scenarios.envelope
    closest = envelope.sides[int(np.argmax((tried.runs.outcome.peak / envelope.room)[:, TRUE]))].limit
    wanted = {closest, *case.harmed, *(objection.subject for objection in case.t4)}
    rows = {name: row for row, name in enumerate(campaign.profile.envelope) if name in wanted}
    forecast = trial.evaluator.forecast(None if tried.wait_s else tried.move)
    bands = {s.name: s.with_action for s in forecast.series if s.kind == "limit"} if forecast else {}
    plots = []
    for name, row in rows.items():
        limit = campaign.profile.envelope[name]
        series: list[Line | SvgBand | SvgLevel] = [
            Line(label, run.times_s[::3].tolist(), run.limits[::3, row, TRUE].tolist(), "black", is_unmoved)
            for label, run, is_unmoved in (
                ("truth", tried.runs.course, False),
                ("no action", trial.future.idle_course, True),
            )
        ]
        if forecast and (band := bands.get(name)):
            series.append(SvgBand("the gate's members", forecast.times_s, band.low, band.high))
        series += [SvgLevel("limit", bound) for bound in (limit.min, limit.max) if bound is not None]
        plots.append(plot(name, series, x_label="seconds after the move", y_label=limit.unit))
    return case_lines(campaign.profile, case), plots
