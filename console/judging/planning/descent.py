"""Looks for good values one actuator at a time, and adds further moves while they help."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from console.gate.authority import reach
from console.gate.record import move_of
from console.judging.planning.candidates import Candidate, Candidates, Grounds
from console.judging.planning.staging import Goal, Goals, position, rounded
from profiles.schema.profile import Profile

INTERVALS = 8  # of an actuator's range, on the first look
REFINEMENTS = 3  # each divides the spacing by three
MAX_ROUNDS = 4  # each adds one actuator's move, or revises one
STARTS = 2  # how many of the best single moves are built on
HELD_FOR = (1 / 24, 1 / 12, 1 / 6, 1 / 3)  # shares of the horizon after which a move is taken back

Cost = tuple[float, ...]
HARM_TERMS = 3  # a cost's first terms say what is still wrong, and the rest only choose among equals


def declared_goals(profile: Profile, name: str) -> list[Goal]:
    """The values that the profile's author has named for this action."""
    action = profile.actions[name]
    named = [action.typical, *([action.safe_state.set] if action.safe_state else ())]
    named += [step.set for each in profile.procedures.values() for step in each.steps if step.action == name]
    return [Goal(name, tuple(move_of(profile, name, each).values.items())) for each in named if each]


@dataclass
class Descent:
    candidates: Candidates
    actions: Sequence[str]
    grounds: Sequence[Grounds]
    cost: Callable[[Candidate], Cost]  # less is better
    will_do: Callable[[Sequence[Candidate]], bool]  # one of these needs no further move beside it
    pause_s: float = 0.0  # between the steps of one actuator
    always_refines: bool = False
    within_s: float = math.inf  # by when the last step must be made
    tried: dict[Candidate, Cost] = field(default_factory=dict)

    def run(self) -> list[Candidate]:
        """Everything that was tried, least cost first."""
        self._descend()
        is_stuck = self.always_refines or all(each.preview.failing for each in self.tried)
        if is_stuck and not self.will_do(list(self.tried)):
            self._made(list(self._out_and_back()))
        return self._ranked(self.tried)

    def _descend(self) -> None:
        singles = self._extended(())
        actions = self.candidates.profile.actions
        reversible = [each for each in singles if actions[each.steps[0].action].reversible]
        for best in dict.fromkeys([*reversible[:1], *singles[:STARTS]]):
            for _ in range(MAX_ROUNDS - 1):
                if self.will_do(list(self.tried)):
                    return
                better = self._extended(best.goals)
                if not better or self.tried[better[0]] >= self.tried[best]:
                    break
                best = better[0]

    def _out_and_back(self) -> Iterator[Goals]:
        """The gate asks that the way out alone be no worse than no action, so only such moves are tried."""
        profile, snapshot = self.candidates.profile, self.candidates.snapshot
        ways_out: dict[tuple[str, str], list[Goal]] = {}
        for each in self.tried:
            goal, is_no_worse = each.goals[0], each.preview.excursion <= each.no_action.excursion
            name, is_single = goal.values[0][0], len(each.goals) == len(goal.values) == 1
            if is_single and is_no_worse and not profile.actuators[name].momentary:
                ways_out.setdefault((goal.action, name), []).append(goal)
        for (action, name), goals in ways_out.items():
            goals.sort(key=lambda goal: goal.values)
            back = Goal(action, ((name, position(snapshot, name)),), pause_s=self.pause_s)
            for out in dict.fromkeys((goals[0], goals[len(goals) // 2], goals[-1])):
                for share in HELD_FOR if profile.actions[action].reversible else ():
                    yield out, back._replace(after_s=float(f"{share * profile.consequence.horizon:.2g}"))

    def _extended(self, goals: Goals) -> list[Candidate]:
        """The best way to add each actuator's move to these, best first."""
        profile = self.candidates.profile
        found = [self._best(goals, a, name) for a in self.actions for name in profile.actions[a].actuators]
        return self._ranked(filter(None, found))

    def _best(self, goals: Goals, action: str, name: str) -> Candidate | None:
        profile = self.candidates.profile
        tag = profile.actuators[name]
        declared = self._try(goals, declared_goals(profile, action))
        found = [
            *declared,
            *self._try(goals, (Goal(action, ((name, v),)) for v in self._values(action, name))),
        ]
        spacing = 0.0 if tag.choices else tag.span / INTERVALS
        for digits in range(2, 2 + REFINEMENTS) if spacing and found else ():
            is_harmless = not any(self.tried[self._ranked(found)[0]][:HARM_TERMS])
            if not self.always_refines and (goals or is_harmless):
                break
            ends = {n: v for goal in self._ranked(found)[0].goals for n, v in goal.values}
            centre, spacing = ends.get(name, position(self.candidates.snapshot, name)), spacing / 3
            near = (rounded(tag, centre + k * spacing, min(digits, 3)) for k in (-2, -1, 1, 2))
            found += self._try(goals, (Goal(action, ((name, value),)) for value in near))
        if not found:
            return None
        best = self._ranked(found)[0]
        return self._ranked([best, *self._retimed(best)])[0]

    def _values(self, action: str, name: str) -> Iterable[float]:
        """Over the whole range, and as far as one step and two can go."""
        profile, snapshot = self.candidates.profile, self.candidates.snapshot
        tag, now = profile.actuators[name], position(snapshot, name)
        if tag.choices:
            return [1.0] if tag.momentary else tag.choices
        ends = reach(profile, snapshot, action, name)
        near = (rounded(tag, now + share * (end - now)) for end in ends for share in (0.5, 2))
        spread = (rounded(tag, value) for value in np.linspace(*tag.bounds, INTERVALS + 1).tolist())
        small = (rounded(tag, now + k * tag.span / (3 * INTERVALS)) for k in (-1, 1) if self.always_refines)
        return sorted({*(rounded(tag, end, 6) for end in ends), *near, *spread, *small})

    def _retimed(self, candidate: Candidate) -> Iterator[Candidate]:
        """A move may need the one before to have taken effect, or be safe only if it comes first."""
        *earlier, last = candidate.goals
        if earlier:
            late_s = self.candidates.profile.consequence.late_s
            yield from self._made([(last, *earlier), (*earlier, last._replace(after_s=late_s))])

    def _try(self, goals: Goals, additions: Iterable[Goal]) -> list[Candidate]:
        return self._made(_joined(goals, goal._replace(pause_s=self.pause_s)) for goal in additions)

    def _made(self, options: Iterable[Goals]) -> list[Candidate]:
        made = [
            each for goals in options if (each := self.candidates.make(goals, self.grounds, self.within_s))
        ]
        self.tried |= {each: self.cost(each) for each in made if each not in self.tried}
        return made

    def _ranked(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        return sorted(dict.fromkeys(candidates), key=lambda each: (self.tried[each], len(each.steps)))


def _joined(goals: Goals, new: Goal) -> Goals:
    """One goal for each action, and one value for each actuator."""
    moved, joined = dict(new.values), []
    for goal in goals:
        if goal.action == new.action:
            joined.append(goal._replace(values=tuple((dict(goal.values) | moved).items())))
        elif kept := tuple((name, value) for name, value in goal.values if name not in moved):
            joined.append(goal._replace(values=kept))
    return tuple(joined) if any(goal.action == new.action for goal in goals) else (*joined, new)
