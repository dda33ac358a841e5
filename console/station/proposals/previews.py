"""What-if for people: judges a move as the gate would, and records nothing."""

from collections.abc import Callable
from typing import TypeVar

from console.gate.record import Submission
from console.judging.evaluator import Evaluator
from console.records.previews import Preview
from console.records.snapshot import ProposalContext
from console.records.verdicts import Exploration
from console.records.views import Actor
from console.station.core.plant import Plant
from console.station.core.scheduler import Lane
from console.station.proposals.budgets import Budgets
from console.station.proposals.intake import usable_record
from console.station.proposals.live_verdicts import LiveVerdicts

T = TypeVar("T")


class Previews:
    """A preview has a lane of its own: it waits behind no search, and no proposal waits behind it."""

    def __init__(self, plant: Plant, verdicts: LiveVerdicts, budgets: Budgets) -> None:
        self._plant, self._verdicts, self._budgets = plant, verdicts, budgets

    async def preview(self, actor: Actor, raw: object) -> Preview:
        return await self._work_out(actor, raw, "preview", Evaluator.preview)

    async def safe_range(self, actor: Actor, raw: object) -> Exploration | None:
        return await self._work_out(actor, raw, "spare", Evaluator.safe_range)

    async def _work_out(
        self,
        actor: Actor,
        raw: object,
        lane: Lane,
        work: Callable[[Evaluator, Submission, ProposalContext], T],
    ) -> T:
        record = usable_record(raw)
        async with self._budgets.turn(actor, f"{lane} previews"):
            await self._plant.poll()
            submission = self._plant.judge.read(record, "preview")
            context = ProposalContext(
                role=actor.role, procedures_under_way=self._verdicts.procedures_under_way()
            )
            moment = self._plant.moment(submission.cited)
            return await self._plant.predict(lane, lambda h: work(h, submission, context), moment)
