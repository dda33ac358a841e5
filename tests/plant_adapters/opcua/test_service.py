"""Servers that answer but are not in service, and redundant sets."""

import threading

import pytest

from plant_adapters.interface import Command, Delivery
from tests.plant_adapters.opcua.controller import free_port
from tests.plant_adapters.opcua.rig import ACTUATORS, eventually, watching, write_profile

RUNNING, FAILED, SUSPENDED, TEST = 0, 1, 3, 5
ONE = {"SP": ACTUATORS["SP"]}


@pytest.fixture
def pair(servers):
    """One of each kind, so that nothing but the profile's names is common to them."""
    return servers("asyncua"), servers("node-opcua")


@pytest.mark.parametrize(
    ("level", "state"), [(0, RUNNING), (1, RUNNING), (255, TEST), (255, SUSPENDED), (255, FAILED)]
)
async def test_nothing_is_trusted_sent_or_confirmed_until_the_server_is_in_service(
    controller, connect, level, state
):
    rig = await connect(actuators=ONE)
    judged = await rig.adapter.read_now(["SP"])
    controller.order("service", level=level, state=state)
    assert await rig.adapter.read_back(["SP"]) == {"SP": None}
    assert (await rig.read("TI1")).problem == "SERVER_NOT_READY"
    assert (await rig.send(SP=70)).delivery is Delivery.REFUSED
    await eventually(lambda: controller.order("monitored") == 0)
    controller.order("service", level=255, state=RUNNING)
    await rig.linked()
    assert (await rig.adapter.send(Command({"SP": 70}, session=judged.session))).delivery is Delivery.REFUSED
    assert ((await rig.send(SP=71)).detail, [write.value for write in controller.writes]) == ("Good", [71])
    assert rig.tag_problems == set()


async def test_a_degraded_server_is_used_and_said_to_be(controller, connect):
    controller.order("service", level=2, state=RUNNING)
    rig = await connect(actuators=ONE)
    assert (await rig.send(SP=70)).detail == "Good"
    assert rig.adapter.notices == (
        f"The server at {controller.endpoint} says that it is degraded (ServiceLevel 2).",
    )


async def test_a_profile_may_say_that_a_servers_level_means_nothing(controller, connect):
    controller.order("service", level=0, state=RUNNING)
    rig = await connect(actuators=ONE, no_service_level="The firmware leaves it at 0.")
    assert (await rig.send(SP=70)).detail == "Good"
    controller.order("service", level=0, state=TEST)
    assert (await rig.read("TI1")).problem == "SERVER_NOT_READY"


async def test_a_set_follows_the_highest_level_and_stays_put_between_equals(pair, tmp_path):
    first, second = pair
    first.order("service", level=227, state=RUNNING)
    second.set("TI1", 61)
    dead = f"opc.tcp://127.0.0.1:{free_port()}"
    path = write_profile(tmp_path, [dead, first.endpoint, second.endpoint], actuators=ONE)
    async with watching(path) as rig:
        assert {sample.value for sample in rig.of("TI1")} == {61}
        assert rig.adapter.notices[0] == f"Using {second.endpoint}, one of 3 redundant servers."
        assert (dead in rig.adapter.notices[1], len(rig.adapter.identities)) == (True, 3)
        first.order("service", level=255, state=RUNNING)
        await rig.proofs("TI1", 8)
        assert rig.link_history == [None]
        judged = await rig.adapter.read_now(["SP"])
        second.order("service", level=227, state=RUNNING)
        await eventually(lambda: rig.reading("TI1").trusted == 60)
        assert (
            await rig.adapter.send(Command({"SP": 70}, session=judged.session))
        ).delivery is Delivery.REFUSED
        assert (await rig.send(SP=71)).detail == "Good"
        for server in pair:
            server.order("service", level=1, state=RUNNING)
        await eventually(
            lambda: rig.link.problem == "SERVER_NOT_READY" and second.endpoint in rig.link.message
        )
    assert ([write.value for write in first.writes], second.writes) == ([71], [])
    assert first.order("sessions") == second.order("sessions") == []


async def test_a_write_that_a_failing_server_leaves_unanswered_is_not_sent_to_the_next(pair, tmp_path):
    first, second = pair
    released = threading.Event()
    first.handlers["SP"] = lambda _: (
        first.order("service", level=0, state=FAILED) or (released.wait(60) and "Good")
    )
    path = write_profile(tmp_path, [first.endpoint, second.endpoint], actuators=ONE, timeout="3s")
    async with watching(path) as rig:
        await rig.linked()
        assert (await rig.send(SP=70)).delivery is Delivery.UNKNOWN
        released.set()
        await eventually(lambda: rig.adapter.endpoint == second.endpoint and not rig.link.problem)
        assert await rig.adapter.read_back(["SP"]) == {"SP": 50}
    assert (len(first.writes), second.writes) == (1, [])


def test_doctor_checks_each_server_and_fails_only_if_none_is_in_service(pair, plantgate, tmp_path):
    path = write_profile(tmp_path, [server.endpoint for server in pair], actuators=ONE)
    pair[0].order("service", level=1, state=RUNNING)
    run = plantgate("doctor", path, "--json")
    results = {check["subject"]: check["result"] for check in run.objects}
    assert (results[f"service at {pair[0].endpoint}"], results[f"SP at {pair[1].endpoint}"]) == (
        "warning",
        "ok",
    )
    assert (run.code, plantgate("doctor", path, "--endpoint", pair[0].endpoint).code) == (0, 1)
    pair[1].order("service", level=255, state=TEST)
    assert plantgate("doctor", path).code == 1
