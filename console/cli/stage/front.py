"""Runs the demo's console, again for each fresh start."""

import secrets
import signal
import sys
from urllib.parse import urlsplit

from console.cli.output import tell
from console.cli.running import run_until_signalled, show_beside
from console.cli.stage.crew import Crew
from profiles.errors import InputError

# No letters that are mistaken for each other, since a person copies the password from the screen.
PASSWORD_LETTERS = "abcdefghjkmnpqrstuvwxyz"
PASSWORD_LENGTH = 10


def run_demo(profile: str, seed: int) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        from profiles.loading import load_profile

        load_profile(profile)
        raise InputError("The demo needs a terminal. Run it in one, with nothing redirected.")
    # A console cannot close in good order once its terminal has gone. The child clears up after it.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    run_until_signalled(_perform(profile, seed))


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
    from console.tui.keys import Keymap
    from console.tui.settings import load_settings

    settings = load_settings()
    await crew.listen()
    guide = Guide(crew, password, Keymap(settings.keys))
    async with Client(crew.report.url, crew.report.token) as client:
        await show_beside(ConsoleApp([client], host=guide, settings=settings), _follow(crew))
    return guide.again


async def _follow(crew: Crew) -> None:
    while True:
        await crew.listen()
