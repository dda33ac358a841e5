"""Finds the best way forward from one snapshot: a rescue, the return to normal, or a move to a target."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from console.gate.evidence import check_health
from console.gate.hazard import state_of
from console.gate.record import Submission
from console.judging.attempts import Attempt
from console.judging.evaluator import OPERATORS_OWN, Evaluator
from console.judging.planning.candidates import Candidate, Candidates
from console.judging.planning.declared import best_safe_state, passing_procedure
from console.judging.planning.rescue import AS_LITTLE_HARM, Rescue
from console.judging.planning.routine import Approach, Restoration
from console.records.codes import Code
from console.records.previews import Purpose, WayForward
from console.records.snapshot import ProposalContext
from console.records.verdicts import Finding
from profiles.durations import spoken
from profiles.schema.profile import Profile

MAX_OBSTACLES = 8
MAX_ALTERNATIVES = 3


def way_forward(
    profile: Profile,
    evaluator: Evaluator,
    context: ProposalContext = OPERATORS_OWN,
    *,
    without: Collection[str] = (),
    procedures: bool = False,
) -> WayForward:
    """Among the actions that the standing's role may propose, but for those `without`."""
    way = _Search(profile, evaluator, context, without).run(procedures)
    return way.model_copy(update={"late_s": profile.consequence.late_s})


class _Search:
    def __init__(
        self, profile: Profile, evaluator: Evaluator, context: ProposalContext, without: Collection[str]
    ) -> None:
        self._profile, self._evaluator, self._snapshot = profile, evaluator, evaluator.snapshot
        self._candidates = Candidates(profile, evaluator.snapshot, evaluator.moves, context, without)

    def run(self, procedures: bool) -> WayForward:
        rescue = Rescue(self._candidates)
        troubles = _listed(self._trouble(name) for name in rescue.hazards)
        if rescue.hazards and (chosen := rescue.response()):
            if record := self._less_harmful_safe_state(chosen, rescue.hazards):
                reason = f"{troubles}. The safe state does less harm than any other response."
                return self._found("safe_state", record, reason)
            others = list(_alternatives(self._profile, chosen, rescue.runners_up))[:MAX_ALTERNATIVES]
            reason = (
                f"{troubles}. Of the responses to {_words(chosen.record['cause'])}, this does least harm."
            )
            return self._found("rescue", chosen.record | ({"alternatives": others} if others else {}), reason)
        if rescue.is_needed:
            if procedures and (record := passing_procedure(self._candidates, rescue.grounds)):
                return self._found(
                    "rescue", record, f"{troubles}. This procedure passes, and no plain move does."
                )
            if safe := best_safe_state(self._candidates, rescue.hazards):
                reason = f"{troubles}. No other response can be shown to be right, so go to the safe state."
                return self._found("safe_state", safe.record, reason)
            return self._none(
                "rescue", f"{troubles}, and no permitted response passes and helps.", rescue.hazards
            )
        if unpredictable := self._evaluator.moves.prediction.unpredictable:
            summary = "Nothing can be predicted, so no move can be found."
            return WayForward(summary=summary, purpose="target", obstacles=unpredictable.findings)
        calm = self._on_a_calm_plant()
        if calm.proposal or not rescue.hazards:
            return calm
        unread = tuple(self._unread(rescue.hazards))
        outlook = "The model expects the plant to stay within its limits with no action"
        summary = f"{troubles}. {outlook}{', but the readings cannot confirm that' * bool(unread)}."
        return WayForward(summary=summary, obstacles=unread)

    def _less_harmful_safe_state(self, chosen: Candidate, hazards: Sequence[str]) -> dict[str, Any] | None:
        """A safe state may go further in one step than any other move can."""
        if not chosen.preview.excursion or not (safe := best_safe_state(self._candidates, hazards)):
            return None
        _, assessment = self._evaluator.moves.judge(chosen.submission, self._candidates.context)
        excursion = assessment.consequence.harm[0] if assessment and assessment.consequence else 0.0
        return safe.record if safe.is_predicted and AS_LITTLE_HARM * safe.excursion < excursion else None

    def _on_a_calm_plant(self) -> WayForward:
        self._candidates.refusals.clear()
        restoration, approach = Restoration(self._candidates), Approach(self._candidates)
        if chosen := restoration.best():
            reason = self._why_restore(chosen.record["restore"], restoration.left_over(chosen))
            return self._found("restore", chosen.record, reason)
        if chosen := approach.best():
            name = _listed([_words(chosen.record["objective"])])
            lead = "With no action a limit is broken" if approach.is_unsafe else f"{name} is off target"
            return self._found(
                "target", chosen.record, f"{lead}. Of the moves that pass, this serves the targets best."
            )
        if approach.is_unsafe:
            [idle] = self._evaluator.moves.prediction.assess([Attempt(())])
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

    def _why_restore(self, hazard: str, left_over: Collection[str]) -> str:
        lead = f"{_listed([_words(hazard)])} has cleared, and stays away with this move."
        causes = [_words(c) for c, is_so in state_of(self._snapshot, hazard).causes.items() if is_so]
        since = f", since the readings still show {' and '.join(causes)}" if causes else ""
        return f"{lead} {', '.join(left_over)} cannot go all the way back yet{since}." if left_over else lead

    def _found(self, purpose: Purpose, record: dict[str, Any], reason: str) -> WayForward:
        record = {**record, "reason": reason}
        submission = self._candidates.read(record)
        verdict = self._evaluator.verdict(submission, self._candidates.context)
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


def _alternatives(
    profile: Profile, chosen: Candidate, others: Iterable[Candidate]
) -> Iterator[dict[str, Any]]:
    """The best single move of each other action, which the station may offer if the chosen one fails."""
    for each in others:
        if (action := each.steps[0].action) not in {step.action for step in chosen.steps}:
            yield {"action": action, "set": each.record["set"], "why_not": _why_not(profile, each, chosen)}


def _why_not(profile: Profile, loser: Candidate, chosen: Candidate) -> str:
    own, best = loser.preview, chosen.preview
    if (own.failing, own.excursion) > (best.failing, best.excursion):
        return "It lets the plant go further past a limit, or for longer."
    if not profile.actions[loser.steps[0].action].reversible:
        return "It cannot be undone."
    own_s, best_s = (each.course(chosen.record["hazard"]).clears_in_s() for each in (own, best))
    if best_s is not None and (own_s is None or own_s > best_s):
        return "It does not clear the hazard." if own_s is None else "It clears the hazard later."
    if best.has_margin and not own.has_margin:
        return "It may not hold if it is made late."
    if loser.needs_approval and not chosen.needs_approval:
        return "It needs a signature."
    return "It serves the targets less well." if own.score < best.score else "It leaves less margin."


def _words(name: str) -> str:
    return name.replace("_", " ")


def _listed(clauses: Iterable[str]) -> str:
    text = " and ".join(clauses)
    return text[:1].upper() + text[1:]
