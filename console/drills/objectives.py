"""Marks the objectives that a drill's file sets."""

from collections.abc import Sequence

from console.drills.scenario import DrillScenario
from console.drills.timeline import MOVES, Timeline, TimelineEntry
from console.drills.trajectory import TrueSample
from console.records.drills import Mark, on_the_clock
from profiles.durations import spoken
from profiles.expressions import Expression
from profiles.rules import holds
from profiles.schema.drill import Objective


def mark(
    objective: Objective, scenario: DrillScenario, timeline: Timeline, moments: Sequence[TrueSample]
) -> Mark:
    on = scenario.subjects(objective.on)
    if objective.do:
        return _done(objective, timeline, on)
    if objective.always:
        return _held(objective, objective.always, scenario, timeline, moments)
    if objective.at_end:
        return _held(objective, objective.at_end, scenario, timeline, moments[-1:])
    if actions := timeline.trainee_actions(objective.avoid, on):
        return _missed(objective, f"At {on_the_clock(actions[0].at_s)}: {said(actions[0])}", actions)
    return Mark(what=objective.text, finding="Rightly not done.")


def said(entry: TimelineEntry) -> str:
    return entry.fact.summary.removeprefix("Drill: ")


def _done(objective: Objective, timeline: Timeline, on: frozenset[str]) -> Mark:
    trigger = _trigger(objective, timeline, on)
    actions = timeline.trainee_actions(objective.do, on)
    if not actions:
        finding = f"Not done. It was called for from {on_the_clock(trigger.at_s)}."
        if objective.since == "failure" and not timeline.failures:
            finding = "Not done, and the move whose failure would have called for it was never made."
        return _missed(objective, finding, [trigger, *timeline.happened("ended")])
    took_s, facts = max(actions[0].at_s - trigger.at_s, 0.0), (trigger.number, actions[0].number)
    if objective.within and took_s > objective.within:
        finding = (
            f"Late: {spoken(took_s)} after {on_the_clock(trigger.at_s)}, against {spoken(objective.within)}."
        )
        return Mark(what=objective.text, finding=finding, lost=objective.points // 2, facts=facts)
    return Mark(
        what=objective.text, finding=f"At {on_the_clock(actions[0].at_s)}: {said(actions[0])}", facts=facts
    )


def _trigger(objective: Objective, timeline: Timeline, on: frozenset[str]) -> TimelineEntry:
    """What should have set the trainee going: if it never came, the opening."""
    triggers = {
        "alarm": timeline.alarms,
        "fault": timeline.faults,
        "proposal": timeline.of_kind("proposed"),
        "failure": timeline.failures or timeline.alarms,
    }
    found = triggers[objective.since]
    return next(
        iter([trigger for trigger in found if on & trigger.subjects] or found or timeline.happened("began"))
    )


def _held(
    objective: Objective,
    rule: Expression,
    scenario: DrillScenario,
    timeline: Timeline,
    moments: Sequence[TrueSample],
) -> Mark:
    broken = next((moment for moment in moments if holds(rule, moment.true) is not True), None)
    moment, tags = broken or moments[-1], scenario.profile.tags
    values = ", ".join(f"{name} was {tags[name].show(moment.true[name])}" for name in sorted(rule.names))
    if broken is None:
        return Mark(what=objective.text, finding=f"It held. At the end, {values}.")
    moves = [entry for entry in timeline.trainee_actions(MOVES) if entry.at_s <= broken.at_s]
    finding = f"At {on_the_clock(broken.at_s)}, {values}; it needed {rule}."
    return _missed(objective, finding, [*moves, *timeline.happened("ended")])


def _missed(objective: Objective, finding: str, entries: Sequence[TimelineEntry]) -> Mark:
    facts = tuple(entry.number for entry in entries)
    return Mark(
        what=objective.text, finding=finding, lost=objective.points, fails=objective.essential, facts=facts
    )
