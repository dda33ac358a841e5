"""The tags that the test controller serves, a profile for them, and an adapter under observation."""

import asyncio
import contextlib
import time

import tomlkit

from plant_adapters.health import HealthMonitor
from plant_adapters.interface import Command
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.loading import load_profile
from tests.plant_adapters.opcua.controller import NAMESPACE, OTHER_NAMESPACE

MODES = {"MAN": 0, "AUTO": 1, "CAS": 4}
NODES = {
    "TI1": {"type": "Float", "value": 60, "range": [0, 150], "unit": "degC"},
    "Decoy": {"type": "Float", "value": 99, "name": "TI1", "namespace": OTHER_NAMESPACE},
    "FI2": {"type": "Double", "value": 25},
    "Note": {"type": "String", "value": "AUTO"},
    "Lab": {"type": "Double", "value": 95},
    "LabTime": {"type": "DateTime", "value": 1e9},
    "SP": {"type": "Float", "value": 50, "writable": True, "range": [0, 100], "unit": "%"},
    "WorkingSP": {"type": "Float", "value": 50},
    "Count": {"type": "Int16", "value": 3, "writable": True},
    "Run": {"type": "Boolean", "value": False, "writable": True},
    "Mode": {"type": "Enumeration", "value": 1, "writable": True, "labels": MODES},
    "X": {"type": "Float", "value": 0},
    "Tool": {"type": "Int16", "value": 0},
}
METHODS = {"Move": {"takes": ["Float", "Int16"]}, "Home": {"takes": []}}


def node(name):
    return f"nsu={NAMESPACE};s={name}"


def number(name, **keys):
    return {"node": node(name), "range": [0, 100], "max_age": "60s"} | keys


def method(name):
    return {"object": node("Unit"), "node": node(name)}


INSTRUMENTS = {"TI1": number("TI1"), "FI2": number("FI2")}
ACTUATORS = {
    "SP": {"node": node("SP"), "range": [0, 100]},
    "Count": {"node": node("Count"), "range": [-1e6, 1e6]},
    "Run": {"node": node("Run"), "type": "boolean"},
    "Mode": {"node": node("Mode"), "type": "enumeration", "values": MODES},
    "X": {"node": node("X"), "range": [-1, 1], "method": method("Move")},
    "Tool": {"node": node("Tool"), "range": [0, 9], "method": method("Move")},
    "Home": {"type": "boolean", "momentary": True, "method": method("Home")},
}


def write_profile(folder, endpoint, instruments=INSTRUMENTS, actuators=ACTUATORS, **connection):
    connection = {"endpoint": endpoint, "security": "none", "scan": "100ms", "timeout": "20s"} | connection
    table = {"format": 1, "name": "rig", "version": "1", "connection": connection}
    path = folder / "rig.toml"
    path.write_text(tomlkit.dumps(table | {"instruments": instruments, "actuators": actuators}))
    return path


async def eventually(condition, within_s=60):
    deadline = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)


class Rig:
    """Polls an adapter into a health monitor, as a station does, and keeps what it saw."""

    def __init__(self, adapter, profile):
        self.adapter, self.health = adapter, HealthMonitor(profile)
        self.samples, self.link_history, self.tag_problems = [], [], set()

    def reading(self, tag):
        return self.health.reading(tag, self.adapter.now_s())

    @property
    def link(self):
        return self.health.link(self.adapter.now_s())

    def of(self, tag):
        return [sample for sample in self.samples if sample.tag == tag]

    def take(self, scan):
        self.health.update(scan)
        self.samples += scan.samples
        self.tag_problems |= self.health.problems(scan.at_s).keys()
        if [problem := self.health.link(scan.at_s).problem] != self.link_history[-1:]:
            self.link_history.append(problem)

    async def read(self, *tags):
        """The first tag's reading, on a Read made now."""
        self.take(await self.adapter.read_now(tags))
        return self.reading(tags[0])

    async def send(self, **values):
        return await self.adapter.send(Command(values))

    async def linked(self):
        await eventually(lambda: self.link.problem is None)

    async def proofs(self, tag, count):
        """Wait for this many more samples."""
        enough = len(self.of(tag)) + count
        await eventually(lambda: len(self.of(tag)) >= enough)

    async def keep_polling(self):
        while True:
            await asyncio.sleep(0.02)
            self.take(await self.adapter.poll())


@contextlib.asynccontextmanager
async def watching(path, endpoint=None):
    profile = load_profile(path)
    rig = Rig(OpcUaAdapter(profile, endpoint), profile)
    await rig.adapter.start()
    rig.take(await rig.adapter.poll())
    polling = asyncio.create_task(rig.keep_polling())
    try:
        yield rig
    finally:
        polling.cancel()
        await rig.adapter.close()
