"""`plantgate console` as a process: its refusals, and in a browser."""

import asyncio
import base64
import re
import shutil
import socket
from contextlib import asynccontextmanager
from itertools import count

import aiohttp
import pytest

from console.tui.launch import check_stations, station_urls
from profiles.errors import InputError
from tests.stations import PASSWORD, PLANTGATE, QUENCH, overheating_tank, plantgate

PIPE = asyncio.subprocess.PIPE
DEADLINE_S = 120


@pytest.fixture
def silent_url():
    """A port that this test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_a_station_that_does_not_answer_gets_one_message(silent_url):
    done = plantgate("console", silent_url)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "No station answers" in done.stderr


def test_a_station_named_twice_is_one_station():
    assert station_urls(["127.0.0.1:8750", "http://127.0.0.1:8750/v1/"]) == station_urls([])


async def test_one_station_that_answers_is_enough(tmp_path, silent_url):
    async with overheating_tank(tmp_path, settle_s=0) as tank:
        await check_stations([silent_url, tank.url])
    with pytest.raises(InputError, match="No station answers"):
        await check_stations([silent_url])


@asynccontextmanager
async def process(*command, **options):
    child = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.DEVNULL, **options)
    try:
        yield child
    finally:
        if child.returncode is None:
            child.terminate()
        await asyncio.wait_for(child.wait(), DEADLINE_S)


@pytest.fixture
async def web(tmp_path):
    async with (
        overheating_tank(tmp_path / "data") as tank,
        process(*PLANTGATE, "console", tank.url, "--web", "--port", "0", stdout=PIPE) as server,
    ):
        said = await asyncio.wait_for(server.stdout.readline(), DEADLINE_S)
        yield tank, re.search(r"http://127\.0\.0\.1:\d+", said.decode())[0]
    assert server.returncode == 0


async def test_another_sites_page_cannot_open_the_console(web):
    _, url = web
    async with aiohttp.ClientSession() as session:
        for headers in ({"Origin": "http://elsewhere.invalid"}, {"Host": "elsewhere.invalid"}):
            async with session.get(f"{url}/ws", headers=headers) as reply:
                assert reply.status == 403
        async with session.get(url) as reply:
            assert re.findall(r"\w+://[^/]+", await reply.text()) == [url.replace("http", "ws")]


class Tab:
    """A browser's tab, through the DevTools protocol. `terminal` is all that the console has sent to it."""

    def __init__(self, devtools):
        self._socket, self._ids, self.terminal = devtools, count(1), ""

    async def call(self, method, **params):
        number = next(self._ids)
        await self._socket.send_json({"id": number, "method": method, "params": params})
        while (message := await self._receive()).get("id") != number:
            pass
        return message["result"]

    async def sees(self, text):
        while text not in self.terminal:
            await self._receive()

    async def enter(self, text):
        await self.call("Input.insertText", text=text)
        key = {"key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13}
        await self.call("Input.dispatchKeyEvent", type="keyDown", **key)
        await self.call("Input.dispatchKeyEvent", type="keyUp", **key)

    async def _receive(self):
        message = await self._socket.receive_json(timeout=DEADLINE_S)
        if message.get("method") == "Network.webSocketFrameReceived":
            frame = message["params"]["response"]
            if frame["opcode"] == 2:
                self.terminal += base64.b64decode(frame["payloadData"]).decode(errors="replace")
        return message


@asynccontextmanager
async def browser(folder):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    flags = [
        *("--headless", "--no-sandbox", "--no-first-run", "--no-proxy-server", "--window-size=1100,700"),
        *("--remote-debugging-port=0", f"--user-data-dir={folder}", "--disable-background-networking"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    async with (
        process(program, *flags, "about:blank", stderr=PIPE) as child,
        aiohttp.ClientSession() as session,
    ):
        await asyncio.wait_for(child.stderr.readuntil(b"DevTools listening on ws://"), DEADLINE_S)
        address = (await child.stderr.readline()).decode().split("/")[0]
        async with session.put(f"http://{address}/json/new") as reply:
            page = await reply.json()
        async with session.ws_connect(page["webSocketDebuggerUrl"], max_msg_size=0) as devtools:
            yield Tab(devtools)


@pytest.mark.skipif(
    not (shutil.which("chromium") or shutil.which("chromium-browser")), reason="Chromium is not on PATH"
)
async def test_the_console_opens_in_a_browser_behind_the_login(web, tmp_path):
    tank, url = web
    fact = await tank.advisor.propose(QUENCH)
    async with browser(tmp_path / "browser") as tab:
        await tab.call("Network.enable")
        await tab.call("Page.navigate", url=url)
        await tab.sees("Password")
        assert "overheating" not in tab.terminal
        await tab.enter("operator")
        await tab.enter(PASSWORD)
        await tab.sees("open_quench")
        await tab.sees("seen by operator")
        assert PASSWORD not in tab.terminal
    assert (await tank.supervisor.proposal(fact)).seen_by == ("operator",)
