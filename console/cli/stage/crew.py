"""The console's handle on the demo's child process."""

import asyncio
import json
import shutil
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict
from typing import Self

from console.cli.stage.cues import Cue, Report, Setup
from profiles.errors import InputError

GRACE_S = 5.0
LONGEST_REPORT_BYTES = 1_000_000


class Crew:
    """An async context manager. Leaving it ends the child and removes its data."""

    def __init__(self, profile: str, seed: int, password: str, port: int) -> None:
        self.report = Report()
        self._arguments = ("demo", "--backstage", "--seed", str(seed), "--", profile)
        self._password = password
        self._port = port

    async def __aenter__(self) -> Self:
        self._child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "console.cli", *self._arguments),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=LONGEST_REPORT_BYTES,
            start_new_session=True,  # the terminal's signals come to us, and we stop it in good order
        )
        self._data = tempfile.mkdtemp(prefix="plantgate-demo-")
        self._write(json.dumps(asdict(Setup(self._data, self._password, self._port))))
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            with suppress(ProcessLookupError, TimeoutError):
                self._child.terminate()
                await asyncio.wait_for(self._child.wait(), GRACE_S)
        finally:
            with suppress(ProcessLookupError):
                self._child.kill()
            shutil.rmtree(self._data, ignore_errors=True)
        await self._child.wait()

    def cue(self, cue: Cue) -> None:
        self._write(cue)

    async def listen(self) -> None:
        """Wait for the next report. Raises InputError if the child cannot go on."""
        line = await self._child.stdout.readline() if self._child.stdout else b""
        self.report = Report(**json.loads(line)) if line else Report("The demo's plant and station stopped.")
        if self.report.error:
            raise InputError(self.report.error)

    def _write(self, line: str) -> None:
        if self._child.stdin:
            self._child.stdin.write(f"{line}\n".encode())
