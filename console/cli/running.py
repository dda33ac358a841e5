"""Runs a command that lasts until it is told to stop."""

import asyncio
import signal
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_until_signalled(
    work: Coroutine[Any, Any, None], signals: Sequence[int] = STOP_SIGNALS, grace_s: int = 0
) -> None:
    """The first signal cancels the work, which then closes what it opened. A second ends the process.

    So does the end of `grace_s` after the first, if it is given.
    """

    async def run() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

        def stop(*_: object) -> None:
            for number in signals:
                signal.signal(number, signal.SIG_DFL)
            if grace_s:
                signal.alarm(grace_s)
            loop.call_soon_threadsafe(task.cancel)

        for number in signals:
            signal.signal(number, stop)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
