"""A real station on the drill's plant, with everyone but the trainee scripted."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from console.api.hosting import Host, hosted
from console.api.listener import Listener
from console.drills.actors import ADVISORS, Supervisor
from console.drills.panel import SimulatedPanel
from console.drills.scenario import DrillScenario, PlannedAdvice, PlannedFault
from console.drills.timeline import DRILL, DrillEventKind, event
from console.drills.trajectory import DrillPlant
from console.records.drills import Comment
from console.records.views import Actor, FactView
from plant_adapters.interface import Adapter
from profiles.rules import holds

ADVISOR, SUPERVISOR, HUMAN_SUPERVISOR = "drill-advisor", "drill-supervisor", "supervisor"
RESERVED_NAMES = (ADVISOR, SUPERVISOR, HUMAN_SUPERVISOR, DRILL.name, "instructor", "technician")


@dataclass
class PendingEvents:
    """What is still to come. It outlasts a station, and goes into a snapshot."""

    advice: list[PlannedAdvice]
    faults: list[PlannedFault]  # those that wait for a fact
    repairs: list[tuple[float, str]] = field(default_factory=list)  # when, and which tag
    given: dict[int, PlannedAdvice] = field(default_factory=dict)  # by proposal

    @classmethod
    def of(cls, scenario: DrillScenario) -> Self:
        waiting = [planned for planned in scenario.faults if planned.after not in ("start", "opening")]
        return cls(list(scenario.advice), waiting)

    def copy(self) -> "PendingEvents":
        return PendingEvents(list(self.advice), list(self.faults), list(self.repairs), dict(self.given))


@dataclass
class DrillRun:
    """One run of a drill, through all of its attempts."""

    scenario: DrillScenario
    plant: DrillPlant
    pending: PendingEvents
    data: Path
    trainee: Actor
    has_supervisor: bool = True  # a scripted one, if the drill has any
    attempt: int = 1
    comments: list[Comment] = field(
        default_factory=list
    )  # kept out of the journal, which the trainee can read
    # Nobody is told it, so nobody can sign in the scripted supervisor's name.
    password: str = field(default_factory=secrets.token_urlsafe)


class DrillStation:
    def __init__(self, drill_run: DrillRun, host: Host) -> None:
        scenario, drill = drill_run.scenario, drill_run.scenario.drill
        self.drill_run, self.host, self.station = drill_run, host, host.station
        self.trainee = host.client(drill_run.trainee.name, "operator", synthetic=drill_run.trainee.synthetic)
        self.panel = SimulatedPanel(
            drill_run.plant, host.station, drill_run.trainee, drill_run.pending.repairs, scenario
        )
        self._advisor_client = host.client(ADVISOR, "advisor", synthetic=True)
        self._advisor = ADVISORS[drill.advisor](self._advisor_client) if drill.advisor in ADVISORS else None
        self._supervisor = None
        if drill_run.has_supervisor:
            client = host.client(SUPERVISOR, "supervisor", drill_run.password, synthetic=True)
            if drill.supervisor != "absent":
                refuses = drill.supervisor == "refusing"
                self._supervisor = Supervisor(
                    client, drill_run.password, scenario.supervisor_takes_s, refuses=refuses
                )
        self._heard = host.station.head

    async def record(self, by: Actor, happening: DrillEventKind, what: str, **detail: object) -> int:
        return await self.station.record(by, event(happening, what, self.drill_run.plant.at_s, **detail))

    async def begin(self) -> None:
        await self.record(DRILL, "began", f"attempt {self.drill_run.attempt} began.")

    async def step(self) -> list[FactView]:
        """Everyone else takes a turn. Gives the technician's news."""
        news = await self.panel.finish_repairs()
        await self._advise()
        await self._follow_facts()
        if self._supervisor:
            await self._supervisor.step(self.drill_run.plant.at_s)
            await self._follow_facts()
        return news

    async def _advise(self) -> None:
        plant, pending = self.drill_run.plant, self.drill_run.pending
        for advice in [advice for advice in pending.advice if advice.at_s <= plant.at_s]:
            if advice.when is None or holds(advice.when, plant.truth()):
                pending.advice.remove(advice)
                # Each needs an id of its own, or the station would take it for an earlier one.
                record = {**advice.record, "id": f"{advice.name}:{self.station.head}"}
                pending.given[await self._advisor_client.propose(record)] = advice
        if self._advisor:
            await self._advisor.step()
        elif self.drill_run.scenario.advice:
            await self.station.heartbeat(Actor(name=ADVISOR, role="advisor", synthetic=True))

    async def _follow_facts(self) -> None:
        pending, plant = self.drill_run.pending, self.drill_run.plant
        while self._heard < self.station.head:
            for fact in await self.station.facts(DRILL, after=self._heard):
                self._heard = fact.fact
                for planned in [planned for planned in pending.faults if planned.after == fact.kind]:
                    pending.faults.remove(planned)
                    plant.schedule(planned.fault)
                if self._supervisor and fact.proposal and fact.kind in ("escalated", "approval_lapsed"):
                    await self._supervisor.evaluator_for(fact.proposal, plant.at_s)


@asynccontextmanager
async def open_drill_station(
    drill_run: DrillRun, adapter: Adapter, *, lockstep: bool, listener: Listener | None = None
) -> AsyncIterator[DrillStation]:
    scenario = drill_run.scenario
    async with hosted(
        scenario.profile,
        drill_run.data,
        adapter,
        allow_writes=True,
        model=scenario.model,
        drill=scenario.drill.title,
        lockstep=lockstep,
        throwaway=True,
        listener=listener,
    ) as host:
        yield DrillStation(drill_run, host)
