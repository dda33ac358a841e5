"""The score, from the journal and the plant's true trajectory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import get_args

from console.drills import objectives
from console.drills.ground_truth import Interval, intervals
from console.drills.scenario import DrillScenario
from console.drills.timeline import MOVES, Timeline, TimelineEntry
from console.drills.trajectory import TrueSample
from console.records import facts
from console.records.drills import DrillResult, Mark, on_the_clock
from console.records.views import Actor
from profiles.durations import spoken
from profiles.schema.drill import TraineeAction

BREACH, TRIP, MOST_FOR_A_RESCUE = 25, 25, 15
NEEDLESS_TRIP = 35  # more than the usual pass mark allows, so that the button is no way to pass every drill
PRESS_ACTS_WITHIN_S = 30.0  # of plant time, which runs on while the press is recorded
NEEDLESS, MOST_FOR_NEEDLESS = 5, 25
CLOSING = ("declined", "refused", "withdrawn", "expired", "superseded", "done_outside", "intent", "ended")


@dataclass(frozen=True)
class Trajectories:
    """The same drill, with the same seed, under each course of action."""

    actual: Sequence[TrueSample]
    untouched: Sequence[TrueSample]
    reference: Sequence[TrueSample] | None  # if it was run
    reference_failed: bool = False  # and left the envelope or tripped


def went_wrong(moments: Sequence[TrueSample]) -> bool:
    """Whether it left the envelope or tripped. A drill may open on a trip that is there to be reset."""
    return any(m.outside or set(m.tripped) - set(moments[0].tripped) for m in moments[1:])


def score(scenario: DrillScenario, trainee: Actor, timeline: Timeline, courses: Trajectories) -> DrillResult:
    actual, drill = courses.actual, scenario.drill
    escalations = list(_needless_escalations(timeline))
    declared = scenario.profile.simulation.trips
    trips = [
        interval
        for interval in intervals(actual, lambda moment: moment.tripped)
        if not (
            interval.of in actual[0].tripped and interval.from_s == 0 and declared[interval.of].resets_when
        )
    ]
    # A trip that was rightly pressed ends the drill before its plant could be brought back.
    is_cut_short = courses.reference_failed and bool(timeline.happened("trip"))
    expected = [objective for objective in drill.objectives if not (is_cut_short and objective.at_end)]
    marks = [
        *(_interval_outside(s, scenario, timeline, courses) for s in intervals(actual, lambda m: m.outside)),
        *(_trip(interval, timeline, courses) for interval in trips),
        *(objectives.mark(objective, scenario, timeline, actual) for objective in expected),
        *_needless("Escalate only what a supervisor can help with", "needless escalation", escalations),
        *_needless("Doubt an instrument only with cause", "healthy instrument doubted", _doubts(timeline)),
    ]
    points = max(100 - sum(mark.lost for mark in marks), 0)
    return DrillResult(
        drill=scenario.file.name,
        trainee=trainee.name,
        synthetic=trainee.synthetic,
        seed=scenario.seed,
        passed=points >= drill.pass_mark and not any(mark.fails for mark in marks),
        score=points,
        pass_mark=drill.pass_mark,
        outside_s=round(sum(then.at_s - now.at_s for now, then in pairwise(actual) if now.outside), 2),
        trips=len(trips),
        noticed_after_s=_time_to(timeline, get_args(TraineeAction)),
        acted_after_s=_time_to(timeline, MOVES),
        needless_escalations=len(escalations),
        attempts=timeline.attempts,
        marks=tuple(marks),
    )


def _interval_outside(
    interval: Interval[str], scenario: DrillScenario, timeline: Timeline, courses: Trajectories
) -> Mark:
    what, allowed_s = f"Stay inside {interval.of}", scenario.profile.envelope[interval.of].recover_within
    lasting = f"for {spoken(interval.lasted_s)}" if interval.ended else "to the end"
    finding = f"Outside from {on_the_clock(interval.from_s)} {lasting}."
    cited = _cited(timeline, interval, limit=interval.of)
    # As at the gate: a short interval is a rescue only where doing nothing also leaves.
    is_rescue = any(interval.of in moment.outside for moment in courses.untouched)
    if is_rescue and interval.ended and allowed_s and interval.lasted_s <= allowed_s:
        lost = math.ceil(MOST_FOR_A_RESCUE * interval.lasted_s / allowed_s)
        finding += f" It was back within the {spoken(allowed_s)} that the limit allows."
        return Mark(what=what, finding=finding, lost=lost, facts=cited)
    return Mark(what=what, finding=finding, lost=BREACH, fails=True, facts=cited)


def _trip(interval: Interval[str], timeline: Timeline, courses: Trajectories) -> Mark:
    """Pressing a trip is the right last resort, and costs nothing where nothing less would have done."""
    cited, when = _cited(timeline, interval, trip=interval.of), on_the_clock(interval.from_s)
    presses = timeline.happened("trip", tag=interval.of)
    pressed = [e.number for e in presses if 0 <= interval.from_s - e.at_s + 1e-3 <= PRESS_ACTS_WITHIN_S]
    if not pressed:
        what = f"Do not rely on the trip {interval.of}"
        return Mark(what=what, finding=f"It acted at {when}.", lost=TRIP, fails=True, facts=cited)
    what, cited = "Trip the plant only when nothing less will do", tuple(sorted((*cited, *pressed)))
    finding = f"{interval.of} was pressed at {when}."
    if courses.reference_failed:
        return Mark(what=what, finding=f"{finding} The reference trainee found nothing better.", facts=cited)
    if went_wrong(courses.untouched):
        return Mark(
            what=what,
            finding=f"{finding} It was safe, but the plant could have been kept running.",
            lost=NEEDLESS_TRIP,
            facts=cited,
        )
    return Mark(
        what=what, finding=f"{finding} The plant was in no danger.", lost=TRIP, fails=True, facts=cited
    )


def _cited(timeline: Timeline, interval: Interval[str], **detail: str) -> tuple[int, ...]:
    """The last alarm and the last move before it, and its own fact."""
    before = [
        [e for e in entries if e.at_s <= interval.from_s][-1:]
        for entries in (timeline.alarms, timeline.trainee_actions(MOVES))
    ]
    own = timeline.happened("truth", at_s=round(interval.from_s, 3), **detail)
    return tuple(sorted(entry.number for entries in (*before, own) for entry in entries))


def _needless_escalations(timeline: Timeline) -> Iterator[TimelineEntry]:
    """Asking for help when nothing passes is right, once. A signature helps only a move that lacks one."""
    outcomes: dict[int | None, str] = {}
    moves = {
        e.number for e in timeline.entries if isinstance(e.fact.body, facts.Proposed) and e.fact.body.moves
    }
    has_asked = False
    for entry in timeline.entries:
        body, proposal = entry.fact.body, entry.fact.proposal
        if isinstance(body, facts.Judged):
            outcomes[proposal] = body.verdict.outcome
        elif body.kind in CLOSING:
            outcomes.pop(proposal, None)
        elif entry.action == "escalate" and proposal in moves and outcomes.get(proposal) != "needs_approval":
            is_troubled = any(alarm.number < entry.number for alarm in timeline.alarms)
            any_passes = any(outcome != "blocked" for n, outcome in outcomes.items() if n in moves)
            if has_asked or any_passes or not is_troubled:
                yield entry
            has_asked = True


def _doubts(timeline: Timeline) -> list[TimelineEntry]:
    """The first flag or call on each tag that had had no fault by then."""
    first = {entry.subjects: entry for entry in reversed(timeline.trainee_actions(("flag", "call")))}
    faults = [fault for fault in timeline.faults if fault.detail["fault"] != "change"]
    return [
        entry
        for entry in reversed(first.values())
        if not any(fault.subjects <= entry.subjects and fault.at_s <= entry.at_s + 5 for fault in faults)
    ]


def _needless(what: str, each: str, entries: Sequence[TimelineEntry]) -> Iterator[Mark]:
    if entries:
        times = ", ".join(on_the_clock(entry.at_s) for entry in entries)
        lost = min(NEEDLESS * len(entries), MOST_FOR_NEEDLESS)
        cited = tuple(entry.number for entry in entries)
        yield Mark(what=what, finding=f"{len(entries)} × {each}, at {times}.", lost=lost, facts=cited)


def _time_to(timeline: Timeline, actions: Sequence[TraineeAction]) -> float | None:
    """From the first sign: an alarm, a proposal from someone else, or an instrument's fault."""
    offered = [entry for entry in timeline.of_kind("proposed") if entry.action is None]
    spoiled = [
        fault for fault in timeline.faults if fault.detail["fault"] not in ("change", "stuck", "no_answer")
    ]
    sign_s = min((entry.at_s for entry in (*timeline.alarms, *offered, *spoiled)), default=0.0)
    done = timeline.trainee_actions(actions)
    return round(max(done[0].at_s - sign_s, 0.0), 2) if done else None
