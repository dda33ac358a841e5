"""Takes proposals and dry runs from advisors and people."""

import json
from functools import partial
from typing import Any

from console.journal.indexes import proposal_key
from console.judging.evaluator import Evaluator
from console.records import facts
from console.records.parsing import MAX_RECORD_CHARACTERS, storable
from console.records.refusals import Conflict, Unusable
from console.records.views import Actor, DryRunView
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.proposals.arrivals import Arrivals
from console.station.proposals.budgets import Budgets
from console.station.proposals.live_verdicts import judged_fields


class Intake:
    def __init__(self, plant: Plant, ledger: Ledger, arrivals: Arrivals, budgets: Budgets) -> None:
        self._plant, self._ledger, self._arrivals = plant, ledger, arrivals
        self._budgets = budgets

    async def propose(self, actor: Actor, raw: object) -> int:
        record = usable_record(raw)
        given = record.get("id")
        key = proposal_key(actor.name, given) if isinstance(given, str) and given else None
        async with self._budgets.turn(actor):
            if known := self._known(key, record):
                return known
            await self._budgets.check_decision(actor, str(record.get("decision")))
            await self._plant.poll()
            arrival = await self._arrivals.with_outlook(
                await self._arrivals.receive(actor, record, "arrivals"), "arrivals"
            )
            # An earlier try, whose caller went away, may have been recorded in the meantime.
            return await self._ledger.commit(
                lambda transaction: (
                    self._known(key, record) or self._arrivals.admit(transaction, arrival, actor, key)
                )
            )

    async def dry_run(self, actor: Actor, raw: object) -> DryRunView:
        record = usable_record(raw)
        async with self._budgets.turn(actor):
            await self._budgets.check_dry_run(actor)
            await self._plant.poll()
            arrival = await self._arrivals.receive(actor, record, "spare")
            evaluation = arrival.evaluation
            explore = partial(Evaluator.explore, submission=evaluation.submission, context=evaluation.context)
            exploration = await self._plant.predict("spare", explore, arrival.moment)

            def add(transaction: Transaction) -> int:
                fields = judged_fields(evaluation, transaction)
                fields["detail"] = f"{arrival.proposed.title} – {fields['detail']}"
                return transaction.add(facts.DryRun(**fields, record=record), by=actor)

            number = await self._ledger.commit(add)
        return DryRunView(
            fact=number, verdict=evaluation.verdict.model_dump(mode="json"), exploration=exploration
        )

    def _known(self, key: str | None, record: dict[str, Any]) -> int | None:
        for fact in self._ledger.reader.facts(key=key, limit=1) if key else ():
            if isinstance(fact.body, facts.Proposed) and _content(fact.body.record) == _content(record):
                return fact.number
            raise Conflict(
                f"The id {record['id']!r:.140} already names proposal {fact.number}, with other content. "
                "Give this one a new id."
            )
        return None


def usable_record(raw: object) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise Unusable('Send one decision as a JSON object, with "decision" and "reason".')
    try:
        record: dict[str, Any] = storable(raw)
    except ValueError as error:
        raise Unusable(str(error)) from None
    if len(json.dumps(record, ensure_ascii=False, separators=(",", ":"))) > MAX_RECORD_CHARACTERS:
        raise Unusable(f"The record is longer than the limit of {MAX_RECORD_CHARACTERS} characters.")
    return record


def _content(record: dict[str, Any]) -> str:
    """The order of keys does not count, nor does 20 against 20.0. But true is not 1."""
    return json.dumps(json.loads(json.dumps(record), parse_int=float), sort_keys=True)
