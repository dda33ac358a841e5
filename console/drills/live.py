"""A drill in real time, over OPC UA, for people."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from console.api.listener import listening
from console.client.client import Client, StationError
from console.drills import snapshots
from console.drills.briefing import briefing_of
from console.drills.events import INSTRUCTOR
from console.drills.headless import ending
from console.drills.scenario import Scenario
from console.drills.snapshots import Snapshot
from console.drills.stage import RESERVED_NAMES, SEAT, Play, Script, Stage, staged
from console.drills.trajectory import DrillPlant
from console.drills.truths import reveal
from console.historian.segments import FOLDER as READINGS_FOLDER
from console.records.drills import Dial, on_the_clock
from console.records.views import Actor, FactView
from console.station.accounts.accounts import name_key
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.errors import InputError
from profiles.schema.drill import MAX_SPEED
from profiles.schema.fields import Setting
from simulators.plant.server import PlantServer

BEAT_S, GLANCE_S = 0.25, 0.001
HURRIED = 5.0  # times the drill's own speed
MAX_SNAPSHOTS = 50


class LiveDrill:
    """It opens paused. `run` lasts until its time is up, and `finish` closes its journal."""

    stage: Stage
    client: Client  # the trainee's, which outlasts going back

    def __init__(self, scenario: Scenario, data: Path, trainee: str, *, with_seat: bool = False) -> None:
        if name_key(trainee) in RESERVED_NAMES:
            raise InputError(f"A drill has its own '{trainee}'. Give the trainee another name with --name.")
        actor, plant = Actor(name=trainee, role="operator"), DrillPlant(scenario)
        self.play = Play(scenario, plant, Script.of(scenario), data, actor, has_supervisor=not with_seat)
        self.briefing = briefing_of(scenario.file)
        self.snapshots: list[Snapshot] = []
        self.was_begun = False
        self.seat = self.how_to_supervise = ""
        self._server = PlantServer(plant, speed=0.0)
        self._pace, self._port = scenario.drill.speed, 0
        self._news: asyncio.Queue[str] = asyncio.Queue()
        # People do not wait for the cast's turn, which may be a long search.
        self._turn, self._reopening = asyncio.Lock(), asyncio.Lock()
        self._on_stage = AsyncExitStack()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Self]:
        async with self._server, self._on_stage:
            await self._open_station()
            await self.stage.begin()
            password, url = secrets.token_hex(5), self.stage.host.url
            self.stage.host.accounts.add(SEAT, "supervisor", password)
            self.how_to_supervise = f"plantgate console {url} as {SEAT}, password {password}"
            self.seat = "" if self.play.has_supervisor else self.how_to_supervise
            async with Client(url, self.stage.trainee.token) as self.client:
                yield self

    async def _open_station(self) -> None:
        listener = self._on_stage.enter_context(listening(port=self._port))
        self._port = urlsplit(listener.url).port or 0
        adapter = OpcUaAdapter(self.play.scenario.profile, self._server.endpoint)
        opening = staged(self.play, adapter, lockstep=False, listener=listener)
        self.stage = await self._on_stage.enter_async_context(opening)
        # A controller is not trusted until its heartbeat has been seen to move.
        self.play.plant.advance(self.play.scenario.profile.connection.scan)
        await self._server.publish()

    async def run(self) -> None:
        while not self.play.plant.is_over:
            await self._server.run_for(BEAT_S)
            self.was_begun |= self.speed > 0
            async with self._turn:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.stage.host.watch(), GLANCE_S)
                try:
                    for fact in await self.stage.beat() if self.speed else ():
                        self.tell(fact.summary)
                except StationError as error:
                    if not error.passing:
                        raise

    async def finish(self) -> None:
        """Whatever time is left passes with no action, so that leaving early dodges nothing."""
        async with self._turn:
            plant, self._server.speed = self.play.plant, 0.0
            left = (
                None if plant.is_over else f"the trainee left at {on_the_clock(plant.at_s)}, and it ran on."
            )
            # The rest is run on a copy, so that the station judges nothing on a plant that has leapt ahead.
            self.play.plant = plant.copy()
            self.play.plant.run_out()
            await reveal(self.stage.station, self.play.plant.moments, left or ending(plant))

    # The trainee

    @property
    def at_s(self) -> float:
        return self.play.plant.at_s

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

    def dials(self) -> list[Dial]:
        return self.stage.floor.dials()

    async def set_by_hand(self, actuator: str, setting: Setting, reason: str) -> int:
        async with self._reopening:
            return await self.stage.floor.set_by_hand(actuator, setting, reason)

    async def call_technician(self, tag: str, reason: str) -> int:
        async with self._reopening:
            return await self.stage.floor.call_technician(tag, reason)

    # The instructor

    async def latest_facts(self, reader: Actor, count: int) -> list[FactView]:
        async with self._reopening:
            return await self.stage.station.facts(reader, limit=count, newest_first=True)

    async def take_snapshot(self) -> None:
        if len(self.snapshots) >= MAX_SNAPSHOTS:
            raise InputError(f"A drill keeps at most {MAX_SNAPSHOTS} snapshots.")
        async with self._turn:
            self.snapshots.append(await snapshots.take(self.stage))

    async def go_back(self, index: int) -> None:
        """The station starts again on the same journal, since it could not explain the plant's leap."""
        async with self._turn, self._reopening:
            snapshot, play, self._server.speed = self.snapshots[index], self.play, 0.0
            del self.snapshots[index + 1 :]
            what = f"the instructor went back to {on_the_clock(snapshot.plant.at_s)}."
            await self.stage.record(INSTRUCTOR, "went_back", what, snapshot=snapshot.fact)
            await snapshots.restore(self.stage, snapshot)
            play.script, play.attempt = snapshot.script.copy(), play.attempt + 1
            # The first start sees out whatever was still awaited. By the second, all of that is long past.
            for _ in range(2):
                await self._on_stage.aclose()
                # The plant that those readings showed no longer exists.
                shutil.rmtree(play.data / READINGS_FOLDER, ignore_errors=True)
                play.plant.let_clock_run(snapshots.time_to_forget_s(play.scenario.profile))
                await self._server.publish()
                await self._open_station()
                await snapshots.clear_the_desk(self.stage, snapshot)
            await self.stage.begin()
            self.tell(f"Drill: {what} It is paused.")
