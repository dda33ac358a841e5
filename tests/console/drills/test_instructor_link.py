"""The instructor's port is open to the whole machine, so only the secrets keep others out."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from console.drills.instructor_link import LINK_FILE, find_drill, serve_instructor
from console.drills.results import new_run
from console.records.drills import InstructorCommand
from profiles.errors import InputError

LOOK = f"{InstructorCommand(do='look').model_dump_json()}\n".encode()


class InstructorControl:
    def __init__(self):
        self.heard = []

    async def send(self, command):
        self.heard.append(command.do)
        raise InputError("Not now.")


async def test_only_a_caller_who_can_read_the_secret_is_heard(tmp_path):
    run, control = new_run(tmp_path), InstructorControl()
    async with serve_instructor(run, control):
        private = Path((run / LINK_FILE).read_text())
        access = json.loads(private.read_bytes())
        assert sys.platform == "win32" or private.parent.stat().st_mode & 0o777 == 0o700

        async def reply_to(first_line):
            reader, writer = await asyncio.open_connection("127.0.0.1", access["port"])
            writer.write(first_line + LOOK)
            try:
                return await reader.read()
            finally:
                writer.close()

        for wrong in (b"", b"\n", b"0" * 64 + b"\n", f"{access['drill_secret']}\n".encode()):
            assert await reply_to(wrong) == b""
        assert control.heard == []
        assert b"Not now." in await reply_to(f"{access['instructor_secret']}\n".encode())
    assert not private.exists()
    assert not list(run.iterdir())


async def test_a_program_that_took_a_crashed_drills_port_is_told_nothing(tmp_path):
    heard = []

    async def answer(reader, writer):
        writer.write(await reader.readline())
        heard.append(await reader.read())
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as other:
        access = {"port": other.sockets[0].getsockname()[1], "instructor_secret": "a", "drill_secret": "b"}
        (tmp_path / "access.json").write_text(json.dumps(access))
        (new_run(tmp_path) / LINK_FILE).write_text(str(tmp_path / "access.json"))
        with pytest.raises(InputError, match="No drill is running"):
            await find_drill(tmp_path, None)
        while not heard:
            await asyncio.sleep(0.01)
    assert heard == [b""]
