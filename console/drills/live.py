"""A drill in real time, over OPC UA, for people."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from console.api.listener import listening
from console.client.client import Client, StationError
from console.drills import snapshots
from console.drills.drill_station import (
    HUMAN_SUPERVISOR,
    RESERVED_NAMES,
    DrillRun,
    DrillStation,
    PendingEvents,
    open_drill_station,
)
from console.drills.ground_truth import record_ground_truth
from console.drills.headless import ending
from console.drills.scenario import DrillScenario
from console.drills.snapshots import DrillSnapshot
from console.drills.timeline import INSTRUCTOR
from console.drills.trajectory import DrillPlant
from console.historian.segments import FOLDER as READINGS_FOLDER
from console.records.drills import PanelActuator, ScreenLine, TripButton, briefing_of, on_the_clock
from console.records.views import Actor, FactView
from console.station.accounts.accounts import name_key
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.errors import InputError
from profiles.schema.drill import MAX_SPEED
from profiles.schema.fields import Setting
from simulators.plant.server import PlantServer

STEP_S, GLANCE_S = 0.25, 0.001
HURRIED = 5.0  # times the drill's own speed
MAX_SNAPSHOTS = 50


class LiveDrill:
    """It opens paused. `run` lasts until its time is up, and `finish` closes its journal."""

    hosted: DrillStation
    client: Client  # the trainee's, which outlasts going back

    def __init__(
        self, scenario: DrillScenario, data: Path, trainee: str, *, human_supervisor: bool = False
    ) -> None:
        if name_key(trainee) in RESERVED_NAMES:
            raise InputError(f"A drill has its own '{trainee}'. Give the trainee another name with --name.")
        actor, plant = Actor(name=trainee, role="operator"), DrillPlant(scenario)
        self.drill_run = DrillRun(
            scenario, plant, PendingEvents.of(scenario), data, actor, has_supervisor=not human_supervisor
        )
        self.briefing = briefing_of(scenario.file)
        self.snapshots: list[DrillSnapshot] = []
        self.was_begun = False
        self.trainee_screen: Callable[[], tuple[ScreenLine, ...]] = tuple
        self.supervisor_login = self.how_to_supervise = ""
        self._server = PlantServer(plant, speed=0.0)
        self._pace, self._port = scenario.drill.speed, 0
        self._news: asyncio.Queue[str] = asyncio.Queue()
        # People do not wait for the scripted actors' turn, which may be a long search.
        self._turn, self._reopening = asyncio.Lock(), asyncio.Lock()
        self._station_stack = AsyncExitStack()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Self]:
        async with self._server, self._station_stack:
            await self._open_station()
            await self.hosted.begin()
            password, url = secrets.token_hex(5), self.hosted.host.url
            self.hosted.host.accounts.add(HUMAN_SUPERVISOR, "supervisor", password)
            self.how_to_supervise = f"plantgate console {url} as {HUMAN_SUPERVISOR}, password {password}"
            self.supervisor_login = "" if self.drill_run.has_supervisor else self.how_to_supervise
            async with Client(url, self.hosted.trainee.token) as self.client:
                yield self

    async def _open_station(self) -> None:
        listener = self._station_stack.enter_context(listening(port=self._port))
        self._port = urlsplit(listener.url).port or 0
        adapter = OpcUaAdapter(self.drill_run.scenario.profile, self._server.endpoint)
        opening = open_drill_station(self.drill_run, adapter, lockstep=False, listener=listener)
        self.hosted = await self._station_stack.enter_async_context(opening)
        # A controller is not trusted until its heartbeat has been seen to move.
        self.drill_run.plant.advance(self.drill_run.scenario.profile.connection.scan)
        await self._server.publish()

    async def run(self) -> None:
        while not self.drill_run.plant.is_over:
            await self._server.run_for(STEP_S)
            self.was_begun |= self.speed > 0
            async with self._turn:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.hosted.host.watch(), GLANCE_S)
                try:
                    for fact in await self.hosted.step() if self.speed else ():
                        self.tell(fact.summary)
                except StationError as error:
                    if not error.passing:
                        raise

    async def finish(self) -> None:
        """Whatever time is left passes with no action, so that leaving early dodges nothing."""
        async with self._turn:
            plant, self._server.speed = self.drill_run.plant, 0.0
            left = (
                None if plant.is_over else f"the trainee left at {on_the_clock(plant.at_s)}, and it ran on."
            )
            # The rest is run on a copy, so that the station judges nothing on a plant that has leapt ahead.
            self.drill_run.plant = plant.copy()
            self.drill_run.plant.run_out()
            await record_ground_truth(
                self.hosted.station, self.drill_run.plant.moments, left or ending(plant)
            )

    # The trainee

    @property
    def at_s(self) -> float:
        return self.drill_run.plant.at_s

    @property
    def speed(self) -> float:
        return self._server.speed

    def set_speed(self, speed: float) -> None:
        self._server.speed = self._pace = min(speed, MAX_SPEED)

    def pause_or_resume(self) -> None:
        self._server.speed = 0.0 if self.speed else self._pace

    def hurry_or_not(self) -> None:
        usual = self.briefing.speed
        self.set_speed(usual if self._pace > usual else usual * HURRIED)

    def tell(self, news: str) -> None:
        self._news.put_nowait(news)

    async def news(self) -> str:
        return await self._news.get()

    def actuators(self) -> list[PanelActuator]:
        return self.hosted.panel.actuators()

    async def set_by_hand(self, actuator: str, setting: Setting, reason: str) -> int:
        async with self._reopening:
            return await self.hosted.panel.set_by_hand(actuator, setting, reason)

    def trip_buttons(self) -> list[TripButton]:
        return self.hosted.panel.trip_buttons()

    async def press_trip(self, name: str, reason: str) -> int:
        async with self._reopening:
            self.was_begun = True
            return await self.hosted.panel.press_trip(name, reason)

    async def call_technician(self, tag: str, reason: str) -> int:
        async with self._reopening:
            return await self.hosted.panel.call_technician(tag, reason)

    # The instructor

    async def latest_facts(self, reader: Actor, count: int) -> list[FactView]:
        async with self._reopening:
            return await self.hosted.station.facts(reader, limit=count, newest_first=True)

    async def take_snapshot(self) -> None:
        if len(self.snapshots) >= MAX_SNAPSHOTS:
            raise InputError(f"A drill keeps at most {MAX_SNAPSHOTS} snapshots.")
        async with self._turn:
            self.snapshots.append(await snapshots.take(self.hosted))

    async def go_back(self, index: int) -> None:
        """The station starts again on the same journal, since it could not explain the plant's leap."""
        async with self._turn, self._reopening:
            snapshot, drill_run, self._server.speed = self.snapshots[index], self.drill_run, 0.0
            del self.snapshots[index + 1 :]
            what = f"the instructor went back to {on_the_clock(snapshot.plant.at_s)}."
            await self.hosted.record(INSTRUCTOR, "went_back", what, snapshot=snapshot.fact)
            await snapshots.restore(self.hosted, snapshot)
            drill_run.pending, drill_run.attempt = snapshot.pending.copy(), drill_run.attempt + 1
            # The first start sees out whatever was still awaited. By the second, all of that is long past.
            for _ in range(2):
                await self._station_stack.aclose()
                # The plant that those readings showed no longer exists.
                shutil.rmtree(drill_run.data / READINGS_FOLDER, ignore_errors=True)
                drill_run.plant.let_clock_run(snapshots.time_to_forget_s(drill_run.scenario.profile))
                await self._server.publish()
                await self._open_station()
                await snapshots.close_open_items(self.hosted, snapshot)
            await self.hosted.begin()
            self.tell(f"Drill: {what} It is paused.")
