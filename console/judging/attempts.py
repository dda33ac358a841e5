"""What T4 is asked about, and the timings that it must allow for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from console.gate.moves import commands
from console.records.snapshot import Move
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.twin.risk.mixture import Effort
from simulators.twin.strokes import longest_switching_s

AFTERMATH = 0.5  # the plant is followed for at least this share of a horizon after the last write, or a wait
EXTENDED_BY = 0.25  # in whole multiples of this share, so that attempts can share a no-action run


class Step(NamedTuple):
    """One move of a plan or procedure."""

    values: tuple[tuple[str, float], ...]
    action: str
    after_s: float  # from the step before


class Attempt(NamedTuple):
    """An action's values in the order written. With no values, it is doing nothing for `delay_s`."""

    values: tuple[tuple[str, float], ...]
    action: str = ""
    delay_s: float = 0.0  # before they are written
    effort: Effort = Effort.ESTIMATE  # with less, only whether it passes and how it ranks mean anything
    then: tuple[Step, ...] = ()  # the rest of a plan or procedure
    only_no_worse: bool = False  # it need only be inside or no worse than no action
    keeps_away: str = ""  # a hazard that must not come back
    against: str = ""  # the hazard that it answers

    @classmethod
    def of(cls, move: Move, delay_s: float = 0.0, effort: Effort = Effort.ESTIMATE) -> "Attempt":
        return cls(tuple(move.values.items()), move.action, delay_s, effort)

    @classmethod
    def of_steps(cls, moves: Sequence[Move], after_s: Sequence[float]) -> "Attempt":
        """Each move with its time from the one before, or for the first, from now."""
        steps = (Step(tuple(m.values.items()), m.action, s) for m, s in zip(moves, after_s, strict=True))
        return cls.of(moves[0], after_s[0])._replace(then=tuple(steps)[1:])

    @property
    def steps(self) -> tuple[Step, ...]:
        return Step(self.values, self.action, self.delay_s), *self.then


class Write(NamedTuple):
    """One command to the plant."""

    at_s: float
    values: Mapping[str, float]
    step: int = 0


def writes_of(profile: Profile, steps: Sequence[Step]) -> tuple[Write, ...]:
    found = []
    for place, (step, at_s) in enumerate(zip(steps, accumulate(step.after_s for step in steps), strict=True)):
        values = dict(step.values)
        for command in commands(profile, values):
            found.append(Write(at_s, {name: values[name] for name in command if name in values}, place))
    return tuple(found)


def timings(profile: Profile, attempt: Attempt) -> Iterator[tuple[str, tuple[Write, ...]]]:
    """The writes on time, with each switch slow, and with later steps late. Each has its supposition."""
    steps, late_s = attempt.steps, profile.consequence.late_s
    later = range(1, len(steps))
    yield "", (on_time := writes_of(profile, steps))
    yield from _slow_switches(profile, on_time)
    lates = {f"step {place + 1}": [place] for place in later} | (
        {"every step": [*later]} if later[1:] else {}
    )
    for which, places in lates.items():
        delayed = [
            s._replace(after_s=s.after_s + late_s) if at in places else s for at, s in enumerate(steps)
        ]
        yield f"{which} is {spoken(late_s)} late", writes_of(profile, delayed)


def _slow_switches(profile: Profile, writes: tuple[Write, ...]) -> Iterator[tuple[str, tuple[Write, ...]]]:
    """A switch has no positions in between for a roll-out to ramp through, so it goes over late instead."""
    switching_s = longest_switching_s(profile)
    for place, write in enumerate(writes):
        for name in write.values:
            if takes_s := switching_s.get(profile.actuators[name].drives or ""):
                late = write._replace(at_s=write.at_s + takes_s)
                yield (
                    f"{name} takes its whole {spoken(takes_s)}",
                    (*writes[:place], late, *writes[place + 1 :]),
                )


def extension_s(profile: Profile, attempt: Attempt) -> float:
    """How far past its horizon each limit must hold."""
    last_s = sum(step.after_s for step in attempt.steps) + len(attempt.then) * profile.consequence.late_s
    horizon_s = min(profile.horizons_s)
    return max(math.ceil((last_s / horizon_s + AFTERMATH - 1) / EXTENDED_BY), 0) * EXTENDED_BY * horizon_s
