"""The demo's child process. It ends when its standard input does, so it cannot outlive the console."""

import asyncio
import gc
import json
import os
import shutil
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from console.advisors.hasty import HastyAdvisor
from console.api.hosting import hosted
from console.api.listener import listening
from console.cli.demo.child import OPERATOR, SUPERVISOR, Report, Setup
from console.cli.output import silence_libraries, tell
from console.cli.running import run_until_signalled
from console.client.client import Client
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.errors import InputError
from profiles.loading import find_profile, load_profile
from profiles.schema.simulation import Fault, Story
from profiles.stories import bundled_story, load_story, on_loopback
from simulators.plant.plant import SimulatedPlant
from simulators.plant.server import PlantServer
from simulators.plant.stories import improvise, plant_for, run_to_opening
from simulators.twin.model import Model

LOOK_EVERY_S = 0.05
# Real time for the station to see an instrument come and go, before the advisor starts regardless.
MOST_LOOKS = 200


def run_simulation(name: str, seed: int) -> None:
    requests = _take_input()
    setup = Setup(**json.loads(requests.readline()))
    silence_libraries()
    try:
        profile = on_loopback(load_profile(name))
        model = Model(profile, tell)
        path = bundled_story(find_profile(name))
        story = load_story(path, profile) if path else improvise(model, seed)
        plant = plant_for(model, story, seed)
        run_to_opening(plant, story)
        run_until_signalled(_Simulation(plant, story).run(setup, requests))
    except InputError as error:
        _send(Report(error=str(error)))
    except BrokenPipeError:
        pass  # the console has gone
    finally:
        shutil.rmtree(setup.data, ignore_errors=True)
        gc.freeze()  # the console waits for our exit, and collecting the address space would delay it


def _take_input() -> BinaryIO:
    """Standard input, under another number: Windows may load no library while a thread waits on 0."""
    taken = os.fdopen(os.dup(0), "rb", buffering=0)  # a buffer's lock would stop the interpreter's exit
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return taken


async def _lines(pipe: BinaryIO) -> AsyncIterator[bytes]:
    """By a thread, since not every system's event loop can wait on an inherited pipe."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            for line in chain(pipe, [b""]):
                loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line


def _send(report: Report) -> None:
    print(json.dumps(asdict(report)), flush=True)


class _Simulation:
    def __init__(self, plant: SimulatedPlant, story: Story) -> None:
        self._plant = plant
        self._story = story
        self._server = PlantServer(plant)
        self._report = Report(situation=story.situation, fast=story.fast)

    async def run(self, setup: Setup, requests: BinaryIO) -> None:
        profile, model = self._plant.profile, self._plant.model
        async with AsyncExitStack() as stack:
            listener = stack.enter_context(listening(port=setup.port))
            await stack.enter_async_context(self._server)
            adapter = OpcUaAdapter(profile, self._server.endpoint)
            host = await stack.enter_async_context(
                hosted(
                    profile,
                    Path(setup.data),
                    adapter,
                    allow_writes=True,
                    model=model,
                    throwaway=True,
                    listener=listener,
                )
            )
            host.accounts.add(SUPERVISOR, "supervisor", setup.password)
            operator = host.client(OPERATOR, "operator", setup.password)
            self._tell(url=host.url, token=operator.token or "")
            advisor = host.client("hasty-advisor", "advisor", synthetic=True)
            jobs = (self._obey(requests), self._advise(advisor), self._watch_trips(), host.watch())
            tasks = [asyncio.create_task(job) for job in jobs]
            try:
                await next(asyncio.as_completed(tasks))
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    def _tell(self, **changes: object) -> None:
        self._report = replace(self._report, **changes)  # type: ignore[arg-type]
        _send(self._report)

    async def _obey(self, requests: BinaryIO) -> None:
        async for line in _lines(requests):
            match line.decode().strip():
                case "restore":
                    self._plant.clear("stale")
                    self._tell(lost="")
                case "fast":
                    self._server.speed = self._story.fast
                case "slow":
                    self._server.speed = 1.0

    async def _advise(self, client: Client) -> None:
        """The station sees the instrument's last good reading, and then its loss, before any advice."""
        if name := self._story.loses:
            await _until_shown(client, name, healthy=True)
            self._plant.inject(Fault(kind="stale", target=name))
            self._tell(lost=name)
            await _until_shown(client, name, healthy=False)
        advisor = HastyAdvisor(client)
        await advisor.step()
        self._tell(begun=True)
        await advisor.run()

    async def _watch_trips(self) -> None:
        trips = self._plant.profile.simulation.trips
        while all(trips[name].resets_when for name in self._plant.tripped):
            await self._server.run_for(LOOK_EVERY_S)
        self._server.speed = 1.0
        self._tell(tripped=True)
        await self._server.run_for(None)


async def _until_shown(client: Client, name: str, *, healthy: bool) -> None:
    for _ in range(MOST_LOOKS):
        if all((view.problem is None) == healthy for view in await client.instruments([name])):
            return
        await asyncio.sleep(LOOK_EVERY_S)
