"""Takes proposals and dry runs from advisors and people."""

import json
from functools import partial
from typing import Any

from console.journal.keys import proposal_key
from console.records import facts
from console.records.parsing import MAX_RECORD_CHARACTERS, storable
from console.records.refusals import Conflict, Unusable
from console.records.views import Actor, DryRun
from console.station.core.ledger import Transaction
from console.station.proposals.arrivals import admit, receive, with_outlook
from console.station.proposals.budgets import Budgets
from console.station.unit import Unit


class Intake:
    def __init__(self, unit: Unit, budgets: Budgets) -> None:
        self._unit, self._budgets = unit, budgets

    async def propose(self, actor: Actor, raw: object) -> int:
        unit, record = self._unit, _usable(raw)
        given = record.get("id")
        key = proposal_key(actor.name, given) if isinstance(given, str) and given else None
        async with self._budgets.turn(actor):
            if known := self._known(key, record):
                return known
            await self._budgets.check_decision(actor, str(record.get("decision")))
            await unit.plant.poll()
            arrival = await with_outlook(unit, await receive(unit, actor, record, "arrivals"), "arrivals")
            # An earlier try, whose caller went away, may have been recorded in the meantime.
            return await unit.ledger.commit(
                lambda transaction: self._known(key, record) or admit(unit, transaction, arrival, actor, key)
            )

    async def dry_run(self, actor: Actor, raw: object) -> DryRun:
        unit, record = self._unit, _usable(raw)
        async with self._budgets.turn(actor):
            await self._budgets.check_dry_run(actor)
            await unit.plant.poll()
            judge = unit.plant.judge
            arrival = await receive(unit, actor, record, "spare")
            ruling = arrival.ruling
            explore = partial(judge.hear(ruling.snapshot).explore, ruling.submission, ruling.standing)
            exploration = await unit.work.run("spare", explore)

            def add(transaction: Transaction) -> int:
                fields = ruling.as_fields(transaction)
                fields["detail"] = f"{arrival.proposed.title} – {fields['detail']}"
                return transaction.add(facts.DryRun(**fields, record=record), by=actor)

            number = await unit.ledger.commit(add)
        return DryRun(fact=number, verdict=ruling.verdict.model_dump(mode="json"), exploration=exploration)

    def _known(self, key: str | None, record: dict[str, Any]) -> int | None:
        for fact in self._unit.ledger.reader.facts(key=key, limit=1) if key else ():
            if isinstance(fact.body, facts.Proposed) and _content(fact.body.record) == _content(record):
                return fact.number
            raise Conflict(
                f"The id {record['id']!r:.140} already names proposal {fact.number}, with other content. "
                "Give this one a new id."
            )
        return None


def _usable(raw: object) -> dict[str, Any]:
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
