"""A start without a checkpoint folds a few facts, and must remember what folding them all would."""

from dataclasses import asdict

from console.journal.checkpoint import Checkpoint, fold
from console.journal.layout import to_fact
from console.journal.state import JournalState
from console.journal.store import Journal
from console.journal.survey import survey
from tests.console.station.rig import ADVISOR, OPERATOR, Rig, example, routine, tank_model


def remembered(state):
    return {
        "cases": {number: asdict(case) | {"repeats": None} for number, case in state.proposals.items()},
        "turned down": {grounds: case.number for grounds, case in state.turned_down.items()},
        "spending": {key: spent for key, spent in state.spending.items() if spent},
        "unfinished, failed": (set(state.unfinished), set(state.failed)),
        "unit": (state.head, state.latest_s, state.started, state.profile, state.flags, state.hazards),
        "moves": (state.positions, list(state.movements), state.distrusted_signers),
        "plant": (state.doubts, state.normal_changes, state.widenings, state.target_changes),
        "events": (state.events.began, state.events.ended, state.events.acknowledged_through),
    }


def check_every_memory(data):
    with Journal.open(data, read_only=True) as journal:
        for memory_s in (0.0, 20.0, 200.0, 3600.0):
            whole = JournalState()
            for fact in journal.scan():
                whole.apply(fact)
            whole.forget(whole.latest_s, memory_s)
            assert remembered(fold(journal, memory_s)) == remembered(whole)
            listed = JournalState()
            for row in journal.numbered(Checkpoint.of(whole, journal).numbers(journal)):
                listed.apply(to_fact(row))
            listed.forget(listed.latest_s, memory_s)
            assert remembered(listed) == remembered(whole)
        return survey(journal, 0.0)[0]


async def test_a_survey_remembers_what_every_fact_would_at_each_step_of_a_shift(tmp_path):
    rig = await Rig(tmp_path, tank_model()).open()

    async def later(seconds=30):
        check_every_memory(tmp_path)
        await rig.run(seconds, step_s=2)
        return check_every_memory(tmp_path)

    async with rig.station as station:
        await later()
        withdrawn = await rig.propose(routine(42), OPERATOR)
        await rig.do("withdraw", withdrawn)
        for _ in range(2):
            await rig.do("decline", await rig.propose(routine(41)), look_again="TI101 > 100")
            await later()
        await station.dry_run(ADVISOR, routine(39))
        await rig.do("execute", await rig.propose(routine(40.5)))
        await later()
        rig.plant.write("HV105", 1)
        await station.flag(OPERATOR, "LI106", "It drifts.")
        await later()
        await station.unflag(OPERATOR, "LI106", "It is mended.")
        rig.plant.write("HV105", 0)
        rig.fault("stuck", "FV103")
        await later()
        failed = await rig.propose(routine(43.5))
        await rig.do("execute", failed)
        await later(150)
        live = await rig.propose(example("too-big"))
        found = await later()
    assert {failed, live} <= set(found)
    assert withdrawn not in found
