"""Servers that take only short messages, or list their nodes a few at a time."""

import pytest
from asyncua import Server, ua

from plant_adapters.opcua.access import load_access
from plant_adapters.opcua.browsing import browse
from plant_adapters.opcua.session import Session
from profiles.schema.connection import Connection
from tests.plant_adapters.opcua.controller import COMMANDS, Controller, free_port
from tests.plant_adapters.opcua.rig import number, watching, write_profile

NAMES = [f"Plant.Area_1.Line_2.Data_blocks_global.Measurements.Temperature_{i}" for i in range(253)]


@pytest.fixture(scope="module", params=COMMANDS)
def small(request, tmp_path_factory):
    nodes = {name: {"type": "Double", "value": i / 4} for i, name in enumerate(NAMES)}
    nodes["Trace"] = {"type": "Double", "value": [1.5] * 2000, "native": True}
    limits = {"nodes_a_request": 1000, "message_bytes": 8192}
    started = Controller(request.param, tmp_path_factory.mktemp("small"), nodes, **limits)
    yield started.start()
    started.stop()


async def test_requests_are_cut_to_the_size_that_the_server_states(small, tmp_path):
    instruments = {f"T{i}": number(name) for i, name in enumerate(NAMES)}
    async with watching(write_profile(tmp_path, small.endpoint, instruments, {})) as rig:
        await rig.read(*instruments)
        assert [rig.reading(tag).trusted for tag in instruments] == [i / 4 for i in range(253)]
        assert (small.order("monitored"), rig.link_history) == (253, [None])


async def test_an_array_longer_than_a_message_is_read_or_spoils_only_its_own_tags(small, tmp_path):
    instruments = {"FIRST": number(NAMES[4]), "TRACE": number("Trace", index=1999), "LAST": number(NAMES[8])}
    async with watching(write_profile(tmp_path, small.endpoint, instruments, {})) as rig:
        await rig.proofs("LAST", 3)
        # The stated size is for requests. asyncua sends longer answers, and node-opcua does not.
        trace = 1.5 if small.kind == "asyncua" else None
        assert [rig.reading(tag).trusted for tag in instruments] == [1, trace, 2]
        assert rig.link_history == [None]


def test_browse_follows_every_continuation_point(small, plantgate):
    run = plantgate("browse", small.endpoint, "--json")
    assert (run.code, {tag["name"] for tag in run.objects if tag["index"] is None}) == (
        0,
        {"Beat", "Trace", *NAMES},
    )


async def test_a_folder_that_cannot_be_listed_is_named_and_not_taken_for_empty(tmp_path):
    url, server = f"opc.tcp://127.0.0.1:{free_port()}", Server()
    await server.init()
    server.set_endpoint(url)
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    index = await server.register_namespace("urn:example:unit")
    for name in ("Open", "Locked"):
        folder = await server.nodes.objects.add_folder(ua.NodeId(name, index), name)
        await folder.add_variable(index, "TI", 1.0)
    listed = server.iserver.view_service.browse

    def denying(parameters):
        denied = ua.BrowseResult(ua.StatusCode("BadUserAccessDenied"))
        results = zip(parameters.NodesToBrowse, listed(parameters), strict=True)
        return [denied if asked.NodeId.Identifier == "Locked" else result for asked, result in results]

    server.iserver.view_service.browse = denying
    async with (
        server,
        Session.open(load_access(Connection(security="none", timeout="20s"), tmp_path, url)) as session,
    ):
        tags, (gap,) = await browse(session)
    assert [tag.path for tag in tags] == [("Open", "TI")]
    assert gap.endswith("under Locked (nsu=urn:example:unit;s=Locked): BadUserAccessDenied.")
