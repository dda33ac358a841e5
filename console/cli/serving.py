"""The work of `plantgate serve`, and what it tells whoever started it."""

import asyncio
import os
from pathlib import Path

from console.api.hosting import Host, hosted
from console.api.listener import Listener
from console.cli.output import say, tell
from console.records.codes import Code
from console.records.facts import STATION
from console.records.views import Actor
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.schema.profile import Profile
from simulators.twin.model import Model

LINK_CHECK_S = 1.0
_ONLOOKER = Actor(name=STATION, role="engineer")


async def serve(
    profile: Profile, data: Path, listener: Listener, endpoint: str | None, *, allow_writes: bool
) -> None:
    adapter = OpcUaAdapter(profile, endpoint)
    model = Model(profile, on_compile=tell)
    async with hosted(
        profile, data, adapter, allow_writes=allow_writes, model=model, listener=listener
    ) as host:
        writes = "Writes are allowed." if allow_writes else "Read-only: nothing is written to equipment."
        say(f"{profile.name} {profile.version} is served at {host.url}")
        tell(writes)
        if not host.accounts.listed():
            tell(f"Nobody can log in yet. Run: plantgate user add NAME --role operator --data {data}")
        if (variable := profile.escalation.notify_env) and not os.environ.get(variable):
            tell(f"{variable} is not set, so notices of unseen escalations will fail.")
        reporting = asyncio.create_task(_report_link(host, adapter.endpoint))
        try:
            await host.watch()
        finally:
            reporting.cancel()


async def _report_link(host: Host, endpoint: str) -> None:
    """One line each time that the link changes. Every tag shows a problem with the link, so one will do."""
    told: object = "nothing yet"
    while True:
        for tag in await host.station.instruments(_ONLOOKER, limit=1):
            problem = tag.problem if tag.problem in (Code.LINK_LOST, Code.CONTROLLER_STOPPED) else None
            if problem != told:
                tell(f"{problem}: {tag.message}" if problem else f"Reading {endpoint}.")
                told = problem
        await asyncio.sleep(LINK_CHECK_S)
