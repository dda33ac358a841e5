"""Stations for tests: one in this process, in lockstep with a simulated plant, and a real `serve` process."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx

from console.api.hosting import hosted
from console.engineering.direct_adapter import DirectAdapter
from profiles.loading import load_profile, restore_profile
from profiles.schema.simulation import Fault
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model

PASSWORD = "correct horse"
ROLES = ("advisor", "operator", "supervisor", "engineer", "instructor")
PLANTGATE = (sys.executable, "-P", "-m", "console.cli")
TANK = Path(__file__).parent / "data" / "heated_tank.toml"

COOLING_LOSS = Fault(kind="change", target="supply", value=0.25)
HALVE_STEAM = {
    "decision": "act",
    "action": "adjust_steam",
    "hazard": "overheating",
    "cause": "feed_loss",
    "evidence": ["TI101", "FI102"],
    "set": {"FV103": 20},
    "reason": "The feed has halved, so the steam should too.",
}
QUENCH = {**HALVE_STEAM, "action": "open_quench", "evidence": ["TI101", "LI106"], "set": {"HV105": 50}}


@cache
def _model(canonical):
    return Model(restore_profile(canonical))


class Rig:
    """`rig.advisor`, `rig.operator` and so on are signed-in clients, each named after its role."""

    def __init__(self, plant, host, http, data):
        self.plant, self.host, self.station, self.url, self.data = plant, host, host.station, host.url, data
        self.http = http
        for role in ROLES:
            setattr(self, role, host.client(role, role, None if role == "advisor" else PASSWORD))

    async def call(self, role, method, path, **options):
        """A bare HTTP call under /v1, with that role's token or, for None, without one."""
        return await self.http.request(method, path, **{"headers": self._headers(role), **options})

    async def status(self, role, method, path, **options):
        """The status alone, without waiting for the body."""
        async with self.http.stream(method, path, headers=self._headers(role), **options) as reply:
            return reply.status_code

    def _headers(self, role):
        return {"Authorization": f"Bearer {getattr(self, role).token}"} if role else {}

    async def run(self, seconds, every_s=2.0):
        """Advance the plant, stepping the station at that interval."""
        for _ in range(round(seconds / every_s)):
            self.plant.advance(every_s)
            await self.station.step()

    async def run_until(self, condition, within_s=3600.0, every_s=2.0):
        """Advance until the coroutine function gives something true, and return that."""
        for _ in range(round(within_s / every_s)):
            await self.run(every_s, every_s)
            if result := await condition():
                return result
        raise AssertionError(f"The condition did not come true in {within_s} s of plant time.")

    async def sign_and_execute(self, fact):
        """Do what the operator and, if needed, the supervisor would."""
        if (await self.operator.proposal(fact)).outcome == "needs_approval":
            await self.operator.verb(fact, "escalate", "It needs a signature.")
            await self.supervisor.verb(fact, "approve", "Agreed.", password=PASSWORD)
        return await self.operator.verb(fact, "execute", "Go.")


@asynccontextmanager
async def rig(profile, data, *, faults=(), start=None, seed=0, settle_s=10.0, allow_writes=True, **hosting):
    """A station and its API on a free port. `profile` is a Profile, a path or a bundled name."""
    profile = load_profile(profile) if isinstance(profile, str | Path) else profile
    model = _model(profile.canonical)
    plant = SimulatedPlant(model, seed=seed, faults=faults, start=start or {})
    options = {"model": model, "lockstep": True, "throwaway": True, "allow_writes": allow_writes, **hosting}
    async with (
        hosted(profile, data, DirectAdapter(plant), **options) as host,
        httpx.AsyncClient(base_url=f"{host.url}/v1", trust_env=False, verify=False, timeout=120) as http,
    ):
        built = Rig(plant, host, http, data)
        await built.run(settle_s, 1.0)
        yield built


def overheating_tank(data, profile=TANK, **options):
    """The worked example after its feed has halved: HALVE_STEAM is eligible and QUENCH needs approval."""
    return rig(profile, data, start={"T": 72, "feed": 25}, **{"settle_s": 20.0, **options})


@asynccontextmanager
async def overheating_reactor(data, **options):
    """The reactor once a loss of cooling has made it overheat."""
    async with rig("reactor", data, **options) as built:
        built.plant.inject(COOLING_LOSS)
        while built.plant.truth()["T"] < 56.5:
            await built.run(4, every_s=4)
        yield built


def plantgate(*arguments, stdin="", env=None):
    """Run a command to its end."""
    command = [*PLANTGATE, *map(str, arguments)]
    environment = os.environ | (env or {})
    return subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, timeout=240)


@dataclass(frozen=True)
class Served:
    url: str
    process: subprocess.Popen
    log: Path
    announced: str

    @property
    def stderr(self):
        return self.log.read_text()


@contextmanager
def served(profile, data, *flags, env=None):
    """A real `plantgate serve` on a free port. It blocks while it starts and stops."""
    command = [*PLANTGATE, "serve", str(profile), "--data", str(data), "--port", "0", *map(str, flags)]
    environment = os.environ | (env or {})
    with (
        tempfile.NamedTemporaryFile("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment, text=True) as process,
    ):
        try:
            url = re.search(r"https?://\S+", announced := process.stdout.readline())
            assert url, Path(log.name).read_text()
            yield Served(url[0], process, Path(log.name), announced)
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
