"""Starting a console from the command line."""

import asyncio
import os
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack

from console.client.client import DEFAULT_URL, Client, StationError
from console.client.connection import station_url
from console.tui.settings import Settings
from profiles.errors import InputError

MAX_STATIONS = 20
PROBE_S = 5.0


def station_urls(typed: Sequence[str]) -> list[str]:
    """Each station once, however its address was spelled."""
    urls = list(dict.fromkeys(str(station_url(url)).rstrip("/") for url in typed or [DEFAULT_URL]))
    if len(urls) > MAX_STATIONS:
        raise InputError(f"One console takes at most {MAX_STATIONS} stations, not {len(urls)}.")
    return urls


async def _problem(url: str) -> str | None:
    async with Client(url, timeout_s=PROBE_S) as client:
        try:
            await client.me()
        except StationError as error:
            # A station turns away a caller who has not signed in; anything else is not one.
            return None if error.status == 401 else str(error)
    return None


async def check_stations(urls: Sequence[str]) -> None:
    """One that answers is enough: a supervisor must not lose the rest because one unit is down."""
    problems = await asyncio.gather(*map(_problem, urls))
    if all(problems):
        raise InputError("\n".join(map(str, problems)))


async def run_console(urls: Sequence[str], settings: Settings, user: str) -> int:
    from console.tui.app import ConsoleApp

    if "TEXTUAL_DRIVER" not in os.environ and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The console needs a terminal. Run it in one, or add --web to use a browser.")
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(Client(url)) for url in urls]
        app = ConsoleApp(clients, settings=settings, user=user)
        await app.run_async()
    return app.return_code or 0
