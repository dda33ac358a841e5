"""Times each route and MCP tool on the reactor, at the usual size and at ten times it.

The station reads a real OPC UA server and is called over a real socket. All three share one process,
so CPU time counts the plant and the caller too, but not the MCP server, which is a child.
"""

import asyncio
import itertools
import re
import sys
import tempfile
import time
from contextlib import aclosing
from functools import partial
from pathlib import Path

import mcp
import numpy as np

from console.api.hosting import hosted
from console.records.facts import DrillEvent
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.documents import Document
from profiles.loading import find_profile, parse_profile
from simulators.plant.plant import SimulatedPlant
from simulators.plant.server import PlantServer
from simulators.twin.model import Model
from tests.benchmarks.timing import print_table
from tests.stations import PASSWORD, PLANTGATE

USUAL_TAGS, USUAL_LIVE, USUAL_FACTS = 50, 5, 500
CALLS, FEW_CALLS = 20, 5
EXECUTIONS = 8  # each waits more than a second for its read-back
TARGETS_MS = {"proposal to verdict": 100, "execute to write": 50}


def profile_text(scale):
    spare = "".join(
        f"[instruments.XI{n}]\nrange = [0, 100]\ninitial = 50\n" for n in range(scale * USUAL_TAGS)
    )
    budget = "[advisors]\ndecisions = 100000\ndry_runs = 100000\nlive = 1000\n"
    return f"{find_profile('reactor').read_text()}\n{spare}{budget}"


def clocks_ms():
    """Wall time, and this process's CPU time, which other work on the machine does not inflate."""
    return 1000 * np.array([time.perf_counter(), time.process_time()])


class TimedAdapter(OpcUaAdapter):
    """Notes when the controller has answered a write."""

    written = None

    async def send(self, command):
        answer = await super().send(command)
        self.written.set_result(clocks_ms())
        return answer


class Bench:
    def __init__(self, host, adapter):
        self.host, self.adapter, self.times_ms = host, adapter, {}
        self.advisor = host.client("advisor", "advisor")
        self.operator = host.client("operator", "operator", PASSWORD)
        self.supervisor = host.client("supervisor", "supervisor", PASSWORD)
        self.engineer = host.client("engineer", "engineer", PASSWORD)
        self._serial = itertools.count()

    def move(self):
        """A new move each time, so that no prediction can be reused."""
        value = 99 + next(self._serial) * 0.618 % 2
        return {
            **{"decision": "act", "action": "adjust_feed", "objective": "production", "reason": "A trim."},
            **{"evidence": self.host.station.profile.actions["adjust_feed"].evidence},
            "set": {"FIC103": round(value, 2)},
        }

    async def time(self, name, call, then=None, calls=CALLS):
        times_ms = []
        for _ in range(calls + 1):
            started = clocks_ms()
            result = await call()
            times_ms.append(clocks_ms() - started)
            if then:
                await then(result)
            await asyncio.sleep(0.005)
        self.times_ms[name] = times_ms[1:]

    async def withdraw(self, fact):
        await self.advisor.verb(fact, "withdraw", "Timed.")

    async def reads(self, fact):
        operator, advisor = self.operator, self.advisor
        for name, call in {
            "GET me": operator.me,
            "GET overview": operator.overview,
            "GET instruments": operator.instruments,
            "GET history": lambda: operator.history("TI101"),
            "GET capabilities": advisor.capabilities,
            "GET context": advisor.context,
            "GET schema": advisor.schema,
            "GET forecast": operator.forecast,
            "GET proposal": lambda: operator.proposal(fact),
            "GET proposal's forecast": lambda: operator.forecast(fact),
            "GET exploration": lambda: operator.explore(fact),
            "GET non-actions": operator.non_actions,
            "GET facts": lambda: operator.facts(newest_first=True),
            "GET facts, searching": lambda: operator.facts(search="nothing matches this"),
            "GET fact": lambda: operator.fact(fact),
            "POST heartbeat": operator.heartbeat,
            "POST seen": lambda: operator.seen([fact]),
        }.items():
            await self.time(name, call, calls=10)

    async def writes(self):
        operator, advisor = self.operator, self.advisor
        await self.time("POST login", lambda: operator.login("operator", PASSWORD), calls=2)
        await self.time(
            "POST flag", lambda: operator.flag("XI1", "Timed."), lambda _: operator.unflag("XI1", "Done.")
        )
        await self.time("POST dry-runs", lambda: advisor.dry_run(self.move()), calls=FEW_CALLS)
        await self.time("POST proposals", lambda: advisor.propose(self.move()), self.withdraw)
        facts = iter([await advisor.propose(self.move()) for _ in range(11)])
        await self.time("POST decline", lambda: operator.verb(next(facts), "decline", "Timed."), calls=10)
        facts = iter([await advisor.propose(self.move()) for _ in range(11)])
        await self.time("POST withdraw", lambda: self.withdraw(next(facts)), calls=10)
        question = {"decision": "ask_human", "question": "Is all well?", "reason": "Timed."}
        facts = iter([await advisor.propose(question) for _ in range(FEW_CALLS + 1)])
        await self.time("POST answer", lambda: operator.verb(next(facts), "answer", "Yes."), calls=FEW_CALLS)

    async def signing(self):
        facts = [await self.advisor.propose(self.move()) for _ in range(2 * (FEW_CALLS + 1))]
        to_escalate, to_sign = iter(facts), iter(facts)
        await self.time(
            "POST escalate",
            lambda: self.operator.verb(next(to_escalate), "escalate", "Timed."),
            calls=len(facts) - 1,
        )
        for verb, more in {"approve": {"password": PASSWORD}, "refuse": {}}.items():
            sign = partial(self.supervisor.verb, verb=verb, reason="Timed.", **more)
            await self.time(f"POST {verb}", lambda sign=sign: sign(next(to_sign)), calls=FEW_CALLS)
        for fact in facts[: FEW_CALLS + 1]:
            await self.withdraw(fact)

    async def activation(self, text):
        versions = (re.sub(r'(?m)^version = ".*"', f'version = "9.{n}"', text) for n in itertools.count())
        await self.time("POST profile", lambda: self.engineer.activate(next(versions), "Timed."), calls=2)

    async def proposal_to_verdict(self):
        """Until a console, woken by its stream, holds an overview with the verdict."""
        async with aclosing(self.operator.events(self.host.station.head)) as events:

            async def shown():
                fact = await self.advisor.propose(self.move())
                while (await anext(events)).fact < fact:
                    pass
                (view,) = (view for view in (await self.operator.overview()).proposals if view.fact == fact)
                assert view.consequence, view.failed
                return fact

            await self.time("proposal to verdict", shown, self.withdraw)

    async def execute_to_write(self):
        times_ms = self.times_ms["execute to write"] = []
        for _ in range(EXECUTIONS):
            fact = await self.advisor.propose(self.move())
            self.adapter.written = asyncio.get_running_loop().create_future()
            started = clocks_ms()
            await self.operator.verb(fact, "execute", "Timed.")
            times_ms.append(await asyncio.wait_for(self.adapter.written, 30) - started)
            await self.operator.facts(fact, kinds=["confirmed"], proposal=fact, wait_s=30)

    async def tools(self, fact):
        environment = {"PLANTGATE_TOKEN": self.advisor.token}
        arguments = [*PLANTGATE[1:], "mcp", self.host.url]
        async with mcp.Client(
            mcp.StdioServerParameters(command=sys.executable, args=arguments, env=environment)
        ) as agent:

            async def call(tool, given):
                result = await agent.call_tool(tool, given())
                assert not result.is_error, result.content
                return result.structured_content

            async def tidy_up(reply):
                if reply.get("state") == "open" and reply["fact"] != fact:
                    await self.withdraw(reply["fact"])

            reason = {"reason": "Timed."}
            grounds = {"objective": "production", "evidence": ["TI101", "FI102", "FI103"], **reason}
            await self.time("MCP list tools", agent.list_tools, calls=10)
            for tool, given in {
                "context": dict,
                "follow": lambda: {"fact": fact},
                "events": lambda: {"after": 0},
                "non_actions": dict,
                "dry_run": self.move,
                "act": self.move,
                "run_procedure": lambda: {"procedure": "emergency_cooling", **grounds},
                "observe": lambda: {"instruments": ["TI101"], **reason},
                "ask_human": lambda: {"question": "Is all well?", **reason},
                "wait": lambda: {"until": "TI101 < 70", "at_most": "1min", **reason},
                "replan": lambda: reason,
                "stop_success": lambda: {"objective": "production", **reason},
                "stop_partial": lambda: grounds,
                "stop_blocked": lambda: grounds,
            }.items():
                await self.time(f"MCP {tool}", lambda t=tool, g=given: call(t, g), tidy_up, calls=FEW_CALLS)
            facts = iter([await self.advisor.propose(self.move()) for _ in range(FEW_CALLS + 1)])
            withdraw = partial(call, "withdraw", lambda: {"fact": next(facts), **reason})
            await self.time("MCP withdraw", withdraw, calls=FEW_CALLS)


async def measure(scale):
    profile = parse_profile(Document("reactor", profile_text(scale)))
    model = Model(profile)
    with tempfile.TemporaryDirectory() as data:
        async with PlantServer(SimulatedPlant(model)) as server:
            adapter = TimedAdapter(profile, server.endpoint)
            async with hosted(profile, Path(data), adapter, allow_writes=True, model=model) as host:
                bench = Bench(host, adapter)
                for _ in range(scale * USUAL_FACTS):
                    await host.station.record("station", DrillEvent(what="An earlier fact."))
                await asyncio.sleep(4)  # for the estimate to settle
                live = [await bench.advisor.propose(bench.move()) for _ in range(scale * USUAL_LIVE)]
                await bench.reads(live[0])
                await bench.proposal_to_verdict()
                await bench.writes()
                await bench.signing()
                await bench.tools(live[0])
                await bench.execute_to_write()
                await bench.activation(profile_text(scale))
                return bench.times_ms


def row(name, usual_ms, large_ms):
    """Each argument holds the wall and the CPU time of every call."""
    (median, cpu), (large_median, large_cpu) = np.median(usual_ms, axis=0), np.median(large_ms, axis=0)
    p95, large_p95 = (np.percentile(times, 95, axis=0)[0] for times in (usual_ms, large_ms))
    figures = (median, p95, cpu, large_median, large_p95, large_cpu, large_cpu / cpu)
    target = f" (target {TARGETS_MS[name]} at p95)" if name in TARGETS_MS else ""
    return [name + target, *(f"{figure:.1f}" for figure in figures)]


async def main():
    usual, large = await measure(1), await measure(10)
    print_table(
        f"Calls in ms: reactor with {USUAL_TAGS} more tags, {USUAL_LIVE} live proposals, {USUAL_FACTS} facts",
        ["Call", "Median", "p95", "CPU", "×10 median", "×10 p95", "×10 CPU", "CPU ratio"],
        [row(name, usual[name], large[name]) for name in usual],
    )


if __name__ == "__main__":
    asyncio.run(main())
