"""Runs the demo's console, again for each fresh start."""

import asyncio
import secrets
import signal
import sys
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from console.cli.output import tell
from console.cli.running import STOP_SIGNALS, run_until_signalled
from console.cli.stage.crew import Crew
from profiles.errors import InputError

if TYPE_CHECKING:
    from textual.app import App

# No letters that are mistaken for each other, since a person copies the password from the screen.
PASSWORD_LETTERS = "abcdefghjkmnpqrstuvwxyz"
PASSWORD_LENGTH = 10


def run_demo(profile: str, seed: int) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        from profiles.loading import load_profile

        load_profile(profile)
        raise InputError("The demo needs a terminal. Run it in one, with nothing redirected.")
    run_until_signalled(_perform(profile, seed), (*STOP_SIGNALS, signal.SIGHUP))


async def _perform(profile: str, seed: int) -> None:
    password = "".join(secrets.choice(PASSWORD_LETTERS) for _ in range(PASSWORD_LENGTH))
    port, again = 0, True
    while again:
        tell("Starting the simulated plant, the station and the advisor …")
        async with Crew(profile, seed, password, port) as crew:
            again = await _show(crew, password)
            port = urlsplit(crew.report.url).port or 0  # so that a second terminal finds the new station


async def _show(crew: Crew, password: str) -> bool:
    """Whether the person asked to start again."""
    # These load while the child does.
    from console.cli.stage.guide import Guide
    from console.client.client import Client
    from console.tui.app import ConsoleApp

    await crew.listen()
    guide = Guide(crew, password)
    async with Client(crew.report.url, crew.report.token) as client:
        app = ConsoleApp([client], host=guide)
        following = asyncio.create_task(_follow(crew, app))
        try:
            await app.run_async()
            if following.done():
                following.result()
        finally:
            following.cancel()
    return guide.again


async def _follow(crew: Crew, app: "App[Any]") -> None:
    try:
        while True:
            await crew.listen()
    except InputError:
        app.exit()
        raise
