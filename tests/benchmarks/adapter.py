"""What a plant's tags cost the adapter, beside a bare asyncua client on the same server.

python -m tests.benchmarks.adapter [--tags 5000] [--seconds 15] [--steady]
"""

import argparse
import asyncio
import logging
import time

from asyncua import Client, ua

from plant_adapters.health import HealthMonitor
from plant_adapters.interface import Command
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.documents import Document
from profiles.loading import parse_profile
from tests.benchmarks.large_plant import (
    NAMESPACE,
    Counter,
    bare_load,
    large_plant,
    load_of,
    profile_text,
    tag_names,
)
from tests.benchmarks.timing import print_table

REPEATS = 30


async def quickest_ms(call):
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        await call()
        times.append(time.perf_counter() - began)
    return 1000 * min(times)


async def bare(endpoint, names, seconds):
    async with Client(endpoint, timeout=60, watchdog_intervall=60) as client:
        index = await client.get_namespace_index(NAMESPACE)
        nodes = [client.get_node(ua.NodeId(name, index)) for name in names]
        valve = client.get_node(ua.NodeId("FV103", index))

        async def write():
            await valve.write_value(40.0)
            await valve.read_value()

        load = await bare_load(client, names, seconds)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tags", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--steady", action="store_true", help="only the tank's own tags change")
    options = parser.parse_args()
    logging.disable()
    names, profile = tag_names(options.tags), parse_profile(Document("large", profile_text(options.tags)))
    with large_plant(options.tags, steady=options.steady) as endpoint:
        floor = asyncio.run(bare(endpoint, names, options.seconds))
        adapter = asyncio.run(ours(profile, endpoint, names, options.seconds))
    print_table(
        f"{len(names):,} tags, {'nearly all steady' if options.steady else 'each changing every second'}",
        ("", "Of a core", "× bare", "Samples a second", "Read 100", "Write and read"),
        [
            (
                label,
                f"{share:.1%}",
                f"{share / floor[0]:.2f}",
                f"{rate:.0f}",
                f"{read:.2f} ms",
                f"{write:.2f} ms",
            )
            for label, (share, rate, read, write) in {
                "bare asyncua": floor,
                "adapter and health": adapter,
            }.items()
        ],
    )


if __name__ == "__main__":
    main()
