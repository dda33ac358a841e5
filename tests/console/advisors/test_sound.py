import asyncio
import json
import os
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.advisors.advisor import tidy
from console.advisors.sound import SoundAdvisor
from profiles.schema.simulation import Fault
from tests.stations import PLANTGATE, overheating_reactor, overheating_tank, rig

MANUAL = Path(__file__).parents[3] / "docs" / "advisor.md"


async def work(rig, advisor):
    """The advisor's decisions up to its stop, with people who carry out whatever the gate admits."""
    made = []

    async def is_done():
        made.extend(await advisor.step())
        for view in (await rig.operator.overview()).proposals:
            if view.decision == "act" and view.state == "open" and view.outcome != "blocked":
                await rig.sign_and_execute(view.fact)
                await rig.run(4)
        return advisor.done

    await rig.run_until(is_done, every_s=8)
    return [await rig.operator.proposal(fact) for fact in made]


async def test_it_proposes_the_best_move_with_alternatives_then_waits_and_stops(tmp_path):
    async with overheating_tank(tmp_path) as hot:
        move, *waits, stop = await work(hot, SoundAdvisor(hot.advisor))
    assert move.record["action"] == "adjust_steam"
    assert 10 <= move.record["set"]["FV103"] <= 22
    assert [each.action for each in move.alternatives] == ["open_quench"]
    assert {view.decision for view in waits} == {"wait"}
    assert (stop.decision, stop.outcome) == ("stop_success", "eligible")


async def test_with_a_stuck_valve_the_second_choice_recovers_the_reactor(tmp_path):
    async with overheating_reactor(tmp_path) as hot:
        hot.plant.inject(Fault(kind="stuck", target="HV105"))
        await work(hot, SoundAdvisor(hot.advisor))
        sent = [
            await hot.operator.proposal(fact.proposal) for fact in await hot.operator.facts(kinds=["intent"])
        ]
        first, *rest = [(view.record["action"], view.state) for view in sent]
        assert first == ("open_bypass", "not_confirmed")
        assert ("open_quench", "confirmed") in rest
        assert "open_bypass" not in dict(rest)
        assert hot.plant.tripped == ()


async def test_it_observes_and_asks_once_while_it_cannot_tell_and_acts_when_it_can(tmp_path):
    async with overheating_tank(tmp_path) as hot:
        hot.plant.inject(Fault(kind="stale", target="FI102"))
        await hot.run(14)
        advisor = SoundAdvisor(hot.advisor)
        observed, asked = [await hot.operator.proposal(fact) for fact in await advisor.step()]
        assert "FI102" in observed.record["instruments"]
        assert "FI102 (stale)" in asked.record["question"]
        await hot.run(40)
        assert await advisor.step() == []
        hot.plant.clear("FI102")
        (fact,) = await hot.run_until(advisor.step, within_s=20)
        assert (await hot.operator.proposal(fact)).outcome == "eligible"
        assert (await hot.operator.proposal(asked.fact)).state == "withdrawn"


async def test_it_does_not_press_what_people_turned_down_and_says_when_it_is_blocked(tmp_path):
    async with overheating_tank(tmp_path) as hot:
        advisor, decisions = SoundAdvisor(hot.advisor), []
        for _ in range(6):
            for fact in await advisor.step():
                view = await hot.operator.proposal(fact)
                decisions.append(view.record.get("action", view.decision))
                if view.decision == "act":
                    await hot.operator.verb(fact, "decline", "Not now.")
            await hot.run(16)
    assert decisions == ["adjust_steam", "open_quench", "stop_blocked"]


async def test_it_serves_a_missed_target_only_with_a_move_that_helps(tank, tmp_path):
    async def advice(calm):
        advisor = SoundAdvisor(calm.advisor)
        await advisor.step()
        await calm.run(32)
        records = [(await calm.operator.proposal(fact)).record for fact in await advisor.step()]
        return [record.get("steps", [record])[-1]["set"] for record in records]

    async with rig(tank, tmp_path / "tank", start={"feed": 62, "T": 52}) as cool:
        (move,) = await advice(cool)
        assert move["FV103"] == pytest.approx(50, abs=4)
    # With the bypass open the loop's valve is shut already, so no setpoint can warm the reactor.
    async with rig("reactor", tmp_path / "reactor") as overcooled:
        overcooled.plant.write("HV105", 80)
        await overcooled.run(360, every_s=10)
        assert not (await overcooled.advisor.context()).targets["temperature"].inside
        assert await advice(overcooled) == [{"HV105": 0}]


async def test_the_command_advises_and_after_a_restart_does_not_repeat_its_move(tmp_path):
    async with overheating_tank(tmp_path) as hot:
        (tmp_path / "token").write_bytes(f"\ufeff{hot.advisor.token}\r\n".encode())
        flags = ("--token-file", tmp_path / "token", "--json")
        process = await asyncio.create_subprocess_exec(*PLANTGATE, "advise", hot.url, *flags, stdout=-1)
        try:
            assert json.loads(await process.stdout.readline())["outcome"] == "eligible"
        finally:
            process.terminate()
            assert await process.wait() == 0
        assert await SoundAdvisor(hot.advisor).step() == []


async def test_the_advisor_in_the_manual_works(tmp_path):
    code = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    async with overheating_tank(tmp_path) as hot:
        environment = os.environ | {"PLANTGATE_TOKEN": hot.advisor.token}
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-Pc", code, hot.url, env=environment, stdout=-1
        )
        try:
            (proposed,) = await hot.operator.facts(kinds=["proposed"], wait_s=120)
            await hot.sign_and_execute(proposed.fact)
            await hot.run(120, every_s=4)
            assert (await process.communicate())[0].decode().endswith("confirmed met\n")
        finally:
            if process.returncode is None:
                process.kill()


@given(st.lists(st.floats(-1e12, 1e12), min_size=3, max_size=3).map(sorted))
def test_a_tidied_value_stays_in_bounds_and_close(numbers):
    low, value, high = numbers
    assert low <= tidy(value, low, high) <= high
    assert abs(tidy(value, low, high) - value) <= (high - low) / 200


async def test_the_bundled_procedure_goes_on_after_its_first_step_has_cleared_the_hazard(tmp_path):
    async with overheating_reactor(tmp_path) as hot:
        grounds = {"hazard": "overheating", "cause": "cooling_loss", "evidence": ["TI101", "FI102", "FI103"]}
        record = {"decision": "run_procedure", "procedure": "emergency_cooling", "reason": "By the book."}
        fact = await hot.operator.propose(record | grounds)
        await hot.sign_and_execute(fact)

        async def is_at_step_2():
            is_clear = not (await hot.operator.overview()).hazards
            return is_clear and (await hot.operator.proposal(fact)).step == (2, 2)

        await hot.run_until(is_at_step_2, within_s=1200, every_s=8)
        await hot.sign_and_execute(fact)
        await hot.run(20, every_s=4)
        view, off_normal = await hot.operator.proposal(fact), (await hot.operator.overview()).off_normal
        assert (view.finished, view.effect) == (True, "met")
        assert {each.name: each.now for each in off_normal} == {"HV105": "80 %", "FIC103": "85 L/min"}


@pytest.mark.parametrize(
    "decision",
    [{"decision": "ask_human", "question": "Now what?"}, {"decision": "observe", "instruments": ["TI101"]}],
    ids=["asking", "observing"],
)
async def test_asking_or_observing_carries_the_deadline_only_when_time_is_short(tmp_path, decision):
    async def verdict(station):
        return (await station.advisor.dry_run(decision | {"reason": "Unsure."})).verdict

    async with rig("reactor", tmp_path / "calm") as calm:
        assert (await verdict(calm)).get("last_safe_moment_s") is None
    async with overheating_reactor(tmp_path / "hot") as hot:
        found, limits = await verdict(hot), (await hot.advisor.context()).limits
        view = await hot.operator.proposal(await hot.advisor.propose(decision | {"reason": "Unsure."}))
        assert 0 < found["last_safe_moment_s"] <= min(each.leaves_in_s for each in limits.values()) + 1
        assert (view.outcome, view.warnings) == ("eligible", tuple(found["warnings"]))
        assert view.warnings[0].startswith("With no action, product_decay passes its limit in")


async def test_it_withdraws_a_routine_move_when_its_target_changes(tank, tmp_path):
    async with rig(tank, tmp_path, start={"feed": 62, "T": 52}) as cool:
        advisor = SoundAdvisor(cool.advisor)
        (fact,) = await cool.run_until(advisor.step, within_s=60, every_s=8)
        body = {"value": 52, "lasts": "2h", "reason": "Another grade."}
        (await cool.call("operator", "POST", "/targets/product_temperature", json=body)).raise_for_status()
        await cool.run(12)
        await advisor.step()
        assert (await cool.operator.proposal(fact)).state == "withdrawn"


async def test_it_does_not_compete_with_a_supervisors_counter_proposal(tmp_path):
    async with overheating_reactor(tmp_path) as hot:
        advisor = SoundAdvisor(hot.advisor)
        (fact,) = await advisor.step()
        await hot.operator.verb(fact, "escalate", "It needs a signature.")
        reply = {"reason": "Open it fully.", "set": {"HV105": 100}}
        await hot.supervisor.verb(fact, "instruct", **reply)
        await hot.run(20, every_s=4)
        assert await advisor.step() == []
        counter_proposal = (await hot.operator.proposal(fact)).instruction.counter_proposal
        await hot.operator.verb(counter_proposal, "decline", "The main is shut.")
        assert await advisor.step() != []


async def test_it_does_not_wait_for_a_protective_stop_to_clear_by_itself(tmp_path):
    near, back = (
        Fault(kind="change", target="PersonDistance", value=metres, at=at)
        for metres, at in ((1.2, "11s"), (3, "20s"))
    )
    async with rig("robot", tmp_path, faults=[near, back]) as cell:
        advisor = SoundAdvisor(cell.advisor)

        async def is_reset():
            await advisor.step()
            for view in (await cell.operator.overview()).proposals:
                if view.decision in ("act", "plan") and view.live and view.outcome != "blocked":
                    await cell.sign_and_execute(view.fact)
            return cell.plant.now_s > 20 and not cell.plant.tripped

        await cell.run_until(is_reset, within_s=50, every_s=1)
        assert cell.plant.truth()["SpeedOverride"] <= 15
        assert await cell.operator.facts(kinds=["tripped"])
