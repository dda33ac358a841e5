"""The work of `plantgate serve`, and what it tells whoever started it."""

import asyncio
import os
from pathlib import Path

from console.api.hosting import Host, hosted
from console.api.listener import Listener
from console.cli.output import say, tell
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.schema.profile import Profile
from simulators.twin.model import Model

LINK_CHECK_S = 1.0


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
        reporting = asyncio.create_task(_report_link(host, endpoint or profile.connection.endpoint))
        try:
            await host.watch()
        finally:
            reporting.cancel()


async def _report_link(host: Host, endpoint: str) -> None:
    """One line each time that the link changes."""
    told: object = "nothing yet"
    while True:
        await asyncio.sleep(LINK_CHECK_S)
        link = host.station.link
        if link.problem != told:
            told = link.problem
            tell(
                f"{told}: {link.message} Every move is blocked until then."
                if told
                else f"Reading {endpoint}."
            )
