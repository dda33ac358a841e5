"""A new proposal is recorded together with its first verdict, so that none is ever without one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from console.gate.moves import reading_of
from console.journal.indexes import repeat_key
from console.journal.proposal_state import ProposalState
from console.journal.state import JournalState
from console.records import decisions, facts
from console.records.refusals import Conflict
from console.records.snapshot import ProposalContext
from console.records.verdicts import Consequence
from console.records.views import Actor
from console.station.core.evaluation import Evaluation
from console.station.core.ledger import Transaction
from console.station.core.plant import Moment, Plant
from console.station.core.scheduler import Lane
from console.station.core.wording import reading_view, title_of
from console.station.proposals import receipts
from console.station.proposals.live_verdicts import LiveVerdicts, judged_fields


@dataclass(frozen=True)
class Arrival:
    """A record that has been judged, and is not yet in the journal."""

    proposed: facts.Proposed
    evaluation: Evaluation
    moment: Moment
    outlook: Consequence | None = None  # of a move blocked before T4, for its receipt alone

    def in_place_of(self, proposal: ProposalState) -> "Arrival":
        return replace(self, proposed=self.proposed.model_copy(update={"returns": proposal.number}))


class Arrivals:
    def __init__(self, plant: Plant, state: JournalState, verdicts: LiveVerdicts) -> None:
        self._plant, self._state, self._verdicts = plant, state, verdicts

    async def receive(
        self, proposer: Actor, record: dict[str, Any], lane: Lane, follows: ProposalState | None = None
    ) -> Arrival:
        plant = self._plant
        submission = plant.judge.read(record, "")
        decision, on_arrival = submission.decision, follows.proposed.on_arrival if follows else None
        if decision and decision.observed and on_arrival is None:
            on_arrival = {name: plant.reading(name).value for name in decision.observed}
        context = ProposalContext(
            role=proposer.role,
            on_arrival=on_arrival,
            procedures_under_way=self._verdicts.procedures_under_way(),
        )
        moment, judging = self._verdicts.begin([(submission, context)], lane)
        [evaluation] = await judging
        lifetime_s = evaluation.profile.proposals.lifetime
        proposed = facts.Proposed(
            proposer=proposer,
            id=submission.id,
            record=record,
            decision=decision.decision if decision else "invalid",
            title=title_of(evaluation.profile, submission, evaluation.snapshot),
            moves=submission.moves,
            procedure=decision.procedure if isinstance(decision, decisions.RunProcedure) else None,
            after_s=submission.after_s if isinstance(decision, decisions.Plan) else (),
            lifetime_s=decision.at_most if isinstance(decision, decisions.Wait) else lifetime_s,
            on_arrival=on_arrival,
            returns=follows.number if follows else None,
            generation=follows.proposed.generation + 1 if follows else 0,
        )
        return Arrival(proposed, evaluation, moment)

    async def with_outlook(self, arrival: Arrival, lane: Lane) -> Arrival:
        evaluation, moves = arrival.evaluation, arrival.proposed.moves
        is_repeat = receipts.blocked_grounds(arrival.proposed, evaluation.verdict) in self._state.turned_down
        if is_repeat or not moves or evaluation.verdict.consequence:
            return arrival
        outlook = await self._plant.predict(
            lane, lambda evaluator: evaluator.outlook(moves[0]), arrival.moment
        )
        return replace(arrival, outlook=outlook)

    def admit(
        self, transaction: Transaction, arrival: Arrival, by: Actor | str, key: str | None = None
    ) -> int:
        """Add the proposal, its verdict, and whatever follows at once from that."""
        if arrival.evaluation.profile is not self._plant.profile:
            raise Conflict("The profile changed while this was being judged. Send it again.")
        name = arrival.proposed.id or f"proposal-{transaction.next_number}"
        proposed = arrival.proposed.model_copy(update={"id": name})
        evaluation = replace(
            arrival.evaluation, verdict=arrival.evaluation.verdict.model_copy(update={"proposal": name})
        )
        proposal, judged = (
            transaction.open(proposed, by, key),
            facts.Judged(**judged_fields(evaluation, transaction)),
        )
        transaction.add(judged, proposal)
        transaction.afterwards.append(partial(self._verdicts.show, proposal, evaluation))
        # One that the station brings back does so because the grounds against it no longer hold.
        first = (
            None
            if proposed.returns
            else receipts.first_turned_down(self._state, proposal, evaluation.verdict, judged.stood)
        )
        decision = evaluation.submission.decision
        if first:
            transaction.add(facts.Repeated(first=first.number), proposal, key=repeat_key(first.number))
        elif evaluation.is_blocked:
            receipts.for_block(transaction, proposal, evaluation.verdict, arrival.outlook)
        elif isinstance(decision, decisions.Wait):
            receipts.for_wait(transaction, proposal, decision)
        if ending := _ending(evaluation):
            transaction.add(ending, proposal)
        return proposal.number


def _ending(evaluation: Evaluation) -> facts.Body | None:
    """Looking, thinking again and stopping are over at once. A stop is checked once, and never again."""
    match decision := evaluation.submission.decision:
        case decisions.Observe():
            snapshot, names = evaluation.snapshot, dict.fromkeys(decision.instruments)
            readings = tuple(
                reading_view(
                    evaluation.profile, name, reading_of(snapshot, name), snapshot.at_s, snapshot.synthetic
                )
                for name in names
            )
            return facts.Answered(reason=f"{len(readings)} read.", readings=readings)
        case decisions.Replan():
            return facts.Ended(reason="starts again, with the same goal and rules.")
        case decisions.StopSuccess() | decisions.StopPartial() | decisions.StopBlocked():
            checked = "is not accepted" if evaluation.is_blocked else "agrees with the readings"
            return facts.Ended(reason=f"the claim {checked}.")
    return None
