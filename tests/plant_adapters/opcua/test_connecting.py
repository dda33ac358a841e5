"""Sessions, restarts and silence. The controller has two session slots and takes four nodes a request."""

import asyncio
import contextlib
import time

import pytest

from plant_adapters.opcua import adapter, link, subscription
from profiles.schema.profile import Profile
from tests.plant_adapters.opcua.controller import NAMESPACE, OTHER_NAMESPACE, free_port
from tests.plant_adapters.opcua.rig import NODES, eventually, node, number, watching, write_profile
from tests.plant_adapters.opcua.wire import Wire


async def test_a_small_controller_is_read_in_parts_and_left_with_no_session(controller, connect):
    names = ["TI1", "FI2", "Lab", "SP", "WorkingSP", "Count", "X", "Tool", "Mode"]
    instruments = {f"T{i}": number(names[i % 9]) for i in range(21)}
    for _ in range(3):
        rig = await connect(instruments=instruments, actuators={})
        assert [rig.reading(tag).trusted for tag in instruments] == [
            NODES[names[i % 9]]["value"] for i in range(21)
        ]
        assert controller.order("monitored") == 9
        assert 30 <= max(controller.order("sessions")) <= 60
        await rig.adapter.close()
        assert controller.order("sessions") == []


async def test_a_full_controller_is_named_and_joined_when_a_slot_is_free(connect):
    first, _, third = [await connect() for _ in range(3)]
    assert "has no free session" in third.link.message
    await first.adapter.close()
    await third.linked()


async def test_closing_at_any_moment_of_connecting_leaves_no_session(controller, tmp_path):
    profile = Profile.model_validate(
        {"format": 1, "name": "n", "version": "1", "connection": {"security": "none"}}
    )
    for step in range(12):
        early = adapter.OpcUaAdapter(profile, controller.endpoint)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(early.start(), 0.001 * 1.5**step)
        await early.close()
        await eventually(lambda: controller.order("sessions") == [], within_s=10)


async def test_a_restart_with_namespaces_in_another_order_never_shows_another_nodes_value(
    controller, connect, capfd
):
    rig = await connect(instruments={"TI1": number("TI1"), "BY_INDEX": number("TI1", node="ns=2;s=TI1")})
    controller.stop()
    await eventually(lambda: rig.link.problem == "LINK_LOST")
    await asyncio.to_thread(controller.start, (OTHER_NAMESPACE, NAMESPACE))
    await rig.linked()
    await rig.proofs("TI1", 2)
    assert {sample.value for sample in rig.of("TI1") + rig.of("BY_INDEX")} == {60}
    assert controller.order("monitored") > 0
    assert (rig.link_history, rig.tag_problems) == ([None, "LINK_LOST", None], set())
    assert capfd.readouterr() == ("", "")


async def test_silence_on_an_open_socket_is_one_lost_link_and_no_flood(controller, connect, caplog):
    async with Wire(controller.port) as wire:
        quick = {"TI1": number("TI1", max_age="1500ms"), "FI2": number("FI2", max_age="1500ms")}
        rig = await connect(wire.endpoint, instruments=quick, actuators={}, timeout="2s")
        await rig.linked()
        rig.link_history.clear(), rig.tag_problems.clear()
        wire.flowing.clear()
        cut_s = rig.adapter.now_s()
        unanswered = await rig.adapter.read_now(["TI1"])
        assert unanswered.link_problem.startswith(f"The server at {wire.endpoint} gave no answer in")
        await eventually(lambda: rig.adapter.now_s() > cut_s + 2.2)
        assert rig.link.problem == "LINK_LOST"
        wire.flowing.set()
        await rig.linked()
        assert (rig.link_history.count("LINK_LOST"), rig.tag_problems) == (1, set())
        await rig.adapter.close()
    await eventually(lambda: controller.order("sessions") == [])
    assert caplog.records == []


async def test_a_slow_server_is_not_dropped(controller, connect):
    async with Wire(controller.port) as wire:
        rig = await connect(wire.endpoint, instruments={"TI1": number("TI1")}, actuators={}, scan="30s")
        wire.delay_s, began = 1.2, time.monotonic()
        assert (await rig.read("TI1")).trusted == 60
        assert time.monotonic() - began > 1.2
        wire.delay_s = 0
        assert rig.link_history == [None]
        await rig.adapter.close()


async def test_a_subscription_that_dies_quietly_is_made_again(controller, connect, monkeypatch):
    monkeypatch.setattr(link, "REBIND_EVERY_S", 0.1)
    monkeypatch.setattr(subscription, "KEEP_ALIVE_S", 0.1)
    rig = await connect(actuators={}, timeout="1s")
    await rig.linked()
    controller.order("drop_subscriptions")
    assert controller.order("monitored") == 0
    await eventually(lambda: controller.order("monitored") == 2)


async def test_a_node_that_appears_after_we_connect_is_picked_up(controller, connect, monkeypatch):
    monkeypatch.setattr(link, "REBIND_EVERY_S", 0.1)
    rig = await connect(instruments={}, actuators={"LATE": {"node": node("Late"), "range": [0, 9]}})
    assert rig.reading("LATE").problem == "INSTRUMENT_BAD"
    controller.add("Late", type="Int16", value=4, writable=True)
    await eventually(lambda: rig.reading("LATE").trusted == 4 and controller.order("monitored") == 1)
    assert rig.adapter.as_stored("LATE", 0.5) is None


async def test_a_plant_that_does_not_answer_gives_one_clear_sentence(tmp_path):
    endpoint = f"opc.tcp://127.0.0.1:{free_port()}"
    async with watching(write_profile(tmp_path, endpoint)) as rig:
        expected = f"Nothing answers at {endpoint}. Check that the server is running, and its address."
        assert (await rig.read("TI1")).message == expected
        assert rig.tag_problems == set()


@pytest.mark.parametrize("reply", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", b"ACKF\x09\0\0\0\0"])
async def test_a_port_that_does_not_speak_opc_ua_gives_a_sentence(tmp_path, caplog, reply):
    def refuse(_reader, writer):
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        endpoint = f"opc.tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with watching(write_profile(tmp_path, endpoint, timeout="300ms")) as rig:
            assert rig.link.message.startswith(f"The server at {endpoint} ")
    assert caplog.records == []
