"""The station scores its own forecasts, and widens bands that prove too narrow."""

from profiles.documents import Document
from profiles.loading import parse_profile
from profiles.schema.simulation import Fault
from tests.stations import rig

TEXT = """
format = 1
name = "Heater"
version = "1"
connection = { security = "none", scan = "5s" }
consequence = { horizon = "60s", risk = 0.05 }
instruments.TI1 = { range = [0, 100], measures = "T", noise = 0.02, max_age = "20s" }
actuators.FV1 = { range = [0, 100], drives = "u", initial = 50 }
model.states.T = { value = 50, sd = 2, drift = 0.1, rate = "(u + load - T) / 10" }
model.disturbances.load = { value = 0, sd = 1 }
envelope.hot = { of = "T", max = 55 }
targets.warm = { of = "T", value = 50, tolerance = 1, responses = ["heat"] }
actions.heat = { actuators = ["FV1"], authority = "operator", reversible = true }
"""


def heat(to):
    return {"decision": "act", "action": "heat", "objective": "warm", "set": {"FV1": to}, "reason": "Warmer."}


def profile():
    return parse_profile(Document("heater", TEXT))


async def outcome(built, to):
    return (await built.operator.proposal(await built.operator.propose(heat(to)))).outcome


async def test_a_model_that_holds_shows_its_record_and_is_not_widened(tmp_path):
    async with rig(profile(), tmp_path) as built:
        await built.run(600, 5)
        view = await built.operator.proposal(await built.operator.propose(heat(52)))
        _, _, count, *_, held = view.track_record.split()
        assert view.outcome == "eligible"
        assert int(count) >= 15
        assert int(held) >= 0.8 * int(count)
        assert not await built.operator.facts(kinds=["bands_widened"])


async def test_bands_that_miss_are_widened_until_an_engineer_changes_the_model(tmp_path):
    async with rig(profile(), tmp_path) as built:
        await built.run(60, 5)
        assert await outcome(built, 53.5) == "eligible"
        for turn in range(30):
            built.plant.inject(Fault(kind="change", target="load", value=1.2 * (-1) ** turn))
            await built.run(35, 5)
            if await built.operator.facts(kinds=["bands_widened"]):
                break
    async with rig(profile(), tmp_path) as built:
        await built.run(60, 5)
        view = await built.operator.proposal(await built.operator.propose(heat(50.5)))
        assert view.outcome == "eligible"
        assert "bands widened" in view.track_record
        assert await outcome(built, 53.5) == "blocked"
        await built.engineer.activate(TEXT.replace('"1"', '"1.1"'), "Nothing but the version is new.")
        assert await outcome(built, 53.4) == "blocked"
        await built.engineer.activate(
            TEXT.replace("value = 0, sd = 1 ", "value = 0, sd = 0.9 "), "The load has been steadied."
        )
        await built.run(60, 5)
        assert await outcome(built, 53.5) == "eligible"
