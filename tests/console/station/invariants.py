"""What must be true of any journal, given the commands that the plant really received."""

from collections import defaultdict
from itertools import pairwise

from console.journal.store import Journal
from console.journal.verifying import verify

CLOSING = {"refused", "declined", "withdrawn", "expired", "superseded", "done_outside", "answered", "ended"}
OUTCOMES = {"confirmed", "not_confirmed", "unknown"}


def check_journal(data, received):
    with Journal.open(data, read_only=True) as journal:
        assert verify(journal).ok
        facts = list(journal.scan())
    _check_writes(facts, received)
    _check_one_in_flight(facts)
    by_proposal = defaultdict(list)
    for fact in facts:
        by_proposal[fact.proposal].append(fact)
    for number in filter(None, by_proposal):
        _check_proposal(by_proposal[number])
    return facts


def _check_writes(facts, received):
    """Each command received uses up an intent of its own, and each said to be sent was received."""
    intended = iter([c for fact in facts if fact.body.kind == "intent" for c in fact.body.commands])
    assert all(command in intended for command in received), "a write had no intent, or was sent twice"
    assert sum(fact.body.kind == "sent" for fact in facts) <= len(received)


def _check_one_in_flight(facts):
    flying = None
    for fact in facts:
        if fact.body.kind == "intent":
            assert flying is None
            flying = fact.proposal
        elif fact.body.kind == "execution_stopped" and fact.role is None:
            flying = None
        elif fact.body.kind in OUTCOMES:
            assert flying == fact.proposal
            flying = None


def _check_proposal(own):
    kinds = [fact.body.kind for fact in own]
    unsent = sum(fact.body.kind == "execution_stopped" and fact.role is None for fact in own)
    assert kinds[:2] == ["proposed", "judged"]
    assert (
        sum(kind in CLOSING or kind == "intent" for kind in kinds) <= 1 + kinds.count("step_offered") + unsent
    )
    signature, was_made = None, False
    for before, fact in pairwise(own):
        kind = fact.body.kind
        if kind == "approved":
            signature = fact
        elif kind == "approval_lapsed" or (kind == "judged" and fact.body.verdict.outcome == "blocked"):
            signature = None
        elif kind == "intent":
            _check_intent(fact, before.body, signature)
            signature = None
        was_made |= kind in ("confirmed", "done_outside") or (kind == "settled" and fact.body.landed)
        assert kind != "effect" or was_made


def _check_intent(intent, judged, signature):
    assert intent.role in ("operator", "supervisor")
    assert judged.at_execution
    assert judged.verdict.outcome == "eligible"
    assert judged.standing.approved or not any("HV105" in command for command in intent.body.commands)
    if judged.standing.approved:
        assert signature.role == "supervisor"
        assert signature.author != intent.author
        assert intent.plant_s < signature.plant_s + signature.body.valid_for_s
