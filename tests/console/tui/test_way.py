"""The key that finds a way forward, against a real station."""

from profiles.schema.simulation import Fault
from tests.console.tui.fixed import at_console
from tests.stations import overheating_tank


async def test_what_the_search_finds_is_proposed_only_when_the_person_says_so(tmp_path):
    async with overheating_tank(tmp_path) as tank, at_console(tank.operator) as person:
        await person.sees("overheating")
        await person.type("o")
        await person.sees("A way forward", "adjust_steam: FV103 to")
        assert await tank.operator.facts(kinds=["proposed"]) == []
        await person.type("\n")
        await person.sees("eligible")
        assert [fact.author for fact in await tank.operator.facts(kinds=["proposed"])] == ["operator"]


async def test_with_none_it_shows_the_obstacle_its_owner_and_the_fallback(tmp_path):
    async with overheating_tank(tmp_path) as tank:
        tank.plant.inject(Fault(kind="stale", target="FI102"))
        await tank.run(20)
        async with at_console(tank.operator) as person:
            await person.sees("overheating")
            await person.type("o")
            await person.sees("No move to propose", "For the instrument technician: FI102", "Fallback: Shut")
