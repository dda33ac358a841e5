"""A station under a full control room: thousands of changing tags, many consoles and many live proposals.

The plant and the station are processes of their own. The consoles share this one: each is a real console's
link to the station, without the drawing, which `screens` times.

python -m tests.benchmarks.consoles [--tags 5000] [--consoles 20] [--proposals 50] [--seconds 5] [--faults 3]
"""

import argparse
import asyncio
import logging
import random
import socket
import statistics
import tempfile
import time
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import asyncua
import psutil
from asyncua import ua

from console.client.client import Client
from console.station.accounts.accounts import SESSION_S, Accounts
from console.tui.links import StationLink
from tests.benchmarks.large_plant import (
    CALM,
    NAMESPACE,
    SPOILABLE,
    bare_load,
    large_plant,
    load_of,
    profile_text,
    tag_names,
)
from tests.benchmarks.timing import print_table, show_time
from tests.console.station.rig import routine
from tests.stations import PASSWORD, served

ROWS_ON_SCREEN = 10
DEADLINE_S = 60


class Room:
    def __init__(self, url, tokens, stack):
        self.url, self.tokens, self.stack, self.links = url, tokens, stack, []
        self._redrawn = asyncio.Event()

    async def client(self, name):
        return await self.stack.enter_async_context(Client(self.url, self.tokens[name], timeout_s=DEADLINE_S))

    async def attach(self, name):
        link = StationLink(await self.client(name))
        await link.refresh()
        showing = {view.fact for view in link.overview.proposals[:ROWS_ON_SCREEN]}
        for work in (link.follow(self._redrawn.set), link.listen(), link.report(lambda: showing)):
            self.stack.callback(asyncio.create_task(work).cancel)
        self.links.append(link)

    async def until_all_hold(self, condition):
        async with asyncio.timeout(DEADLINE_S):
            while not all(condition(link.overview) for link in self.links):
                self._redrawn.clear()
                await self._redrawn.wait()
        return time.monotonic()

    @contextmanager
    def stalled(self, name):
        """A console that has asked for the stream and for megabytes of overviews, and reads neither."""
        host, port = self.url.removeprefix("http://").split(":")
        headers = f"HTTP/1.1\r\nHost: {host}:{port}\r\nAuthorization: Bearer {self.tokens[name]}\r\n\r\n"
        with socket.socket() as stream, socket.socket() as asker:
            for line, path, times in ((stream, "facts/stream", 1), (asker, "overview", 100)):
                line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
                line.connect((host, int(port)))
                line.sendall(f"GET /v1/{path} {headers}".encode() * times)
            yield


def is_calm(overview):
    return not (overview.distrusted_count or overview.link_problem) and any(
        view.outcome != "blocked" for view in overview.proposals
    )


def shows_fault(overview):
    return any(tag.name == SPOILABLE for tag in overview.distrusted)


def all_blocked(overview):
    return all(view.outcome == "blocked" for view in overview.proposals)


async def fault_times(room, node, count):
    """From the server taking a bad status, until the last console holds it, and holds its verdicts."""
    shown_s, blocked_s = [], []
    for _ in range(count):
        await room.until_all_hold(is_calm)
        await asyncio.sleep(random.random())  # anywhere in the cycles of the server and the consoles
        await node.write_value(ua.DataValue(None, ua.StatusCode(ua.StatusCodes.BadSensorFailure)))
        began = time.monotonic()
        shown_s.append(await room.until_all_hold(shows_fault) - began)
        blocked_s.append(await room.until_all_hold(all_blocked) - began)
        await node.write_value(CALM[SPOILABLE])
    return [show_time(pick(times)) for times in (shown_s, blocked_s) for pick in (statistics.median, max)]


async def measure(options, endpoint, station, tokens):
    process = psutil.Process(station.process.pid)

    async def share():
        return (await load_of(lambda: sum(process.cpu_times()[:2]), options.seconds))[0]

    async with AsyncExitStack() as stack:
        bare = await stack.enter_async_context(asyncua.Client(endpoint, timeout=60, watchdog_intervall=60))
        node = bare.get_node(ua.NodeId(SPOILABLE, await bare.get_namespace_index(NAMESPACE)))
        (floor, rate), alone = await asyncio.gather(
            bare_load(bare, tag_names(options.tags), options.seconds), share()
        )
        room = Room(station.url, tokens, stack)
        advisor = await room.client("advisor")
        for count in range(options.proposals):
            await advisor.propose(routine(round(40.1 + count / options.proposals, 3)))
        for count in range(options.consoles):
            await room.attach(f"operator{count}")
        await room.until_all_hold(lambda held: is_calm(held) and len(held.proposals) == options.proposals)
        full = await share()
        faults = [("All reading", *await fault_times(room, node, options.faults))]
        with room.stalled("operator0"):
            faults.append(("One more, stalled", *await fault_times(room, node, options.faults)))
    crowd = f"{options.consoles} consoles and {options.proposals} live proposals"
    shares = {"Bare asyncua client": floor, "Station (target 30 %)": alone, f"Station with {crowd}": full}
    print_table(
        f"{options.tags:,} tags, each changing every second ({rate:,.0f} changes a second arrived)",
        ("", "Of a core", "× bare"),
        [(name, f"{used:.1%}", f"{used / floor:.2f}") for name, used in shares.items()],
    )
    print_table(
        f"From a fault to the last console, with {crowd}",
        ("Consoles", "Fault held (target 1 s)", "Worst", "Every verdict blocked", "Worst"),
        faults,
    )


def tokens_for(data, consoles):
    with Accounts(data, throwaway=True) as accounts:
        roles = {"advisor": "advisor"} | {f"operator{count}": "operator" for count in range(consoles)}
        for name, role in roles.items():
            accounts.add(name, role, None if role == "advisor" else PASSWORD)
        return {name: accounts.issue(name, SESSION_S) for name in roles}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"tags": 5000, "consoles": 20, "proposals": 50, "seconds": 5, "faults": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, large_plant(options.tags) as endpoint:
        path, data = Path(folder) / "large.toml", Path(folder) / "data"
        path.write_text(f"{profile_text(options.tags)}[advisors]\ndecisions = 10000\nlive = 1000\n")
        tokens = tokens_for(data, options.consoles)
        with served(path, data, "--endpoint", endpoint) as station:
            asyncio.run(measure(options, endpoint, station, tokens))


if __name__ == "__main__":
    main()
