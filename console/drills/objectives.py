"""Marks the objectives that a drill's file sets."""

from collections.abc import Sequence

from console.drills.account import MOVES, Account, Entry
from console.drills.scenario import Scenario
from console.drills.trajectory import Moment
from console.records.drills import Mark, on_the_clock
from profiles.durations import spoken
from profiles.expressions import Expression
from profiles.rules import holds
from profiles.schema.drill import Objective


def mark(objective: Objective, scenario: Scenario, account: Account, moments: Sequence[Moment]) -> Mark:
    on = scenario.subjects(objective.on)
    if objective.do:
        return _done(objective, account, on)
    if objective.always:
        return _held(objective, objective.always, scenario, account, moments)
    if objective.at_end:
        return _held(objective, objective.at_end, scenario, account, moments[-1:])
    if deeds := account.deeds(objective.avoid, on):
        return _missed(objective, f"At {on_the_clock(deeds[0].at_s)}: {said(deeds[0])}", deeds)
    return Mark(what=objective.text, finding="Rightly not done.")


def said(entry: Entry) -> str:
    return entry.fact.summary.removeprefix("Drill: ")


def _done(objective: Objective, account: Account, on: frozenset[str]) -> Mark:
    cue = _cue(objective, account, on)
    deeds = account.deeds(objective.do, on)
    if not deeds:
        finding = f"Not done. It was called for from {on_the_clock(cue.at_s)}."
        return _missed(objective, finding, [cue, *account.happened("ended")])
    took_s, facts = max(deeds[0].at_s - cue.at_s, 0.0), (cue.number, deeds[0].number)
    if objective.within and took_s > objective.within:
        finding = f"Late: {spoken(took_s)} after the {objective.since}, against {spoken(objective.within)}."
        return Mark(what=objective.text, finding=finding, lost=objective.points // 2, facts=facts)
    return Mark(
        what=objective.text, finding=f"At {on_the_clock(deeds[0].at_s)}: {said(deeds[0])}", facts=facts
    )


def _cue(objective: Objective, account: Account, on: frozenset[str]) -> Entry:
    """What should have set the trainee going: if it never came, the opening."""
    cues = {"alarm": account.alarms, "fault": account.faults, "proposal": account.of_kind("proposed")}
    found = cues[objective.since]
    return next(iter([cue for cue in found if on & cue.subjects] or found or account.happened("began")))


def _held(
    objective: Objective, rule: Expression, scenario: Scenario, account: Account, moments: Sequence[Moment]
) -> Mark:
    broken = next((moment for moment in moments if holds(rule, moment.true) is not True), None)
    moment, tags = broken or moments[-1], scenario.profile.tags
    values = ", ".join(f"{name} was {tags[name].show(moment.true[name])}" for name in sorted(rule.names))
    if broken is None:
        return Mark(what=objective.text, finding=f"It held. At the end, {values}.")
    moves = [entry for entry in account.deeds(MOVES) if entry.at_s <= broken.at_s]
    finding = f"At {on_the_clock(broken.at_s)}, {values}; it needed {rule}."
    return _missed(objective, finding, [*moves, *account.happened("ended")])


def _missed(objective: Objective, finding: str, entries: Sequence[Entry]) -> Mark:
    facts = tuple(entry.number for entry in entries)
    return Mark(
        what=objective.text, finding=finding, lost=objective.points, fails=objective.essential, facts=facts
    )
