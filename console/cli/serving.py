"""The work of `plantgate serve`, and what it tells whoever started it."""

import asyncio
import os
from pathlib import Path

from console.api.hosting import Host, hosted
from console.api.listener import Listener
from console.cli.output import say, tell
from console.historian.recorder import Retention
from console.records.codes import WHOLE_PLANT
from console.records.facts import STATION
from console.records.views import Actor
from console.station.write.permit import NO_HEARTBEAT, shows_a_stop
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.errors import InputError
from profiles.schema.profile import Profile
from simulators.twin.model import Model

LINK_CHECK_S = 1.0
_ONLOOKER = Actor(name=STATION, role="engineer")


async def serve(
    profile: Profile,
    data: Path,
    listener: Listener,
    endpoint: str | None,
    *,
    allow_writes: bool,
    retention: Retention,
) -> None:
    if allow_writes and not shows_a_stop(profile.connection):
        raise InputError(f"--allow-writes is refused. {NO_HEARTBEAT}")
    adapter = OpcUaAdapter(profile, endpoint)
    model = Model(profile, on_compile=tell)
    async with hosted(
        profile,
        data,
        adapter,
        allow_writes=allow_writes,
        model=model,
        listener=listener,
        retention=retention,
    ) as host:
        writes = "Writes are allowed." if allow_writes else "Read-only: nothing is written to equipment."
        say(f"{host.station.profile.name} {host.station.profile.version} is served at {host.url}")
        tell(writes)
        if not host.accounts.listed():
            tell(f"Nobody can log in yet. Run: plantgate user add NAME --role operator --data {data}")
        if (variable := host.station.profile.escalation.notify_env) and not os.environ.get(variable):
            tell(f"{variable} is not set, so notices of unseen escalations will fail.")
        reporting = asyncio.create_task(_report_link(host, adapter))
        try:
            await host.watch()
        finally:
            reporting.cancel()


async def _report_link(host: Host, adapter: OpcUaAdapter) -> None:
    """One line each time that the link changes. Every tag shows a problem with the link, so one will do."""
    told: object = "nothing yet"
    notices: tuple[str, ...] = ()
    while True:
        for notice in (each for each in host.station.notices if each not in notices):
            tell(notice)
        notices = host.station.notices
        for tag in await host.station.instruments(_ONLOOKER, limit=1):
            problem = tag.problem if tag.problem in WHOLE_PLANT else None
            if problem != told:
                tell(f"{problem}: {tag.message}" if problem else f"Reading {adapter.endpoint}.")
                told = problem
        await asyncio.sleep(LINK_CHECK_S)
