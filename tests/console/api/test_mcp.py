import asyncio
import sys

import mcp

from console.api.mcp_server import create_server
from console.records.decisions import KINDS
from console.tui import links
from tests.console.tui.fixed import at_console
from tests.stations import HALVE_STEAM, PASSWORD, PLANTGATE, overheating_reactor, plantgate


async def call(agent, tool, **arguments):
    result = await agent.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def advise(agent):
    """An agent that knows the tools and nothing of the plant. Returns its last verdict."""
    context = await call(agent, "context")
    ((hazard, state),) = context["hazards"].items()
    cause = next(name for name, each in state["causes"].items() if each["support"] == "supported")
    assert (await call(agent, "stop_success", hazard=hazard, reason="Too soon."))["outcome"] == "blocked"
    for name in state["causes"][cause]["responses"]:
        action = context["actions"][name]
        move = {
            "action": name,
            "hazard": hazard,
            "cause": cause,
            "evidence": action["evidence"],
            "reason": cause,
        }
        tried = await call(agent, "dry_run", **move, set={tag: b["now"] for tag, b in action["set"].items()})
        if best := tried["exploration"]["best"]:
            break
    view = await call(agent, "act", **move, set=best)
    while not view["finished"]:
        view = await call(agent, "follow", fact=view["fact"], wait_s=30)
    assert (view["state"], view["effect"]) == ("confirmed", "met")
    await call(agent, "wait", until=state["cleared_when"], at_most="10min", reason="Let it cool.")
    return await call(agent, "stop_success", hazard=hazard, reason="It has cooled.")


async def work_the_consoles(hot):
    """An operator and a supervisor, each at a terminal, carry out the first move that is proposed."""
    async with at_console(hot.operator) as operator:
        await operator.sees("Waiting for you: escalate")
        await operator.type("j")
        await operator.sees("e escalate")
        await operator.type("eThe reactor is heating.\n")
        await operator.sees("escalated")
    async with at_console(hot.supervisor) as supervisor:
        await supervisor.sees("a approve")
        await supervisor.type(f"a{PASSWORD}\tAgreed.\n")
        await supervisor.sees("Signed by supervisor")
    async with at_console(hot.operator) as operator:
        await operator.sees("x execute")
        await operator.type("xy")
        await operator.sees("✓ sent")


async def test_an_agent_with_only_the_tools_works_a_loss_of_cooling_to_a_verified_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(links, "SILENCE_S", 120.0)  # a loaded machine is not a lost station
    async with overheating_reactor(tmp_path) as hot:
        environment = {"PLANTGATE_TOKEN": hot.advisor.token}
        arguments = [*PLANTGATE[1:], "mcp", hot.url]
        command = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=environment)
        async with mcp.Client(command) as agent, asyncio.TaskGroup() as group:
            advising = group.create_task(advise(agent))
            await work_the_consoles(hot)
            while not advising.done():
                await hot.run(8, every_s=8)
                if await hot.operator.facts(kinds=["effect"]):
                    await asyncio.wait([advising], timeout=0.1)
        assert (advising.result()["outcome"], advising.result()["state"]) == ("eligible", "ended")
        assert (hot.plant.tripped, hot.plant.truth()["T"] < 56) == ((), True)
        steps = await hot.operator.facts(kinds=["approved", "intent"])
        assert [fact.author for fact in steps] == ["supervisor", "operator"]


async def test_no_tool_approves_executes_or_writes_and_a_slip_says_how_to_repair_it(hot):
    async with mcp.Client(create_server(hot.advisor)) as agent:
        names = {tool.name for tool in (await agent.list_tools()).tools}
        reads = {"context", "follow", "events", "non_actions", "dry_run", "way_forward"}
        assert names == {*KINDS, *reads, "withdraw"} - {"run_procedure"}
        assert (await agent.call_tool("execute", {"fact": 1})).is_error
        assert "`fact`" in (await agent.call_tool("follow", {"fact": "last"})).content[0].text
        slip = await call(agent, "act", **{**HALVE_STEAM, "action": "adjust_stem"})
        assert "adjust_steam" in slip["failed"][0]["message"]
        assert [each["proposal"] for each in (await call(agent, "non_actions"))["receipts"]] == [slip["fact"]]
        found = (await call(agent, "way_forward"))["proposal"]
        good = await call(agent, found["decision"], **found)
        assert good["outcome"] == "eligible"
        withdrawn = await call(agent, "withdraw", fact=good["fact"], reason="On second thoughts, no.")
        events = await call(agent, "events", after=withdrawn["fact"] - 1)
        assert events["facts"][0]["kind"] == "withdrawn"


async def test_the_agent_is_told_when_an_action_becomes_blocked(hot):
    told = asyncio.Event()

    async def on_message(message):
        if isinstance(message, mcp.types.ToolListChangedNotification):
            told.set()

    async def act_tool():
        return next(tool for tool in (await agent.list_tools()).tools if tool.name == "act")

    async with mcp.Client(create_server(hot.advisor), mode="legacy", message_handler=on_message) as agent:
        assert "Blocked" not in (await act_tool()).description
        await hot.operator.flag("LI106", "The float is stuck.")
        await hot.run(2)
        await call(agent, "context")
        await asyncio.wait_for(told.wait(), 60)
        assert "Usable now: adjust_steam. Blocked for now: open_quench (" in (await act_tool()).description


async def test_a_persons_token_is_not_lent_to_an_agent(hot):
    done = await asyncio.to_thread(plantgate, "mcp", hot.url, env={"PLANTGATE_TOKEN": hot.supervisor.token})
    assert (done.returncode, done.stdout, "token add" in done.stderr) == (2, "", True)
