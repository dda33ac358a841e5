"""Which verdicts another version of a profile would change."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from console.engineering.checking import check, evaluator_at_end
from console.engineering.proposal_files import ProposalEntry
from console.engineering.replay.snapshot_migration import SnapshotMigration
from console.engineering.replay.stored import StoredVerdict
from console.gate.record import Submission
from console.judging.evaluator import Judge
from console.records.decisions import Stop
from console.records.verdicts import Verdict
from plant_adapters.files import Recording


@dataclass(frozen=True)
class Comparison:
    """One proposal at one moment, under both versions. Without `new` it could not be judged again."""

    name: str
    fact: int | None
    old: Verdict | None
    new: Verdict | None
    lacks: str | None = None

    @property
    def differs(self) -> bool:
        old, new = self.old, self.new
        return bool(old and new and (old.outcome, old.grounds) != (new.outcome, new.grounds))

    def as_object(self) -> dict[str, Any]:
        verdicts = {key: v and v.model_dump(mode="json") for key, v in (("old", self.old), ("new", self.new))}
        return {"fact": self.fact, "proposal": self.name, **verdicts, "cannot_judge": self.lacks}

    def __str__(self) -> str:
        name = f"fact {self.fact} ({self.name})" if self.fact else self.name
        return f"{name}: {self.lacks or f'{_brief(self.old)} → {_brief(self.new)}'}"


class Version:
    """One profile as a judge of the past, with the recordings as that profile reads them."""

    def __init__(self, judge: Judge, recordings: Sequence[Recording]) -> None:
        self.judge, self.recordings = judge, recordings
        self._carriers: dict[str, SnapshotMigration] = {}

    def judge_again(self, stored: StoredVerdict) -> Verdict | str:
        """The verdict, or what is lacking for one."""
        profile, context = self.judge.profile, stored.judged.standing
        if stored.judged.profile == profile.digest:
            return stored.judged.verdict
        submission = stored.read_by(self.judge)
        if submission.moves and context.step >= len(submission.moves):
            return f"its procedure no longer has a step {context.step + 1}"
        if stored.judged.profile not in self._carriers:
            self._carriers[stored.judged.profile] = SnapshotMigration(stored.profile, profile)
        carried = self._carriers[stored.judged.profile].carry(stored.snapshot, submission, context.step)
        verdict = self.judge.evaluator_for(carried.snapshot).verdict(submission, context)
        used_estimate = "T4" not in verdict.not_evaluated or isinstance(submission.decision, Stop)
        lack = carried.lacks or (carried.lacks_for_t4 if used_estimate else None)
        return self._from_recordings(stored, submission) or lack if lack else verdict

    def _from_recordings(self, stored: StoredVerdict, submission: Submission) -> Verdict | None:
        then = stored.snapshot
        recording = next((r for r in self.recordings if r.start_s <= then.at_s <= r.end_s), None)
        if recording is None:
            return None
        heard = evaluator_at_end(self.judge, replace(recording, end_s=then.at_s), [submission]).snapshot
        # A historian knows nothing of writes that failed or went unanswered.
        own = {"held": then.held, "astray": then.astray, "failed_moves": then.failed_moves}
        return self.judge.evaluator_for(heard.model_copy(update=own)).verdict(
            submission, stored.judged.standing
        )


def compare_journal(old: Version, new: Version, verdicts: Iterable[StoredVerdict]) -> Iterator[Comparison]:
    for stored in verdicts:
        before, after = old.judge_again(stored), new.judge_again(stored)
        name, fact = stored.judged.verdict.proposal, stored.fact.number
        if isinstance(before, str) or isinstance(after, str):
            yield Comparison(name, fact, None, None, str(after if isinstance(after, str) else before))
        else:
            yield Comparison(name, fact, before, after)


def compare_proposals(
    old: Version, new: Version, entries: Sequence[ProposalEntry], names: Sequence[str]
) -> Iterator[Comparison]:
    """Each proposal at the end of each recording, as `check` would judge it. `names` are the recordings'."""
    for name, *recordings in zip(names, old.recordings, new.recordings, strict=True):
        before, after = (
            check(v.judge, r, entries).cases for v, r in zip((old, new), recordings, strict=True)
        )
        for (_, was), (_, now) in zip(before, after, strict=True):
            yield Comparison(was.proposal if len(names) == 1 else f"{was.proposal} on {name}", None, was, now)


def _brief(verdict: Verdict | None) -> str:
    if verdict is None or verdict.outcome != "blocked":
        return verdict.outcome.replace("_", " ") if verdict else ""
    return (
        f"blocked at {verdict.first_failed_tier} ({', '.join(dict.fromkeys(f.code for f in verdict.failed))})"
    )
