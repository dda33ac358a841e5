"""Finds the best way forward from one snapshot: a rescue, the return to normal, or a move to a target."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from console.gate.evidence import check_health
from console.gate.hazard import state_of
from console.gate.record import Submission
from console.judging.attempts import Attempt
from console.judging.hearing import OPERATORS_OWN, Hearing
from console.judging.planning.candidates import Candidate, Candidates
from console.judging.planning.rescue import Rescue
from console.judging.planning.routine import Approach, Restoration
from console.records.codes import Code
from console.records.snapshot import Standing
from console.records.verdicts import Finding
from console.records.ways import Purpose, WayForward
from profiles.durations import spoken
from profiles.schema.profile import Profile

MAX_OBSTACLES = 8
MAX_ALTERNATIVES = 3


def way_forward(
    profile: Profile,
    hearing: Hearing,
    standing: Standing = OPERATORS_OWN,
    *,
    without: Collection[str] = (),
    procedures: bool = False,
) -> WayForward:
    """Among the actions that the standing's role may propose, but for those `without`."""
    return _Search(profile, hearing, standing, without).run(procedures)


class _Search:
    def __init__(
        self, profile: Profile, hearing: Hearing, standing: Standing, without: Collection[str]
    ) -> None:
        self._profile, self._hearing, self._snapshot = profile, hearing, hearing.snapshot
        self._candidates = Candidates(profile, hearing.snapshot, hearing.moves, standing, without)

    def run(self, procedures: bool) -> WayForward:
        rescue = Rescue(self._candidates)
        troubles = _listed(self._trouble(name) for name in rescue.hazards)
        if rescue.hazards and (record := rescue.response()):
            others = list(self._alternatives(record, rescue.runners_up))[:MAX_ALTERNATIVES]
            reason = f"{troubles}. Of the responses to {_words(record['cause'])}, this does least harm."
            return self._found("rescue", record | ({"alternatives": others} if others else {}), reason)
        if rescue.is_needed:
            if procedures and (record := rescue.procedure()):
                return self._found(
                    "rescue", record, f"{troubles}. This procedure passes, and no plain move does."
                )
            if record := rescue.safe_state():
                reason = f"{troubles}. No other response can be shown to be right, so go to the safe state."
                return self._found("safe_state", record, reason)
            return self._none(
                "rescue", f"{troubles}, and no permitted response passes and helps.", rescue.hazards
            )
        if obstacle := self._hearing.moves.prediction.obstacle:
            summary = "Nothing can be predicted, so no move can be found."
            return WayForward(summary=summary, purpose="target", obstacles=obstacle.findings)
        calm = self._on_a_calm_plant()
        if calm.proposal or not rescue.hazards:
            return calm
        summary = f"{troubles}, but with no action the plant stays within its limits and comes clear."
        return WayForward(summary=summary, obstacles=tuple(self._unread(rescue.hazards)))

    def _on_a_calm_plant(self) -> WayForward:
        self._candidates.refusals.clear()
        restoration, approach = Restoration(self._candidates), Approach(self._candidates)
        if record := restoration.best():
            reason = f"{_listed([_words(record['restore'])])} has cleared, and stays away with this move."
            return self._found("restore", record, reason)
        if record := approach.best():
            name = _listed([_words(record["objective"])])
            lead = "With no action a limit is broken" if approach.is_unsafe else f"{name} is off target"
            return self._found(
                "target", record, f"{lead}. Of the moves that pass, this serves the targets best."
            )
        if approach.is_unsafe:
            [idle] = self._hearing.moves.prediction.assess([Attempt(())])
            self._candidates.refuse((), idle.findings)
            return self._none(
                "rescue", "With no action a limit may be broken, and no permitted move prevents it."
            )
        if restoration.off_normal:
            return self._none("restore", f"{', '.join(restoration.off_normal)} cannot go back to normal yet.")
        if approach.missed:
            return self._none(
                "target",
                f"No permitted move brings {', '.join(map(_words, approach.missed))} nearer to target.",
            )
        return WayForward(
            summary="No move is needed: the plant keeps its limits, and no target calls for one."
        )

    def _found(self, purpose: Purpose, record: dict[str, Any], reason: str) -> WayForward:
        record = {**record, "reason": reason}
        submission = self._candidates.read(record)
        verdict = self._hearing.verdict(submission, self._candidates.standing)
        obstacles = self._obstacles() if purpose == "safe_state" else ()
        return WayForward(
            summary=reason,
            purpose=purpose,
            proposal=record,
            steps=tuple(self._in_words(submission)),
            verdict=verdict,
            obstacles=obstacles,
        )

    def _in_words(self, submission: Submission) -> Iterator[str]:
        for move, after_s in zip(submission.moves, submission.after_s, strict=True):
            values = (f"{name} to {self._profile.tags[name].show(v)}" for name, v in move.values.items())
            yield f"{f'after {spoken(after_s)}, ' if after_s else ''}{move.action}: {', '.join(values)}"

    def _none(self, purpose: Purpose, summary: str, hazards: Collection[str] = ()) -> WayForward:
        obstacles = self._obstacles(*self._unread(hazards))
        if not obstacles:
            message = "The profile lists no action that would help and is open to this role now."
            obstacles = (Finding.of(Code.RESPONSE_UNSUITED, next(iter(hazards), purpose), message),)
        fallbacks = (self._profile.hazards[name].fallback for name in hazards)
        return WayForward(
            summary=summary, purpose=purpose, obstacles=obstacles, fallbacks=tuple(filter(None, fallbacks))
        )

    def _obstacles(self, *first: Finding) -> tuple[Finding, ...]:
        """One of each kind, the earliest tier first."""
        found: dict[object, Finding] = {}
        for finding in (*first, *(f for each in self._candidates.refusals.values() for f in each)):
            found.setdefault((finding.code, finding.subject), finding)
        return tuple(sorted(found.values(), key=lambda finding: finding.tier)[:MAX_OBSTACLES])

    def _unread(self, hazards: Iterable[str]) -> Iterable[Finding]:
        conditions = (
            c for h in hazards for c in (self._profile.hazards[h], *self._profile.hazards[h].causes.values())
        )
        return check_health(self._snapshot, (tag for each in conditions for tag in each.when.names))

    def _trouble(self, hazard: str) -> str:
        active = state_of(self._snapshot, hazard).active
        state = {True: "is active", None: "cannot be ruled out", False: "is coming"}[active]
        return f"{_words(hazard)} {state}"

    def _alternatives(self, chosen: dict[str, Any], others: Iterable[Candidate]) -> Iterator[dict[str, Any]]:
        """The best single move of each other action, which the station may offer if the chosen one fails."""
        seen = {step["action"] for step in chosen.get("steps", [chosen])}
        for each in others:
            if (action := each.steps[0].action) not in seen:
                seen.add(action)
                is_reversible = self._profile.actions[action].reversible
                why = (
                    "It does more harm, leaves less margin or costs more."
                    if is_reversible
                    else "It cannot be undone."
                )
                yield {"action": action, "set": each.record["set"], "why_not": why}


def _words(name: str) -> str:
    return name.replace("_", " ")


def _listed(clauses: Iterable[str]) -> str:
    text = " and ".join(clauses)
    return text[:1].upper() + text[1:]
