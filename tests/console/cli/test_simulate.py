import asyncio
import re
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest

from plant_adapters.interface import Command, Delivery, Quality
from plant_adapters.opcua.adapter import OpcUaAdapter
from tests.conftest import DATA
from tests.stations import PLANTGATE, TANK, plantgate


@contextmanager
def simulating(*flags, stop=signal.SIGTERM):
    """Gives the endpoint, and checks that the signal ends the process cleanly."""
    command = [*PLANTGATE, "simulate", str(TANK), "--port", "0", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"opc\.tcp://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            process.send_signal(stop)
            errors = process.communicate(timeout=120)[1]
            assert (process.returncode, "Traceback" in errors) == (0, False)
        finally:
            process.kill()


async def sample_when(adapter, tag, condition):
    async with asyncio.timeout(120):
        while True:
            for sample in (await adapter.read_now([tag])).samples:
                if sample.tag == tag and condition(sample):
                    return sample
            await asyncio.sleep(0.05)


async def test_a_simulated_plant_suffers_the_faults_given_and_takes_writes(tank, tmp_path):
    faults = tmp_path / "faults.toml"
    faults.write_text('[[faults]]\nkind = "change"\ntarget = "feed"\nvalue = 25\n')
    with simulating("--speed", 300, "--faults", faults, "--fault", "stale:FI102@10s") as endpoint:
        adapter = OpcUaAdapter(tank, endpoint)
        await adapter.start()
        try:
            flow = await sample_when(adapter, "FI102", lambda sample: sample.quality == Quality.STALE)
            assert flow.value == pytest.approx(25, abs=2)
            assert (await adapter.send(Command({"FV103": 10}))).delivery == Delivery.ACCEPTED
            await sample_when(adapter, "ZI103", lambda sample: sample.value < 11)
        finally:
            await adapter.close()


async def test_a_recording_is_served_to_its_end_and_takes_no_writes(tank):
    path = DATA / "feed_loss.csv"
    header, *_, last = (line.split(",") for line in path.read_text().split())
    with simulating("--speed", 5000, "--readings", path, stop=signal.SIGINT) as endpoint:
        adapter = OpcUaAdapter(tank, endpoint)
        await adapter.start()
        try:
            ended = await sample_when(adapter, "TI101", lambda sample: sample.quality == Quality.STALE)
            assert ended.value == float(last[header.index("TI101")])
            assert (await adapter.send(Command({"FV103": 10}))).delivery == Delivery.REFUSED
        finally:
            await adapter.close()


def test_the_default_port_is_the_profiles_and_one_in_use_is_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port, profile = taken.getsockname()[1], tmp_path / "tank.toml"
        profile.write_text(TANK.read_text().replace(":4840", f":{port}"))
        result = plantgate("simulate", profile)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"port {port}: it is in use" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("speed", ["0", "nan"])
def test_a_speed_that_makes_no_sense_is_refused(speed):
    result = plantgate("simulate", TANK, "--speed", speed)
    assert (result.returncode, "--speed must be above 0" in result.stderr) == (2, True)
