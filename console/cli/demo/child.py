"""The demo's child process as the console sees it, and the JSON Lines that the two exchange."""

import asyncio
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Literal, Self

from profiles.errors import InputError

OPERATOR = "operator"
SUPERVISOR = "supervisor"

Request = Literal["restore", "fast", "slow"]


@dataclass(frozen=True)
class Setup:
    """The child's first line. The password goes this way because anyone can list a process's arguments."""

    data: str
    password: str
    port: int


@dataclass(frozen=True)
class Report:
    """The state of the child, sent whenever it changes."""

    error: str = ""
    url: str = ""
    token: str = ""  # the operator's
    situation: str = ""
    begun: bool = False  # the advisor has had its first look
    lost: str = ""  # the instrument that is still to be restored
    tripped: bool = False  # for good
    fast: float = 1.0


LONGEST_REPORT_BYTES = 1_000_000


class Child:
    """An async context manager. Leaving it ends the child and removes its data."""

    def __init__(self, profile: str, seed: int, password: str, port: int) -> None:
        self.report = Report()
        self._arguments = ("demo", "--child", "--seed", str(seed), "--", profile)
        self._password = password
        self._port = port

    async def __aenter__(self) -> Self:
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "console.cli", *self._arguments),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=LONGEST_REPORT_BYTES,
            # The terminal's signals come to us alone. Each system heeds one of these two.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._data = tempfile.mkdtemp(prefix="plantgate-demo-")
        self._write(json.dumps(asdict(Setup(self._data, self._password, self._port))))
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            with suppress(ProcessLookupError):
                self._process.kill()  # it holds nothing that is to be kept
            await self._process.communicate(b"")  # Windows cannot delete its files until it has gone
        finally:
            shutil.rmtree(self._data, ignore_errors=True)

    def ask(self, request: Request) -> None:
        self._write(request)

    async def listen(self) -> None:
        """Wait for the next report. Raises InputError if the child cannot go on."""
        line = await self._process.stdout.readline() if self._process.stdout else b""
        self.report = Report(**json.loads(line)) if line else Report("The demo's plant and station stopped.")
        if self.report.error:
            raise InputError(self.report.error)

    def _write(self, line: str) -> None:
        if self._process.stdin:
            self._process.stdin.write(f"{line}\n".encode())
