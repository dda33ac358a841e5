"""Makes proposals out of goals, and puts them to the gate. Every kind of search works through this."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from console.gate.consequence import Assessment
from console.gate.record import Submission, read_record
from console.gate.tiers import lacks_only_approval
from console.judging.attempts import Attempt, Step
from console.judging.moves import MoveJudge
from console.judging.planning.screening import RoughRuns, Screening
from console.judging.planning.staging import Goals, goals_of, position, rounded, staged
from console.records.snapshot import ProposalContext, Snapshot
from console.records.verdicts import Finding
from profiles.schema.profile import Profile
from simulators.twin.risk.mixture import Effort

# Counts and not a time, so that the same readings give the same answer on any machine.
MAX_CANDIDATES = 600
MAX_SCREENED = 60  # on unlikely plants, for one purpose
MAX_STEPS_JUDGED, MAX_STEPS_UNSCREENED = (
    14,
    4,
)  # of all the candidates that are put to the gate for one purpose
# As the screening puts it, over the accepted risk. Below the first, a refusal must have had another reason.
DOUBTFUL_RISK, HOPELESS_RISK = 0.02, 30.0

GROUNDS = ("hazard", "cause", "objective", "restore")
Grounds = Mapping[str, str]  # a hazard and a cause, an objective, or a hazard to restore from


@dataclass(frozen=True, eq=False)
class Candidate:
    """Steps that pass T1 to T3, a signature aside."""

    goals: Goals
    steps: tuple[Step, ...]
    record: dict[str, Any]
    submission: Submission
    needs_approval: bool
    preview: Screening
    no_action: Screening  # on the same plants

    @property
    def grounds(self) -> list[Grounds]:
        return [{key: self.record[key] for key in GROUNDS if key in self.record}]


class Candidates:
    def __init__(
        self,
        profile: Profile,
        snapshot: Snapshot,
        judge: MoveJudge,
        context: ProposalContext,
        without: Collection[str],
    ) -> None:
        self.profile, self.snapshot, self.judge, self.context = profile, snapshot, judge, context
        self.without = without
        self.actions = {
            name: action
            for name, action in profile.actions.items()
            if context.role in action.proposers and name not in without
        }
        self.refusals: dict[tuple[str, ...], tuple[Finding, ...]] = {}  # the first, for each set of actions
        self._made: dict[object, Candidate | None] = {}
        self._unsafe: set[object] = set()
        self._runs = cache(RoughRuns)
        self._no_action = cache(lambda runs: Screening(runs, snapshot, Attempt(())))

    def no_action(self) -> Screening:
        return self._no_action(self._runs(self.judge.prediction))

    def make(self, goals: Goals, grounds: Sequence[Grounds], within_s: float = math.inf) -> Candidate | None:
        """On whichever grounds suit it best. None if it moves nothing, takes too long or fails T1 to T3."""
        steps = staged(self.profile, self.snapshot, goals)
        if sum(step.after_s for step in steps) > within_s:
            return None
        key = steps, repr(grounds)
        if key not in self._made and steps and len(self._made) < MAX_CANDIDATES:
            self._made[key] = self._candidate(goals, steps, grounds)
        return self._made.get(key)

    def scaled(self, candidate: Candidate, share: float) -> Candidate | None:
        """The same moves on the same grounds, going only this share of the way."""

        def part(name: str, value: float) -> float:
            tag, now = self.profile.actuators[name], position(self.snapshot, name)
            return value if tag.choices else rounded(tag, now + share * (value - now))

        goals = (g._replace(values=tuple((n, part(n, v)) for n, v in g.values)) for g in candidate.goals)
        return self.make(tuple(goals), candidate.grounds)

    def shortened(
        self, ranked: Iterable[Candidate], is_as_good: Callable[[Candidate, Candidate], bool]
    ) -> Iterator[Candidate]:
        """Each one, preceded by itself without the steps that it can do without."""
        for whole in ranked:
            short = whole
            while shorter := next((e for e in self._less_a_step(short) if is_as_good(e, whole)), None):
                short = shorter
            yield from dict.fromkeys((short, whole))

    def _less_a_step(self, candidate: Candidate) -> Iterator[Candidate]:
        """The other steps keep their times."""
        steps = candidate.steps
        for place in reversed(range(len(steps))) if len(steps) > 1 else ():
            wait_s = steps[place].after_s if place else -steps[1].after_s
            following = [s._replace(after_s=s.after_s + wait_s) for s in steps[place + 1 : place + 2]]
            made = self.make(goals_of([*steps[:place], *following, *steps[place + 2 :]]), candidate.grounds)
            if made and len(made.steps) < len(steps):
                yield made

    def first_to_pass(self, ranked: Iterable[Candidate], *, screened: bool = True) -> Candidate | None:
        """One that would have to be undone later is taken only if no other passes.

        A judgement near the accepted risk is slow. So if `screened`, the gate is not asked about a move that
        looks hopeless, or not clearly safer than one that it has refused.
        """
        temporary, refused_risk, steps_left = (
            None,
            HOPELESS_RISK,
            MAX_STEPS_JUDGED if screened else MAX_STEPS_UNSCREENED,
        )
        for candidate in islice(ranked, MAX_SCREENED):
            key = candidate.steps, candidate.no_action  # a limit is broken whatever grounds are given
            if key in self._unsafe:
                continue
            if screened and not (candidate.preview.risk < refused_risk and candidate.preview.can_stop_early):
                continue
            if (assessment := self._assessment(candidate)).findings:
                self.refuse(candidate.steps, assessment.findings)
                if any(finding.subject in self.profile.envelope for finding in assessment.findings):
                    self._unsafe.add(key)
                if screened and candidate.preview.risk >= DOUBTFUL_RISK:
                    refused_risk = candidate.preview.risk / 2
            elif not assessment.undo_by_s:
                return candidate
            else:
                temporary = temporary or candidate
            if (steps_left := steps_left - len(candidate.steps)) <= 0:
                break
        return temporary

    def _assessment(self, candidate: Candidate) -> Assessment:
        """A doubtful move gets the quicker judgement first, which errs only towards failing."""
        is_hopeful = candidate.preview.holds_its_limits and candidate.preview.risk < 1
        for effort in (Effort.ESTIMATE,) if is_hopeful else (Effort.DECIDE, Effort.ESTIMATE):
            findings, found = self.judge.judge(candidate.submission, self.context, effort=effort)
            if (assessment := found or Assessment(findings)).findings:
                break
        return assessment

    def refuse(self, steps: Sequence[Step], findings: Iterable[Finding]) -> None:
        blocking = tuple(finding for finding in findings if not lacks_only_approval([finding]))
        self.refusals.setdefault(tuple(dict.fromkeys(step.action for step in steps)), blocking)

    def record(self, steps: Sequence[Step], grounds: Grounds) -> dict[str, Any]:
        """As a proposer would write it, but for the reason."""
        tags = self.profile.actuators
        written = [
            {"action": step.action, "set": {name: tags[name].setting(value) for name, value in step.values}}
            | ({"after": f"{step.after_s:.10g}s"} if step.after_s else {})
            for step in steps
        ]
        is_plan = len(steps) > 1 or steps[0].after_s
        moves = {"decision": "plan", "steps": written} if is_plan else {"decision": "act", **written[0]}
        return {**moves, **grounds, "evidence": self.evidence(step.action for step in steps)}

    def evidence(self, actions: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(tag for name in actions for tag in self.profile.actions[name].evidence))

    def read(self, record: Mapping[str, Any]) -> Submission:
        return read_record(self.profile, {"reason": "Found by the search.", **record}, "plan")

    def _candidate(
        self, goals: Goals, steps: tuple[Step, ...], grounds: Sequence[Grounds]
    ) -> Candidate | None:
        records = [self.record(steps, each) for each in grounds]
        tried = [(r, s, self.judge.check(s, self.context)) for r in records if (s := self.read(r)).moves]
        if not tried:
            return None
        record, submission, findings = min(
            tried, key=lambda each: (not lacks_only_approval(each[2]), len(each[2]))
        )
        prediction = self.judge.prediction_for(submission)
        if not lacks_only_approval(findings) or prediction.unpredictable:
            self.refuse(
                steps, (*findings, *(prediction.unpredictable.findings if prediction.unpredictable else ()))
            )
            return None
        runs = self._runs(prediction)
        preview = Screening(runs, self.snapshot, Attempt.of_steps(submission.moves, submission.after_s))
        return Candidate(goals, steps, record, submission, bool(findings), preview, self._no_action(runs))
