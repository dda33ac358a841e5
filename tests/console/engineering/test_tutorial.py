"""Follows the manual's tutorial, command by command, as a new user would."""

import re
import shlex
import shutil

import pytest

from profiles.loading import load_profile
from tests.conftest import DATA, recording
from tests.console.cli.terminal import terminals
from tests.stations import PLANTGATE, plantgate

DOCS = DATA.parents[1] / "docs"
SIMULATED, _, REAL = (DOCS / "engineer.md").read_text().partition("### On a real rig")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DOCS / "tutorial", tmp_path / "tutorial"))
    return tmp_path / "tutorial"


def follow(text):
    """Each command's output by its name. The last, which opens the console, runs in a terminal."""
    *commands, demo = (shlex.split(c) for c in re.findall(r"(?m)^plantgate (.*)", text.replace("\\\n", "")))
    outputs = {}
    for command in commands:
        done = plantgate(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        outputs[command[command[0] == "profile"]] = done.stdout
    assert "no findings" in outputs["lint"]
    assert "5 passed, 0 failed" in outputs["test"]
    assert re.search(r"trim: eligible.*hurry: blocked at T4", outputs["check"], re.DOTALL)
    with terminals() as open_terminal:
        terminal = open_terminal(f"{shlex.join([*PLANTGATE, *demo])}; echo ended with $?; read _")
        terminal.sees("SIMULATED", demo[-1].removesuffix(".toml"), "Predicted chamber_temperature")
        terminal.press("q")
        terminal.sees("ended with 0")
    return outputs


def test_the_simulated_recording_becomes_a_profile_running_in_the_console(folder):
    assert "misses" not in follow(SIMULATED)["fit"]
    fitted = {name: p.value for name, p in load_profile(folder / "oven.toml").model.parameters.items()}
    assert fitted == pytest.approx({"gain": 0.66, "time_constant": 240, "sensor_lag": 14}, rel=0.05)


def test_a_poor_fit_fails_and_leaves_the_profile_alone(folder):
    plantgate(*shlex.split(re.findall(r"(?m)^plantgate (.*)", SIMULATED)[0]))
    path = folder / "oven.toml"
    weak = path.read_text().replace("gain = { value = 0.6,", "gain = { value = 0.1,")
    path.write_text(text := re.sub(r"drift = [\d.]+", "drift = 0", weak))
    done = plantgate(
        "profile", "fit", "oven.toml", "--readings", "oven.csv", "--parameter", "sensor_lag", "--write"
    )
    assert done.returncode == 1 and "poor fit" in done.stderr and path.read_text() == text


def test_the_real_rigs_recording_does_too(folder):
    for name in ("two_heater_a.txt", "two_heater_b.txt"):
        (folder / name).symlink_to(recording(f"tclab/{name}"))
    assert "misses TI1" in follow(REAL)["fit"]
