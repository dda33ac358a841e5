"""Records a missed opportunity: a move was not made, and the plant then did worse than its prediction."""

from functools import partial

from console.journal.proposal_state import ProposalState
from console.judging.evaluator import Evaluator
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
        if proposals := [
            proposal for proposal in self._ledger.state.proposals.values() if self._promises(proposal, now_s)
        ]:
            limits = await self._plant.predict("routine", Evaluator.limits_now)
            await self._ledger.commit(partial(self._record, proposals, limits))

    def _promises(self, proposal: ProposalState, now_s: float) -> list[LimitOutlook]:
        """The limits on which it would have done better than no action, while that prediction lasts."""
        if proposal.prediction is None or proposal.move is None or proposal.state not in _NOT_TAKEN:
            return []
        if proposal.missed or proposal.repeat_of or proposal.returned_as not in (None, proposal.number):
            return []
        # Routine advice promised nothing about an upset that came after it.
        upsets = (fact.number for fact, _ in self._ledger.state.hazards.values())
        if not proposal.proposed.hazard and max(upsets, default=0) > proposal.number:
            return []
        made_s, consequence = proposal.prediction
        return [o for o in consequence.limits if now_s - made_s <= o.horizon_s and _gain(o) > 0]

    def _record(
        self, proposals: list[ProposalState], limits: dict[str, float], transaction: Transaction
    ) -> None:
        made = [proposal for proposal in self._ledger.state.proposals.values() if proposal.effect]
        for proposal in proposals:
            if any(other.move == proposal.move and other.made_s >= proposal.at_s for other in made):
                continue
            for outlook in self._promises(proposal, transaction.now_s):
                if (value := limits.get(outlook.limit)) is not None and _is_worse(proposal, outlook, value):
                    transaction.add(self._fact(proposal, outlook, value), proposal)
                    break

    def _fact(self, proposal: ProposalState, outlook: LimitOutlook, value: float) -> facts.MissedOpportunity:
        verdict = self._verdicts.verdict(proposal)
        if proposal.instruction and proposal.instruction.counter_proposal:
            cause = f"it was replaced by #{proposal.instruction.counter_proposal}"
        elif proposal.state in ("declined", "refused", "withdrawn", "superseded"):
            cause = f"it was {proposal.state}"
        elif verdict.outcome == "blocked":
            cause = f"the gate blocked it at {verdict.first_failed_tier} ({verdict.failed[0].code})"
        elif verdict.outcome == "needs_approval" and proposal.instruction:
            cause = "it was not escalated again after an instruction"
        elif verdict.outcome == "needs_approval":
            cause = (
                "its escalation was not answered" if proposal.escalation else "nobody asked for its signature"
            )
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
            hazard=proposal.proposed.hazard,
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


def _is_worse(proposal: ProposalState, outlook: LimitOutlook, value: float) -> bool:
    """Only a response to a hazard that was turned down is missed before the limit is crossed."""
    was_turned_down = bool(proposal.proposed.hazard) and proposal.state in ("declined", "refused", "expired")
    return _beyond(outlook, value, outlook.with_action.worst) > WORSE_BY_SHARE * _gain(outlook) and (
        was_turned_down or _beyond(outlook, value, outlook.bound) > 0
    )
