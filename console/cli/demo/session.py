"""Runs the demo's console, again for each fresh start."""

import secrets
from urllib.parse import urlsplit

from console.cli.demo.child import Child
from console.cli.output import tell
from console.cli.running import require_terminal, run_until_signalled, show_beside
from profiles.errors import InputError

# No letters that are mistaken for each other, since a person copies the password from the screen.
PASSWORD_LETTERS = "abcdefghjkmnpqrstuvwxyz"
PASSWORD_LENGTH = 10


def run_demo(profile: str, seed: int) -> None:
    try:
        require_terminal("The demo needs a terminal. Run it in one, with nothing redirected.")
    except InputError:
        from profiles.loading import load_profile

        load_profile(profile)  # a fault in the profile is the more useful message
        raise
    run_until_signalled(_run(profile, seed))


async def _run(profile: str, seed: int) -> None:
    password = "".join(secrets.choice(PASSWORD_LETTERS) for _ in range(PASSWORD_LENGTH))
    port, again = 0, True
    while again:
        tell("Starting the simulated plant, the station and the advisor …")
        async with Child(profile, seed, password, port) as child:
            again = await _show(child, password)
            port = urlsplit(child.report.url).port or 0  # so that a second terminal finds the new station


async def _show(child: Child, password: str) -> bool:
    """Whether the person asked to start again."""
    # These load while the child does.
    from console.cli.demo.guide import Guide
    from console.client.client import Client
    from console.tui.app import ConsoleApp
    from console.tui.keys import Keymap
    from console.tui.settings import load_settings

    settings = load_settings()
    await child.listen()
    guide = Guide(child, password, Keymap(settings.keys))
    async with Client(child.report.url, child.report.token) as client:
        await show_beside(ConsoleApp([client], host=guide, settings=settings), _follow(child))
    return guide.again


async def _follow(child: Child) -> None:
    while True:
        await child.listen()
