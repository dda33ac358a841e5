"""A new proposal is recorded together with its first verdict, so that none is ever without one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from console.gate.moves import reading_of
from console.journal.cases import Case
from console.journal.keys import repeat_key
from console.records import decisions, facts
from console.records.refusals import Conflict
from console.records.snapshot import Standing
from console.records.verdicts import Consequence
from console.records.views import Actor
from console.station.core.ledger import Transaction
from console.station.core.scheduler import Lane
from console.station.core.wording import title_of
from console.station.non_actions import receipts
from console.station.proposals.live_verdicts import Entry, Ruling
from console.station.unit import Unit
from console.station.views.instruments import reading_view


@dataclass(frozen=True)
class Arrival:
    """A record that has been judged, and is not yet in the journal."""

    proposed: facts.Proposed
    ruling: Ruling
    outlook: Consequence | None = None  # of a move blocked before T4, for its receipt alone


async def receive(
    unit: Unit, proposer: Actor, record: dict[str, Any], lane: Lane, follows: Case | None = None
) -> Arrival:
    plant = unit.plant
    submission = plant.judge.read(record, "")
    decision, on_arrival = submission.decision, follows.proposed.on_arrival if follows else None
    if decision and decision.observed and on_arrival is None:
        on_arrival = {name: plant.reading(name).value for name in decision.observed}
    standing = Standing(
        role=proposer.role, on_arrival=on_arrival, procedures_under_way=unit.docket.procedures_under_way()
    )
    [ruling] = await unit.docket.rule([(submission, standing)], lane)
    lifetime_s = ruling.profile.proposals.lifetime
    proposed = facts.Proposed(
        proposer=proposer,
        id=submission.id,
        record=record,
        decision=decision.decision if decision else "invalid",
        title=title_of(ruling.profile, submission, ruling.snapshot),
        moves=submission.moves,
        procedure=decision.procedure if isinstance(decision, decisions.RunProcedure) else None,
        lifetime_s=decision.at_most if isinstance(decision, decisions.Wait) else lifetime_s,
        on_arrival=on_arrival,
        returns=follows.number if follows else None,
        generation=follows.proposed.generation + 1 if follows else 0,
    )
    return Arrival(proposed, ruling)


async def with_outlook(unit: Unit, arrival: Arrival, lane: Lane) -> Arrival:
    ruling, moves = arrival.ruling, arrival.proposed.moves
    is_repeat = receipts.blocked_grounds(arrival.proposed, ruling.verdict) in unit.state.turned_down
    if is_repeat or not moves or ruling.verdict.consequence or ruling.profile is not unit.profile:
        return arrival
    outlook = await unit.work.run(lane, partial(unit.plant.moment().hearing.outlook, moves[0]))
    return replace(arrival, outlook=outlook)


def admit(
    unit: Unit, transaction: Transaction, arrival: Arrival, by: Actor | str, key: str | None = None
) -> int:
    """Add the proposal, its verdict, and whatever follows at once from that."""
    if arrival.ruling.profile is not unit.profile:
        raise Conflict("The profile changed while this was being judged. Send it again.")
    name = arrival.proposed.id or f"proposal-{transaction.next_number}"
    proposed = arrival.proposed.model_copy(update={"id": name})
    ruling = replace(arrival.ruling, verdict=arrival.ruling.verdict.model_copy(update={"proposal": name}))
    case, judged = transaction.open(proposed, by, key), facts.Judged(**ruling.as_fields(transaction))
    transaction.add(judged, case)
    transaction.afterwards.append(
        partial(unit.docket.entries.__setitem__, case.number, Entry(ruling, ruling))
    )
    # One that the station brings back does so because the grounds against it no longer hold.
    first = (
        None
        if proposed.returns
        else receipts.first_turned_down(unit.state, proposed, ruling.verdict, judged.stood)
    )
    decision = ruling.submission.decision
    if first:
        transaction.add(facts.Repeated(first=first.number), case, key=repeat_key(first.number))
    elif ruling.is_blocked:
        receipts.for_block(transaction, case, ruling.verdict, arrival.outlook)
    elif isinstance(decision, decisions.Wait):
        receipts.for_wait(transaction, case, decision)
    if ending := _ending(ruling):
        transaction.add(ending, case)
    return case.number


def _ending(ruling: Ruling) -> facts.Body | None:
    """Looking, thinking again and stopping are over at once. A stop is checked once, and never again."""
    match decision := ruling.submission.decision:
        case decisions.Observe():
            snapshot, names = ruling.snapshot, dict.fromkeys(decision.instruments)
            readings = tuple(
                reading_view(
                    ruling.profile, name, reading_of(snapshot, name), snapshot.at_s, snapshot.synthetic
                )
                for name in names
            )
            return facts.Answered(reason=f"{len(readings)} read.", readings=readings)
        case decisions.Replan():
            return facts.Ended(reason="starts again, with the same goal and rules.")
        case decisions.StopSuccess() | decisions.StopPartial() | decisions.StopBlocked():
            checked = "is not accepted" if ruling.is_blocked else "agrees with the readings"
            return facts.Ended(reason=f"the claim {checked}.")
    return None
