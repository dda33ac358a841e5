import asyncio
import signal
import socket
from contextlib import ExitStack, aclosing

from console.client.client import Client
from simulators.plant.plant import SimulatedPlant
from simulators.plant.server import PlantServer
from simulators.twin.model import Model
from tests.stations import HALVE_STEAM, PASSWORD, TANK, plantgate, rig, served


def is_one_message(done, words, status=2):
    return (
        done.returncode == status
        and done.stdout == ""
        and words in done.stderr
        and "Traceback" not in done.stderr
    )


async def eventually(condition):
    async with asyncio.timeout(120):
        while not await condition():
            await asyncio.sleep(0.1)


async def test_a_station_outlasts_a_silent_plant_takes_new_accounts_and_stops_cleanly(tmp_path, tank):
    with socket.socket() as reserved, ExitStack() as stack:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        station = stack.enter_context(served(TANK, tmp_path, "--endpoint", f"opc.tcp://127.0.0.1:{port}"))
        add = ("user", "add", "operator", "--role", "operator", "--data", tmp_path, "--password-stdin")
        assert plantgate(*add, stdin=f"{PASSWORD}\n").returncode == 0
        (token,) = plantgate("token", "add", "advisor", "--data", tmp_path).stdout.splitlines()
        assert is_one_message(plantgate("serve", TANK, "--data", tmp_path, "--port", 0), str(tmp_path))

        async with Client(station.url, token) as advisor, Client(station.url) as operator:
            await operator.login("operator", PASSWORD)
            assert {tag.problem for tag in await operator.instruments()} == {"LINK_LOST"}
            verdict = await advisor.proposal(await advisor.propose(HALVE_STEAM))
            assert verdict.failed[0].code == "LINK_LOST"

            async def reading():
                return (
                    not any(tag.problem for tag in await operator.instruments())
                    and "Reading" in station.stderr
                )

            reserved.close()
            async with (
                PlantServer(SimulatedPlant(Model(tank)), port=port),
                aclosing(operator.events()) as events,
            ):
                await eventually(reading)
                await anext(events)
                station.process.send_signal(signal.SIGINT)
                assert await asyncio.to_thread(station.process.wait, 120) == 0
        assert station.stderr.count("LINK_LOST") == 1
        assert "Traceback" not in station.stderr
        assert {file.stat().st_mode & 0o077 for file in tmp_path.iterdir()} == {0}


async def test_after_a_restart_the_version_in_force_is_announced_and_not_the_files(tmp_path):
    async with rig(TANK, tmp_path, settle_s=0, throwaway=False) as before:
        await before.engineer.activate(TANK.read_text().replace('"1.0.0"', '"1.1.0"'), "Reviewed.")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with served(
            TANK, tmp_path, "--endpoint", f"opc.tcp://127.0.0.1:{silent.getsockname()[1]}"
        ) as station:
            assert station.announced.startswith("heated-tank 1.1.0 is served at")


def test_a_port_in_use_or_a_bad_profile_is_one_message_and_leaves_nothing_behind(tmp_path):
    data, broken = tmp_path / "data", tmp_path / "broken.toml"
    broken.write_text(TANK.read_text().replace("max_step", "max_stepp"))
    assert is_one_message(plantgate("serve", broken, "--data", data, "--port", 0), "max_step")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert is_one_message(
            plantgate("serve", TANK, "--data", data, "--port", taken.getsockname()[1]), "in use", status=1
        )
    assert not data.exists()
