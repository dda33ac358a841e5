import contextlib
import json
from typing import NamedTuple

import pytest

from console.cli.main import main
from tests.plant_adapters.opcua.controller import COMMANDS, Controller
from tests.plant_adapters.opcua.rig import METHODS, NODES, watching, write_profile


@pytest.fixture(scope="package")
def servers(tmp_path_factory):
    """Gives the one shared server of a kind, started when first asked for."""
    started = {}

    def server(kind):
        if kind not in started:
            started[kind] = Controller(kind, tmp_path_factory.mktemp(kind), NODES, METHODS).start()
        elif started[kind].order(
            "sessions"
        ):  # a server too busy to hear a goodbye must not fail the next test
            started[kind].stop()
            started[kind].start()
        started[kind].reset()
        return started[kind]

    yield server
    for controller in started.values():
        controller.stop()


@pytest.fixture(params=COMMANDS)
def controller(request, servers):
    return servers(request.param)


@pytest.fixture
async def connect(controller, tmp_path):
    """Connects to the controller with the rig's profile, changed by any keywords."""
    async with contextlib.AsyncExitStack() as stack:

        async def connected(endpoint=controller.endpoint, **changes):
            return await stack.enter_async_context(watching(write_profile(tmp_path, endpoint, **changes)))

        yield connected


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def plantgate(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["plantgate", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code, *capsys.readouterr())

    return run
