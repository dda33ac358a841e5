"""The searches on a calm plant: the return to normal, and the move to a target."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from console.gate.hazard import normal_values, response_actuators, state_of
from console.gate.moves import slack
from console.judging.planning.candidates import Candidate, Candidates, Grounds
from console.judging.planning.descent import Cost, Descent
from console.judging.planning.screening import Screening
from console.judging.planning.staging import Goal, Goals, ends_of, goals_of, position, rounded

STAGINGS = ((1, 0.0), (2, 1 / 6), (4, 1 / 6), (6, 1 / 4))  # steps, and the pause as a share of the horizon
PARTS_OF_THE_WAY = (0.875, 0.75, 0.625, 0.5, 0.375, 0.25)
KEPT = (1.2, 1.5, 2.0, 3.0)  # of the least response that would do, each tried if the one before is refused
TRIFLE = 0.02  # a part of the way back that is under this share of range is not worth anyone's attention
LEAST_GAIN = 0.25  # in tolerances, for a move that leaves its target missed


class Restoration:
    """Takes back all responses if it can, else one of them, else part of one."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._profile, self._snapshot = candidates, candidates.profile, candidates.snapshot
        self._ways_back = {hazard: self._goals(hazard) for hazard in self._profile.hazards}
        self.off_normal = list(dict.fromkeys(name for each in self._ways_back.values() for name in each))

    def best(self) -> Candidate | None:
        candidates = self._candidates
        ways = (e for search in (self._whole, self._in_part) for h in self._ways_back for e in search(h))
        if chosen := candidates.first_to_pass(candidates.shortened(ways, self._is_as_good)):
            return chosen
        # Nothing passed the screening. The gate has the last word on the whole way back, and says why not.
        whole = (
            candidates.make((goal,), [{"restore": h}]) for h in self._ways_back for goal in self._usable(h)
        )
        distinct = {each.steps: each for each in whole if each}
        return candidates.first_to_pass(distinct.values(), screened=False)

    def left_over(self, chosen: Candidate) -> list[str]:
        """The actuators that are still off-normal after it."""
        goals = (goal for ways in self._ways_back.values() for each in ways.values() for goal in each)
        ends, normals = ends_of(chosen.steps), dict(goal.values[0] for goal in goals)
        return [name for name in self.off_normal if name not in ends or ends[name] != normals.get(name)]

    def _is_as_good(self, one: Candidate, other: Candidate) -> bool:
        goes_as_far = ends_of(one.steps) == ends_of(other.steps)
        return goes_as_far and self._staying_clear(one.record["restore"], one.goals) is not None

    def _goals(self, hazard: str) -> dict[str, list[Goal]]:
        """For each actuator that is off-normal, the actions that could put it back."""
        profile, snapshot, found = self._profile, self._snapshot, {}
        for name in (name for name in profile.actuators if name in response_actuators(profile, hazard)):
            tag, normal = profile.actuators[name], normal_values(profile, snapshot, name)
            if tag.momentary or not normal or abs(position(snapshot, name) - normal[0]) <= slack(tag):
                continue
            actions = [a for a, action in self._candidates.actions.items() if name in action.actuators]
            goals = [Goal(action, ((name, normal[0]),)) for action in actions]
            if name in snapshot.normal or self._was_a_response(hazard, name, goals):
                found[name] = goals
        return found

    def _was_a_response(self, hazard: str, name: str, goals: Sequence[Goal]) -> bool:
        """With no journal to say so: no target explains where it stands."""
        routine = {action for target in self._profile.targets.values() for action in target.responses}
        if not any(name in self._profile.actions[action].actuators for action in routine):
            return True
        if not state_of(self._snapshot, hazard).was_active:
            return False
        made = (self._candidates.make((goal,), [{"restore": hazard}]) for goal in goals)
        return any(
            _missed(each.preview) < _missed(each.no_action) or each.preview.score > each.no_action.score
            for each in made
            if each
        )

    def _usable(self, hazard: str) -> list[Goal]:
        """For each actuator, the action that is open now and needs least authority."""
        grounds = [{"restore": hazard}]
        usable: list[Goal] = []
        for goals in self._ways_back[hazard].values():
            made = [each for goal in goals if (each := self._candidates.make((goal,), grounds))]
            usable += min(made, key=lambda each: each.needs_approval).goals if made else ()
        return usable

    def _whole(self, hazard: str) -> Iterator[Candidate]:
        goals, consequence = tuple(self._usable(hazard)), self._profile.consequence
        for some in ([goals] if len(goals) > 1 else []) + [(goal,) for goal in goals]:
            for stages, pause in STAGINGS:
                pause_s = round(pause * consequence.horizon, 3) or consequence.late_s
                paced = tuple(goal._replace(stages=stages, pause_s=pause_s) for goal in some)
                if candidate := self._staying_clear(hazard, paced):
                    yield from self._without_waiting(hazard, candidate, pause_s)
                    yield candidate

    def _without_waiting(self, hazard: str, whole: Candidate, pause_s: float) -> Iterator[Candidate]:
        """Its first steps alone, if the rest waits out a travel window that a recent response has used.

        A step back over that travel is free when it is made. A plan cannot count on that for a later step.
        """
        origins, tags = self._snapshot.origins, self._profile.actuators
        is_recent = any(
            abs(np.mean(origins.get(step.action, {}).get(name, now)) - now) > slack(tags[name])
            for step in whole.steps
            if step.after_s > pause_s
            for name, now in ((name, position(self._snapshot, name)) for name, _ in step.values)
        )
        first = list(takewhile(lambda step: not step.after_s, whole.steps))
        if is_recent and (candidate := self._staying_clear(hazard, goals_of(first))):
            yield candidate

    def _in_part(self, hazard: str) -> Iterator[Candidate]:
        """It keeps somewhat more of the response than the least that would do."""
        for goal in self._usable(hazard):
            [(name, normal)] = goal.values
            tag, now = self._profile.actuators[name], position(self._snapshot, name)
            least = now if tag.choices else self._least_response(hazard, goal)
            for kept in () if tag.choices else KEPT:
                value = rounded(tag, normal + kept * (least - normal))
                is_worth_it = abs(now - normal) - abs(value - normal) >= TRIFLE * tag.span
                if is_worth_it and (candidate := self._staying_clear(hazard, self._as_far_as(goal, value))):
                    yield candidate

    def _least_response(self, hazard: str, goal: Goal) -> float:
        """By bisection: the value nearest to normal at which the hazard stays away."""
        [(name, too_far)] = goal.values
        tag, enough = self._profile.actuators[name], position(self._snapshot, name)
        while abs(too_far - enough) > TRIFLE * tag.span:
            middle = (enough + too_far) / 2
            stays_clear = self._staying_clear(hazard, self._as_far_as(goal, rounded(tag, middle)))
            enough, too_far = (middle, too_far) if stays_clear else (enough, middle)
        return enough

    def _as_far_as(self, goal: Goal, value: float) -> Goals:
        return (
            goal._replace(values=((goal.values[0][0], value),), pause_s=self._profile.consequence.late_s),
        )

    def _staying_clear(self, hazard: str, goals: Goals) -> Candidate | None:
        candidate = self._candidates.make(goals, [{"restore": hazard}])
        if candidate is None or not candidate.preview.holds_its_limits:
            return None
        # A move that belies its own action's `expect` would be recorded as having failed.
        expected = (self._profile.actions[goal.action].expect for goal in goals)
        if any(expect and candidate.preview.holds_in_the_end(expect.that) is False for expect in expected):
            return None
        return None if any(candidate.preview.course(hazard).check_stays_away()) else candidate


class Approach:
    """Brings in targets that no action would leave missed, and heads off a breach that no hazard names."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._profile = candidates, candidates.profile
        self._idle = candidates.no_action()
        targets = self._profile.targets
        self.missed = [n for n in targets if targets[n].responses and self._idle.misses[n] > 1]
        self.is_unsafe = bool(self._idle.failing)

    def best(self) -> Candidate | None:
        useful: list[Candidate] = []
        nearest = []
        for name in self._profile.targets if self.is_unsafe else self.missed:
            grounds: list[Grounds] = [{"objective": name}]
            actions = [a for a in self._profile.targets[name].responses if a in self._candidates.actions]

            def will_do(tried: Sequence[Candidate], name: str = name) -> bool:
                return any(not each.preview.failing and each.preview.misses[name] <= 1 for each in tried)

            pause_s = self._profile.consequence.late_s
            tried = Descent(
                self._candidates, actions, grounds, self._cost, will_do, pause_s, always_refines=True
            ).run()
            useful += [each for each in tried if each.preview.holds_its_limits and self._helps(each)]
            nearest += sorted(
                (e for e in tried if not e.preview.holds_its_limits), key=lambda e: e.preview.misses[name]
            )[:1]
        ranked = self._candidates.shortened(self._in_order(useful), self._is_as_good)
        chosen = self._candidates.first_to_pass(ranked)
        # A doubt too rare for the quick look can block the whole way, and still leave part of it open.
        parts = (
            self._candidates.scaled(e, s)
            for e in sorted(useful, key=self._cost)[:1]
            for s in PARTS_OF_THE_WAY
        )
        chosen = chosen or self._candidates.first_to_pass(filter(self._helps, filter(None, parts)))
        return chosen or self._candidates.first_to_pass(filter(self._helps, nearest), screened=False)

    def _is_as_good(self, one: Candidate, other: Candidate) -> bool:
        (*own, distance), (*others, least) = self._cost(one), self._cost(other)
        is_as_near = distance <= least + LEAST_GAIN * min(t.weight for t in self._profile.targets.values())
        has_margin = one.preview.has_margin or not other.preview.has_margin
        return own <= others and is_as_near and has_margin and self._helps(one)

    def _in_order(self, useful: Sequence[Candidate]) -> Iterator[Candidate]:
        """Most targets met, then few steps, then the nearest. Those with no margin come last."""

        def preference(each: Candidate) -> Cost:
            failing, comes_on, missed, distance = self._cost(each)
            is_centred = not missed and distance <= self._distance(dict.fromkeys(self.missed, 0.5))
            return failing, comes_on, missed, not is_centred, len(each.steps) * (not missed), distance

        ranked = sorted(useful, key=preference)
        yield from (each for each in ranked if each.preview.has_margin)
        yield from (each for each in ranked if not each.preview.has_margin)

    def _cost(self, candidate: Candidate) -> Cost:
        preview = candidate.preview
        comes_on = preview.failing > 0 or bool(self._coming(preview))
        return preview.failing, comes_on, _missed(preview), self._distance(preview.misses)

    def _coming(self, preview: Screening) -> set[str]:
        hazards = (h for h in self._profile.hazards if state_of(self._candidates.snapshot, h).active is False)
        return {hazard for hazard in hazards if preview.course(hazard).foreseen_s() is not None}

    def _helps(self, candidate: Candidate) -> bool:
        """No target is worth bringing on a hazard, although the gate asks only that the limits hold."""
        preview, idle = candidate.preview, self._idle
        if preview.failing >= idle.failing and self._coming(preview) - self._coming(idle):
            return False
        gain = self._distance(idle.misses) - self._distance(preview.misses)
        least = LEAST_GAIN * min(target.weight for target in self._profile.targets.values())
        return (
            preview.failing < idle.failing or gain >= least or (gain > 0 and _missed(preview) < _missed(idle))
        )

    def _distance(self, misses: dict[str, float]) -> float:
        return sum(self._profile.targets[name].weight * miss for name, miss in misses.items())


def _missed(preview: Screening) -> int:
    return sum(miss > 1 for miss in preview.misses.values())
