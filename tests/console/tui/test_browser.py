"""`plantgate console --web` in real Chromium: the login, the bell, the tab's sign, the mouse and pasting."""

import asyncio
import base64
import json
import re
import shutil
import time
from contextlib import asynccontextmanager
from itertools import count

import aiohttp
import pytest

from tests.stations import PASSWORD, PLANTGATE, QUENCH, overheating_tank

PIPE = asyncio.subprocess.PIPE
DEADLINE_S = 120
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
# Keeps the loudest sample that the page has sent towards the loudspeaker.
LISTENER = """
window.loudest = 0;
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (target) {
  if (target instanceof AudioDestinationNode) {
    const meter = new AnalyserNode(this.context, { fftSize: 32768 }), samples = new Float32Array(32768);
    connect.call(this, meter);
    new Worker(URL.createObjectURL(new Blob(["setInterval(() => postMessage(0), 50)"]))).onmessage = () => {
      meter.getFloatTimeDomainData(samples);
      window.loudest = samples.reduce((most, sample) => Math.max(most, sample), window.loudest);
    };
  }
  return connect.call(this, target);
};
"""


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
async def web(tmp_path, request):
    settings = tmp_path / "console.toml"
    settings.write_text(getattr(request, "param", ""))
    flags = "--web", "--port", "0", "--config", str(settings)
    async with (
        overheating_tank(tmp_path / "data") as tank,
        process(*PLANTGATE, "console", tank.url, *flags, stdout=PIPE) as server,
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
            assert re.findall(r'(?<!xmlns=")\b\w+://[^/]+', await reply.text()) == [url.replace("http", "ws")]


class Tab:
    """A browser's tab, through the DevTools protocol. `terminal` is all that the console has sent to it."""

    def __init__(self, devtools):
        self._socket, self._ids, self.terminal, self._size = devtools, count(1), b"", {}

    async def call(self, method, **params):
        number = next(self._ids)
        await self._socket.send_json({"id": number, "method": method, "params": params})
        while (message := await self._receive()).get("id") != number:
            pass
        return message["result"]

    async def value(self, expression):
        return (await self.call("Runtime.evaluate", expression=expression, returnByValue=True))["result"].get(
            "value"
        )

    async def until(self, expression):
        deadline = time.monotonic() + DEADLINE_S
        while not await self.value(expression):
            assert time.monotonic() < deadline, f"Gave up waiting for {expression}"
            await asyncio.sleep(0.1)

    @property
    def lines(self):
        """The screen. The console places the cursor before each run of text that it writes."""
        rows = [[" "] * self._size["width"] for _ in range(self._size["height"])] if self._size else []
        text = re.sub(
            r"\x1b\[[^H\x1b]*?[a-zA-GI-Z]|\x1b].*?\x07|\x07", "", self.terminal.decode(errors="replace")
        )
        for row, column, run in re.findall(r"\x1b\[(\d+);(\d+)H([^\x1b]*)", text):
            for cells, part in zip(rows[int(row) - 1 :], run.splitlines(), strict=False):
                cells[int(column) - 1 : int(column) - 1 + len(part)] = part
        return ["".join(cells) for cells in rows]

    async def sees(self, text, *, gone=False):
        deadline = time.monotonic() + DEADLINE_S
        while any(text in line for line in self.lines) == gone:
            assert time.monotonic() < deadline, f"Gave up on {text!r}:\n" + "\n".join(self.lines)
            await asyncio.sleep(0.2)
            await self.value("0")

    async def click(self, text):
        await self.sees(text)
        row, line = next((row, line) for row, line in enumerate(self.lines) if text in line)
        box = await self.value("document.querySelector('.xterm-screen').getBoundingClientRect().toJSON()")
        x = box["x"] + (line.index(text) + 0.5) * box["width"] / self._size["width"]
        y = box["y"] + (row + 0.5) * box["height"] / self._size["height"]
        for kind in ("mousePressed", "mouseReleased"):
            await self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    async def enter(self, text):
        await self.call("Input.insertText", text=text)
        key = {"key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13}
        await self.call("Input.dispatchKeyEvent", type="keyDown", **key)
        await self.call("Input.dispatchKeyEvent", type="keyUp", **key)

    async def paste(self, text):
        await self.value(
            "{ const clipboardData = new DataTransfer();"
            f"clipboardData.setData('text/plain', {json.dumps(text)});"
            "document.activeElement.dispatchEvent(new ClipboardEvent('paste', { clipboardData })); }"
        )

    async def sign_in(self, url, name):
        await self.call("Network.enable")
        await self.call("Page.enable")
        await self.call("Page.addScriptToEvaluateOnNewDocument", source=LISTENER)
        await self.call("Page.navigate", url=url)
        await self.sees("Password")
        assert b"overheating" not in self.terminal
        await self.enter(name)
        await self.enter(PASSWORD)
        await self.sees("overheating")
        assert PASSWORD.encode() not in self.terminal

    async def _receive(self):
        message = await self._socket.receive_json(timeout=DEADLINE_S)
        frame = message.get("params", {}).get("response", {})
        if message.get("method") == "Network.webSocketFrameReceived" and frame["opcode"] == 2:
            self.terminal += base64.b64decode(frame["payloadData"])
        if message.get("method") == "Network.webSocketFrameSent" and '["resize"' in frame["payloadData"]:
            self._size = json.loads(frame["payloadData"])[1]
        return message


@asynccontextmanager
async def browser(folder):
    flags = [
        *("--headless", "--no-sandbox", "--no-first-run", "--no-proxy-server", "--window-size=1100,700"),
        *("--remote-debugging-port=0", f"--user-data-dir={folder}", "--disable-background-networking"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    async with (
        process(CHROMIUM, *flags, "about:blank", stderr=PIPE) as child,
        aiohttp.ClientSession() as session,
    ):
        await asyncio.wait_for(child.stderr.readuntil(b"DevTools listening on ws://"), DEADLINE_S)
        address = (await child.stderr.readline()).decode().split("/")[0]
        async with session.put(f"http://{address}/json/new") as reply:
            page = await reply.json()
        async with session.ws_connect(page["webSocketDebuggerUrl"], max_msg_size=0) as devtools:
            yield Tab(devtools)


@needs_chromium
async def test_an_escalation_sounds_and_marks_a_tab_that_is_behind(web, tmp_path):
    tank, url = web
    fact = await tank.advisor.propose(QUENCH)
    async with browser(tmp_path / "browser") as tab:
        await tab.sign_in(url, "supervisor")
        await tab.until("loudest > 0.1")  # for the hazard
        await tab.click("k acknowledge")
        await tab.sees("k acknowledge", gone=True)
        await tab.sees("seen by supervisor")
        await tab.call("Target.createTarget", url="about:blank")
        await tab.until("document.hidden")
        await tab.until("(heard => (loudest = 0, heard === 0))(loudest)")
        assert await tab.value("document.title") == "plantgate"

        await tank.operator.verb(fact, "escalate", "Please sign.")
        await tab.until("loudest > 0.1")
        assert await tab.value("[document.hidden, document.title]") == [True, "▲ Needs you · plantgate"]
        assert "svg" in await tab.value("document.querySelector('link[rel=icon]').href")


@needs_chromium
@pytest.mark.parametrize("web", ["bell = false"], indirect=True)
async def test_the_mouse_and_pasting_work_and_a_silenced_bell_still_marks_the_tab(web, tmp_path):
    tank, url = web
    fact = await tank.advisor.propose(QUENCH)
    async with browser(tmp_path / "browser") as tab:
        await tab.sign_in(url, "operator")
        await tab.until("document.title.includes('Needs you')")
        await tab.click("e escalate")
        await tab.sees("what you need")
        await tab.paste("The tank is heating.\nDo not wait.")
        await tab.sees("Do not wait.")
        await tab.click("enter escalate")
        await tab.sees("Escalated #")
        [escalated] = await tank.operator.facts(kinds=["escalated"], proposal=fact)
        assert escalated.data["reason"] == "The tank is heating. Do not wait."

        await tab.click("6 Journal")
        await tab.sees("The station started")
        await tab.click("people")
        await tab.sees("[people]")
        await tab.sees("The station started", gone=True)
        await tab.click("/ search")
        await tab.sees("type, then enter")
        await tab.click("3 Unit")
        await tab.sees("for a tag's trend")

        await tab.click("operator")
        await tab.sees("Shift change")
        await tab.enter("supervisor")
        await tab.enter(PASSWORD)
        await tab.sees("Waiting for you: review")
        assert await tab.value("loudest") == 0
