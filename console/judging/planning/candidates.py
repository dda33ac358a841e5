"""Makes proposals out of goals, and puts them to the gate. Every kind of search works through this."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from console.gate.ladder import lacks_only_approval
from console.gate.record import Submission, read_record
from console.judging.attempts import Attempt, Step
from console.judging.moves import MoveJudge
from console.judging.planning.previews import Preview
from console.judging.planning.staging import Goals, position, rounded, staged
from console.records.snapshot import Snapshot, Standing
from console.records.verdicts import Finding
from profiles.schema.profile import Profile
from simulators.twin.risk.mixture import Effort

# Counts and not a time, so that the same readings give the same answer on any machine.
MAX_CANDIDATES = 600
MAX_JUDGED = 10  # for one purpose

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
    preview: Preview
    no_action: Preview  # on the same plants


class Candidates:
    def __init__(
        self,
        profile: Profile,
        snapshot: Snapshot,
        judge: MoveJudge,
        standing: Standing,
        without: Collection[str],
    ) -> None:
        self.profile, self.snapshot, self.judge, self.standing = profile, snapshot, judge, standing
        self.without = without
        self.actions = {
            name: action
            for name, action in profile.actions.items()
            if standing.role in action.proposers and name not in without
        }
        self.refusals: dict[tuple[str, ...], tuple[Finding, ...]] = {}  # the first, for each set of actions
        self._made: dict[object, Candidate | None] = {}
        self._no_action: dict[object, Preview] = {}

    def no_action(self, submission: Submission | None = None) -> Preview:
        prediction = self.judge.prediction_for(submission) if submission else self.judge.prediction
        if prediction not in self._no_action:
            self._no_action[prediction] = Preview(prediction, self.snapshot, Attempt(()))
        return self._no_action[prediction]

    def make(self, goals: Goals, grounds: Sequence[Grounds]) -> Candidate | None:
        """On whichever grounds suit it best. None if it moves nothing, or is blocked before T4."""
        steps = staged(self.profile, self.snapshot, goals)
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
        return self.make(
            tuple(goals), [{key: candidate.record[key] for key in GROUNDS if key in candidate.record}]
        )

    def first_to_pass(self, ranked: Iterable[Candidate]) -> Candidate | None:
        """One that would have to be undone later is taken only if no other passes."""
        temporary = None
        for _, candidate in zip(range(MAX_JUDGED), ranked, strict=False):
            # The quicker judgement errs only towards failing.
            for effort in (Effort.DECIDE, Effort.ESTIMATE):
                judgement = self.judge.judge(candidate.submission, self.standing, effort=effort)
                if not judgement.passes:
                    self.refuse(
                        candidate.steps, judgement.assessment.findings if judgement.assessment else ()
                    )
                    break
            else:
                if not (judgement.assessment and judgement.assessment.undo_by_s):
                    return candidate
                temporary = temporary or candidate
        return temporary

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
        tried = [(r, s, self.judge.check(s, self.standing)) for r in records if (s := self.read(r)).moves]
        if not tried:
            return None
        record, submission, findings = min(
            tried, key=lambda each: (not lacks_only_approval(each[2]), len(each[2]))
        )
        prediction = self.judge.prediction_for(submission)
        if not lacks_only_approval(findings) or prediction.obstacle:
            self.refuse(steps, (*findings, *(prediction.obstacle.findings if prediction.obstacle else ())))
            return None
        preview = Preview(prediction, self.snapshot, Attempt.of_steps(submission.moves, submission.after_s))
        return Candidate(
            goals, steps, record, submission, bool(findings), preview, self.no_action(submission)
        )
