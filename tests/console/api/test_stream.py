import asyncio
import json
import socket
from contextlib import aclosing

import pytest

from console.api.listener import listening
from console.client.client import Client, StationError
from console.records.facts import DrillEvent
from tests.stations import HALVE_STEAM, overheating_tank

QUESTION = {
    "decision": "ask_human",
    "question": "Is the pump\u2028running?\n\ndata: no",
    "reason": "No flow.",
}


async def take_until(events, last):
    numbers = []
    async for fact in events:
        numbers.append(fact.fact)
        if fact.fact >= last:
            return numbers
    return numbers


async def note(rig, count, words="Something happened."):
    for _ in range(count):
        await rig.station.record("station", DrillEvent(what=words))
    return rig.station.head


async def test_the_stream_gives_a_backlog_and_then_live_facts_once_each(hot):
    await note(hot, 450)
    async with aclosing(hot.operator.events(3)) as events:
        last = hot.station.head + 20
        reading = asyncio.create_task(take_until(events, last))
        await hot.advisor.propose(QUESTION)
        await note(hot, 20)
        assert await reading == list(range(4, last + 1))


async def test_last_event_id_outranks_after(hot):
    head = await note(hot, 3)
    headers = {"Authorization": f"Bearer {hot.operator.token}", "Last-Event-ID": str(head - 1)}
    async with hot.http.stream("GET", "/facts/stream?after=0", headers=headers) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        async with aclosing(reply.aiter_lines()) as lines:
            first = await anext(line async for line in lines if line.startswith("id:"))
            assert (first, json.loads((await anext(lines))[5:])["fact"]) == (f"id: {head}", head)


async def test_the_client_resumes_across_a_restart_of_the_station(tmp_path):
    numbers = []

    async def read(client):
        async for fact in client.events():
            numbers.append(fact.fact)

    async def caught_up(head):
        async with asyncio.timeout(60):
            while numbers[-1:] != [head]:
                await asyncio.sleep(0.02)

    async with overheating_tank(tmp_path) as first:
        client = Client(first.url, first.operator.token)
        reading = asyncio.create_task(read(client))
        await caught_up(await note(first, 5))
    with listening(port=int(first.url.rpartition(":")[2])) as listener:
        async with client, overheating_tank(tmp_path, listener=listener) as second:
            await caught_up(head := await note(second, 5))
            reading.cancel()
    assert numbers == list(range(1, head + 1))


async def test_a_reader_that_has_stopped_holds_up_neither_others_nor_shutdown(tmp_path):
    with socket.socket() as stalled, listening() as listener:
        listener.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        async with overheating_tank(tmp_path, listener=listener) as hot:
            stalled.connect(listener.socket.getsockname())
            token = hot.supervisor.token
            stalled.sendall(
                f"GET /v1/facts/stream HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
            )
            head = await note(hot, 450, "A long story. " * 200)
            async with aclosing(hot.operator.events(head)) as events:
                fact = await hot.advisor.propose(HALVE_STEAM)
                assert (await anext(events)).fact == fact


async def test_an_open_stream_ends_when_its_account_is_disabled_and_shows_nothing_later(hot):
    async with aclosing(hot.operator.events(hot.station.head - 1)) as events:
        await anext(events)
        hot.host.accounts.set_disabled("operator", True)
        await note(hot, 1)
        with pytest.raises(StationError) as raised:
            await anext(events)
    assert raised.value.status == 401


async def test_a_held_call_returns_on_its_event(hot):
    fact = await hot.advisor.propose(QUESTION)
    answered = asyncio.create_task(hot.advisor.proposal(fact, wait_s=200))
    paged = asyncio.create_task(hot.operator.facts(hot.station.head, kinds=["answered"], wait_s=200))
    await note(hot, 1)
    assert not (await asyncio.wait([answered, paged], timeout=0.2))[0]
    answer = await hot.operator.verb(fact, "answer", "It has tripped.")
    assert (await answered).answer == "It has tripped."
    assert [each.fact for each in await paged] == [answer]
    assert await hot.operator.facts(hot.station.head, wait_s=0.05) == []
