"""How much the data folder grows in a day, under a dry run every 10 s or a verdict that keeps changing.

Each case runs for 30 minutes of plant time, or for `MINUTES`, and is scaled to a day.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from console.engineering.replay.replayer import Replayer
from console.engineering.replay.stored import StoredVerdicts
from console.historian import segments
from console.journal import layout
from console.journal.store import Journal
from console.station.core import memory
from profiles.loading import load_profile
from simulators.twin.model import Model
from tests.benchmarks.timing import print_table
from tests.console.station.rig import OPERATOR, Rig, example, tank_model
from tests.simulators.twin.building import model_of

DRY_RUN_EVERY_S = 10
REPLAYED = 10  # of each case's verdicts, the last


def heated_pipe(cells=100, measured_every=10):
    """Every cell has noise of its own, so that the estimate's covariance has full rank."""
    states = {
        f"T{i}": {
            "value": 50,
            "sd": 2,
            "drift": 0.01,
            "rate": f"flow * ({f'T{i - 1}' if i else 'inlet'} - T{i}) + 0.002 * (heat - T{i})",
        }
        for i in range(cells)
    }
    instruments = {
        f"TI{i}": {"range": [0, 150], "max_age": "30s", "measures": f"T{i}", "noise": 0.2}
        for i in range(measured_every - 1, cells, measured_every)
    }
    disturbances = {
        "flow": {"value": 0.2, "sd": 0.02, "drift": 0.0005},
        "inlet": {"value": 50, "sd": 2, "drift": 0.02},
    }
    return model_of(
        states,
        horizon="5min",
        model={"time_unit": "s", "disturbances": disturbances},
        limits={"outlet": {"of": f"T{cells - 1}", "max": 90}},
        instruments=instruments,
        actuators={"HEAT": {"range": [0, 100], "drives": "heat", "initial": 50}},
        targets={"product": {"of": f"T{cells - 1}", "value": 55, "tolerance": 1, "responses": ["adjust"]}},
        actions={"adjust": {"actuators": ["HEAT"], "authority": "operator", "reversible": True}},
    )


def move(action, objective, values, evidence=()):
    reason = "The product is drifting from its target, and a small move now should bring it back in time."
    return {
        "decision": "act",
        "action": action,
        "objective": objective,
        "set": values,
        "evidence": evidence,
        "reason": reason,
    }


def sizes(data):
    """In bytes. The other files, such as the anchor, logs and checkpoints, do not grow with time."""
    found = dict.fromkeys(("journal", "readings", "rest"), 0)
    for path in filter(Path.is_file, data.rglob("*")):
        is_readings = segments.FOLDER in path.relative_to(data).parts and path.name != memory.FILE_NAME
        part = "journal" if path.name == layout.FILE_NAME else "readings" if is_readings else "rest"
        found[part] += path.stat().st_size
    return found


async def measured(name, model, minutes, every_10_s):
    with tempfile.TemporaryDirectory() as folder:
        rig = await Rig(data := Path(folder), model).open()
        await rig.run(20, step_s=2)
        await every_10_s(rig, 0)
        await rig.station.close()
        before, head = sizes(data), rig.station.head
        async with (await rig.open()).station as station:
            for tick in range(1, 1 + minutes * 60 // DRY_RUN_EVERY_S):
                await rig.run(DRY_RUN_EVERY_S, step_s=model.profile.connection.scan)
                await every_10_s(rig, tick)
            rest = sizes(data)["rest"]
        after = sizes(data)
        with Journal.open(data, read_only=True) as journal:
            last = list(StoredVerdicts(journal))[-REPLAYED:]
        same = sum(not one.differences for one in map(Replayer().replay, last))
    grown = (
        f"{(after[part] - before[part]) * 1440 / minutes / 1e6:.1f} MB" for part in ("journal", "readings")
    )
    return name, station.head - head, *grown, f"{rest / 1e6:.1f} MB", f"{same} of {len(last)}"


def dry_runs(record, upset=lambda rig, tick: None):
    async def ask(rig, tick):
        upset(rig, tick)
        await rig.station.dry_run(OPERATOR, record(tick))

    return ask


def swinging_feed(rig, tick):
    if tick % 30 == 1:
        feed = rig.model.profile.actuators["FIC200"].initial
        rig.plant.write("FIC200", feed * (1.08 if tick % 60 == 1 else 0.95))


async def flapping(rig, tick):
    """One proposal stays blocked while an instrument that it cites fails and returns."""
    if not any(view.state == "open" for view in (await rig.station.overview(OPERATOR)).proposals):
        await rig.propose(example("too-big", evidence=["TI101", "FI102", "LI106"]), OPERATOR)
    rig.fault("bad", "LI106", lasts="4s")


async def main(minutes=30, *wanted):
    column = Model(load_profile("column"))
    feed, evidence = (
        column.profile.actuators["FIC200"].initial,
        list(column.profile.actions["adjust_feed"].evidence),
    )

    def more_feed(tick):
        return move("adjust_feed", "production", {"FIC200": feed * (1 + tick % 7 / 300)}, evidence)

    def more_heat(tick):
        return move("adjust", "product", {"HEAT": 51 + tick % 7})

    cases = {
        "pipe, 100 states, 10 instruments": (heated_pipe, dry_runs(more_heat)),
        "pipe, 100 states, 100 instruments": (lambda: heated_pipe(measured_every=1), dry_runs(more_heat)),
        "column, calm": (lambda: column, dry_runs(more_feed)),
        "column, feed stepped every 5 min": (lambda: column, dry_runs(more_feed, swinging_feed)),
        "tank, a verdict that keeps changing": (tank_model, flapping),
    }
    rows = [
        await measured(name, model(), int(minutes), act)
        for name, (model, act) in cases.items()
        if all(word in name for word in wanted)
    ]
    headings = ("Case", "Facts", "Journal, a day", "Readings, a day", "Other files", "Replayed")
    print_table("Growth of the data folder", headings, rows)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
