"""What real agent hosts need of the MCP server: plain schemas, loose arguments, and a start in any order."""

import asyncio
import json
import re
import socket
import sys
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import jsonschema
import mcp
import pytest

from console.api.mcp_server import create_server
from console.records.decisions import KINDS
from profiles.schema.simulation import Fault
from tests.console.api.test_mcp import call
from tests.stations import HALVE_STEAM, PLANTGATE, QUENCH, TANK, overheating_reactor, rig

MOVE = {key: value for key, value in HALVE_STEAM.items() if key != "decision"}
FULL_MOVE = {
    **MOVE,
    "confidence": 0.8,
    "observed": {"FI102": 25},
    "alternatives": [{"action": "open_quench", "set": QUENCH["set"], "why_not": "It needs a signature."}],
}


def parts(schema):
    yield schema
    for inner in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from parts(inner)


@pytest.mark.parametrize("plant", ["reactor", "column", "robot"])
async def test_schemas_hold_only_what_every_host_reads(plant, tmp_path):
    async with rig(plant, tmp_path, settle_s=2) as built, mcp.Client(create_server(built.advisor)) as agent:
        tools = (await agent.list_tools()).tools
    for tool in tools:
        jsonschema.Draft7Validator.check_schema(tool.input_schema)
        for part in list(parts(tool.input_schema))[1:]:
            assert part["type"] != "object" or part["properties"], tool.name
        for part in parts(tool.input_schema):
            assert part.keys() <= {"type", "description", "properties", "required", "items", "enum"}
            assert isinstance(part["type"], str)
            assert set(part.get("required", ())) <= part.get("properties", {}).keys()
    assert len(json.dumps([tool.input_schema for tool in tools], separators=(",", ":"))) < 9000


async def test_arguments_sent_as_json_text_make_the_same_record(hot):
    as_text = {key: v if isinstance(v, str) else json.dumps(v) for key, v in FULL_MOVE.items()}
    inner_text = {
        **FULL_MOVE,
        "set": {"FV103": "20"},
        "alternatives": [json.dumps(FULL_MOVE["alternatives"][0])],
    }
    padded = {**FULL_MOVE, "objective": "", "id": "null", "set": {"FV103": 20, "HV105": None}}
    async with mcp.Client(create_server(hot.advisor)) as agent:
        for arguments in (FULL_MOVE, as_text, inner_text, padded):
            view = await call(agent, "act", **arguments)
            assert (await hot.advisor.proposal(view["fact"])).record == {**FULL_MOVE, "decision": "act"}
            assert view["outcome"] == "eligible"
        assert (await call(agent, "follow", fact=str(view["fact"]), wait_s=None))["outcome"] == "eligible"
        assert (await call(agent, "events", after="0", wait_s="600"))["facts"]
        (act,) = (tool for tool in (await agent.list_tools()).tools if tool.name == "act")
        jsonschema.validate(FULL_MOVE, act.input_schema)


@pytest.mark.parametrize(
    "text", ["FV103=20", '{"FV103": NaN}', '{"FV103": 20, "FV103": 90}', '{"FV103": "2O"}', "[" * 5000, ""]
)
async def test_text_that_is_not_one_clear_move_fails_t0(hot, text):
    async with mcp.Client(create_server(hot.advisor)) as agent:
        view = await call(agent, "act", **{**MOVE, "set": text})
    assert (view["first_failed_tier"], view["failed"][0]["code"]) == ("T0", "MALFORMED")


async def test_words_that_look_like_json_stay_words(hot):
    async with mcp.Client(create_server(hot.advisor)) as agent:
        view = await call(agent, "ask_human", question='{"a": 1}', reason="null", evidence='["TI101"]')
    record = (await hot.advisor.proposal(view["fact"])).record
    assert (record["question"], record["reason"], record["evidence"]) == ('{"a": 1}', "null", ["TI101"])


@asynccontextmanager
async def agent_before_station(built, token):
    """`plantgate mcp` on a port that refuses connections until `come_up` relays it to the station."""

    async def pass_on(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(built.url).port)
        await asyncio.gather(pass_on(reader, far_writer), pass_on(far_reader, writer))

    bound = socket.socket()
    bound.bind(("127.0.0.1", 0))
    server = await asyncio.start_server(relay, sock=bound, start_serving=False)
    arguments = [*PLANTGATE[1:], "mcp", f"http://127.0.0.1:{bound.getsockname()[1]}"]
    command = mcp.StdioServerParameters(
        command=sys.executable, args=arguments, env={"PLANTGATE_TOKEN": token}
    )
    try:
        async with mcp.Client(command) as agent:
            yield agent, server.start_serving
    finally:
        server.close()


async def test_the_server_starts_while_the_station_is_down_and_works_once_it_is_up(hot):
    async with agent_before_station(hot, hot.advisor.token) as (agent, come_up):
        assert {tool.name for tool in (await agent.list_tools()).tools} >= {*KINDS, "context", "dry_run"}
        refusal = await agent.call_tool("context", {})
        assert (refusal.is_error, "No station answers" in refusal.content[0].text) == (True, True)
        await come_up()
        assert (await call(agent, "act", **MOVE))["outcome"] == "eligible"
        (act,) = (tool for tool in (await agent.list_tools()).tools if tool.name == "act")
        assert act.input_schema["properties"]["action"]["enum"] == ["adjust_steam", "open_quench"]


async def test_starting_first_does_not_lend_an_agent_a_persons_token(hot):
    async with agent_before_station(hot, hot.operator.token) as (agent, come_up):
        await agent.list_tools()
        await come_up()
        for tool, arguments in (("act", MOVE), ("context", {})):
            refusal = await agent.call_tool(tool, arguments)
            assert (refusal.is_error, "token add" in refusal.content[0].text) == (True, True)
    assert await hot.operator.facts(kinds=["proposed"]) == []


async def test_an_agent_learns_why_a_write_was_not_confirmed_and_where_the_valve_is(tmp_path):
    async def bypass():
        context = await call(agent, "context")
        return (context["actions"] | context["unavailable"])["open_bypass"]["set"]["HV105"]

    async with overheating_reactor(tmp_path) as hot, mcp.Client(create_server(hot.advisor)) as agent:
        hot.plant.inject(Fault(kind="stuck", target="HV105"))
        evidence = list(hot.station.profile.actions["open_bypass"].evidence)
        grounds = {"hazard": "overheating", "cause": "cooling_loss", "evidence": evidence, "reason": "Hot."}
        view = await call(agent, "act", action="open_bypass", set={"HV105": 80}, **grounds)
        assert view["why"] is None
        await hot.sign_and_execute(view["fact"])
        await hot.run(12, every_s=0.5)
        view = await call(agent, "follow", fact=view["fact"])
        assert view["state"] == "not_confirmed"
        assert re.search(r"Found HV105 = -?0[.\d]* %; wrote HV105 = 80 %", view["why"])
        assert [(await bypass())[key] for key in ("now", "position")] == pytest.approx([80, 0], abs=2)
        hot.plant.clear("stuck")
        await hot.run(10)
        assert (await bypass())["position"] == pytest.approx(80, abs=2)


async def test_an_agent_learns_why_a_person_declined(hot):
    async with mcp.Client(create_server(hot.advisor)) as agent:
        fact = (await call(agent, "act", **MOVE))["fact"]
        await hot.operator.verb(fact, "decline", "A fitter is on that valve.")
        assert "A fitter is on that valve." in (await call(agent, "follow", fact=fact))["why"]


async def test_an_agent_can_send_a_plan_whose_steps_came_as_text(hot):
    steps = [
        {"action": "adjust_steam", "set": {"FV103": 20}},
        {"action": "adjust_steam", "set": {"FV103": 18}},
    ]
    steps[1]["after"] = "5min"
    grounds = {key: MOVE[key] for key in ("hazard", "cause", "evidence", "reason")}
    async with mcp.Client(create_server(hot.advisor)) as agent:
        (plan,) = (tool for tool in (await agent.list_tools()).tools if tool.name == "plan")
        jsonschema.validate({**grounds, "steps": steps}, plan.input_schema)
        view = await call(agent, "plan", steps=json.dumps(steps), **grounds)
    assert (view["first_failed_tier"] != "T0", view["step"], len(view["steps"])) == (True, [1, 2], 2)


async def test_the_context_says_what_a_response_moved_and_how_to_put_it_back(hot):
    await hot.sign_and_execute(await hot.advisor.propose(HALVE_STEAM))
    await hot.run(10)
    context = await hot.advisor.context()
    assert context.off_normal == {"FV103": "overheating"}
    action = (context.actions | context.unavailable)["adjust_steam"]
    assert (action.restores, action.set["FV103"].normal) == (("overheating",), 40)


async def test_the_context_gives_a_hazard_that_is_coming_with_its_responses(tmp_path):
    async with rig(TANK, tmp_path, start={"T": 62, "feed": 25}, settle_s=20) as warm:
        context = await warm.advisor.context()
    coming = context.foreseen["overheating"]
    assert (context.hazards, coming.state, coming.in_s > 0) == ({}, "foreseen", True)
    assert "adjust_steam" in coming.causes["feed_loss"].responses
