"""Judges a list of proposals on a recording, as an operator's, at the last reading."""

from collections.abc import Sequence
from dataclasses import dataclass

from console.engineering.lookback import snapshot_at_end
from console.engineering.proposal_files import ProposalEntry
from console.gate.ranking import ranked
from console.gate.record import Submission
from console.judging.evaluator import OPERATORS_OWN, Evaluator, Judge
from console.records.codes import Code
from console.records.decisions import Stop
from console.records.verdicts import Finding, Verdict
from plant_adapters.files import Recording


@dataclass(frozen=True)
class Checked:
    evaluator: Evaluator
    cases: list[tuple[Submission, Verdict]]  # one for each entry, in order


def check(judge: Judge, recording: Recording, entries: Sequence[ProposalEntry]) -> Checked:
    submissions, places = _distinct(judge, entries)
    evaluator = evaluator_at_end(judge, recording, submissions)
    verdicts = ranked(evaluator.verdicts([(submission, OPERATORS_OWN) for submission in submissions]))
    return Checked(evaluator, [(submissions[place], verdicts[place]) for place in places])


def evaluator_at_end(judge: Judge, recording: Recording, submissions: Sequence[Submission]) -> Evaluator:
    cited = {name for submission in submissions for name in submission.cited}
    claimed = {s.decision.hazard or "" for s in submissions if isinstance(s.decision, Stop)}
    claimed |= {s.decision.restore or "" for s in submissions if s.decision}
    return judge.evaluator_for(
        snapshot_at_end(judge.profile, judge.model, recording, also=sorted(cited), once_active=claimed)
    )


def _distinct(judge: Judge, entries: Sequence[ProposalEntry]) -> tuple[list[Submission], list[int]]:
    """The submissions, and each entry's place among them: an id and content given twice are one proposal."""
    submissions: list[Submission] = []
    places: list[int] = []
    first_with_id: dict[str, int] = {}
    for entry in entries:
        place = len(submissions)
        if entry.problem:
            submission = _refused(entry.name, "record", entry.problem)
        else:
            submission = judge.read(entry.raw, entry.name)
            first = first_with_id.setdefault(submission.id, place)
            if first != place and submissions[first] == submission:
                places.append(first)
                continue
            if first != place:
                message = f'The id "{submission.id}" already names another proposal. Give this one its own.'
                submission = _refused(submission.id, "id", message)
        submissions.append(submission)
        places.append(place)
    return submissions, places


def _refused(name: str, subject: str, message: str) -> Submission:
    return Submission(name, findings=(Finding.of(Code.MALFORMED, subject, message),))
