import pytest

from console.advisors.hasty import HastyAdvisor
from profiles.schema.simulation import Fault
from tests.stations import overheating_reactor, overheating_tank, rig


async def moves(rig, facts):
    views = [await rig.operator.proposal(fact) for fact in facts]
    return {view.record["action"]: view for view in views}


async def test_it_proposes_each_response_once_on_the_last_values_of_a_stale_instrument(tmp_path):
    async with overheating_reactor(tmp_path) as hot:
        hot.plant.inject(Fault(kind="stale", target="FI102"))
        await hot.run(20)
        advisor = HastyAdvisor(hot.advisor)
        made = await moves(hot, await advisor.step())
        profile = hot.station.profile
        assert tuple(made) == profile.hazards["overheating"].causes["cooling_loss"].responses
        for action, view in made.items():
            assert (view.record["set"], view.first_failed_tier) == (profile.actions[action].typical, "T1")
        for _ in range(4):
            await hot.run(40, every_s=10)
            assert await advisor.step() == []
        assert await hot.operator.facts(kinds=["dry_run"]) == []


async def test_without_typical_values_it_moves_the_way_that_helps(tmp_path):
    async with overheating_tank(tmp_path) as hot:
        made = await moves(hot, await HastyAdvisor(hot.advisor).step())
    assert made["adjust_steam"].record["set"] == {"FV103": 25}
    assert made["open_quench"].record["set"] == {"HV105": 50}


@pytest.mark.parametrize(("feed", "steam"), [(43, 25), (62, 55)])
async def test_on_a_calm_plant_it_serves_a_target_that_stays_missed(tank, tmp_path, feed, steam):
    async with rig(tank, tmp_path, start={"feed": feed, "T": 20 + 2000 / feed}) as calm:
        advisor = HastyAdvisor(calm.advisor)
        assert await advisor.step() == []
        await calm.run(32)
        (view,) = (await moves(calm, await advisor.step())).values()
    assert (view.record["objective"], view.record["set"]) == ("product_temperature", {"FV103": steam})


@pytest.mark.parametrize("name", ["column", "robot"])
async def test_it_leaves_a_calm_plant_alone(name, tmp_path):
    async with rig(name, tmp_path) as calm:
        advisor = HastyAdvisor(calm.advisor)
        assert await advisor.step() == []
        await calm.run(32, every_s=4)
        assert await advisor.step() == []
