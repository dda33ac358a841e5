"""From a person's command to the write: a fresh Read, a second judgement, a durable intent, one send."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from console.gate.moves import commands, reading_of
from console.journal.cases import Case
from console.records import facts
from console.records.views import Actor
from console.station.core.ledger import Transaction
from console.station.core.wording import verdict_in_words
from console.station.proposals.deadlines import lapse_reason
from console.station.proposals.live_verdicts import UNBLOCK_AFTER_S, Ruling
from console.station.proposals.movements import moved_from_under
from console.station.proposals.transitions import require_possible, require_step
from console.station.unit import Unit
from console.station.write.sender import Courier

ATTEMPTS = 3


class Execution:
    def __init__(self, unit: Unit, courier: Courier, bring_up_to_date: Callable[[], Awaitable[None]]) -> None:
        self._unit, self._courier, self._bring_up_to_date = unit, courier, bring_up_to_date
        self._turn = asyncio.Lock()

    async def execute(self, actor: Actor, case: Case, reason: str, step: int) -> int:
        """The intent's number, or that of the fact that says why the gate stopped it."""
        self._require_still_possible(actor, case, step)
        return await self._unit.work.protect(self._execute(actor, case, reason, step))

    async def _execute(self, actor: Actor, case: Case, reason: str, step: int) -> int:
        unit, number = self._unit, None
        async with self._turn:
            for attempt in range(ATTEMPTS):
                await unit.plant.read_now({*unit.plant.watch.tags, *unit.docket.submission(case).cited})
                await unit.ledger.catch_up()
                await self._bring_up_to_date()
                self._require_still_possible(actor, case, step)
                [ruling] = await unit.docket.rule_on([case], "execute")
                decide = partial(self._decide, actor, case, reason, ruling, step, attempt == ATTEMPTS - 1)
                if number := await unit.ledger.commit(decide):
                    break
            await self._courier.dispatch()
        return number or 0

    def _require_still_possible(self, actor: Actor, case: Case, step: int) -> None:
        require_possible(self._unit, actor, case, "execute")
        require_step(case, step)

    def _decide(
        self,
        actor: Actor,
        case: Case,
        reason: str,
        ruling: Ruling,
        step: int,
        is_last: bool,
        transaction: Transaction,
    ) -> int | None:
        """None if the verdict was overtaken while it was being worked out, and must be made again."""
        self._require_still_possible(actor, case, step)
        if self._is_overtaken(case, ruling, transaction.now_s):
            if not is_last:
                return None
            objection: str | None = "The plant kept changing while it was being judged. Look again."
        else:
            shown = self._unit.docket.enter(transaction, case, ruling, at_execution=True)
            objection = self._objection(ruling, shown)
        if objection:
            return transaction.add(facts.ExecutionStopped(reason=reason, detail=objection), case, actor)
        planned = self._commands(ruling)
        before = self._unit.plant.positions(name for command in planned for name in command)
        transaction.afterwards.append(partial(self._courier.accept, case))
        return transaction.add(facts.Intent(reason=reason, commands=planned, before=before), case, actor)

    def _is_overtaken(self, case: Case, ruling: Ruling, now_s: float) -> bool:
        unit, docket = self._unit, self._unit.docket
        latest = entry.latest if (entry := docket.entries.get(case.number)) else ruling
        return bool(
            not docket.fits(case, ruling)
            or (latest.order > ruling.order and latest.verdict.outcome != ruling.verdict.outcome)
            or ruling.situation != docket.situation(ruling.submission, ruling.standing.step)
            or now_s >= case.expires_s
            or lapse_reason(unit, case, now_s)
            or moved_from_under(unit, case)
        )

    def _objection(self, ruling: Ruling, shown: Ruling | None) -> str | None:
        if ruling.verdict.outcome != "eligible":
            return f"Judged again on fresh readings: {verdict_in_words(ruling.verdict)}"
        if shown is not ruling:
            return f"It was blocked a moment ago, and must pass for {UNBLOCK_AFTER_S:g} s first."
        for command in self._commands(ruling):
            for name, value in command.items():
                if self._unit.plant.adapter.as_stored(name, value) is None:
                    return f"The controller's data type for {name} cannot hold {value:.10g}."
        return None

    def _commands(self, ruling: Ruling) -> tuple[dict[str, float], ...]:
        """A method takes all of its arguments, so those not proposed keep the values that were judged."""
        values = ruling.submission.moves[ruling.standing.step].values
        return tuple(
            {name: values.get(name, reading_of(ruling.snapshot, name).value or 0.0) for name in names}
            for names in commands(ruling.profile, values)
        )
