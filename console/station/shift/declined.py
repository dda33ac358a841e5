"""Routine advice that a person has turned down stays away until its grounds change.

A response to a hazard is never held back in this way: a changed value may be just what was missing.
"""

from dataclasses import dataclass, field
from functools import partial

from console.journal.proposal_state import ProposalState
from console.judging.evaluator import Evaluator
from console.records import facts
from console.records.context import DeclinedBrief
from console.records.forecasts import Gauge
from console.records.views import Actor
from console.station.accounts.roles import may_see
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.proposals.receipts import declined_advice
from console.station.views.forecast_cache import ForecastCache, Outlook

REFRESHES_BETWEEN_CHECKS = 5


@dataclass
class DeclinedAdvice:
    plant: Plant
    ledger: Ledger
    forecasts: ForecastCache
    _first_miss: dict[int, float] = field(default_factory=dict)  # in tolerances, by proposal
    _checked: tuple[int, float] = (0, 0.0)  # the latest fact, and the time

    async def run(self) -> None:
        state, now_s = self.ledger.state, self.plant.now_s
        is_due = now_s - self._checked[1] >= REFRESHES_BETWEEN_CHECKS * self.plant.refresh_s
        if is_due or state.head != self._checked[0]:
            self._checked = state.head, now_s
            context = {proposal.number for proposal in declined_advice(state, now_s)}
            self._first_miss = {n: miss for n, miss in self._first_miss.items() if n in context}
            if context:
                await self.ledger.commit(partial(self._record, await self.forecasts.outlook()))

    def briefs(self, actor: Actor) -> list[DeclinedBrief]:
        return [
            DeclinedBrief(
                fact=proposal.number,
                actions=tuple(dict.fromkeys(move.action for move in proposal.proposed.moves)),
                purpose=proposal.proposed.objective or proposal.proposed.restore or "",
                by=proposal.turned_down_by,
                reason=proposal.receipt.why_not,
            )
            for proposal in declined_advice(self.ledger.state, self.plant.now_s)
            if proposal.receipt
            and may_see(self.plant.profile, actor, proposal)
            and not self._change(proposal)
        ]

    def _record(self, outlook: Outlook, transaction: Transaction) -> None:
        for proposal in declined_advice(self.ledger.state, transaction.now_s):
            if change := self._change(proposal) or self._worsening(proposal, outlook):
                transaction.add(facts.GroundsChanged(reason=change), proposal)

    def _change(self, proposal: ProposalState) -> str | None:
        state, since = self.ledger.state, proposal.receipt_fact
        if moved := self.plant.moved_from(proposal.stood):
            return f"{next(iter(moved))} has been moved."
        if (change := state.target_changes.get(proposal.proposed.objective or "")) and change.number > since:
            return "its target has changed."
        if state.profile and state.profile.number > since:
            return "the profile has changed."
        hazards = (name for name, (fact, _) in state.hazards.items() if fact.number > since)
        return next((f"the hazard {name} has come or gone." for name in hazards), None)

    def _worsening(self, proposal: ProposalState, outlook: Outlook) -> str | None:
        for gauge in outlook.gauges:
            if gauge.kind == "target" and gauge.name == proposal.proposed.objective:
                miss = _miss(gauge)
                if miss > self._first_miss.setdefault(proposal.number, miss) + 1:
                    return f"{gauge.name} is further off target, by more than its tolerance."
        return None


def is_calm(evaluator: Evaluator) -> bool:
    """Only then may a search leave out an action because it was declined."""
    if (
        any(state.active is not False for state in evaluator.snapshot.hazards.values())
        or evaluator.foreseen()
    ):
        return False
    return all(g.inside and g.leaves_in_s is None for g in evaluator.gauges() if g.kind == "limit")


def _miss(gauge: Gauge) -> float:
    low, high = gauge.min or 0.0, gauge.max or 0.0
    return abs(2 * gauge.value - low - high) / (high - low)
