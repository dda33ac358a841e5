"""Turns goals for actuators into steps that keep within the step and travel limits."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from console.gate.authority import reach
from console.gate.moves import reading_of, slack
from console.gate.plans import as_each_step_finds_it
from console.judging.attempts import Step
from console.records.decisions import MAX_STEPS
from console.records.snapshot import Move, Snapshot
from profiles.schema.profile import Profile
from profiles.schema.tags import Actuator

SHORTEST_PAUSE = 1 / 6  # between two steps of one actuator, as a share of the time that a person may be late
WINDOW_ALLOWANCE = 1.05  # a step that waits for a travel window waits this much longer than the window


class Goal(NamedTuple):
    """Where one action is to take its actuators in the end."""

    action: str
    values: tuple[tuple[str, float], ...]
    after_s: float = 0.0  # from the goal before
    stages: int = 1  # at least this many equal steps
    pause_s: float = 0.0  # between its steps


Goals = tuple[Goal, ...]


def staged(profile: Profile, snapshot: Snapshot, goals: Goals) -> tuple[Step, ...]:
    """In order of time. Empty if that takes too many steps.

    Goals for different actuators go on side by side. A second goal for an actuator follows its first.
    """
    timed: list[tuple[float, Move]] = []
    begins_s = 0.0
    for goal in goals:
        earlier = [(at_s, move) for at_s, move in timed if move.values.keys() & dict(goal.values).keys()]
        begins_s = max([begins_s, *(at_s for at_s, _ in earlier)]) + goal.after_s
        timed += _stages(profile, snapshot, goal, earlier, begins_s)
    timed.sort(key=lambda each: each[0])
    before_s = [0.0, *(at_s for at_s, _ in timed)]
    steps = [
        Step(tuple(m.values.items()), m.action, round(s - b, 6))
        for (s, m), b in zip(timed, before_s, strict=False)
    ]
    return tuple(steps) if len(steps) <= MAX_STEPS else ()


def goals_of(steps: Sequence[Step]) -> Goals:
    return tuple(Goal(step.action, step.values, step.after_s) for step in steps)


def ends_of(steps: Sequence[Step]) -> dict[str, float]:
    """Where the steps leave each actuator."""
    return {name: value for step in steps for name, value in step.values}


def moves_of(steps: Sequence[Step]) -> list[Move]:
    return [Move(action=step.action, values=dict(step.values)) for step in steps]


def position(snapshot: Snapshot, actuator: str) -> float:
    return reading_of(snapshot, actuator).value or 0.0


def rounded(actuator: Actuator, value: float, digits: int = 2) -> float:
    """As a person would type it: to this many digits of the range, and within it."""
    places = digits - math.floor(math.log10(actuator.span))
    low, high = actuator.bounds
    return min(max(round(value, places), low), high) + 0.0


def _stages(
    profile: Profile, snapshot: Snapshot, goal: Goal, earlier: Sequence[tuple[float, Move]], begins_s: float
) -> list[tuple[float, Move]]:
    """Each with its time from now. `earlier` are the moves that its actuators make before it."""
    tags, travel = profile.actuators, profile.actions[goal.action].max_travel
    moved = {name: value for _, move in earlier for name, value in move.values.items()}
    at = {n: 0.0 if tags[n].momentary else moved.get(n, position(snapshot, n)) for n, _ in goal.values}
    pause_s = goal.pause_s or float(f"{SHORTEST_PAUSE * profile.consequence.late_s:.2g}")
    stages: list[tuple[float, Move]] = []

    def towards(at_s: float) -> dict[str, float]:
        """The actuators that can move at this time, and how far."""
        times_s, moves = zip(*earlier, *stages, (at_s, Move(action=goal.action, values=at)), strict=True)
        waits_s = [later_s - sooner_s for sooner_s, later_s in pairwise((0.0, *times_s))]
        *_, then = as_each_step_finds_it(profile, snapshot, moves, waits_s)
        values = {}
        for name, value in goal.values:
            if not tags[name].choices:
                if (left := goal.stages - len(stages)) > 1:
                    value = rounded(tags[name], at[name] + (value - at[name]) / left)
                low, high = reach(profile, then, goal.action, name)
                value = value if low <= value <= high else float(f"{min(max(value, low), high):.7g}")
            if abs(value - at[name]) > slack(tags[name]):
                values[name] = value
        return values

    while len(stages) <= MAX_STEPS and any(abs(v - at[n]) > slack(tags[n]) for n, v in goal.values):
        at_s = stages[-1][0] + pause_s if stages else begins_s
        if not (values := towards(at_s)) and travel and stages:
            values = towards(
                at_s := stages[-1][0] + max(pause_s, math.ceil(WINDOW_ALLOWANCE * travel.within))
            )
        if not values:
            break
        stages.append((at_s, Move(action=goal.action, values=values)))
        at = at | values
    return stages
