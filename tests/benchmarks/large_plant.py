"""An OPC UA server with thousands of changing tags, in a process of its own, and what it costs to follow."""

import asyncio
import logging
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from asyncua import Server, ua

from tests.conftest import DATA
from tests.plant_adapters.opcua.controller import free_port

NAMESPACE = "urn:example:tank"
CALM = {"TI101": 60.0, "TI104": 60.0, "FI102": 50.0, "ZI103": 40.0, "LI106": 80.0}
SPOILABLE = "FI102"  # once a client writes a bad status to it, it keeps that until a good one is written
SETTLE_S = 2


def tag_names(count):
    return [*CALM, *(f"X{i}" for i in range(count - len(CALM)))]


def profile_text(count):
    more = tag_names(count)[len(CALM) :]
    tables = (f'[instruments.{n}]\nnode = "nsu={NAMESPACE};s={n}"\nrange = [0, 100]' for n in more)
    return "\n".join([(DATA / "heated_tank.toml").read_text(), *tables, ""])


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
            for count, (node, level) in enumerate(changing, 1):
                if node.Identifier == SPOILABLE and server.read_attribute_value(node).StatusCode.is_bad():
                    continue
                value = ua.DataValue(ua.Variant(level + random.gauss(0, 0.1)), SourceTimestamp=now)
                await server.write_attribute_value(node, value)
                if count % 100 == 0:  # spread over the second, so that the server goes on answering
                    await asyncio.sleep(began + count / len(changing) - time.monotonic())
            await asyncio.sleep(began + 1 - time.monotonic())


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


@contextmanager
def large_plant(count, *, steady=False):
    """Its endpoint."""
    port = free_port()
    with child("-c", f"from {__name__} import serve; serve({port}, {count}, {steady})"):
        yield f"opc.tcp://127.0.0.1:{port}"


def serve(port, count, steady):
    logging.disable()
    asyncio.run(run_server(port, count, steady))


async def load_of(cpu_s, seconds, count=lambda: 0):
    """The share of one core that is used, and how fast a count grows."""
    await asyncio.sleep(SETTLE_S)
    began, used, counted = time.monotonic(), cpu_s(), count()
    await asyncio.sleep(seconds)
    elapsed = time.monotonic() - began
    return (cpu_s() - used) / elapsed, (count() - counted) / elapsed


class Counter:
    changes = 0

    def datachange_notification(self, *_):
        self.changes += 1


async def bare_load(client, names, seconds):
    """What a subscription to every tag costs a client that does nothing with the values."""
    index, counter = await client.get_namespace_index(NAMESPACE), Counter()
    subscription = await client.create_subscription(500, counter)
    await subscription.subscribe_data_change([client.get_node(ua.NodeId(name, index)) for name in names])
    load = await load_of(time.process_time, seconds, lambda: counter.changes)
    await subscription.delete()
    return load
