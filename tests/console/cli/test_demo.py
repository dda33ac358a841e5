"""The demo through real processes, sockets and a terminal."""

import re
import shlex
import signal
import time

import psutil
import pytest

from tests.conftest import DATA
from tests.console.cli.terminal import DEADLINE_S, terminals
from tests.stations import PLANTGATE, plantgate


@pytest.fixture
def open_terminal():
    with terminals() as opener:
        yield opener


@pytest.fixture
def demo(open_terminal, tmp_path):
    def start(*arguments):
        command = shlex.join(["env", f"TMPDIR={tmp_path}", *PLANTGATE, "demo", *map(str, arguments)])
        return open_terminal(f"{command}; echo ended with $?; read _")

    return start


def line_of(screen, text):
    return next(line for line in screen.splitlines() if text in line)


def wait_until_gone(processes):
    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + DEADLINE_S
    while any(map(is_running, processes)):
        assert time.monotonic() < deadline, f"still running: {processes}"
        time.sleep(0.1)


def test_an_operator_and_a_supervisor_take_the_reactor_from_a_stale_reading_to_recovery(
    demo, open_terminal, tmp_path
):
    operator = demo()
    screen = operator.sees("SIMULATED", "overheating", "adjust_feed", "Only a supervisor", "Press r")
    assert re.search(r"blocked T1", line_of(screen, "open_bypass"))
    assert re.search(r"FI102.*stale.*\d s.*instrument technician", screen)
    assert "score" not in screen
    password, url = re.search(r"password (\w+)", screen)[1], re.search(r"http://\S+", screen)[0]
    supervisor = open_terminal(shlex.join([*PLANTGATE, "console", url, "--user", "supervisor"]))

    operator.press("r")
    screen = operator.sees("Press e", "with action", "no action", "limit", "+60 min")
    assert "needs approval" in line_of(screen, "open_bypass")

    operator.press("Down", "Down")
    screen = operator.sees("T4 consequence FAILED")
    assert re.search(r"goes above its 80 degC limit in [\d.]+ min, by up to [\d.]+", " ".join(screen.split()))

    operator.press("Up", "Up")
    operator.sees("Press e")
    operator.press("e")
    operator.sees("Reason")
    operator.enter("The cooling is lost.")
    operator.sees("escalated")

    supervisor.sees("Password")
    supervisor.enter(password)
    supervisor.sees("open_bypass", "to approve")
    supervisor.press("a")
    supervisor.sees("Password", "Reason")
    supervisor.enter(password)
    supervisor.enter("Agreed.")

    operator.sees("Signed by supervisor", "Press x")
    operator.press("x")
    operator.sees("yes, send")
    operator.press("y")
    assert "✓ effective" not in operator.sees("✓ sent", "✓ confirmed", "Press f")
    operator.press("f")
    screen = operator.sees("✓ effective", "No hazard is active")
    assert len(set(re.findall(r"✓ \w+ .*? fact (\d+)", screen))) == 3

    started = psutil.Process(operator.pid).children(recursive=True)
    operator.press("q")
    operator.sees("ended with 0")
    wait_until_gone(started)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["closed terminal", signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_however_the_demo_of_any_profile_ends(demo, tmp_path, ending):
    terminal = demo(DATA / "heated_tank.toml")
    terminal.sees("adjust_steam", "Press r to have FI102 restored")
    console, *rest = psutil.Process(terminal.pid).children(recursive=True)
    assert rest
    assert [folder.stat().st_mode & 0o777 for folder in tmp_path.iterdir()] == [0o700]
    if ending == "closed terminal":
        terminal.close()
    else:
        console.send_signal(ending)
    if ending == signal.SIGTERM:
        terminal.sees("ended with 0")
    wait_until_gone([console, *rest])
    assert not list(tmp_path.iterdir())


def test_a_bad_profile_is_one_message_in_the_terminal(demo):
    assert "Traceback" not in demo("reactr").sees("Did you mean 'reactor'?", "ended with 2")


def test_the_demo_says_that_it_needs_a_terminal():
    result = plantgate("demo")
    assert (result.returncode, "needs a terminal" in result.stderr) == (2, True)
