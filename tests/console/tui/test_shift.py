"""Events, notes, targets, replies and the handover, by keyboard against a real station."""

import pytest

from profiles.schema.simulation import Fault
from tests.console.station.test_events import TRIP
from tests.console.tui.fixed import at_console
from tests.stations import PASSWORD, QUENCH, overheating_tank, rig
from tests.tank import edited_tank


@pytest.fixture
async def tank(tmp_path):
    async with rig(edited_tank(more=TRIP), tmp_path) as built:
        yield built


async def test_a_burst_is_one_line_and_one_acknowledgement_serves_every_console(tank):
    tank.plant.inject(Fault(kind="bad", target="LI106", lasts="9s"))
    await tank.run(4)
    tank.plant.inject(Fault(kind="change", target="XS110", value=1))
    await tank.run(24)
    async with at_console(tank.operator) as person:
        await person.sees("TRIPPED", "acknowledge bell")
        assert person.line("TRIPPED", "XS110", "first: LI106 failed", "2 new")
        await person.type("8")
        await person.sees("first out")
        assert person.line("●", "first out", "LI106 failed", "ended")
        assert person.line("●", "XS110 (Tank trip) tripped", "ACTIVE")
        await tank.supervisor.acknowledge(tank.station.head)
        await person.stops_seeing("acknowledge bell")
        await person.sees("Acknowledged by supervisor", "first: LI106 failed")

        tank.plant.inject(Fault(kind="bad", target="ZI103", lasts="9s"))
        await tank.run(24)
        await person.sees("1 new", "acknowledge bell")
        await person.type("k")
        await person.stops_seeing("1 new")
        assert person.line("TRIPPED")
    assert [f.author for f in await tank.operator.facts(kinds=["acknowledged"])] == ["supervisor", "operator"]


async def test_a_target_is_set_after_a_mistake_and_ended_with_the_profiles_value(tank):
    async with at_console(tank.operator) as person:
        await person.sees("No hazard")
        await person.type("T")
        await person.sees("from 0 to 90")
        await person.type("95\n2h\nGrade B\n")
        await person.sees("Aim product_temperature at 95 for 2 h")
        await person.sees("not inside the limit tank_temperature")
        await person.press("up", "up", "end", "ctrl+u")
        await person.type("62,5\n\n\n")
        await person.sees("Temporary target: product_temperature 62.5 for another 2 h")
        await person.type("T")
        await person.sees("Set by operator", "Grade B")
        await person.type("60\n\nIt is done\n")
        await person.stops_seeing("for another")
    assert [fact.author for fact in await tank.operator.facts(kinds=["target_ended"])] == ["operator"]


async def test_the_next_person_reads_a_long_note_to_its_end_and_accepts(tank):
    tank.host.client("night", "operator", PASSWORD)
    await tank.operator.note("The pump is noisy. " * 30 + "[b]Ring Kim[/b]")
    async with at_console(tank.operator) as person:
        await person.sees("No hazard")
        await person.type("NValve 7 weeps\n")
        await person.sees("Noted.")
        await person.type(f"Lnight\n{PASSWORD}\n")
        await person.sees("not yet accepted", "operator: Valve 7 weeps", "A accept")
        await person.press("down", "enter")
        await person.sees("Kim[/b]")
        await person.press("escape")
        await person.type("A")
        await person.sees("night has read the handover")
        await person.type("\n")
        await person.sees("accepted by night")
        assert "A accept" not in person.screen


async def test_a_supervisor_instructs_and_then_counters_at_the_operators_terminal(tmp_path):
    async with overheating_tank(tmp_path) as tank, at_console(tank.operator) as person:
        fact = await tank.advisor.propose(QUENCH)
        await person.sees("e escalate")
        await person.type("eIt is hot\n")
        await person.sees("i instruct")
        await person.type(f"isupervisor\n{PASSWORD}\n\nCheck the rework tank\n")
        await person.sees("supervisor instructs: Check the rework tank", f"Waiting for you: act on #{fact}")
        await person.sees("Replied to")
        await person.type("eIt has room\n")
        await person.sees("i instruct")
        await person.type(f"isupervisor\n{PASSWORD}\n30\nLess will do\n")
        await person.until(lambda: person.line("▶", "HV105 0 → 30 %", "escalated"))
        assert (await tank.operator.proposal(fact)).state == "refused"
