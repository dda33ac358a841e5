"""A real station, on a real journal, in lockstep with the simulated worked example."""

import json
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import pytest

from console.engineering.direct_adapter import DirectAdapter
from console.records.views import Actor
from console.station.station import Station
from profiles.schema.simulation import Fault
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model
from tests.conftest import DATA
from tests.tank import edited_tank

ADVISOR = Actor(name="advisor", role="advisor")
OPERATOR = Actor(name="operator", role="operator")
RELIEF = Actor(name="relief", role="operator")
SUPERVISOR = Actor(name="supervisor", role="supervisor")
ENGINEER = Actor(name="engineer", role="engineer")

_EXAMPLES = {r["id"]: r for r in map(json.loads, (DATA / "proposals.jsonl").read_text().splitlines())}


def example(name, **changes):
    """One of the worked example's proposals, without its id."""
    return {key: value for key, value in _EXAMPLES[name].items() if key != "id"} | changes


def routine(steam, **changes):
    """A move of the steam valve on the calm plant."""
    record = example("halve-steam", set={"FV103": steam}, objective="product_temperature", **changes)
    return {key: value for key, value in record.items() if key not in ("hazard", "cause")}


@cache
def tank_model(*edits, extra=""):
    """The worked example with few members, and with each (old, new) piece of its text replaced."""
    return Model(edited_tank(("members = 256", "members = 32"), *edits, more=extra))


class RecordingAdapter(DirectAdapter):
    def __init__(self, plant, sent, clock_off_s=0.0):
        super().__init__(plant)
        self.sent, self.clock_off_s = sent, clock_off_s

    def now_s(self):
        return super().now_s() + self.clock_off_s

    def scan(self):
        scan, by_s = super().scan(), self.clock_off_s
        return replace(
            scan, at_s=scan.at_s + by_s, samples=[s._replace(at_s=s.at_s + by_s) for s in scan.samples]
        )

    async def send(self, command):
        self.sent.append(dict(command.values))
        return await super().send(command)


class Rig:
    def __init__(self, data, model, *, seed=1, start=None, synthetic=True, **options):
        self.data, self.model = data, model
        self.options = {"allow_writes": True, "lockstep": True, **options}
        self.plant = SimulatedPlant(model, seed=seed, start=start or {})
        self.sent, self.synthetic, self.clock_off_s = [], synthetic, 0.0
        self.station = self.adapter = None

    async def open(self):
        self.adapter = RecordingAdapter(self.plant, self.sent, self.clock_off_s)
        self.adapter.synthetic = self.synthetic
        self.station = await Station.open(
            self.model.profile, self.data, self.adapter, model=self.model, **self.options
        )
        return self

    async def restart(self, down_for_s=0):
        await self.station.close()
        if down_for_s:
            self.plant.advance(down_for_s)
        await self.open()

    async def run(self, seconds, step_s=1):
        for _ in range(round(seconds / step_s)):
            self.plant.advance(step_s)
            await self.station.step()

    @contextmanager
    def full_disk(self):
        """The system refuses to let any file of this process grow past the journal's log as it is now."""
        resource = pytest.importorskip("resource")
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        size = (self.data / "journal.sqlite-wal").stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    def fault(self, kind, target=None, **rest):
        self.plant.inject(Fault(kind=kind, target=target, **rest))

    async def propose(self, record, actor=ADVISOR):
        return await self.station.propose(actor, record)

    async def do(self, verb, fact, actor=OPERATOR, **options):
        return await self.station.verb(actor, fact, verb, f"Time to {verb}.", **options)

    async def approved(self, record):
        fact = await self.propose(record)
        await self.do("escalate", fact)
        await self.do("approve", fact, SUPERVISOR)
        return fact

    async def view(self, fact, actor=OPERATOR):
        return await self.station.proposal(actor, fact)

    async def state(self, fact):
        return (await self.view(fact)).state

    async def codes(self, fact):
        return [finding.code for finding in (await self.view(fact)).failed]

    async def kinds(self, fact):
        return [each.kind for each in (await self.view(fact)).timeline]

    async def facts(self, *kinds):
        return await self.station.facts(OPERATOR, kinds=kinds, limit=5000)

    async def receipt(self, fact):
        return next((r for r in await self.station.non_actions(OPERATOR) if r.proposal == fact), None)

    async def listed(self):
        return [proposal.fact for proposal in (await self.station.overview(OPERATOR)).proposals]
