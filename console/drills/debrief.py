"""The debrief: a timeline, and what happened beside what would have."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from console.drills.objectives import said
from console.drills.scenario import DrillScenario
from console.drills.scoring import Trajectories
from console.drills.timeline import MOVES, Timeline, TimelineEntry
from console.drills.trajectory import TrueSample
from console.engineering import pages
from console.engineering.pages.plots import Colour
from console.records import facts
from console.records.drills import (
    LANES,
    Debrief,
    DebriefEvent,
    DebriefPlot,
    DrillResult,
    Lane,
    PlottedRun,
    briefing_of,
    measures,
    on_the_clock,
)
from profiles.schema.goals import Target
from profiles.schema.profile import Profile
from simulators.plant.faults import SIGNAL_FAULTS

MOST_PLOTS = 6
LEFT_OUT = ("station_started", "profile_activated", "seen", "dry_run", "receipt", "sent", "repeated")
COLOURS: tuple[Colour, ...] = ("blue", "grey", "green")


def debrief_of(
    scenario: DrillScenario, timeline: Timeline, courses: Trajectories, result: DrillResult
) -> Debrief:
    named = {
        "what happened": courses.actual,
        "doing nothing": courses.untouched,
        "reference": courses.reference,
    }
    run = {label: moments for label, moments in named.items() if moments}
    plots = [*_goal_plots(scenario.profile, run)][:MOST_PLOTS]
    return Debrief(
        briefing=briefing_of(scenario.file),
        lesson=scenario.drill.lesson.strip(),
        result=result,
        timeline=tuple(_timeline(scenario.profile, timeline, courses.actual)),
        plots=(*plots, *_instrument_plots(scenario.profile, timeline, courses.actual)),
        moves_s=tuple(entry.at_s for entry in timeline.trainee_actions(MOVES)),
    )


def as_page(debrief: Debrief) -> str:
    return pages.render(
        Path(__file__).with_name("debrief.html"),
        debrief=debrief,
        measures=measures(debrief.result),
        figures=[_figure(plot, debrief) for plot in debrief.plots],
        lanes=LANES,
        clock=on_the_clock,
    )


def _figure(plot: DebriefPlot, debrief: Debrief) -> str:
    unit, per_s = ("min", 60) if debrief.briefing.lasts_s > 300 else ("s", 1)
    lines = [
        pages.Line(
            course.label,
            [at_s / per_s for at_s in course.times_s],
            [math.nan if value is None else value for value in course.values],
            colour,
            dashed=colour != "blue",
        )
        for course, colour in zip(plot.courses, COLOURS, strict=False)
    ]
    levels = [pages.SvgLevel(label, value) for label, _, value in plot.limits]
    marks = [(at_s / per_s, "move") for at_s in debrief.moves_s]
    return pages.plot(plot.title, [*lines, *levels], x_label=unit, y_label=plot.unit, marks=marks)


def _timeline(profile: Profile, timeline: Timeline, moments: Sequence[TrueSample]) -> Iterator[DebriefEvent]:
    for entries, abandoned in ((timeline.entries, False), (timeline.abandoned, True)):
        # Within an abandoned attempt the journal's order is the order in time.
        for entry in (
            entries if abandoned else sorted(entries, key=lambda e: (e.at_s, e.happening != "truth"))
        ):
            body = entry.fact.body
            if body.kind in LEFT_OUT or (isinstance(body, facts.Judged) and body.at_execution):
                continue
            text = _words(entry) + _readings(profile, entry, moments) * (not abandoned)
            yield DebriefEvent(
                at_s=entry.at_s, lane=_lane(entry), text=text, fact=entry.number, abandoned=abandoned
            )


def _words(entry: TimelineEntry) -> str:
    body = entry.fact.body
    if isinstance(body, facts.Proposed):
        reason = body.record.get("question") or body.record.get("reason", "")
        return f"#{entry.number} {body.title}, from {body.proposer.name}: {reason}"
    return f"#{entry.fact.proposal} {body.says(entry.fact.author)}" if entry.fact.proposal else said(entry)


def _readings(profile: Profile, entry: TimelineEntry, moments: Sequence[TrueSample]) -> str:
    """What the instruments showed as a hazard changed, or at the last moment of their own fault."""
    body, detail = entry.fact.body, entry.detail
    if isinstance(body, facts.HazardChanged):
        at_s, tags = entry.at_s, set(profile.hazards[body.hazard].when.names)
    elif detail.get("fault") in SIGNAL_FAULTS:
        at_s, tags = detail["until_s"] - 1e-3, {detail["tag"]}
    else:
        return ""
    moment = next((moment for moment in reversed(moments) if moment.at_s <= at_s), moments[0])
    names = sorted(tags & moment.shown.keys())
    return "".join(
        f" At {on_the_clock(moment.at_s)}, {name} read {tag.show(moment.shown[name])}"
        f" and was {tag.show(moment.true[name])}."
        for name, tag in zip(names, map(profile.tags.__getitem__, names), strict=True)
    )


def _lane(entry: TimelineEntry) -> Lane:
    if entry.happening == "truth":
        return "true"
    if entry.fact.role == "operator":
        return "trainee"
    if entry.fact.role == "advisor" or entry.fact.body.kind in ("proposed", "judged"):
        return "proposed"
    return "shown" if entry.fact.role is None else "others"


def _goal_plots(profile: Profile, run: dict[str, Sequence[TrueSample]]) -> Iterator[DebriefPlot]:
    """Limits that were left, then targets that were missed; failing both, the first limit."""
    everything = [moment for moments in run.values() for moment in moments]
    left = {name for moment in everything for name in moment.outside}
    untripped = [moment for moment in everything if not moment.tripped]
    missed = [
        name
        for name, target in profile.targets.items()
        if _tells_apart([moment.targets[name] for moment in untripped], target)
    ]
    plotted: set[str] = set()
    for name in [name for name in profile.envelope if name in left] or [*profile.envelope][: not missed]:
        limit = profile.envelope[name]
        alike = {other: each for other, each in profile.envelope.items() if each.of.text == limit.of.text}
        if limit.of.text not in plotted:
            plotted.add(limit.of.text)
            yield DebriefPlot(
                title=next(iter(alike)),
                unit=limit.unit,
                courses=tuple(_course(label, ms, [m.limits[name] for m in ms]) for label, ms in run.items()),
                limits=(
                    *((other, "min", each.min) for other, each in alike.items() if each.min is not None),
                    *((other, "max", each.max) for other, each in alike.items() if each.max is not None),
                ),
            )
    for name in missed:
        target = profile.targets[name]
        if target.of.text not in plotted:
            yield DebriefPlot(
                title=name,
                unit=target.unit,
                courses=tuple(_course(label, ms, [m.targets[name] for m in ms]) for label, ms in run.items()),
                limits=(
                    ("target low", "min", target.value - target.tolerance),
                    ("target high", "max", target.value + target.tolerance),
                ),
            )


def _tells_apart(values: list[float], target: Target) -> bool:
    """Whether it is missed in some course, and is not much the same in all."""
    low, high = min(values, default=target.value), max(values, default=target.value)
    return min(high - low, max(high - target.value, target.value - low)) > target.tolerance


def _instrument_plots(
    profile: Profile, timeline: Timeline, moments: Sequence[TrueSample]
) -> Iterator[DebriefPlot]:
    spoiled = (fault.detail["tag"] for fault in timeline.faults if fault.detail["fault"] in SIGNAL_FAULTS)
    for name in list(dict.fromkeys(spoiled))[:MOST_PLOTS]:
        shown = _course("shown as good", moments, [moment.shown.get(name) for moment in moments])
        true = _course("true", moments, [moment.true[name] for moment in moments])
        yield DebriefPlot(title=profile.title(name), unit=profile.tags[name].unit, courses=(shown, true))


def _course(label: str, moments: Sequence[TrueSample], values: list[float | None]) -> PlottedRun:
    return PlottedRun(label=label, times_s=[moment.at_s for moment in moments], values=values)
