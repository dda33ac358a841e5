"""The long-running commands as real processes, using nothing that only one operating system has."""

import asyncio
import json
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, suppress

import aiohttp
import psutil

from console.cli.demo.child import Child
from console.client.client import Client
from tests.stations import HALVE_STEAM, PASSWORD, PLANTGATE, TANK, overheating_tank

DEADLINE_S = 240
AWKWARD = "Kühler & 100% (a b)^'"  # for a path: code pages, both kinds of shell, and SQLite's addresses
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}


async def start(*arguments):
    own_group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    command = (*PLANTGATE, *map(str, arguments))
    return await asyncio.create_subprocess_exec(*command, **PIPES, creationflags=own_group)


async def run(*arguments, given="", status=0):
    process = await start(*arguments)
    out, errors = await process.communicate(given.encode())
    assert process.returncode == status, errors.decode()
    return out.decode()


@asynccontextmanager
async def running(*arguments):
    """Gives the process and the address that it printed, and kills it and its children afterwards."""
    process = await start(*arguments)
    try:
        address = re.search(r"[\w.]+://[\d.]+:\d+", (await process.stdout.readline()).decode())
        assert address, (await process.stderr.read()).decode()
        yield process, address[0]
    finally:
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            process.kill()
        await process.communicate(b"")


async def eventually(condition):
    async with asyncio.timeout(DEADLINE_S):
        while not await condition():
            await asyncio.sleep(0.2)


async def test_a_station_writes_is_killed_restarts_on_its_port_and_is_backed_up(tmp_path):
    data, faults = tmp_path / AWKWARD, tmp_path / "faults.toml"
    faults.write_text("start = { T = 72, feed = 25 }")
    await run("user", "add", "Jörg", "--role", "operator", "--data", data, "--password-stdin", given=PASSWORD)
    async with running("simulate", TANK, "--port", 0, "--faults", faults) as (_, endpoint):
        serve = ("serve", TANK, "--data", data, "--endpoint", endpoint, "--allow-writes", "--port")
        async with running(*serve, 0) as (_, url), Client(url) as operator:
            await run(*serve, 0, status=2)  # the data folder is locked
            await operator.login("Jörg", PASSWORD)
            fact = await operator.propose(HALVE_STEAM)

            async def is_eligible():
                return (await operator.proposal(fact)).outcome == "eligible"

            async def is_confirmed():
                return (await operator.proposal(fact)).state == "confirmed"

            await eventually(is_eligible)
            await operator.verb(fact, "execute", "Go.")
            await eventually(is_confirmed)
        async with running(*serve, url.rpartition(":")[2]), Client(url, operator.token) as operator:
            assert await is_confirmed()
            await run("journal", "backup", tmp_path / "copy", "--data", data)
    await run("journal", "verify", "--data", tmp_path / "copy")
    exported = await run("journal", "export", "--data", data, "--format", "jsonl")
    assert "Jörg" in {json.loads(line)["author"] for line in exported.split("\n") if line}


async def test_a_request_to_stop_ends_a_command_cleanly():
    async with running("simulate", TANK, "--port", 0) as (process, _):
        process.send_signal(signal.CTRL_BREAK_EVENT if sys.platform == "win32" else signal.SIGTERM)
        assert await asyncio.wait_for(process.wait(), 60) == 0


async def test_the_demos_child_obeys_the_console_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    async with asyncio.timeout(DEADLINE_S), Child(str(TANK), 0, PASSWORD, 0) as child:
        while not child.report.begun:
            await child.listen()
        assert (child.report.lost, len(list(tmp_path.iterdir()))) == ("FI102", 1)
        child.ask("restore")
        await child.listen()
        assert child.report.lost == ""
    assert list(tmp_path.iterdir()) == []


async def test_the_browser_console_gets_its_arguments_through_the_shell(tmp_path):
    settings = tmp_path / f"{AWKWARD.replace('%', '$x')}.toml"  # Wine's cmd keeps the escape before a %
    settings.touch()
    async with (
        overheating_tank(tmp_path / "data") as tank,
        running("console", tank.url, "--web", "--port", 0, "--config", settings, "--user", "a&b") as (_, url),
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{url}/ws?width=100&height=30") as tab,
        asyncio.timeout(DEADLINE_S),
    ):
        screen = b""
        while not (b"Password" in screen and b"a&b" in screen):
            message = await tab.receive()
            assert message.type != aiohttp.WSMsgType.CLOSE, screen
            screen += message.data if isinstance(message.data, bytes) else b""
