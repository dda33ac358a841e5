"""Records a missed opportunity: a move was not made, and the plant then did worse than its prediction."""

from functools import partial

from console.journal.cases import Case
from console.judging.hearing import Hearing
from console.records import facts
from console.records.verdicts import LimitOutlook
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.proposals.live_verdicts import LiveVerdicts

REFRESHES_BETWEEN_CHECKS = 3
# Of the gain that the move promised. Less than this is noise, or the time that any decision takes.
WORSE_BY_SHARE = 0.1
_NOT_TAKEN = ("open", "escalated", "approved", "declined", "refused", "expired", "withdrawn", "superseded")


class MissedOpportunities:
    def __init__(self, plant: Plant, ledger: Ledger, verdicts: LiveVerdicts) -> None:
        self._plant, self._ledger, self._verdicts = plant, ledger, verdicts
        self._next_s = -float("inf")

    async def run(self) -> None:
        now_s = self._plant.now_s
        if now_s < self._next_s:
            return
        self._next_s = now_s + REFRESHES_BETWEEN_CHECKS * self._plant.refresh_s
        if cases := [case for case in self._ledger.state.cases.values() if self._promises(case, now_s)]:
            limits = await self._plant.predict("routine", Hearing.limits_now)
            await self._ledger.commit(partial(self._record, cases, limits))

    def _promises(self, case: Case, now_s: float) -> list[LimitOutlook]:
        """The limits on which it would have done better than no action, while that prediction lasts."""
        if case.prediction is None or case.move is None or case.state not in _NOT_TAKEN:
            return []
        if case.missed or case.repeat_of or case.returned_as not in (None, case.number):
            return []
        # Routine advice promised nothing about an upset that came after it.
        upsets = (fact.number for fact, _ in self._ledger.state.hazards.values())
        if not case.proposed.hazard and max(upsets, default=0) > case.number:
            return []
        made_s, consequence = case.prediction
        return [o for o in consequence.limits if now_s - made_s <= o.horizon_s and _gain(o) > 0]

    def _record(self, cases: list[Case], limits: dict[str, float], transaction: Transaction) -> None:
        made = [case for case in self._ledger.state.cases.values() if case.effect]
        for case in cases:
            if any(other.move == case.move and other.made_s >= case.at_s for other in made):
                continue
            for outlook in self._promises(case, transaction.now_s):
                if (value := limits.get(outlook.limit)) is not None and _is_worse(case, outlook, value):
                    transaction.add(self._fact(case, outlook, value), case)
                    break

    def _fact(self, case: Case, outlook: LimitOutlook, value: float) -> facts.MissedOpportunity:
        verdict = self._verdicts.verdict(case)
        if case.instruction and case.instruction.counter_proposal:
            cause = f"it was replaced by #{case.instruction.counter_proposal}"
        elif case.state in ("declined", "refused", "withdrawn", "superseded"):
            cause = f"it was {case.state}"
        elif verdict.outcome == "blocked":
            cause = f"the gate blocked it at {verdict.first_failed_tier} ({verdict.failed[0].code})"
        elif verdict.outcome == "needs_approval" and case.instruction:
            cause = "it was not escalated again after an instruction"
        elif verdict.outcome == "needs_approval":
            cause = "its escalation was not answered" if case.escalation else "nobody asked for its signature"
        else:
            cause = "nobody executed it"
        predicted, unit = outlook.with_action.worst, f" {outlook.unit}".rstrip()
        detail = (
            f"{outlook.limit} reached an estimated {value:.4g}{unit} by then; with this move it was "
            f"predicted to go no further than {predicted:.4g}{unit}. "
            f"It was not made because {cause}."
        )
        return facts.MissedOpportunity(
            limit=outlook.limit,
            predicted=predicted,
            reached=value,
            hazard=case.proposed.hazard,
            cause=cause,
            detail=detail,
        )


def _beyond(outlook: LimitOutlook, value: float, mark: float) -> float:
    return value - mark if outlook.kind == "max" else mark - value


def _gain(outlook: LimitOutlook) -> float:
    idle = outlook.no_action
    if idle is None or outlook.status == "unreachable":
        return 0.0
    return _beyond(outlook, idle.typical, outlook.with_action.worst)


def _is_worse(case: Case, outlook: LimitOutlook, value: float) -> bool:
    """Only a response to a hazard that was turned down is missed before the limit is crossed."""
    was_turned_down = bool(case.proposed.hazard) and case.state in ("declined", "refused", "expired")
    return _beyond(outlook, value, outlook.with_action.worst) > WORSE_BY_SHARE * _gain(outlook) and (
        was_turned_down or _beyond(outlook, value, outlook.bound) > 0
    )
