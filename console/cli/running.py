"""Runs a command that lasts until it is told to stop."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from profiles.errors import InputError

if TYPE_CHECKING:
    from console.tui.app import ConsoleApp

# Ctrl+C, and the signal by which another program asks for a stop. On Windows that is Ctrl+Break.
if sys.platform == "win32":
    STOP_SIGNALS = (signal.SIGINT, signal.SIGBREAK)
else:
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def require_terminal(refusal: str) -> None:
    """A screen cannot close in good order once its terminal has gone, so the process ends with it."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(refusal)
    if sys.platform != "win32":  # Windows ends it anyway
        signal.signal(signal.SIGHUP, signal.SIG_DFL)


def run_until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """The first signal cancels the work, which then closes what it opened. A second ends the process."""

    async def run() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

        def stop(*_: object) -> None:
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            loop.call_soon_threadsafe(task.cancel)

        for number in STOP_SIGNALS:
            signal.signal(number, stop)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())


async def show_beside(app: "ConsoleApp", work: Coroutine[Any, Any, None]) -> None:
    """Runs both until either ends, then closes the other."""
    showing, working = asyncio.create_task(app.run_async()), asyncio.create_task(work)
    try:
        await next(asyncio.as_completed([showing, working]))
    finally:
        working.cancel()
        if not showing.done():
            app.exit()  # unlike cancelling it, this gives the terminal back as it was
            await showing
        await asyncio.wait([working])
