"""Two stations on one simulated plant. One is disturbed at random and may write; the other only watches.

The disturbed one runs on its threads, as in service. Every command that it sends is put to the undisturbed
one at that moment. Only a station's public calls are used, so that an older release can be run as well.
"""

import asyncio
import hashlib
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from os import environ
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from platformdirs import user_cache_dir

from console.engineering.direct_adapter import DirectAdapter
from console.journal.backup import back_up
from console.journal.store import Journal
from console.records.facts import DrillEvent
from console.records.refusals import Refusal
from console.records.views import Actor
from console.station.station import Station
from plant_adapters.interface import Answer, Delivery, Scan
from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile
from profiles.schema.simulation import Fault
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model

OPERATOR, SUPERVISOR, ENGINEER = (
    Actor(name=role, role=role) for role in ("operator", "supervisor", "engineer")
)
TEXT = (Path(__file__).parents[2] / "data" / "three_loops.toml").read_text(encoding="utf-8")
SCAN_S, HOURS_OFF = 6.0, 3 * 3600.0
MISHAPS = [*[None] * 8, "stalled", "read fails", "answer lost", "killed"]
MOVES = {
    "heat": ("TIC1", [52, 64]),
    "feed": ("FIC2", [37.5, 42.5, 45, 47.5]),
    "vent": ("HV3", [50]),
    "pump": ("PUMP", ["SLOW", "FAST"]),
}


@cache
def profile_of(version="1", relabelled=False):
    text = TEXT.replace('version = "1"', f'version = "{version}"')
    text = text.replace("SLOW = 1, FAST = 2", "SLOW = 2, FAST = 1") if relabelled else text
    return parse_profile(Document("three_loops.toml", text))


@cache
def model():
    return Model(profile_of())


class Controller(DirectAdapter):
    """The plant as real equipment would seem, by a machine whose time of day may be wrong."""

    synthetic = False

    def __init__(self, run):
        super().__init__(run.plant)
        self.run, self.off_s, self.is_dead = run, run.clock_off_s, False

    def now_s(self):
        return super().now_s() + self.off_s

    def scan(self):
        scan = super().scan()
        return replace(scan, at_s=self.now_s(), samples=[s._replace(at_s=self.now_s()) for s in scan.samples])

    async def read_now(self, tags):
        if self.run.mishap != "read fails":
            return self.scan()
        self.run.failed_read = True
        # Another fact is being recorded, so that a routine poll gets in before the verdict.
        self.run.background(self.run.station.record(ENGINEER, DrillEvent(what="Something else.")))
        await asyncio.sleep(0)
        self.run.background(self.run.station.step())
        return Scan(self.now_s(), link_problem="The Read timed out.")

    async def send(self, command):
        if self.is_dead:
            return Answer(Delivery.REFUSED, "The process is gone.")
        await self.run.check(command.values)
        if self.run.mishap == "answer lost":
            self.run.unsettled |= command.values
            return Answer(Delivery.UNKNOWN, "no answer")
        answer = await super().send(command)
        if self.run.mishap == "killed":
            self.run.freeze_files()
        return answer


class Run:
    def __init__(self, seed, folder):
        self.random, self.folder, self.data = random.Random(seed), folder, folder / "disturbed"
        self.plant = SimulatedPlant(model(), seed=seed)
        self.faults, self.events, self.counts = [], [], Counter()
        self.clock_off_s, self.booted_s, self.boots = (
            self.random.choice([0, 0, -HOURS_OFF]),
            self.plant.now_s - 99,
            0,
        )
        self.mishap = self.commanded = self.copy = None
        self.failed_read, self.unsettled, self.sent, self.proposed, self.tasks = False, {}, set(), [], []
        # A few kinds of move and of event in each run, so that they meet often.
        self.actions = self.random.sample(sorted(MOVES), self.random.choice([1, 1, 2]))

    async def play(self, steps=10):
        upsets = self.random.sample([self.fault, self.fault, self.flag, self.by_hand, self.wait], 2)
        disturbances = [self.restart, self.kill, self.activate, self.restore, self.lose_files, self.wait]
        disturbances = self.random.sample(disturbances, 2)
        with self.machine():
            options = {"model": model(), "lockstep": True}
            self.watcher = await Station.open(
                profile_of(), self.folder / "watcher", DirectAdapter(self.plant), **options
            )
            await self.open()
            try:
                await self.wait(30)
                for _ in range(steps):
                    event = self.random.choice([*upsets, *disturbances, self.move, self.move, self.move])
                    self.events.append(event.__name__)
                    with suppress(Refusal):
                        await event()
            finally:
                await self.close()
                await self.watcher.close()
        return self

    def machine(self):
        """The time since boot passes with the plant's."""
        stack = ExitStack()

        def uptime_s(*_):
            return self.plant.now_s - self.booted_s

        clocks = SimpleNamespace(clock_gettime=uptime_s, monotonic=uptime_s, CLOCK_BOOTTIME=None)
        for module, name, stand_in in [
            ("plant_adapters.opcua.clock", "time", clocks),
            ("console.station.core.link", "boot_id", lambda: f"boot {self.boots}"),
            ("console.station.opening", "monotonic", uptime_s),
            ("console.station.opening", "WARM_UP_S", 0.0),
        ]:
            with suppress(ImportError, AttributeError):  # releases differ in which they have
                stack.enter_context(patch.object(import_module(module), name, stand_in))
        return stack

    # The judge

    async def check(self, values):
        (proposal, record), (name, value) = self.commanded, next(iter(values.items()))
        self.counts["sent"] += 1
        await self.watcher.step()
        number = await self.watcher.propose(OPERATOR, {**record, "id": f"check {self.counts['sent']}"})
        verdict = await self.watcher.proposal(OPERATOR, number)
        await self.watcher.verb(OPERATOR, number, "withdraw", "It was only a question.")
        codes = [finding.code.value for finding in verdict.failed if finding.code != "APPROVAL_REQUIRED"]
        wrong = {
            ", ".join(codes): verdict.outcome == "blocked",
            "sent twice": proposal in self.sent,
            "sent after its Read failed": self.failed_read,
            "sent while an earlier write may yet land": name in self.unsettled,
            "another value was sent": profile_of().actuators[name].setting(value) != record["set"][name],
            "sent with no journal": not (self.data / "journal.sqlite").exists(),
        }
        self.sent.add(proposal)
        self.faults += [(fault, tuple(self.events)) for fault, is_so in wrong.items() if is_so]

    # Time

    async def wait(self, seconds=None):
        for _ in range(round((seconds or self.random.choice([6, 12, 30, 60])) / SCAN_S)):
            self.plant.advance(SCAN_S)
            signals = self.plant.signals()
            self.unsettled = {name: v for name, v in self.unsettled.items() if signals[name].value != v}
            await self.watcher.step()
            if self.station:
                await self.station.step()
                await asyncio.sleep(0)

    def background(self, work):
        self.tasks.append(asyncio.ensure_future(work))

    # The plant and its people

    async def fault(self):
        kinds = [("freeze", "FI2", None), ("bad", "FI2", None), ("bad", "LI2", None), ("shift", "TI1", -8.0)]
        kind, target, value = self.random.choice(kinds)
        self.events.append(f"{kind} {target}")
        if any(fault.target == target for fault in self.plant.faults):
            self.plant.clear(target)
        else:
            self.plant.inject(Fault(kind=kind, target=target, value=value))
        await self.wait(30)

    async def flag(self):
        tag = self.random.choice(["TI1", "LI2", "FI2"])
        await self.station.flag(OPERATOR, tag, "It looks wrong.")
        await self.watcher.flag(OPERATOR, tag, "It looks wrong.")
        await self.wait()

    async def by_hand(self):
        name, value = self.random.choice([("HV3", 0), ("FIC2", 40), ("FIC2", 42), ("TIC1", 50)])
        self.plant.write(name, value)
        await self.wait(SCAN_S)

    async def propose(self):
        action = self.random.choice(self.actions)
        actuator, values = MOVES[action]
        record = {
            "decision": "act",
            "action": action,
            "objective": "bath",
            "evidence": list(profile_of().actions[action].evidence),
            "set": {actuator: self.random.choice(values)},
            "reason": "It is worth a try.",
        }
        number = await self.station.propose(OPERATOR, record)
        self.proposed.append((number, (len(self.events), record)))
        if (await self.station.proposal(OPERATOR, number)).outcome == "needs_approval":
            await self.station.verb(SUPERVISOR, number, "approve", "Agreed.")

    async def move(self, again=False, mishaps=MISHAPS):
        if not (self.proposed and (again or self.random.random() < 0.15)):
            await self.propose()
        number, self.commanded = self.proposed[-1]
        self.mishap = self.random.choice(mishaps)
        self.events.append(f"{self.commanded[1]['set']} {self.mishap or ''}")
        self.counts["commanded"] += 1
        try:
            executing = self.station.verb(OPERATOR, number, "execute", "Go.")
            await (self.stalled(executing) if self.mishap == "stalled" else executing)
            for _ in range(3):
                await self.wait(SCAN_S)
                await asyncio.sleep(0.003)
        finally:
            await asyncio.gather(*self.tasks, return_exceptions=True)
            self.mishap, self.failed_read, self.tasks = None, False, []
            if self.adapter.is_dead:
                await self.come_back_from_kill()

    # Disturbances

    async def stalled(self, executing):
        """Another program holds the journal's lock while instruments fail."""
        with closing(sqlite3.connect(self.data / "journal.sqlite", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            self.background(executing)
            await asyncio.sleep(0.05)
            for tag in ("TI1", "FI2"):
                self.plant.inject(Fault(kind="bad", target=tag, lasts="30s"))
            self.plant.advance(self.random.choice([SCAN_S, 3 * SCAN_S]))
        await asyncio.gather(*self.tasks, return_exceptions=True)

    async def restart(self):
        await self.close()
        await self.stay_down()
        await self.open()

    async def kill(self):
        self.freeze_files()
        await self.come_back_from_kill()

    async def activate(self):
        profile = profile_of(str(self.random.randrange(2, 5)), self.random.random() < 0.3)
        await self.station.activate(ENGINEER, profile, "A new version.")
        await self.wait(SCAN_S)

    async def restore(self):
        """Back up, let a move be made and undone by hand, put the backup back, and try that move again."""
        await self.propose()
        copy, is_whole = self.folder / f"backup {len(self.events)}", self.random.random() < 0.5
        if is_whole:
            self.copy_files(copy)
        else:
            with Journal.open(self.data, read_only=True) as journal:
                back_up(journal, copy)
        before = {name: self.plant.signals()[name].value for name in profile_of().actuators}
        with suppress(Refusal):
            await self.move(again=True)
        await self.close()
        for name, value in before.items():
            self.plant.write(name, value)
        await self.wait(SCAN_S)
        for path in self.data.glob("*" if is_whole else "journal.sqlite*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(copy, self.data, dirs_exist_ok=True)
        await self.open()
        await self.move(again=True)

    async def lose_files(self):
        pattern = self.random.choice(["journal.sqlite*", "journal.checkpoint", "readings"])
        self.events.append(pattern)
        if pattern != "journal.sqlite*" or self.random.random() < 0.5:
            await self.close()
        else:
            await self.propose()
        for path in self.data.glob(pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if self.station:
            with suppress(Refusal, InputError):
                await self.move(again=True, mishaps=[None])
            await self.close()
        self.proposed = [] if pattern == "journal.sqlite*" else self.proposed
        await self.open()

    # Starting and stopping

    async def open(self):
        self.adapter = Controller(self)
        options = {"model": model(), "allow_writes": True}
        try:
            self.station = await Station.open(profile_of(), self.data, self.adapter, **options)
        except InputError:
            self.counts["recovered"] += 1
            import_module("console.journal.recovery").recover(self.data, "engineer", "It would not start.")
            self.station = await Station.open(profile_of(), self.data, self.adapter, **options)
        await self.wait(self.random.choice([SCAN_S, 2 * SCAN_S]))

    async def close(self):
        station, self.station = self.station, None
        if station:
            await station.close()

    async def stay_down(self):
        """Meanwhile the clock may be set, the machine restarted, an instrument frozen or a valve moved."""
        choice = self.random.choice
        self.clock_off_s = choice([self.clock_off_s, 0.0, 0.0, HOURS_OFF, -HOURS_OFF])
        if choice([False, False, True]):
            self.booted_s, self.boots = self.plant.now_s, self.boots + 1
        self.events.append(f"clock {self.clock_off_s:+g}, boot {self.boots}")
        await self.wait(SCAN_S)
        if choice([False, False, True]):
            await self.wait(SCAN_S)
            self.plant.inject(Fault(kind="freeze", target="FI2")) if choice([0, 1]) else await self.by_hand()
            await self.wait()

    def freeze_files(self):
        """As a kill would leave them. Whatever the station does from here on is undone."""
        self.adapter.is_dead = True
        self.copy_files(self.folder / "killed")
        self.noted = self.note.read_bytes() if self.note.exists() else None

    async def come_back_from_kill(self):
        await self.close()
        shutil.rmtree(self.data)
        (self.folder / "killed").rename(self.data)
        if self.noted:
            self.note.write_bytes(self.noted)
        await self.stay_down()
        await self.open()

    def copy_files(self, to):
        with ExitStack() as stack:
            for name in ("journal.sqlite", "station.anchor"):
                if (self.data / name).exists():
                    database = sqlite3.connect(self.data / name, isolation_level=None)
                    stack.enter_context(closing(database)).execute("BEGIN IMMEDIATE")
            shutil.copytree(self.data, to, ignore=shutil.ignore_patterns("*-shm", "*.partial"))

    @property
    def note(self):
        """Where the journal's head is noted outside its folder."""
        name = hashlib.sha256(ascii(str((self.data / "journal.sqlite").resolve())).encode()).hexdigest()
        return Path(environ.get("PLANTGATE_CACHE") or user_cache_dir("plantgate")) / "heads" / name
