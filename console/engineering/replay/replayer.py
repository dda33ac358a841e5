"""Judges stored verdicts again, and says where the answer differs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from console.engineering.replay.stored import StoredVerdict
from console.engineering.verdict_text import situation, verdict_lines
from console.gate.record import Submission
from console.judging import ENGINE
from console.judging.evaluator import Judge
from console.records.verdicts import Verdict
from profiles.durations import spoken
from profiles.loading import restore_profile
from simulators.twin.model import Model

# Another processor rounds differently, and so takes slightly different steps.
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-6
# Words may be improved between releases, and the moment of a flat peak is ill-defined.
_NOT_COMPARED = frozenset({"message", "warnings", "rank", "worst_at_s"})


@dataclass(frozen=True)
class Replayed:
    stored: StoredVerdict
    submission: Submission
    verdict: Verdict
    differences: list[str]

    def as_object(self) -> dict[str, Any]:
        fact = self.stored.fact
        return {
            "fact": fact.number,
            "proposal": fact.proposal,
            "reproduced": not self.differences,
            "differences": self.differences,
            "verdict": self.verdict.model_dump(mode="json"),
        }


class Replayer:
    def __init__(self, on_compile: Callable[[str], None] | None = None) -> None:
        def judge_for(canonical: str) -> Judge:
            profile = restore_profile(canonical)
            return Judge(profile, Model(profile, on_compile))

        self._judge = lru_cache(maxsize=8)(judge_for)

    def replay(self, stored: StoredVerdict) -> Replayed:
        judge = self._judge(stored.profile.canonical)
        submission = stored.read_by(judge)
        verdict = judge.evaluator_for(stored.snapshot).verdict(submission, stored.judged.standing)
        is_same_engine = stored.judged.engine == ENGINE
        compared = (
            each.model_dump() if is_same_engine else _outline(each)
            for each in (stored.judged.verdict, verdict)
        )
        differences = list(_differences("", *compared))
        if differences and not is_same_engine:
            differences.append(f"it was judged by engine {stored.judged.engine}, and this is {ENGINE}")
        return Replayed(stored, submission, verdict, differences)


def _outline(verdict: Verdict) -> dict[str, Any]:
    """Another engine draws other members, so its figures cannot be expected to match."""
    return {
        "outcome": verdict.outcome,
        "failed": tuple(sorted({finding.code.value for finding in verdict.failed})),
    }


def explanation(replayed: Replayed) -> Iterator[str]:
    """What the gate knew, and what it said."""
    stored = replayed.stored
    fact, profile, snapshot = stored.fact, stored.profile, stored.snapshot
    about = f"proposal {fact.proposal}" if fact.proposal else "a dry run"
    yield f"Fact {fact.number}: a verdict on {about}, at {fact.wall_time}{' (simulated)' * fact.synthetic}"
    yield from situation(profile, snapshot)
    yield ""
    for name, reading in snapshot.readings.items():
        value = "no value" if reading.value is None else profile.tags[name].show(reading.value)
        age = "" if reading.age_s is None else f", {spoken(reading.age_s)} old"
        yield f"  {profile.title(name)}: {value}{age}{f', {reading.problem}' if reading.problem else ''}"
    context = stored.judged.standing
    yield ""
    yield f"Proposed in the {context.role} role, and {'approved' if context.approved else 'not approved'}."
    yield from verdict_lines(profile, replayed.submission, stored.judged.verdict)
    yield ""
    yield f"Not reproduced: {'; '.join(replayed.differences)}." if replayed.differences else "Reproduced."


def _differences(path: str, stored: Any, again: Any) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(again, dict):
        for key in (key for key in {**stored, **again} if key not in _NOT_COMPARED):
            yield from _differences(f"{path}.{key}".lstrip("."), stored.get(key), again.get(key))
    elif isinstance(stored, tuple) and isinstance(again, tuple) and len(stored) == len(again):
        for index, pair in enumerate(zip(stored, again, strict=True)):
            yield from _differences(f"{path}[{index}]", *pair)
    elif isinstance(stored, float) and isinstance(again, float):
        if not math.isclose(stored, again, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE):
            yield f"{path} was {stored:.6g} and is {again:.6g}"
    elif stored != again:
        yield f"{path} was {_briefly(stored)} and is {_briefly(again)}"


def _briefly(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_briefly, value))}]"
    return str(value.get("code", "present") if isinstance(value, dict) else value)
