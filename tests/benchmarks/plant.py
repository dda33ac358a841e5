"""The simulated plant: its scans in lockstep, its start, and its server with many tags."""

import asyncio
import time

from console.engineering.direct_adapter import DirectAdapter
from profiles.documents import Document
from profiles.loading import bundled_names, load_profile, parse_profile
from simulators.plant.plant import SimulatedPlant
from simulators.plant.server import PlantServer
from simulators.twin.model import Model
from tests.benchmarks.timing import best_time, print_table, show_time
from tests.conftest import DATA

SCANS = 100


def with_tags(count):
    """The worked example, with this many more instruments that change on every scan."""
    more = "".join(f"\n[instruments.X{n}]\nrange = [0, 100]\nnoise = 0.1\n" for n in range(count))
    return parse_profile(Document("many tags", (DATA / "heated_tank.toml").read_text() + more))


def lockstep_row(name, profile):
    model = Model(profile)
    plant = SimulatedPlant(model)
    adapter = DirectAdapter(plant)

    def scans():
        for _ in range(SCANS):
            plant.advance(profile.connection.scan)
            adapter.scan()

    each_s = best_time(scans, at_least=1, clock=time.process_time, spend_s=0.3) / SCANS
    start_s = best_time(lambda: SimulatedPlant(model), spend_s=0.1)
    back_s = best_time(lambda: plant.restore(plant.save()), spend_s=0.1)
    return name, len(profile.tags), f"{1 / each_s:,.0f}", show_time(start_s), show_time(back_s)


async def server_row(count):
    plant = SimulatedPlant(Model(with_tags(count)))
    began = time.process_time()
    async with PlantServer(plant, speed=0) as server:
        start_s, times = time.process_time() - began, []
        for _ in range(5):
            plant.advance(1)
            began = time.process_time()
            await server.publish()
            times.append(time.process_time() - began)
    return len(plant.profile.tags), show_time(start_s), show_time(min(times))


def main():
    profiles = {name: load_profile(name) for name in bundled_names()}
    profiles |= {f"tank with {count} more tags": with_tags(count) for count in (500, 5000)}
    print_table(
        "The simulated plant, in lockstep",
        ("Plant", "Tags", "Scans a second", "Start", "Save and restore"),
        [lockstep_row(name, profile) for name, profile in profiles.items()],
    )
    print_table(
        "Its OPC UA server, in CPU time",
        ("Tags", "Start", "Publish a scan"),
        [asyncio.run(server_row(count)) for count in (0, 500, 5000)],
    )


if __name__ == "__main__":
    main()
