"""What a plant's tags cost the adapter and a whole station, beside a bare asyncua client on the same server.

python -m tests.benchmarks.adapter [--tags 5000] [--seconds 15] [--steady]
"""

import argparse
import asyncio
import logging
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
from asyncua import Client, Server, ua

from plant_adapters.health import HealthMonitor
from plant_adapters.interface import Command
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.loading import load_profile
from tests.conftest import DATA
from tests.plant_adapters.opcua.controller import free_port

NAMESPACE = "urn:example:tank"
CALM = {"TI101": 60.0, "TI104": 60.0, "FI102": 50.0, "ZI103": 40.0, "LI106": 80.0}
SETTLE_S = 4
REPEATS = 30


def tag_names(count):
    return [*CALM, *(f"X{i}" for i in range(count - len(CALM)))]


async def run_server(port, count, steady):
    """The worked example's tank at rest, among many other tags."""
    server = Server()
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
    index = await server.register_namespace(NAMESPACE)
    levels = {name: CALM.get(name, 50.0) for name in tag_names(count)}
    folder = server.nodes.objects
    for i, (name, level) in enumerate((levels | {"FV103": 40.0, "HV105": 0.0, "ScanCount": 0.0}).items()):
        if i % 100 == 0:  # asyncua scans a folder's children for each one that is added
            folder = await server.nodes.objects.add_folder(index, f"Section{i}")
        await (await folder.add_variable(ua.NodeId(name, index), f"{index}:{name}", level)).set_writable()
    changing = [(ua.NodeId(n, index), level) for n, level in levels.items() if n in CALM or not steady]
    changing.append((ua.NodeId("ScanCount", index), 0.0))
    async with server:
        print("ready", flush=True)
        while True:
            began, now = time.monotonic(), datetime.now(UTC)
            for node, level in changing:
                value = ua.DataValue(ua.Variant(level + random.gauss(0, 0.1)), SourceTimestamp=now)
                await server.write_attribute_value(node, value)
            await asyncio.sleep(max(0.01, began + 1 - time.monotonic()))


@contextmanager
def child(*arguments):
    """A Python process, and the first line that it prints."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            if not (greeting := process.stdout.readline()):
                raise SystemExit(f"{arguments} did not start.")
            yield process, greeting
        finally:
            process.terminate()


async def load_of(cpu_s, seconds, count=lambda: 0):
    """The share of one core that is used, and how fast a count grows."""
    await asyncio.sleep(SETTLE_S)
    began, used, counted = time.monotonic(), cpu_s(), count()
    await asyncio.sleep(seconds)
    elapsed = time.monotonic() - began
    return (cpu_s() - used) / elapsed, (count() - counted) / elapsed


async def quickest_ms(call):
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        await call()
        times.append(time.perf_counter() - began)
    return 1000 * min(times)


class Counter:
    changes = 0

    def datachange_notification(self, *_):
        self.changes += 1


async def bare(endpoint, names, seconds):
    async with Client(endpoint, timeout=60, watchdog_intervall=60) as client:
        index = await client.get_namespace_index(NAMESPACE)
        nodes = [client.get_node(ua.NodeId(name, index)) for name in names]
        valve, counter = client.get_node(ua.NodeId("FV103", index)), Counter()
        await (await client.create_subscription(500, counter)).subscribe_data_change(nodes)

        async def write():
            await valve.write_value(40.0)
            await valve.read_value()

        load = await load_of(time.process_time, seconds, lambda: counter.changes)
        return *load, await quickest_ms(lambda: client.read_values(nodes[:100])), await quickest_ms(write)


async def ours(profile, endpoint, names, seconds):
    adapter, health, counter = OpcUaAdapter(profile, endpoint), HealthMonitor(profile), Counter()

    async def watch():
        while True:
            scan = await adapter.poll()
            health.update(scan)
            health.problems(scan.at_s)
            counter.changes += len(scan.samples)
            await asyncio.sleep(0.25)

    async def write():
        await adapter.send(Command({"FV103": 40.0}))
        await adapter.read_back(["FV103"])

    await adapter.start()
    watching = asyncio.create_task(watch())
    try:
        load = await load_of(time.process_time, seconds, lambda: counter.changes)
        now_s = adapter.now_s()
        if trouble := health.link(now_s).message or len(health.problems(now_s)):
            raise SystemExit(f"The adapter did not keep up: {trouble}")
        return *load, await quickest_ms(lambda: adapter.read_now(names[:100])), await quickest_ms(write)
    finally:
        watching.cancel()
        await adapter.close()


def require_healthy(url, data):
    """A station that has lost its plant would be cheap too."""
    with child("-P", "-m", "console.cli", "token", "add", "benchmark", "--data", data) as (_, token):
        headers = {"Authorization": f"Bearer {token.strip()}"}
    tags = httpx.get(f"{url}/v1/instruments", headers=headers, timeout=60).json()
    if problems := {tag["problem"] for tag in tags} - {None}:
        raise SystemExit(f"The station did not keep up: {problems}")


def station(path, endpoint, seconds):
    options = ["--data", path.with_name("data"), "--port", 0, "--endpoint", endpoint]
    with child("-P", "-m", "console.cli", "serve", path, *options) as (process, greeting):
        watched = psutil.Process(process.pid)
        share, _ = asyncio.run(load_of(lambda: sum(watched.cpu_times()[:2]), seconds))
        require_healthy(greeting.split()[-1], path.with_name("data"))
        return share, watched.memory_info().rss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tags", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--steady", action="store_true", help="only the tank's own tags change")
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    logging.disable()
    if options.serve:
        return asyncio.run(run_server(options.serve, options.tags, options.steady))
    port, names = free_port(), tag_names(options.tags)
    endpoint = f"opc.tcp://127.0.0.1:{port}"
    extra = (
        f'[instruments.{n}]\nnode = "nsu={NAMESPACE};s={n}"\nrange = [0, 100]' for n in names[len(CALM) :]
    )
    with tempfile.TemporaryDirectory() as folder, child("-m", __spec__.name, *sys.argv[1:], "--serve", port):
        path = Path(folder) / "large.toml"
        path.write_text("\n".join([(DATA / "heated_tank.toml").read_text(), *extra]))
        floor = asyncio.run(bare(endpoint, names, options.seconds))
        adapter = asyncio.run(ours(load_profile(path), endpoint, names, options.seconds))
        whole, megabytes = station(path, endpoint, options.seconds)
    print(f"{len(names):,} tags, {'nearly all steady' if options.steady else 'each changing every second'}")
    print(f"{'':20}{'of a core':>10}{'× bare':>8}{'samples/s':>11}{'read 100':>11}{'write, read':>13}")
    for label, (share, rate, read_ms, write_ms) in {
        "bare asyncua": floor,
        "adapter and health": adapter,
    }.items():
        print(
            f"{label:20}{share:10.1%}{share / floor[0]:8.2f}{rate:11.0f}{read_ms:8.2f} ms{write_ms:10.2f} ms"
        )
    print(
        f"{'whole station':20}{whole:10.1%}{whole / floor[0]:8.2f}   (target: under 30 %; {megabytes:.0f} MB)"
    )
    return None


if __name__ == "__main__":
    main()
