"""The search for a response to the hazards that are active, coming or not ruled out."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice

from console.gate.hazard import not_ruled_out, state_of
from console.gate.moves import reading_of, same_move
from console.gate.record import move_of
from console.judging.attempts import Attempt, Step
from console.judging.planning.candidates import Candidate, Candidates, Grounds
from console.judging.planning.descent import Cost, Descent, declared_goals
from console.judging.planning.screening import Screening
from console.judging.planning.staging import moves_of, position
from simulators.twin.risk.mixture import Effort

AS_LITTLE_HARM = 1.25  # an excursion within this factor of the least is not worth a further step
PROMPTLY = 1 / 3  # of the horizon: a hazard that clears by then is dealt with
LAST_STEP_BY = 0.4  # of the horizon
SPARE = 1 / 3  # a move has room to spare if it would do as well without this share of its size
CLEARS_PROMPTLY, CLEARS, STAYS = 0, 1, 2
SAFE_RISK = 0.1  # as the quick look puts it, over the accepted risk
JUDGED_IN_CLASS = 4  # of moves that are as good as each other, before lesser ones get a turn


class Rescue:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._profile, self._snapshot = candidates, candidates.profile, candidates.snapshot
        context = not_ruled_out(self._profile, self._snapshot)
        coming = (h for h in self._profile.hazards if candidates.judge.foreseen_in_s(h) is not None)
        self.hazards = list(dict.fromkeys((*context, *coming)))
        self.runners_up: Iterable[Candidate] = ()  # each action's best single move

    @cached_property
    def is_needed(self) -> bool:
        """False if the plant is seen to be safe and to be getting clear by itself."""
        if not self.hazards:
            return False
        [outcome] = self._candidates.judge.prediction.assess([Attempt((), effort=Effort.DECIDE)])
        watching = (name for name, tag in self._profile.instruments.items() if tag.measures)
        if outcome.findings or all(reading_of(self._snapshot, name).problem for name in watching):
            return True
        idle = self._candidates.no_action()
        return any(self._outcome(hazard, idle, ()) == STAYS for hazard in self.hazards)

    def response(self) -> Candidate | None:
        """The best that passes as an ordinary move or plan, and does better than no action."""
        candidates = self._candidates
        causes = [self._profile.hazards[g["hazard"]].causes[g["cause"]] for g in self.grounds]
        actions = [a for a in self._candidates.actions if any(a in cause.responses for cause in causes)]
        within_s = LAST_STEP_BY * self._profile.consequence.horizon
        tried = Descent(candidates, actions, self.grounds, self._cost, self._will_do, within_s=within_s).run()
        useful = [each for each in tried if each.preview.holds_its_limits and self._helps(each)]
        chosen = candidates.first_to_pass(candidates.shortened(self._in_order(useful), self._is_as_good))
        if not chosen and self.is_needed:  # the gate has the last word on the nearest misses, and says why
            misses = (e for e in reversed(tried) if not e.preview.holds_its_limits or self._helps(e))
            nearest = {each.steps[0].action: each for each in misses}
            fewest_steps = sorted((e for e in tried if e in nearest.values()), key=lambda e: len(e.steps))
            chosen = candidates.first_to_pass(fewest_steps, screened=False)
        singles = [each for each in useful if len(each.steps) == 1]
        kinds = dict.fromkeys(each.steps[0].action for each in singles)
        by_action = ([each for each in singles if each.steps[0].action == action] for action in kinds)
        self.runners_up = (each for some in by_action for each in islice(self._in_order(some), 1))
        return chosen

    @cached_property
    def grounds(self) -> list[Grounds]:
        """The supported causes. A hazard with none is tried on the others, which shows what blocks it."""
        found: list[Grounds] = []
        for name in self.hazards:
            support = {
                c: state_of(self._snapshot, name).causes.get(c) for c in self._profile.hazards[name].causes
            }
            causes = (
                [c for c in support if support[c]] or [c for c in support if support[c] is None] or support
            )
            found += [{"hazard": name, "cause": cause} for cause in causes]
        return found

    def _in_order(self, useful: Sequence[Candidate]) -> Iterator[Candidate]:
        """Least harm first. Within that: margin, reversible, few steps, and only then no signature."""
        left, passed_over = list(useful), []
        while left:
            failing, least = min((each.preview.failing, each.preview.excursion) for each in left)
            harmless = [
                e
                for e in left
                if e.preview.failing <= failing and e.preview.excursion <= AS_LITTLE_HARM * least
            ]
            clearest = min(map(self._outcomes, harmless))
            as_good = [each for each in harmless if self._outcomes(each) == clearest]
            left = [each for each in left if each not in as_good]
            ordered = self._by_margin(as_good)
            yield from (each for _, each in zip(range(JUDGED_IN_CLASS), ordered, strict=False))
            passed_over.append(ordered)
        yield from (each for ordered in passed_over for each in ordered)

    def _by_margin(self, as_good: Sequence[Candidate]) -> Iterator[Candidate]:
        def effort(each: Candidate) -> tuple[int, int]:
            return self._is_irreversible(each), len(each.steps)

        def is_usual(each: Candidate) -> bool:
            return all(map(self._is_typical, each.steps))

        offered = set()
        reversible = sorted((each for each in as_good if not self._is_irreversible(each)), key=self._size)
        for (is_irreversible, _), group in groupby(sorted(as_good, key=effort), effort):
            if is_irreversible and reversible:  # before one that cannot be undone, ask the gate itself
                strongest = {len(each.steps): each for each in reversible}
                yield from filter(self._passes_late, (strongest[count] for count in sorted(strongest)))
                reversible = []
            ranked = sorted(
                self._able_to_wait(group), key=lambda e: (e.needs_approval, not is_usual(e), -e.preview.score)
            )
            offered |= set(ranked)
            for is_wide in (True, False):
                holding = (each for each in ranked if each.preview.has_margin)
                yield from (e for e in holding if is_wide == (is_usual(e) or self._has_room(e)))
        # None can wait, so the strongest that looks safe is the likeliest to pass.
        urgent = (each for each in as_good if not (each in offered and each.preview.has_margin))
        strongest_first = sorted(urgent, key=lambda each: (effort(each), -self._size(each)))
        yield from (each for each in strongest_first if each.preview.risk <= SAFE_RISK)
        yield from sorted(
            (each for each in strongest_first if each.preview.risk > SAFE_RISK),
            key=lambda each: each.preview.risk,
        )

    def _is_as_good(self, one: Candidate, other: Candidate) -> bool:
        own, others = one.preview, other.preview
        return (
            own.failing <= others.failing
            and own.excursion <= others.excursion
            and self._outcomes(one) <= self._outcomes(other)
            and (own.has_margin if others.has_margin else own.risk <= others.risk)
            and self._helps(one)
        )

    def _passes_late(self, candidate: Candidate) -> bool:
        candidates, late_s = self._candidates, self._profile.consequence.late_s
        return candidates.judge.judge(
            candidate.submission, candidates.context, delay_s=late_s, effort=Effort.DECIDE
        ).passes

    def _has_room(self, candidate: Candidate) -> bool:
        less = self._candidates.scaled(candidate, 1 - SPARE)
        return bool(
            less and less.preview.holds_its_limits and self._outcomes(less) <= self._outcomes(candidate)
        )

    def _size(self, candidate: Candidate) -> float:
        tags = self._profile.actuators
        moved = [
            (n, abs(v - position(self._snapshot, n))) for step in candidate.steps for n, v in step.values
        ]
        return sum(distance / (tags[name].span or 1) for name, distance in dict(sorted(moved)).items())

    def _cost(self, candidate: Candidate) -> Cost:
        preview = candidate.preview
        outcomes = len(self.hazards) * STAYS if preview.failing else self._outcomes(candidate)
        return preview.failing, preview.excursion, outcomes, len(candidate.steps), -preview.score

    def _will_do(self, tried: Sequence[Candidate]) -> bool:
        harmless = (e for e in tried if not (e.preview.failing or e.preview.excursion or self._outcomes(e)))
        # What cannot be undone will do only once there is more than one move, so that a plan gets its turn.
        return bool(
            self._able_to_wait(e for e in harmless if len(e.goals) > 1 or not self._is_irreversible(e))
        )

    def _able_to_wait(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Those that may have a margin. A kind is left out if its strongest and its middle one have none."""
        kinds: dict[frozenset[str], list[Candidate]] = {}
        for each in sorted(candidates, key=self._size):
            kinds.setdefault(frozenset(step.action for step in each.steps), []).append(each)
        able = (k for k in kinds.values() if k[-1].preview.has_margin or k[len(k) // 2].preview.has_margin)
        return [each for kind in able for each in kind]

    def _is_irreversible(self, candidate: Candidate) -> bool:
        return not all(self._profile.actions[step.action].reversible for step in candidate.steps)

    def _helps(self, candidate: Candidate) -> bool:
        preview, idle = candidate.preview, candidate.no_action
        if preview.failing < idle.failing or AS_LITTLE_HARM * preview.excursion < idle.excursion:
            return True
        if preview.failing > idle.failing or preview.excursion > AS_LITTLE_HARM * idle.excursion:
            return False
        unaided = sum(self._outcome(hazard, idle, ()) for hazard in self.hazards)
        is_safer = self._outcomes(candidate) == unaided and not idle.has_margin and preview.has_margin
        return self.is_needed and (self._outcomes(candidate) < unaided or (is_safer and not preview.failing))

    def _outcomes(self, candidate: Candidate) -> int:
        return sum(self._outcome(hazard, candidate.preview, candidate.steps) for hazard in self.hazards)

    def _outcome(self, hazard: str, preview: Screening, steps: Sequence[Step]) -> int:
        """Where the model says nothing of a hazard's rule, the profile's word on the responses must do."""
        profile, tags = self._profile, set(self._profile.hazards[hazard].when.names)
        if any(tag in profile.actuators or profile.instruments[tag].measures for tag in tags):
            clears_s = preview.course(hazard).clears_in_s()
            if clears_s is None:
                return STAYS
            return CLEARS_PROMPTLY if clears_s <= PROMPTLY * profile.consequence.horizon else CLEARS
        listed = {action for cause in profile.hazards[hazard].causes.values() for action in cause.responses}
        named = [step for step in steps if step.action in listed and self._is_named(step)]
        expected = (profile.actions[step.action].expect for step in named)
        if any(expect and tags.issuperset(expect.that.names) for expect in expected):
            return CLEARS_PROMPTLY
        return CLEARS if named else STAYS

    def _is_named(self, step: Step) -> bool:
        """Its values are the profile's own, if the profile has any."""
        declared = declared_goals(self._profile, step.action)
        return (
            self._is_typical(step)
            if self._profile.actions[step.action].typical
            else not declared or any(goal.values == step.values for goal in declared)
        )

    def _is_typical(self, step: Step) -> bool:
        typical = move_of(self._profile, step.action, self._profile.actions[step.action].typical)
        return same_move(self._profile, typical, moves_of([step])[0])
