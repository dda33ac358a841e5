"""The receipt for something that was not done: why not, the harm prevented, and when to look again."""

import json

from console.gate.consequence import harm_prevented
from console.journal import layout
from console.journal.proposal_state import ProposalState
from console.journal.state import JournalState
from console.records import facts
from console.records.codes import CURED_BY_APPROVAL, Code
from console.records.decisions import Wait
from console.records.facts import LookAgain
from console.records.refusals import Unusable
from console.records.verdicts import Blocked, Consequence, Finding, Verdict
from console.records.views import ReasonKind, TurnedDown
from console.station.core.ledger import Transaction
from console.station.core.wording import verdict_in_words
from profiles.durations import parse_duration, spoken
from profiles.schema.profile import Profile

WATCH_FOR_S = 12 * 3600.0
SAME_ADVICE_UP_TO = 1.5  # times the size of a declined move. One that goes further is new advice
MAX_RETURNS = 5  # of one proposal, so that a flapping condition cannot bring it back for ever

# No change in the plant cures these.
_IN_THE_RECORD = frozenset(
    {Code.EVIDENCE_MISSING, Code.OBSERVATION_MISMATCH, Code.RESPONSE_UNSUITED, Code.NO_RECOVERY_PATH}
)
_NOT_WATCHED = LookAgain(words="Only if it is proposed again.")


def blocked_grounds(proposed: facts.Proposed, verdict: Verdict) -> str:
    """Equal for the same move, blocked by the same checks."""
    return _digest(_substance(proposed), sorted(verdict.grounds))


def declined_grounds(proposed: facts.Proposed, stood: dict[str, float]) -> str:
    """Equal for the same move, from the same place, for the same purpose."""
    # Stored digests have no place for a restore that is absent.
    purpose = [proposed.hazard, proposed.cause, proposed.objective, *filter(None, [proposed.restore])]
    return _digest(_substance(proposed), purpose, {name: f"{value:.4g}" for name, value in stood.items()})


def first_turned_down(
    state: JournalState, proposal: ProposalState, verdict: Verdict, stood: dict[str, float]
) -> ProposalState | None:
    proposed = proposal.proposed
    blocked = state.turned_down.get(blocked_grounds(proposed, verdict))
    if same := blocked or state.turned_down.get(declined_grounds(proposed, stood)):
        return same
    if not _is_routine_advice(proposed) or _averts_a_breach(verdict):
        return None
    steps = _steps(proposed, stood)

    def is_alike(declined: ProposalState) -> bool:
        same = (
            (steps[key], step)
            for key, step in _steps(declined.proposed, declined.stood).items()
            if key in steps
        )
        return any(0 < step / declined_step <= SAME_ADVICE_UP_TO for step, declined_step in same)

    return next(filter(is_alike, declined_advice(state, proposal.at_s)), None)


def declined_advice(state: JournalState, now_s: float) -> list[ProposalState]:
    """Routine advice that a person turned down, and whose grounds still stand."""
    return [
        proposal
        for proposal in state.watched(now_s)
        if proposal.turned_down_by and not proposal.grounds_changed and _is_routine_advice(proposal.proposed)
    ]


def _is_routine_advice(proposed: facts.Proposed) -> bool:
    return proposed.proposer.role == "advisor" and bool(proposed.moves) and not proposed.hazard


def _steps(proposed: facts.Proposed, stood: dict[str, float]) -> dict[tuple[str | None, str], float]:
    """How far its first move goes, by what that is for and the actuator."""
    values, purpose = proposed.moves[0].values, proposed.objective or proposed.restore
    return {(purpose, n): step for n, value in values.items() if (step := value - stood.get(n, 0.0))}


def _averts_a_breach(verdict: Verdict) -> bool:
    outlooks = verdict.consequence.limits if verdict.consequence and not isinstance(verdict, Blocked) else ()
    return any(
        each.no_action and (each.no_action.typical > each.bound) == (each.kind == "max")
        for each in outlooks
        if each.status != "unreachable"
    )


def for_block(
    transaction: Transaction, proposal: ProposalState, verdict: Verdict, outlook: Consequence | None
) -> None:
    look_again = _once_it_passes(transaction, proposal, verdict)
    grounds = blocked_grounds(proposal.proposed, verdict)
    why_not = _sentence(verdict)
    _add(
        transaction,
        proposal,
        "blocked",
        _kind(verdict),
        why_not,
        verdict.consequence or outlook,
        look_again,
        grounds,
    )


def for_wait(transaction: Transaction, proposal: ProposalState, wait: Wait) -> None:
    words = f"When {wait.until}, or after {spoken(wait.at_most)}."
    look_again = LookAgain(words=words, rule=wait.until, at_s=transaction.now_s + wait.at_most)
    _add(transaction, proposal, "wait", "cost", wait.reason, None, look_again, None)


def for_rejection(
    transaction: Transaction,
    proposal: ProposalState,
    verdict: Verdict,
    how: TurnedDown,
    reason: str,
    kind: ReasonKind | None,
    look_again: LookAgain | None,
) -> None:
    """A person declined or refused it."""
    if look_again is None and _is_routine_advice(proposal.proposed) and not isinstance(verdict, Blocked):
        words = f"Only if it is advised again, once its grounds change or after {spoken(WATCH_FOR_S)}."
        look_again = LookAgain(words=words, until_s=transaction.now_s + WATCH_FOR_S)
    look_again = look_again or _usual(transaction, proposal, verdict)
    grounds = declined_grounds(proposal.proposed, proposal.stood)
    _add(
        transaction,
        proposal,
        how,
        kind or _kind(verdict),
        reason,
        _predicted(proposal, verdict),
        look_again,
        grounds,
    )


def for_expiry(transaction: Transaction, proposal: ProposalState, verdict: Verdict, reason: str) -> None:
    still_stands = proposal.receipt is not None and proposal.returned_as is None
    if isinstance(verdict, Blocked) and (still_stands or proposal.repeat_of):
        return
    why_not = f"{reason} {_sentence(verdict)}" if isinstance(verdict, Blocked) else reason
    look_again = _usual(transaction, proposal, verdict)
    _add(
        transaction,
        proposal,
        "expired",
        _kind(verdict),
        why_not,
        _predicted(proposal, verdict),
        look_again,
        None,
    )


def asked_for(profile: Profile, text: str, now_s: float) -> LookAgain:
    """A person's own condition: a duration, or a rule over tags."""
    try:
        delay_s = parse_duration(text.strip())
    except ValueError:
        try:
            rule = profile.rule(text)
        except ValueError as error:
            # What the parser says helps only someone who set out to write a rule.
            why = f" {error}" if set(text) & set("<>=") else ""
            raise Unusable(
                f"Cannot tell when to look again from {text!r:.40}. "
                f"Give a duration such as 30min, or a rule such as TAG > 60.{why}"
            ) from None
        words = f"When {rule}, if that is within {spoken(WATCH_FOR_S)}."
        return LookAgain(words=words, rule=rule.text, until_s=now_s + WATCH_FOR_S)
    at_s = now_s + delay_s
    return LookAgain(words=f"After {spoken(delay_s)}.", at_s=at_s, until_s=at_s + WATCH_FOR_S)


def passes(verdict: Verdict, tier: str) -> bool:
    """Whether it gets past this tier, approval aside."""
    return all(finding.tier > tier or finding.code in CURED_BY_APPROVAL for finding in verdict.failed)


def note_return(transaction: Transaction, proposal: ProposalState, verdict: Verdict) -> None:
    """A proposal that is still live comes back as itself."""
    tier = proposal.receipt.look_again.passes if proposal.receipt and proposal.returned_as is None else None
    if tier and passes(verdict, tier):
        transaction.add(
            facts.Returned(reason=f"back by itself: it now passes {tier}.", returned_as=proposal.number),
            proposal,
        )


def _add(
    transaction: Transaction,
    proposal: ProposalState,
    how: TurnedDown,
    kind: ReasonKind,
    why_not: str,
    prediction: Consequence | None,
    look_again: LookAgain,
    grounds: str | None,
) -> None:
    prediction = prediction if proposal.move else None
    receipt = facts.Receipt(
        considered=proposal.proposed.title,
        how=how,
        reason_kind=kind,
        why_not=why_not,
        prevented_harm=harm_prevented(prediction),
        prediction=prediction,
        look_again=look_again,
        grounds=grounds,
    )
    transaction.add(receipt, proposal)


def _predicted(proposal: ProposalState, verdict: Verdict) -> Consequence | None:
    return verdict.consequence or (proposal.prediction.consequence if proposal.prediction else None)


def _usual(transaction: Transaction, proposal: ProposalState, verdict: Verdict) -> LookAgain:
    if isinstance(verdict, Blocked):
        return _once_it_passes(transaction, proposal, verdict)
    hazard = proposal.proposed.hazard
    if not hazard or not _can_return(proposal):
        return _NOT_WATCHED
    words = f"If {hazard} clears and becomes active again."
    return LookAgain(words=words, hazard=hazard, until_s=transaction.now_s + WATCH_FOR_S)


def _once_it_passes(transaction: Transaction, proposal: ProposalState, verdict: Verdict) -> LookAgain:
    findings = [finding for finding in verdict.failed if finding.code not in CURED_BY_APPROVAL]
    tier = min(finding.tier for finding in findings)
    if tier == "T0" or any(finding.code in _IN_THE_RECORD for finding in findings):
        return LookAgain(words="Only if it is put right and proposed again.")
    if not _can_return(proposal):
        return _NOT_WATCHED
    awaited = "; ".join(_briefly(finding) for finding in findings if finding.tier == tier)
    words = f"When it passes {tier} (now: {awaited})."
    return LookAgain(words=words, passes=tier, until_s=transaction.now_s + WATCH_FOR_S)


def _briefly(finding: Finding) -> str:
    words = finding.code.words
    return words if words.split()[0] == finding.subject else f"{finding.subject} {words}"


def _can_return(proposal: ProposalState) -> bool:
    """A plan or a procedure that was begun is never started again by itself."""
    return proposal.move is not None and proposal.step == 0 and proposal.proposed.generation < MAX_RETURNS


def _kind(verdict: Verdict) -> ReasonKind:
    return "risk" if verdict.first_failed_tier in ("T1", "T2", "T4") else "principle"


def _sentence(verdict: Verdict) -> str:
    return f"It was {verdict_in_words(verdict)}"


def _substance(proposed: facts.Proposed) -> object:
    if proposed.moves:
        return [*((move.action, move.values) for move in proposed.moves), *proposed.after_s]
    wording = ("id", "reason", "confidence", "observed", "alternatives")
    return {field: value for field, value in proposed.record.items() if field not in wording}


def _digest(*parts: object) -> str:
    return layout.digest(json.dumps(parts, sort_keys=True))[:32]
