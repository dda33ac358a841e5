"""A real station on the drill's plant, with everyone but the trainee played by script."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from console.api.hosting import Host, hosted
from console.api.listener import Listener
from console.drills.cast import ADVISORS, Supervisor
from console.drills.events import DRILL, Happening, event
from console.drills.floor import DrillFloor
from console.drills.scenario import PlannedAdvice, PlannedFault, Scenario
from console.drills.trajectory import DrillPlant
from console.records.views import Actor, FactView
from plant_adapters.interface import Adapter
from profiles.rules import holds

ADVISOR, SUPERVISOR, SEAT = "drill-advisor", "drill-supervisor", "supervisor"
RESERVED_NAMES = (ADVISOR, SUPERVISOR, SEAT, DRILL.name, "instructor", "technician")


@dataclass
class Script:
    """What is still to come. It outlasts a station, and goes into a snapshot."""

    advice: list[PlannedAdvice]
    faults: list[PlannedFault]  # those that wait for a fact
    repairs: list[tuple[float, str]] = field(default_factory=list)  # when, and which tag
    given: dict[int, PlannedAdvice] = field(default_factory=dict)  # by proposal

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        waiting = [planned for planned in scenario.faults if planned.after not in ("start", "opening")]
        return cls(list(scenario.advice), waiting)

    def copy(self) -> "Script":
        return Script(list(self.advice), list(self.faults), list(self.repairs), dict(self.given))


@dataclass
class Play:
    """One run of a drill, through all of its attempts."""

    scenario: Scenario
    plant: DrillPlant
    script: Script
    data: Path
    trainee: Actor
    has_supervisor: bool = True  # a scripted one, if the drill has any
    attempt: int = 1
    # Nobody is told it, so nobody can sign in the scripted supervisor's name.
    password: str = field(default_factory=secrets.token_urlsafe)


class Stage:
    def __init__(self, play: Play, host: Host) -> None:
        scenario, drill = play.scenario, play.scenario.drill
        self.play, self.host, self.station = play, host, host.station
        self.trainee = host.client(play.trainee.name, "operator", synthetic=play.trainee.synthetic)
        self.floor = DrillFloor(play.plant, host.station, play.trainee, play.script.repairs, scenario)
        self._voice = host.client(ADVISOR, "advisor", synthetic=True)
        self._advisor = ADVISORS[drill.advisor](self._voice) if drill.advisor in ADVISORS else None
        self._supervisor = None
        if play.has_supervisor:
            client = host.client(SUPERVISOR, "supervisor", play.password, synthetic=True)
            if drill.supervisor != "absent":
                refuses = drill.supervisor == "refusing"
                self._supervisor = Supervisor(
                    client, play.password, scenario.supervisor_takes_s, refuses=refuses
                )
        self._heard = host.station.head

    async def record(self, by: Actor, happening: Happening, what: str, **detail: object) -> int:
        return await self.station.record(by, event(happening, what, self.play.plant.at_s, **detail))

    async def begin(self) -> None:
        await self.record(DRILL, "began", f"attempt {self.play.attempt} began.")

    async def beat(self) -> list[FactView]:
        """Everyone else takes a turn. Gives the technician's news."""
        news = await self.floor.finish_repairs()
        await self._advise()
        await self._follow_facts()
        if self._supervisor:
            await self._supervisor.step(self.play.plant.at_s)
            await self._follow_facts()
        return news

    async def _advise(self) -> None:
        plant, script = self.play.plant, self.play.script
        for advice in [advice for advice in script.advice if advice.at_s <= plant.at_s]:
            if advice.when is None or holds(advice.when, plant.truth()):
                script.advice.remove(advice)
                # Each needs an id of its own, or the station would take it for an earlier one.
                record = {**advice.record, "id": f"{advice.name}:{self.station.head}"}
                script.given[await self._voice.propose(record)] = advice
        if self._advisor:
            await self._advisor.step()
        elif self.play.scenario.advice:
            await self.station.heartbeat(Actor(name=ADVISOR, role="advisor", synthetic=True))

    async def _follow_facts(self) -> None:
        script, plant = self.play.script, self.play.plant
        while self._heard < self.station.head:
            for fact in await self.station.facts(DRILL, after=self._heard):
                self._heard = fact.fact
                for planned in [planned for planned in script.faults if planned.after == fact.kind]:
                    script.faults.remove(planned)
                    plant.schedule(planned.fault)
                if self._supervisor and fact.proposal and fact.kind in ("escalated", "approval_lapsed"):
                    await self._supervisor.hear(fact.proposal, plant.at_s)


@asynccontextmanager
async def staged(
    play: Play, adapter: Adapter, *, lockstep: bool, listener: Listener | None = None
) -> AsyncIterator[Stage]:
    scenario = play.scenario
    async with hosted(
        scenario.profile,
        play.data,
        adapter,
        allow_writes=True,
        model=scenario.model,
        drill=scenario.drill.title,
        lockstep=lockstep,
        throwaway=True,
        listener=listener,
    ) as host:
        yield Stage(play, host)
