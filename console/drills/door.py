"""How an instructor reaches a running drill: JSON lines on a socket that only this user can open."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from console.drills.results import runs_folder
from console.records.drills import Direction, Director, Truth
from profiles.errors import InputError

DOOR = "instructor.socket"
MAX_REPLY_BYTES = 10_000_000


@asynccontextmanager
async def open_door(run: Path, director: Director) -> AsyncIterator[None]:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # ValueError: the line is too long, or is no direction.
        with suppress(OSError, ValueError):
            direction = Direction.model_validate_json(await reader.readline())
            try:
                reply = (await director.direct(direction)).model_dump_json()
            except InputError as error:
                reply = json.dumps({"refused": str(error)})
            writer.write(f"{reply}\n".encode())
            await writer.drain()
        writer.close()

    # A socket's path must be short, and a data folder's need not be.
    with TemporaryDirectory(prefix="plantgate-") as folder:
        async with await asyncio.start_unix_server(answer, Path(folder, DOOR)):
            (run / DOOR).symlink_to(Path(folder, DOOR))
            try:
                yield
            finally:
                (run / DOOR).unlink(missing_ok=True)


class RemoteDirector:
    def __init__(self, door: Path) -> None:
        self._path = door.resolve()

    async def direct(self, direction: Direction) -> Truth:
        try:
            reader, writer = await asyncio.open_unix_connection(self._path, limit=MAX_REPLY_BYTES)
            try:
                writer.write(f"{direction.model_dump_json()}\n".encode())
                reply = json.loads(await reader.readline())
            finally:
                writer.close()
        except (OSError, ValueError):
            raise InputError("The drill is over.") from None
        if "refused" in reply:
            raise InputError(reply["refused"])
        return Truth.model_validate(reply)


async def find_drill(data: Path | None, trainee: str | None) -> Director:
    running: list[tuple[str, Director]] = []
    for door in sorted(runs_folder(data).glob(f"*/{DOOR}")):
        director = RemoteDirector(door)
        with suppress(InputError):  # left behind by a crash
            running.append(((await director.direct(Direction(do="look"))).trainee, director))
    chosen = [each for name, each in running if trainee is None or name.casefold() == trainee.casefold()]
    if len(chosen) == 1:
        return chosen[0]
    if running:
        names = ", ".join(name for name, _ in running)
        raise InputError(f"Drills are running for {names}. Choose one with --name.")
    raise InputError(f"No drill is running in {runs_folder(data)}. Start one with `plantgate drill`.")
