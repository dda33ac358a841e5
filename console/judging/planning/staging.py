"""Turns goals for actuators into steps that keep within the step and travel limits."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from console.gate.authority import reach
from console.gate.moves import reading_of, slack
from console.gate.plans import as_each_step_finds_it
from console.judging.attempts import Step
from console.records.decisions import MAX_STEPS
from console.records.snapshot import Move, Snapshot
from profiles.schema.profile import Profile
from profiles.schema.tags import Actuator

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
    """In order of time, each goal's steps going on beside the others'. Empty if that takes too many."""
    timed: list[tuple[float, Move]] = []
    begins_s = 0.0
    for goal in goals:
        begins_s += goal.after_s
        timed += [(begins_s + at_s, move) for at_s, move in _stages(profile, snapshot, goal)]
    timed.sort(key=lambda each: each[0])
    before_s = [0.0, *(at_s for at_s, _ in timed)]
    steps = [
        Step(tuple(m.values.items()), m.action, s - b) for (s, m), b in zip(timed, before_s, strict=False)
    ]
    return tuple(steps) if len(steps) <= MAX_STEPS else ()


def moves_of(steps: Sequence[Step]) -> list[Move]:
    return [Move(action=step.action, values=dict(step.values)) for step in steps]


def position(snapshot: Snapshot, actuator: str) -> float:
    return reading_of(snapshot, actuator).value or 0.0


def rounded(actuator: Actuator, value: float, digits: int = 2) -> float:
    """As a person would type it: to this many digits of the range, and within it."""
    places = digits - math.floor(math.log10(actuator.span))
    low, high = actuator.bounds
    return min(max(round(value, places), low), high) + 0.0


def _stages(profile: Profile, snapshot: Snapshot, goal: Goal) -> Iterator[tuple[float, Move]]:
    tags, travel = profile.actuators, profile.actions[goal.action].max_travel
    at = {name: 0.0 if tags[name].momentary else position(snapshot, name) for name, _ in goal.values}
    moves: list[Move] = []
    waits_s: list[float] = []

    def towards(wait_s: float) -> dict[str, float]:
        """The actuators that can move after this wait, and how far."""
        probe = Move(action=goal.action, values=at)
        *_, then = as_each_step_finds_it(profile, snapshot, [*moves, probe], [*waits_s, wait_s])
        values = {}
        for name, value in goal.values:
            if not tags[name].choices:
                if (left := goal.stages - len(moves)) > 1:
                    value = rounded(tags[name], at[name] + (value - at[name]) / left)
                low, high = reach(profile, then, goal.action, name)
                value = value if low <= value <= high else float(f"{min(max(value, low), high):.7g}")
            if abs(value - at[name]) > slack(tags[name]):
                values[name] = value
        return values

    while len(moves) <= MAX_STEPS and any(abs(v - at[n]) > slack(tags[n]) for n, v in goal.values):
        wait_s = goal.pause_s if moves else 0.0
        if not (values := towards(wait_s)) and travel and moves:
            values = towards(wait_s := max(wait_s, math.ceil(WINDOW_ALLOWANCE * travel.within)))
        if not values:
            return
        moves.append(Move(action=goal.action, values=values))
        waits_s.append(wait_s)
        at = at | values
        yield sum(waits_s), moves[-1]
