"""`profile import`, and an FMU as the true plant, as processes."""

import json
import re
import shutil
import subprocess

import pytest

from plant_adapters.interface import Command, Delivery
from plant_adapters.opcua.adapter import OpcUaAdapter
from profiles.loading import load_profile
from tests.buffer_tank import TUTORIAL
from tests.console.cli.test_simulate import sample_when
from tests.console.engineering.importing.test_fmu import linearised
from tests.simulators.fmu.heaters import TAGS, heater, settles_at, tag_list
from tests.stations import PLANTGATE, plantgate

CRASH = "*(volatile int *)0 = 1"
DRILL = """
title = "Hot feed"
profile = "unit.toml"
briefing = "Watch the heater."
lasts = "4min"
advisor = "silent"
faults = [{ kind = "change", target = "fmu.feed", value = 303.15, at = "20s" }]
objectives = [{ text = "Let it warm", at_end = "69.5 < TI1 < 70", essential = true }]
"""


def test_the_manuals_files_import_and_only_write_changes_the_profile(tmp_path):
    folder = shutil.copytree(TUTORIAL, tmp_path / "work")
    before = (profile := folder / "tank.toml").read_bytes()
    shown = plantgate("profile", "import", profile, folder / "tank_model.json", "--json")
    assert json.loads(shown.stdout.splitlines()[1])["effects"]["FV2"] == pytest.approx(-1.44)
    assert profile.read_bytes() == before
    for name in ("tank_model.json", "tank_alarms.csv"):
        assert plantgate("profile", "import", profile, folder / name, "--write").returncode == 0
    assert load_profile(profile).hazards["LI1_low"].draft


def test_an_fmu_that_crashes_is_one_message_and_changes_nothing(tmp_path):
    (profile := tmp_path / "unit.toml").write_text(TAGS)
    done = plantgate("profile", "import", profile, heater(tmp_path, misbehave=CRASH), "--write")
    assert (done.returncode, done.stdout, profile.read_text()) == (2, "", TAGS)
    assert "only in a child process" in done.stderr and "heater.fmu crashed" in done.stderr
    assert "Traceback" not in done.stderr


async def test_simulate_serves_the_fmu_and_ends_with_a_message_if_it_crashes(tmp_path):
    profile, fmu = tag_list(tmp_path).profile, heater(tmp_path, misbehave=CRASH)
    command = [
        *PLANTGATE,
        "simulate",
        tmp_path / "heater.toml",
        "--fmu",
        fmu,
        "--port",
        "0",
        "--speed",
        "200",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            adapter = OpcUaAdapter(
                profile, re.search(r"opc\.tcp://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            )
            await adapter.start()
            assert (await adapter.send(Command({"steam": 65}))).delivery == Delivery.ACCEPTED
            await sample_when(adapter, "TI1", lambda sample: sample.value > settles_at(65) - 0.5)
            await adapter.send(Command({"steam": 90}))
            await adapter.close()
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, "crashed" in errors, "Traceback" in errors) == (2, True, False)


def test_a_drill_runs_on_the_fmu(tmp_path):
    linearised(tmp_path)
    (drill := tmp_path / "hot.toml").write_text(DRILL)
    done = plantgate("drill", "run", drill, "--trainee", "idle", "--fmu", heater(tmp_path), "--json")
    assert (done.returncode, json.loads(done.stdout.splitlines()[-1])["score"]) == (0, 100), done.stderr


def test_a_campaigns_workers_use_the_fmu_too(tmp_path):
    linearised(tmp_path, gain=0.1)
    flags = ["--fmu", heater(tmp_path), "--cases", 20, "--jobs", 2, "--json"]
    summary = json.loads(
        plantgate("profile", "campaign", tmp_path / "unit.toml", *flags).stdout.splitlines()[-1]
    )
    assert summary["fmu"] == "heater.fmu" and summary["errors"]["harmful"]["t4"]["count"] > 0
