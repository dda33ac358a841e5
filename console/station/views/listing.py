"""Which proposals a console lists. An advisor in a loop must not bury the one that matters."""

from collections import Counter
from collections.abc import Hashable

from console.journal.cases import Case
from console.journal.state import JournalState
from console.records.views import Actor
from console.station.accounts.access import may_see
from console.station.core.plant import Plant
from console.station.proposals.live_verdicts import LiveVerdicts
from console.station.proposals.receipts import blocked_grounds

MAX_CLOSED = 20
MAX_INVALID_PER_PROPOSER = 5
CLOSED_SHOWN_FOR_S = 1800.0


def listed(plant: Plant, state: JournalState, verdicts: LiveVerdicts, actor: Actor) -> list[Case]:
    """Oldest first: whatever may need a person, and the latest of the rest."""
    since_s = plant.now_s - CLOSED_SHOWN_FOR_S
    alike: set[Hashable] = set()
    invalid, chosen, closed = Counter[str](), list[Case](), list[Case]()
    for case in state.cases.values():
        if case.is_over and (case.touched_s < since_s or case.proposed.decision in ("observe", "invalid")):
            continue
        if not may_see(plant.profile, actor, case):
            continue
        likeness = (case.is_live or case.state, blocked_grounds(case.proposed, verdicts.verdict(case)))
        if _is_unheeded_advice(case) and (
            likeness in alike or _is_turned_down_already(state, verdicts, case)
        ):
            continue
        alike.add(likeness)
        (closed if case.is_over else chosen).append(case)
    for case in [case for case in reversed(chosen) if case.proposed.decision == "invalid"]:
        invalid[case.proposed.proposer.name] += 1
        if case.state == "open" and invalid[case.proposed.proposer.name] > MAX_INVALID_PER_PROPOSER:
            chosen.remove(case)
    closed.sort(key=lambda case: case.touched_s)
    return sorted((*chosen, *closed[-MAX_CLOSED:]), key=lambda case: case.number)


def _is_unheeded_advice(case: Case) -> bool:
    """It is an advisor's, and no person has seen or done anything with it."""
    was_handled = case.seen_by or case.escalation or case.approval or case.write
    return case.proposed.proposer.role == "advisor" and not was_handled


def _is_turned_down_already(state: JournalState, verdicts: LiveVerdicts, case: Case) -> bool:
    if case.repeat_of is None:
        return False
    if not case.is_live or verdicts.verdict(case).outcome == "blocked":
        return True
    first = state.cases.get(case.repeat_of)
    return first is not None and first.state in ("declined", "refused") and first.returned_as is None
