"""The station with its threads, as it runs for real. The plant's clock is still ours to move."""

import asyncio
import threading

import pytest

from console.judging.evaluator import Evaluator
from console.records.refusals import Conflict
from console.station.station import Station
from profiles.errors import InputError
from tests.console.station.rig import ENGINEER, OPERATOR, RELIEF, SUPERVISOR, example, tank_model

DEADLINE_S = 60


@pytest.fixture
async def rig(make_rig):
    return await make_rig(hot=True, lockstep=False)


class Pause:
    """Holds one lane's next finished judgement back, so that the state can move on under it."""

    def __init__(self, monkeypatch, lane):
        self.reached, self.resume = threading.Event(), threading.Event()
        judge = Evaluator.verdicts

        def verdicts(evaluator, proposals):
            result = judge(evaluator, proposals)
            if lane in threading.current_thread().name:
                self.reached.set()
                self.resume.wait(DEADLINE_S)
            return result

        monkeypatch.setattr(Evaluator, "verdicts", verdicts)

    async def __aenter__(self):
        assert await asyncio.to_thread(self.reached.wait, DEADLINE_S)

    async def __aexit__(self, *_):
        self.resume.set()


async def until(rig, fact, state):
    async with asyncio.timeout(DEADLINE_S):
        while await rig.state(fact) != state:
            await rig.run(1)
            await asyncio.sleep(0.01)


async def test_two_operators_executing_at_once_make_one_write(rig):
    fact = await rig.propose(example("halve-steam"))
    calls = (rig.do("execute", fact, actor) for actor in (OPERATOR, RELIEF))
    results = await asyncio.gather(*calls, return_exceptions=True)
    assert sorted(type(result).__name__ for result in results) == ["Conflict", "int"]
    await until(rig, fact, "confirmed")
    assert rig.sent == [{"FV103": 20}]


async def test_the_same_record_sent_many_times_at_once_is_one_fact(rig):
    numbers = await asyncio.gather(*(rig.propose(example("halve-steam", id="one")) for _ in range(10)))
    assert len(set(numbers)) == 1


async def test_a_refusal_during_the_second_judgement_stops_the_write(rig, monkeypatch):
    fact = await rig.approved(example("quench"))
    pause = Pause(monkeypatch, "execute")
    execute = asyncio.create_task(rig.do("execute", fact))
    async with pause:
        await rig.do("refuse", fact, SUPERVISOR)
    with pytest.raises(Conflict, match="refused"):
        await execute
    assert rig.sent == []


@pytest.mark.parametrize("change", ["flag", "fault", "profile"])
async def test_a_change_during_the_second_judgement_has_it_judged_again(rig, monkeypatch, change):
    fact = await rig.propose(example("halve-steam"))
    pause = Pause(monkeypatch, "execute")
    execute = asyncio.create_task(rig.do("execute", fact))
    async with pause:
        if change == "flag":
            await rig.station.flag(OPERATOR, "TI101", "It reads high.")
        elif change == "fault":
            rig.fault("bad", "FI102")
            await rig.run(1)
        else:
            await rig.station.activate(
                ENGINEER, tank_model(("max_step = 30", "max_step = 9")).profile, "Why."
            )
    assert (await rig.station.fact(OPERATOR, await execute)).fact.kind == "execution_stopped"
    assert rig.sent == []


async def test_an_old_verdict_that_arrives_late_does_not_undo_a_newer_one(rig, monkeypatch):
    fact = await rig.propose(example("quench"))
    pause = Pause(monkeypatch, "routine")
    await rig.run(2)
    async with pause:
        await rig.do("approve", fact, SUPERVISOR)
        await rig.do("execute", fact)
    await until(rig, fact, "confirmed")
    assert (await rig.view(fact)).outcome == "eligible"


async def test_a_newer_verdict_that_agrees_does_not_stop_an_execute(rig, monkeypatch):
    fact = await rig.propose(example("halve-steam"))
    pause = Pause(monkeypatch, "execute")
    execute = asyncio.create_task(rig.do("execute", fact))
    async with pause, asyncio.timeout(DEADLINE_S):
        await rig.run(2)
        while (await rig.view(fact)).verdict_age_s > 0:
            await rig.station.step()
            await asyncio.sleep(0.01)
    assert (await rig.station.fact(OPERATOR, await execute)).fact.kind == "intent"


async def test_a_caller_that_goes_away_leaves_no_intent_unsent(rig, monkeypatch):
    fact = await rig.propose(example("halve-steam"))
    pause = Pause(monkeypatch, "execute")
    execute = asyncio.create_task(rig.do("execute", fact))
    async with pause:
        execute.cancel()
    await until(rig, fact, "confirmed")
    assert rig.sent == [{"FV103": 20}]


async def test_an_execute_does_not_wait_behind_arriving_proposals(rig, monkeypatch):
    fact = await rig.propose(example("halve-steam"))
    pause = Pause(monkeypatch, "arrivals")
    flood = asyncio.gather(*(rig.propose(example("too-big")) for _ in range(20)))
    async with pause:
        await rig.do("execute", fact)
        assert (rig.sent, flood.done()) == ([{"FV103": 20}], False)
    await flood


async def test_a_waiter_is_woken_by_the_next_fact(rig):
    head = rig.station.head
    waiter = asyncio.create_task(rig.station.wait_for_facts(head, DEADLINE_S))
    await rig.station.flag(OPERATOR, "LI106", "It sticks.")
    assert await waiter > head


async def test_a_second_station_on_the_same_data_is_refused(rig):
    with pytest.raises(InputError, match="Another station"):
        await Station.open(rig.model.profile, rig.data, rig.adapter, model=rig.model)
