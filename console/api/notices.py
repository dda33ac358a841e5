"""Sends word of an unseen escalation through Apprise, and records how that went."""

import asyncio
import logging
import os
from contextlib import suppress

from console.records.base import printable
from console.records.facts import STATION, NoticeFailed, NoticeSent
from console.records.refusals import Unavailable
from console.records.views import Notice
from console.station.station import Station


def deliver(variable: str, notice: Notice) -> str | None:
    """Why the notice did not reach every address, or None. Addresses hold secrets, so none is repeated."""
    addresses = os.environ.get(variable, "").strip()
    if not addresses:
        return f"The environment variable {variable} holds no address."

    import apprise

    logging.getLogger("apprise").disabled = True
    services = apprise.Apprise()
    all_read = services.add(addresses)
    text = {"title": printable(notice.title), "body": printable(notice.body, keep_lines=True)}
    failures = []
    for place, service in enumerate(services, 1):
        if not apprise.Apprise(service).notify(**text, notify_type="warning", body_format="text"):
            failures.append(f"Address {place} in {variable} ({service.service_name}) did not take it.")
    if not all_read:
        failures.append(f"{variable} holds something that is not an Apprise address.")
    return " ".join(failures) or None


async def send(station: Station, notice: Notice) -> None:
    variable = station.profile.escalation.notify_env
    if variable is None:
        return
    try:
        why = await asyncio.to_thread(deliver, variable, notice)
    except Exception as error:  # a plug-in's own message may quote its address
        why = f"Apprise failed with {type(error).__name__}."
    supervisor = notice.supervisor
    note = NoticeSent(supervisor=supervisor) if why is None else NoticeFailed(supervisor=supervisor, why=why)
    with suppress(Unavailable):  # the station already shows that its journal cannot be written
        await station.record(STATION, note, notice.proposal)


async def forward(station: Station, queue: asyncio.Queue[Notice]) -> None:
    """Send each notice as it comes. A slow service holds up no other notice."""
    async with asyncio.TaskGroup() as sending:
        while True:
            sending.create_task(send(station, await queue.get()))
