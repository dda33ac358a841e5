"""One cycle of the station: take in readings, then do whatever they and the time call for."""

from console.station.core.plant import memory_s
from console.station.core.scheduler import Job
from console.station.hazards import HazardLog
from console.station.non_actions.alternatives import Alternatives
from console.station.non_actions.missed import MissedOpportunities
from console.station.non_actions.reproposal import Returns
from console.station.proposals.deadlines import Deadlines
from console.station.proposals.movements import Movements
from console.station.proposals.rejudging import Rejudging
from console.station.unit import Unit
from console.station.write.effects import Effects
from console.station.write.readback import Readback
from console.station.write.sender import Courier

FORGET_EVERY_S = 60.0
FORGET_EVERY_FACTS = 1000


class Routine:
    def __init__(self, unit: Unit, deadlines: Deadlines, courier: Courier) -> None:
        self._unit = unit
        self.rejudging, self.readback = Rejudging(unit), Readback(unit)
        self._movements, self._deadlines = Movements(unit), deadlines
        self._rules = (courier.tidy_up, HazardLog(unit).check, Effects(unit).check)
        # These wait for the controller or for roll-outs, so none of them holds up the next cycle.
        self._jobs: dict[str, Job] = {
            "read-back": self.readback.run,
            "judging": self.rejudging.run,
            "alternatives": Alternatives(unit).run,
            "looking again": Returns(unit).run,
            "missed opportunities": MissedOpportunities(unit).run,
            "housekeeping": self._keep_house,
        }
        self._forgot_s, self._forgot_at_fact = unit.now_s, unit.state.head
        self._estimated_s = unit.now_s

    async def step(self) -> None:
        work = self._unit.work
        await work.attempt("reading", self._unit.plant.poll)
        await work.attempt("recording", self._record)
        for name, job in self._jobs.items():
            await work.start(name, job)

    async def bring_up_to_date(self) -> None:
        """Close or lapse whatever is due, so that no step is taken on a proposal that time has overtaken."""
        await self._unit.ledger.commit(self._movements.check)
        await self._unit.ledger.commit(self._deadlines.check)

    async def _record(self) -> None:
        await self.bring_up_to_date()
        for rule in self._rules:
            await self._unit.ledger.commit(rule)

    async def _keep_house(self) -> None:
        unit, now_s = self._unit, self._unit.now_s
        await unit.ledger.catch_up()
        if not unit.work.lockstep and now_s - self._estimated_s >= unit.refresh_s:
            # The estimator defers its work. Left to pile up, that would fall on the next proposal.
            self._estimated_s = now_s
            unit.plant.moment()
        if (
            now_s - self._forgot_s >= FORGET_EVERY_S
            or unit.state.head - self._forgot_at_fact >= FORGET_EVERY_FACTS
        ):
            self._forgot_s, self._forgot_at_fact = now_s, unit.state.head
            unit.state.forget(now_s, memory_s(unit.profile))
            unit.docket.forget()
            await unit.ledger.save_checkpoint()
