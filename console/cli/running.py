"""Runs a command that lasts until it is told to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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
