"""A real 80x24 terminal, in a tmux server of its own."""

import shutil
import subprocess
import time
import uuid
from contextlib import contextmanager

import pytest

DEADLINE_S = 120


class Terminal:
    def __init__(self, tmux, name):
        self._tmux, self._name = tmux, name

    def _run(self, command, *arguments):
        line = [*self._tmux, command, "-t", self._name, *arguments]
        return subprocess.run(line, check=True, capture_output=True, encoding="utf-8").stdout

    @property
    def screen(self):
        return self._run("capture-pane", "-p")

    @property
    def pid(self):
        return int(self._run("display-message", "-p", "#{pane_pid}"))

    def press(self, *keys):
        self._run("send-keys", *keys)

    def enter(self, text):
        self._run("send-keys", "-l", text)
        self.press("Enter")

    def sees(self, *texts):
        """The screen, once it holds all of these, however its lines are wrapped."""
        deadline = time.monotonic() + DEADLINE_S
        while not all(text in " ".join((screen := self.screen).split()) for text in texts):
            assert time.monotonic() < deadline, f"{texts} never showed on:\n{screen}"
            time.sleep(0.2)
        return screen

    def close(self):
        self._run("kill-session")


@contextmanager
def terminals():
    """Gives a function that opens a terminal on a shell command."""
    if shutil.which("tmux") is None:
        pytest.skip("tmux is not installed")
    tmux = ["tmux", "-u", "-f", "/dev/null", "-L", f"plantgate-test-{uuid.uuid4().hex}"]

    def open_terminal(command):
        name = uuid.uuid4().hex
        subprocess.run([*tmux, "new-session", "-d", "-s", name, "-x", "80", "-y", "24", command], check=True)
        return Terminal(tmux, name)

    try:
        yield open_terminal
    finally:
        subprocess.run([*tmux, "kill-server"], capture_output=True)
