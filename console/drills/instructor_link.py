"""How an instructor reaches a running drill: JSON lines on a loopback port.

Any user of the machine can connect to that port, so each side first shows a secret. The secrets are in a
temporary folder that only this user can read, since the data folder may be shared.
"""

import asyncio
import json
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from console.drills.results import runs_folder
from console.records.base import Record
from console.records.drills import InstructorCommand, InstructorControl, InstructorView
from profiles.errors import InputError

LINK_FILE = "instructor.link"  # in the run's folder; it holds the path of the secrets
HOST = "127.0.0.1"
MAX_REPLY_BYTES = 10_000_000
SECRET_WITHIN_S = 10.0


class _Access(Record):
    port: int
    instructor_secret: str
    drill_secret: str  # after a crash, another program may have the port


async def _shows(reader: asyncio.StreamReader, secret: str) -> bool:
    line = await asyncio.wait_for(reader.readline(), SECRET_WITHIN_S)
    return secrets.compare_digest(line, f"{secret}\n".encode())


@asynccontextmanager
async def serve_instructor(run: Path, control: InstructorControl) -> AsyncIterator[None]:
    theirs, ours = secrets.token_hex(), secrets.token_hex()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # ValueError: a line is too long, or is no command.
        with suppress(OSError, ValueError):
            if await _shows(reader, theirs):
                writer.write(f"{ours}\n".encode())
                command = InstructorCommand.model_validate_json(await reader.readline())
                try:
                    reply = (await control.send(command)).model_dump_json()
                except InputError as error:
                    reply = json.dumps({"refused": str(error)})
                writer.write(f"{reply}\n".encode())
                await writer.drain()
        writer.close()

    with TemporaryDirectory(prefix="plantgate-", ignore_cleanup_errors=True) as folder:
        async with await asyncio.start_server(answer, HOST, 0) as server:
            port, private = server.sockets[0].getsockname()[1], Path(folder, "access.json")
            access = _Access(port=port, instructor_secret=theirs, drill_secret=ours)
            private.write_text(access.model_dump_json(), encoding="utf-8")
            (run / LINK_FILE).write_bytes(os.fsencode(private))
            try:
                yield
            finally:
                with suppress(OSError):
                    (run / LINK_FILE).unlink()


class RemoteControl:
    def __init__(self, link: Path) -> None:
        self._link = link

    async def send(self, command: InstructorCommand) -> InstructorView:
        try:
            reply = json.loads(await self._ask(command))
        except (OSError, ValueError):
            raise InputError("The drill is over.") from None
        if "refused" in reply:
            raise InputError(reply["refused"])
        return InstructorView.model_validate(reply)

    async def _ask(self, command: InstructorCommand) -> bytes:
        access = _Access.model_validate_json(Path(os.fsdecode(self._link.read_bytes())).read_bytes())
        reader, writer = await asyncio.open_connection(HOST, access.port, limit=MAX_REPLY_BYTES)
        try:
            writer.write(f"{access.instructor_secret}\n".encode())
            if not await _shows(reader, access.drill_secret):
                raise ConnectionError
            writer.write(f"{command.model_dump_json()}\n".encode())
            return await reader.readline()
        finally:
            writer.close()


async def find_drill(data: Path | None, trainee: str | None) -> InstructorControl:
    running: list[tuple[str, InstructorControl]] = []
    for link in sorted(runs_folder(data).glob(f"*/{LINK_FILE}")):
        control = RemoteControl(link)
        with suppress(InputError):  # left behind by a crash
            running.append(((await control.send(InstructorCommand(do="look"))).trainee, control))
    chosen = [each for name, each in running if trainee is None or name.casefold() == trainee.casefold()]
    if len(chosen) == 1:
        return chosen[0]
    if running:
        names = ", ".join(name for name, _ in running)
        raise InputError(f"Drills are running for {names}. Choose one with --name.")
    raise InputError(f"No drill is running in {runs_folder(data)}. Start one with `plantgate drill`.")
