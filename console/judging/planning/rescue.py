"""The search for a response to the hazards that are active, coming or not ruled out."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from console.gate.hazard import not_ruled_out, state_of
from console.gate.moves import reading_of, same_move, slack
from console.gate.record import move_of
from console.judging.attempts import Attempt, Step
from console.judging.planning.candidates import Candidate, Candidates, Grounds
from console.judging.planning.descent import Cost, Descent, declared_goals
from console.judging.planning.previews import Preview
from console.judging.planning.staging import moves_of, position
from simulators.twin.risk.mixture import Effort

AS_LITTLE_HARM = 1.25  # an excursion within this factor of the least is not worth a further step
PROMPTLY = 1 / 3  # of the horizon: a hazard that clears by then is dealt with
SPARE = 1 / 3  # a move has room to spare if it would do as well without this share of its size
CLEARS_PROMPTLY, CLEARS, STAYS = 0, 1, 2
JUDGED_IN_CLASS = 4  # of moves that are as good as each other, before lesser ones get a turn


class Rescue:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._profile, self._snapshot = candidates, candidates.profile, candidates.snapshot
        standing = not_ruled_out(self._profile, self._snapshot)
        coming = (h for h in self._profile.hazards if candidates.judge.foreseen_in_s(h) is not None)
        self.hazards = list(dict.fromkeys((*standing, *coming)))
        self.runners_up: Iterable[Candidate] = ()  # each action's best single move

    @cached_property
    def is_needed(self) -> bool:
        """False if the plant is seen to be safe and to be getting clear by itself."""
        if not self.hazards:
            return False
        [outcome] = self._candidates.judge.prediction.assess([Attempt(())])
        watching = (name for name, tag in self._profile.instruments.items() if tag.measures)
        if outcome.findings or all(reading_of(self._snapshot, name).problem for name in watching):
            return True
        idle = self._candidates.no_action()
        return any(self._outcome(hazard, idle, ()) == STAYS for hazard in self.hazards)

    def response(self) -> dict[str, Any] | None:
        """The best that passes as an ordinary move or plan, and does better than no action."""
        causes = [self._profile.hazards[g["hazard"]].causes[g["cause"]] for g in self._grounds]
        actions = [a for a in self._candidates.actions if any(a in cause.responses for cause in causes)]
        tried = Descent(self._candidates, actions, self._grounds, self._cost, self._will_do).run()
        useful = [each for each in tried if each.preview.holds_its_limits and self._helps(each)]
        chosen = self._candidates.first_to_pass(self._in_order(useful))
        if not chosen and self.is_needed:  # the gate has the last word on the nearest misses, and says why
            nearest = {
                each.steps[0].action: each for each in reversed(tried) if not each.preview.holds_its_limits
            }
            chosen = self._candidates.first_to_pass(e for e in tried if e in nearest.values())
        singles = [each for each in useful if len(each.steps) == 1]
        kinds = dict.fromkeys(each.steps[0].action for each in singles)
        self.runners_up = (
            next(self._in_order([e for e in singles if e.steps[0].action == a])) for a in kinds
        )
        return chosen.record if chosen else None

    def procedure(self) -> dict[str, Any] | None:
        candidates = self._candidates
        for name, procedure in self._profile.procedures.items():
            actions = [step.action for step in procedure.steps]
            for grounds in (
                self._grounds
                if candidates.actions.keys() >= set(actions) and name not in candidates.without
                else ()
            ):
                record = {"decision": "run_procedure", "procedure": name, **grounds}
                submission = candidates.read(cited := {**record, "evidence": candidates.evidence(actions)})
                steps = Attempt.of_steps(submission.moves, submission.after_s).steps
                if (
                    any(map(self._moves_anything, steps))
                    and candidates.judge.judge(submission, candidates.standing).passes
                ):
                    return cited
        return None

    def safe_state(self) -> dict[str, Any] | None:
        """Each hazard's safe states, singly or together: whichever does least harm."""
        candidates, found = self._candidates, []
        for grounds in {each["hazard"]: each for each in reversed(self._grounds)}.values():
            causes = self._profile.hazards[grounds["hazard"]].causes.values()
            steps = [
                Step(tuple(move_of(self._profile, name, action.safe_state.set).values.items()), name, 0.0)
                for name, action in candidates.actions.items()
                if action.safe_state and any(name in cause.responses for cause in causes)
            ]
            steps = [step for step in steps if self._moves_anything(step)]
            for some in [[step] for step in steps] + [steps] * (len(steps) > 1):
                record = candidates.record(some, grounds)
                if not (submission := candidates.read(record)).moves:
                    continue
                findings, assessment = candidates.judge.judge(submission, candidates.standing)
                if assessment is None or assessment.findings:
                    candidates.refuse(some, (*findings, *(assessment.findings if assessment else ())))
                elif consequence := assessment.consequence:
                    found.append(((*consequence.harm, len(some)), record))
                else:  # with nothing known, all of them
                    found.append(((0.0, True, -len(some)), record))
        return min(found, key=lambda each: each[0])[1] if found else None

    @cached_property
    def _grounds(self) -> list[Grounds]:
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
        # None can wait, so the strongest is the likeliest to pass.
        urgent = (each for each in as_good if not (each in offered and each.preview.has_margin))
        yield from sorted(urgent, key=lambda each: (effort(each), -self._size(each)))

    def _passes_late(self, candidate: Candidate) -> bool:
        candidates, late_s = self._candidates, self._profile.consequence.late_s
        return candidates.judge.judge(
            candidate.submission, candidates.standing, delay_s=late_s, effort=Effort.DECIDE
        ).passes

    def _has_room(self, candidate: Candidate) -> bool:
        less = self._candidates.scaled(candidate, 1 - SPARE)
        return bool(
            less and less.preview.holds_its_limits and self._outcomes(less) <= self._outcomes(candidate)
        )

    def _size(self, candidate: Candidate) -> float:
        tags, ends = self._profile.actuators, {n: v for step in candidate.steps for n, v in step.values}
        return sum(abs(v - position(self._snapshot, n)) / (tags[n].span or 1) for n, v in ends.items())

    def _cost(self, candidate: Candidate) -> Cost:
        preview = candidate.preview
        outcomes = len(self.hazards) * STAYS if preview.failing else self._outcomes(candidate)
        return preview.failing, preview.excursion, outcomes, -preview.score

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

    def _outcome(self, hazard: str, preview: Preview, steps: Sequence[Step]) -> int:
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

    def _moves_anything(self, step: Step) -> bool:
        tags = self._profile.actuators
        return any(
            tags[n].momentary or abs(v - position(self._snapshot, n)) > slack(tags[n]) for n, v in step.values
        )
