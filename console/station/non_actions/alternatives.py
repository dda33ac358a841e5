"""When the chosen move fails, judges its alternatives on the plant as it now is, and offers the best."""

import math
from functools import partial
from typing import Any

from console.journal.proposal_state import ProposalState
from console.records import facts
from console.records.decisions import MAX_TEXT_CHARACTERS, Alternative, Decision
from console.records.facts import STATION
from console.records.verdicts import Eligible
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.proposals.arrivals import Arrival, Arrivals
from console.station.proposals.live_verdicts import LiveVerdicts

REFRESHES_BETWEEN_TRIALS = 2


class Alternatives:
    """While none passes they are tried again, for as long as a proposal lives."""

    def __init__(self, plant: Plant, ledger: Ledger, verdicts: LiveVerdicts, arrivals: Arrivals) -> None:
        self._plant, self._ledger, self._verdicts, self._arrivals = plant, ledger, verdicts, arrivals
        self._tried_s: dict[int, float] = {}

    async def run(self) -> None:
        waiting = [
            proposal for proposal in self._ledger.state.failed.values() if self._awaits_an_offer(proposal)
        ]
        self._tried_s = {c.number: self._tried_s[c.number] for c in waiting if c.number in self._tried_s}
        for proposal in waiting:
            last_s, decision = (
                self._tried_s.get(proposal.number),
                self._verdicts.submission(proposal).decision,
            )
            if decision and (
                last_s is None
                or self._plant.now_s - last_s >= REFRESHES_BETWEEN_TRIALS * self._plant.refresh_s
            ):
                self._tried_s[proposal.number] = self._plant.now_s
                records = [self._record(proposal, decision, choice) for choice in decision.alternatives]
                arrivals = [
                    await self._arrivals.receive(proposal.proposed.proposer, r, "routine", proposal)
                    for r in records
                ]
                await self._ledger.commit(partial(self._offer, proposal, decision, arrivals))

    def _awaits_an_offer(self, proposal: ProposalState) -> bool:
        if not proposal.proposed.record.get("alternatives") or proposal.failed_s is None:
            return False
        if proposal.state == "done_outside" and proposal.repeat_of:
            return False  # the first of them makes the offer
        is_recent = self._plant.now_s - proposal.failed_s < self._plant.profile.proposals.lifetime
        return is_recent and (proposal.reconsidered is None or proposal.reconsidered.offered is None)

    def _record(self, proposal: ProposalState, decision: Decision, choice: Alternative) -> dict[str, Any]:
        """The same diagnosis with another move, which keeps the rest as its own alternatives."""
        needed = self._plant.profile.actions[choice.action].evidence
        reason = f"Offered because proposal {proposal.number} failed. It first lost because: {choice.why_not}"
        return {
            "decision": "act",
            "action": choice.action,
            "set": dict(choice.set),
            **decision.model_dump(include={"hazard", "cause", "objective", "restore"}, exclude_none=True),
            "evidence": list(dict.fromkeys((*decision.evidence, *needed))),
            "reason": reason[:MAX_TEXT_CHARACTERS],
            "alternatives": [other.model_dump() for other in decision.alternatives if other is not choice],
        }

    def _offer(
        self, proposal: ProposalState, decision: Decision, arrivals: list[Arrival], transaction: Transaction
    ) -> None:
        passing = [index for index, arrival in enumerate(arrivals) if not arrival.evaluation.is_blocked]
        if proposal.failed_s is None or (proposal.reconsidered and not passing):
            return
        best = max(passing, key=lambda index: _merit(proposal, arrivals[index]), default=None)
        if best is None:
            number, detail = None, "none of its alternatives passes now."
        else:
            number = self._arrivals.admit(transaction, arrivals[best], STATION)
            detail = (
                f"its alternatives were judged again, and the best is offered as proposal {number}. "
                f"It first lost because: {decision.alternatives[best].why_not}"
            )
        reconsidered = facts.Reconsidered(
            outcomes=tuple(arrival.evaluation.verdict.outcome for arrival in arrivals),
            offered=best,
            offered_as=number,
            snapshot=transaction.store(arrivals[0].evaluation.snapshot.model_dump_json()),
            detail=detail,
        )
        transaction.add(reconsidered, proposal)


def _merit(failed: ProposalState, arrival: Arrival) -> tuple[bool, tuple[float, ...], float]:
    """Another actuator first: the one that failed may be stuck. Then the least harm, and then any score."""
    shared = arrival.proposed.moves[0].values.keys() & (failed.move.values if failed.move else ())
    verdict = arrival.evaluation.verdict
    harm = tuple(-part for part in verdict.consequence.harm) if verdict.consequence else (-math.inf,)
    return not shared, harm, (verdict.score or 0.0) if isinstance(verdict, Eligible) else -1.0
