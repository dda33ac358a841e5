"""Key to redraw, proposal to verdict, and idle cost: a real console on a terminal, with a real station."""

import asyncio
import fcntl
import os
import pty
import struct
import subprocess
import tempfile
import termios
import threading
import time
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from statistics import median, quantiles

import psutil

from tests.benchmarks.timing import print_table, show_time
from tests.stations import HALVE_STEAM, PASSWORD, PLANTGATE, TANK, overheating_reactor, overheating_tank, rig

SIZES = {"usual": (50, 5), "large": (5000, 200)}  # tags, proposals
SAMPLES = 24  # of each kind of key
PROPOSALS = 30
BETWEEN_KEYS_S = 0.13
IDLE_S = 4.0
DOWN, UP, PAGE_UP = "\x1b[B", "\x1b[A", "\x1b[5~"
# A round of keys, each with text that only its finished redraw holds.
PAGES = [
    ("3", "a tag's trend"),
    ("4", "its health"),
    ("5", "choose a tag"),
    ("6", "rests on"),
    ("7", "reasons"),
]
PAGES += [("1", "judged")]
FORM = [("d", "Look again"), ("\x1b[27u", "escalate")]


BYPASS = {
    "decision": "act",
    "action": "open_bypass",
    "hazard": "overheating",
    "cause": "cooling_loss",
    "evidence": ["TI101", "FI102"],
    "reason": "The cooling is lost.",
}


def p95(times):
    return quantiles(times, n=20, method="inclusive")[-1]


class Terminal:
    def __init__(self, descriptor, child):
        self._descriptor, self.process = descriptor, psutil.Process(child.pid)
        self._output, self._wanted, self._found = b"", b"", Future()
        # The station shares this event loop, so its work would be counted if the loop did the reading.
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with suppress(OSError):  # the console has gone
            while chunk := os.read(self._descriptor, 1 << 20):
                self._output = self._output[-100:] + chunk
                if not self._found.done() and self._wanted in self._output:
                    self._found.set_result(time.perf_counter())

    async def press(self, keys, wanted):
        """Seconds until that text has been drawn."""
        drawn = self.watch_for(wanted)
        os.write(self._descriptor, keys.encode())
        return await drawn

    def watch_for(self, wanted):
        """An awaitable of the seconds from now until that text has been drawn."""
        self._output, self._wanted, self._found = b"", wanted.encode(), Future()
        began, found = time.perf_counter(), asyncio.wrap_future(self._found)

        async def elapsed():
            return await asyncio.wait_for(found, 120) - began

        return elapsed()

    async def times(self, steps):
        """The processor time includes the console's polling between keys."""
        found, before = [], self._used_s()
        for keys, wanted in steps:
            await asyncio.sleep(BETWEEN_KEYS_S)
            found.append(await self.press(keys, wanted))
        each_s = (self._used_s() - before) / len(steps)
        return " / ".join(map(show_time, (median(found), p95(found), each_s)))

    def _used_s(self):
        return sum(self.process.cpu_times()[:2])

    async def share_of_a_core(self):
        await asyncio.sleep(1)
        before = self._used_s()
        await asyncio.sleep(IDLE_S)
        return f"{(self._used_s() - before) / IDLE_S:.1%}"


@asynccontextmanager
async def console_on(station):
    async def keep_running():
        while True:
            await station.run(1, 1)
            await asyncio.sleep(1)

    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
    command = [*PLANTGATE, "console", station.url, "--user", "operator"]
    child = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    running = asyncio.create_task(keep_running())
    try:
        terminal = Terminal(ours, child)
        await terminal.press("", "Password")
        await terminal.press(f"{PASSWORD}\r", "SIMULATED")
        yield terminal
    finally:
        running.cancel()
        child.kill()
        child.wait()
        os.close(theirs)
        os.close(ours)


def profile_with(tags, folder):
    extra = "".join(
        f'[instruments.XI{n}]\ndescription = "Spare {n}"\nunit = "%"\nrange = [0, 100]\nmax_age = "1h"\n'
        for n in range(tags - 7)
    )
    path = folder / "wide.toml"
    path.write_text(f"{TANK.read_text()}\n{extra}")
    return path


async def measure(tags, proposals, folder):
    profile, results = profile_with(tags, folder), {}
    async with rig(profile, folder / "calm") as calm, console_on(calm) as terminal:
        results["Idle, calm plant"] = await terminal.share_of_a_core()
    async with overheating_tank(folder / "upset", profile) as upset:
        for number in range(proposals):
            await upset.supervisor.propose({**HALVE_STEAM, "set": {"FV103": 12 + 27 * number / proposals}})
        async with console_on(upset) as terminal:
            results["Idle, in an upset"] = await terminal.share_of_a_core()
            moves = ([(DOWN, "▶")] * 4 + [(UP, "▶")] * 4) * (SAMPLES // 8)
            jobs = {"Select a proposal": moves, "Open or close a form": FORM * (SAMPLES // len(FORM))}
            jobs["Change page"] = PAGES * (SAMPLES // len(PAGES))
            for name, steps in jobs.items():
                results[name] = await terminal.times(steps)
            await terminal.press("4", "XI0")
            results["Select an instrument"] = await terminal.times(moves)
    return results


async def verdict_times(folder):
    """From before an advisor posts until the proposal's line, which holds its verdict, is in the queue."""
    found = []
    async with overheating_reactor(folder) as upset, console_on(upset) as terminal:
        await terminal.press("2", "Nothing waits for you or")
        for opening in range(40, 40 + 2 * PROPOSALS, 2):
            await asyncio.sleep(BETWEEN_KEYS_S)
            drawn = terminal.watch_for(f"→ {opening} %")
            fact = await upset.advisor.propose({**BYPASS, "id": f"open-{opening}", "set": {"HV105": opening}})
            found.append(await drawn)
            await upset.advisor.verb(fact, "withdraw", "It has been timed.")
    return found


async def what_if_times(folder):
    """From a key in the propose form until the verdict for the new value is drawn, with its forecast."""
    found = {"typed": [], "nudged": []}
    async with overheating_reactor(folder) as upset, console_on(upset) as terminal:
        await terminal.press("p", "choose an action")
        await terminal.press("\r", "Safe range")
        for tens in range(1, 10):
            await asyncio.sleep(BETWEEN_KEYS_S)
            await terminal.press(f"\x15{tens}", f"HV105 {tens} %")
            for how, keys, value in (("typed", "0", 0), *(("nudged", PAGE_UP, n) for n in (2, 4, 6))):
                await asyncio.sleep(BETWEEN_KEYS_S)
                found[how].append(await terminal.press(keys, f"HV105 {10 * tens + value} %"))
    return found


def main():
    columns = {}
    for tags, proposals in SIZES.values():
        with tempfile.TemporaryDirectory() as folder:
            columns[f"{tags:,} tags, {proposals} proposals"] = asyncio.run(
                measure(tags, proposals, Path(folder))
            )
    rows = [[name, *(column[name] for column in columns.values())] for name in next(iter(columns.values()))]
    print_table(
        "The console: share of a core, and key to redraw (median / 95th percentile / CPU)",
        ["", *columns],
        rows,
    )
    with tempfile.TemporaryDirectory() as folder:
        found = {"Proposal posted to verdict drawn": asyncio.run(verdict_times(Path(folder) / "verdicts"))}
        what_if = asyncio.run(what_if_times(Path(folder) / "what-if"))
    found |= {f"Value {how} to what-if drawn": times for how, times in what_if.items()}
    print_table(
        "The console on the reactor",
        ["", "Median", "95th percentile"],
        [[name, show_time(median(times)), show_time(p95(times))] for name, times in found.items()],
    )


if __name__ == "__main__":
    main()
