"""Kills a real station process at a chosen point between proposal and effect, and starts it again.

The child runs the plant too. It logs what the plant receives and what each call returns, so that
the parent can rebuild the plant and hold the journal to what really happened.
"""

import asyncio
import itertools
import json
import multiprocessing
import os
import random
import signal

from console.journal.store import Journal
from console.records.refusals import Conflict
from tests.console.station.invariants import check_journal
from tests.console.station.rig import OPERATOR, SUPERVISOR, RecordingAdapter, Rig, example, tank_model

# A move of two writes that needs a signature, and whose effect comes within seconds.
EDITS = (
    ('actuators = ["HV105"]', 'actuators = ["HV105", "FV103"]'),
    ('"TI101 < 70", within = "15min"', '"ZI103 < 39", within = "1min"'),
)
HOT = {"T": 74, "feed": 25}
POINTS = 37  # before, inside and after each of eleven appends, and before and after each of two writes


def _move(seed):
    values = random.Random(seed)
    return example(
        "quench", id="move", set={"HV105": values.randint(45, 70), "FV103": values.randint(15, 25)}
    )


async def _live(folder, seed, fatal_point):
    points = itertools.count()

    def note(**entry):
        with (folder / "log").open("a") as log:
            log.write(json.dumps(entry) + "\n")

    def may_die():
        if next(points) == fatal_point:
            note(died_s=rig.plant.now_s)
            os.kill(os.getpid(), signal.SIGKILL)

    rig = await Rig(folder / "data", tank_model(*EDITS), seed=seed, start=HOT, synthetic=False).open()
    await rig.run(15)
    _plant_mines(may_die, lambda command: note(received=command, at_s=rig.plant.now_s))
    fact = await rig.propose(_move(seed))
    note(returned=fact, kind="proposed")
    for verb, actor, kind in (
        ("escalate", OPERATOR, "escalated"),
        ("approve", SUPERVISOR, "approved"),
        ("execute", OPERATOR, "intent"),
    ):
        note(returned=await rig.do(verb, fact, actor), kind=kind)
    await rig.run(20)
    await rig.station.flag(OPERATOR, "TI104", "The last fact.")
    await rig.station.unflag(OPERATOR, "TI104", "The very last.")


def _plant_mines(may_die, note_received):
    append, transaction, send = Journal.append, Journal.transaction, RecordingAdapter.send

    class Mined:
        def __init__(self, journal):
            self._inner = transaction(journal)

        def __enter__(self):
            self._inner.__enter__()

        def __exit__(self, *error):
            may_die()
            return self._inner.__exit__(*error)

    def mined_append(*arguments):
        may_die()
        append(*arguments)
        may_die()

    async def mined_send(adapter, command):
        may_die()
        answer = await send(adapter, command)
        note_received(dict(command.values))
        may_die()
        return answer

    Journal.append, Journal.transaction, RecordingAdapter.send = mined_append, lambda j: Mined(j), mined_send


async def crash_and_recover(folder, seed, point):
    """Raises AssertionError if a promise was broken. Gives the state that the proposal restarted in."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])  # so that each run need not import everything again
    child = context.Process(target=_child, args=(folder, seed, point), daemon=True)
    child.start()
    await asyncio.to_thread(child.join, 240)
    assert child.exitcode == -signal.SIGKILL, f"the child was not killed, but ended with {child.exitcode}"
    log = [json.loads(line) for line in (folder / "log").read_text().splitlines()]
    rig = Rig(folder / "data", tank_model(*EDITS), seed=seed, start=HOT)
    for entry in (entry for entry in log if "received" in entry):
        rig.plant.advance(entry["at_s"] - rig.plant.now_s)
        rig.plant.command(entry["received"])
        rig.sent.append(entry["received"])
    rig.plant.advance(log[-1]["died_s"] + 1 - rig.plant.now_s)
    before = check_journal(rig.data, rig.sent)
    for entry in (entry for entry in log if "returned" in entry):
        assert before[entry["returned"] - 1].body.kind == entry["kind"], "a returned fact was lost"
    return await _recover(rig, seed, had_intent=any(fact.body.kind == "intent" for fact in before))


async def _recover(rig, seed, had_intent):
    received = list(rig.sent)
    async with (await rig.open()).station:
        fact = await rig.propose(_move(seed))
        state = await rig.state(fact)
        await rig.run(25)
        if had_intent:
            try:
                await rig.do("execute", fact)
            except Conflict:
                pass
            else:
                raise AssertionError("An intent could be made twice.")
        view = await rig.view(fact)
    assert rig.sent == received, "a restart sent a write"
    assert view.state != "sent"
    assert (view.state == "confirmed") == (len(received) == 2)
    assert sum(each.body.kind == "proposed" for each in check_journal(rig.data, rig.sent)) == 1
    return state


def _child(folder, seed, fatal_point):
    asyncio.run(_live(folder, seed, fatal_point))
