"""Follows the manual's examples as a reader would, and checks its commands, links and lists.

The two tutorials, which end in a console, and the programs in advisor.md and architecture.md are run beside
the code that they show.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.console.cli.test_reference import ROOT, commands
from tests.plant_adapters.opcua.controller import free_port
from tests.stations import PASSWORD, PLANTGATE

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
# These need a terminal, a real controller and the profile made from it, or the system's administrator.
NOT_RUN = re.compile(r"plantgate (demo|console)|plc\.example|unit\.toml|sudo ")
SERVER = re.compile(r"plantgate (simulate|serve) ")
CLIENT = re.compile(r"plantgate (report|activate|advise|mcp) ")
SIGNS_IN = re.compile(r"plantgate (user add|report|activate) ")


def lines_of(script):
    return script.replace("\\\n", "").splitlines()


def wording(text):
    """A pattern for the output that a page shows. Numbers may differ, and `...` stands for any lines."""
    lines = (re.escape(" ".join(line.split())) for line in text.splitlines() if line != "...")
    return ".*".join(re.sub(r"\d+(\\\.\d+)?", r"[\\d.]+", line) for line in lines)


class Reader:
    """Works in one folder. Each port that the manual names is replaced by a free one."""

    def __init__(self, folder, servers):
        self.folder, self.servers, self.ports = folder, servers, {}

    def follow(self, page):
        output = ""
        for language, text in BLOCK.findall((DOCS / page).read_text()):
            if language == "sh":
                output = "".join(self.run(line) for line in lines_of(text) if not NOT_RUN.search(line))
            elif language == "python":
                output = self.finish(shlex.join([sys.executable, "-Pc", self.with_free_ports(text)]))
            elif language == "toml" and (named := re.match(r"# (\S+\.toml)\n", text)):
                (self.folder / named[1]).write_text(text)
            elif language == "text":
                found = re.search(wording(text), " ".join(output.split()))
                assert found, f"{page} shows:\n{text}\nThe output was:\n{output}"

    def with_free_ports(self, text):
        return re.sub(
            r"(?:(?<=127\.0\.0\.1:)|(?<=--port ))\d+",
            lambda port: self.ports.setdefault(port[0], str(free_port())),
            text,
        )

    def run(self, line):
        server = SERVER.match(line)
        assert not server or "--port" in line, f"Give it a port, so that the test can choose one: {line}"
        assert not (CLIENT.match(line) or "plantgate serve" in line) or "://127.0.0.1:" in line, line
        command = self.with_free_ports(line) + " --password-stdin" * bool(SIGNS_IN.match(line))
        command = re.sub(r"^plantgate ", f"exec {shlex.join(PLANTGATE)} ", command)
        if not server:
            return self.finish(command)
        process = self.servers.enter_context(self.start(command))
        self.servers.callback(os.killpg, process.pid, signal.SIGTERM)
        printed = ""
        while "://127.0.0.1:" not in printed:
            more = process.stdout.readline()
            assert more, f"{line}\n{printed}"
            printed += more
        return printed

    def start(self, command):
        # In a session of its own there is no terminal, so `getpass` reads standard input.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(
            command, shell=True, cwd=self.folder, text=True, start_new_session=True, **pipes
        )

    def finish(self, command):
        with self.start(command) as process:
            output = process.communicate(f"{PASSWORD}\n")[0]
        assert process.returncode == 0, f"{command}\n{output}"
        return output


def wait_for_readings(api):
    """The first few readings do not yet show the state behind the sensor's lag, so moves are blocked."""
    token = api.post("/v1/login", json={"name": "operator", "password": PASSWORD}).json()["token"]
    api.headers["Authorization"] = f"Bearer {token}"
    while len(set(api.get("/v1/instruments/TI1/history").json()["values"]) - {None}) < 8:
        time.sleep(0.2)


def test_the_manuals_examples_run_and_print_what_it_shows(tmp_path):
    folder = Path(shutil.copytree(DOCS / "tutorial", tmp_path / "work"))
    with ExitStack() as servers:
        reader = Reader(folder, servers)
        reader.follow("station.md")
        with httpx.Client(base_url=f"http://127.0.0.1:{reader.ports['8750']}", trust_env=False) as api:
            wait_for_readings(api)
            routes = api.get("/openapi.json").json()["paths"]
        reader.follow("api.md")
        reader.follow("changes.md")
        servers.close()
        for page in ("journal.md", "readings.md", "profile.md", "real-plant.md", "plants.md"):
            reader.follow(page)
    made = "readings.csv", "facts.csv", "shift.html", "journal-copy.sqlite", "pki/plantgate.der"
    assert [name for name in made if not (folder / name).stat().st_size] == []
    assert '"confirmed"' in (folder / "facts.jsonl").read_text()
    shown = re.sub(r"/[A-Z]+\b", "/{}", (DOCS / "api.md").read_text())
    paths = (re.sub(r"\{\w+\}", "{}", path.removeprefix("/v1")) for path in routes)
    assert [path for path in paths if not re.search(rf" {re.escape(path)}[`?\[]", shown)] == []


def test_every_command_exists_with_its_options():
    known = {path: {flag for p in command.params for flag in p.opts} for path, command in commands()}
    shown = 0
    for page in PAGES:
        text = page.read_text().replace("\\\n", "")
        for line in re.findall(r"(?:^|`|\$ |\| |bin/)(plantgate [a-z]+ [^`\n#|]*--[^`\n#|]*)", text, re.M):
            words = tuple(line.split())
            flags = known.get(words[:3], known.get(words[:2]))
            assert flags is not None, f"{page.name}: {line}"
            assert set(re.findall(r"--[a-z-]+", line)) <= flags | {"--help"}, f"{page.name}: {line}"
            shown += 1
    assert shown > 20


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_its_file_and_heading_and_every_toml_example_parses(page):
    text = page.read_text()
    for target, _, heading in (t.partition("#") for t in re.findall(r"\]\((?!https?:)([^)]+)", text)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", path.read_text()))
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert heading in anchors, f"{target}#{heading}"
    for language, example in BLOCK.findall(text):
        if language == "toml":
            assert tomllib.loads(example)
