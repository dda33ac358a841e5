"""The commands, each as a whole process, at a usual size and at ten times it.

Those that run on are timed until they are ready. Each is run once, so a busy machine shows in the wall time.
Name bundled plants to time their first compile; by default, only the reactor's is.
"""

import asyncio
import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from console.journal.store import Journal
from profiles.loading import load_profile
from simulators.twin.model import Model
from tests.benchmarks.files import calm_tank
from tests.benchmarks.large_plant import large_plant, profile_text
from tests.benchmarks.long_journal import fill
from tests.benchmarks.timing import print_table, show_time
from tests.conftest import DATA
from tests.console.cli.terminal import terminals
from tests.console.station.rig import OPERATOR, Rig
from tests.stations import PASSWORD, PLANTGATE, TANK, plantgate, served

TAGS, ROWS, PROPOSALS, FACTS = 50, 1000, 10, 2000
VERDICTS = 200
TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial"


def children_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run(line):
    """Its wall time and CPU time. Exit 1 is an answer, such as that nothing is eligible."""
    began, used = time.perf_counter(), children_s()
    result = plantgate(*shlex.split(line), stdin=PASSWORD)
    if result.returncode not in (0, 1) or "Traceback" in result.stderr:
        raise SystemExit(f"{line} failed: {result.stderr}")
    return time.perf_counter() - began, children_s() - used


def write_inputs(folder, scale):
    text = profile_text(scale * TAGS)
    (folder / "plant.toml").write_text(text)
    (folder / "next.toml").write_text(
        text.replace("1.0.0", "1.1.0").replace("max_step = 30", "max_step = 20")
    )
    calm_tank(scale * ROWS).write_csv(folder / "calm.csv")
    move = json.loads((DATA / "proposals.jsonl").read_text().splitlines()[0])
    moves = (move | {"id": str(n), "set": {"FV103": 15 + n / 5}} for n in range(scale * PROPOSALS))
    (folder / "moves.jsonl").write_text("\n".join(map(json.dumps, moves)))
    asyncio.run(fill(folder / "data", scale * FACTS))


def sized(folder, scale):
    folder.mkdir()
    write_inputs(folder, scale)
    plant, changed, data = folder / "plant.toml", folder / "next.toml", f"--data {folder}/data"
    person = "--user engineer --password-stdin"
    lines = {
        "check": f"{plant} {folder}/moves.jsonl --readings {folder}/calm.csv",
        "profile lint": plant,
        "profile show": plant,
        "profile diff": f"{plant} {changed}",
        "journal verify": data,
        "journal backup": f"{folder}/copy {data}",
        "journal export": f"{data} --output {folder}/facts.csv",
        "user add": f"engineer --role engineer --password-stdin {data}",
        "token add": f"advisor {data}",
    }
    times = {name: run(f"{name} {rest}") for name, rest in lines.items()}
    with large_plant(scale * TAGS) as endpoint:
        times |= {"browse": run(f"browse {endpoint}"), "doctor": run(f"doctor {plant} --endpoint {endpoint}")}
        began = time.perf_counter()
        with served(plant, folder / "data", "--endpoint", endpoint) as station:
            times["serve, until it listens"] = time.perf_counter() - began, None
            times["report"] = run(f"report {station.url} {person}")
            times["activate"] = run(f"activate {changed} {station.url} {person} --reason Timed")
    return times


async def judge_on_the_reactor(data):
    """Each verdict rests on a snapshot of its own, which is the dearest case for a replay."""
    model = Model(load_profile("reactor"))
    move = {"decision": "act", "action": "adjust_feed", "objective": "production", "reason": "A trim."}
    move["evidence"] = list(model.profile.actions["adjust_feed"].evidence)
    async with (rig := await Rig(data, model).open()).station:
        await rig.run(15)
        for count in range(VERDICTS):
            await rig.run(1)
            await rig.do(
                "withdraw", await rig.propose(move | {"set": {"FIC103": 99 + count / 100}}, OPERATOR)
            )
    with Journal.open(data, read_only=True) as journal:
        return len(journal.facts(kinds=["judged"]))


@contextmanager
def simulating(plant, cache):
    environment = os.environ | {"PLANTGATE_CACHE": str(cache)}
    line = [*PLANTGATE, "simulate", plant, "--port", "0"]
    with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            yield process.stdout
        finally:
            process.terminate()


def first_compile(plant, cache):
    began, used = time.perf_counter(), children_s()
    with simulating(plant, cache) as output:
        if b"ompil" not in (progress := output.readline()):
            raise SystemExit(f"simulate showed no progress: {progress}")
        told_s = time.perf_counter() - began
        next(line for line in output if b"opc.tcp://" in line)
        ready_s = time.perf_counter() - began
    yield f"first compile of the {plant}", "20 s", ready_s, children_s() - used
    yield "the same, until it shows progress", "", told_s, None


def demo_s():
    with terminals() as open_terminal:
        began = time.perf_counter()
        open_terminal(shlex.join([*PLANTGATE, "demo"])).sees("SIMULATED", "adjust_feed")
        return time.perf_counter() - began


def unsized(folder, plants):
    example = f"{TANK} {DATA}/proposals.jsonl --readings {DATA}/feed_loss.csv"
    yield "--help", "0.3 s", *min(run("--help") for _ in range(3))
    yield "check, the worked example", "2 s", *run(f"check {example}")
    yield "check --explore", "", *run(f"check {example} --explore")
    for name in ("schema", "profile schema", "drill list"):
        yield name, "", *run(name)
    yield "drill results", "", *run(f"drill results --data {folder}")
    yield "profile new", "", *run(f"profile new {folder}/new.toml")
    Model(load_profile(folder / "new.toml"))
    yield "profile test", "", *run(f"profile test {folder}/new.toml")
    yield "profile fit", "", *run(f"profile fit {folder}/new.toml --readings {TUTORIAL}/oven.csv")
    yield "profile campaign, 10 cases", "", *run(f"profile campaign {TANK} --cases 10")
    yield "drill run", "", *run("drill run frozen-instrument --trainee reference --seed 1")
    count = asyncio.run(judge_on_the_reactor(folder / "reactor"))
    wall_s, cpu_s = run(f"journal replay --data {folder}/reactor")
    yield (
        f"journal replay, {count} reactor verdicts ({60 * count / wall_s:,.0f} a minute)",
        "5,000 a minute",
        wall_s,
        cpu_s,
    )
    yield "demo, to its first screen", "5 s", demo_s(), None
    for plant in plants:
        yield from first_compile(plant, folder / f"cache of {plant}")


def shown(*seconds):
    return ["" if each is None else show_time(each) for each in seconds]


def main(plants):
    Model(load_profile(TANK))  # so that no command has to compile it
    with tempfile.TemporaryDirectory() as name:
        usual, large = (sized(Path(name, str(scale)), scale) for scale in (1, 10))
        print_table(
            f"Commands on {TAGS} tags, {ROWS:,} rows, {PROPOSALS} proposals and {FACTS:,} facts",
            ("Command", "Wall", "CPU", "×10 wall", "×10 CPU", "Ratio"),
            [(n, *shown(*usual[n], *large[n]), f"{large[n][0] / usual[n][0]:.1f}") for n in usual],
        )
        rows = [(what, target, *shown(*times)) for what, target, *times in unsized(Path(name), plants)]
        print_table("Other commands", ("Command", "Target", "Wall", "CPU"), rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["reactor"])
