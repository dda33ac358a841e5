import pytest

from profiles.errors import InputError
from profiles.loading import load_profile
from profiles.rules import holds
from profiles.schema.simulation import Fault
from profiles.stories import load_story, parse_fault
from simulators.plant.stories import improvise, plant_for, run_to_opening
from simulators.twin.model import Model
from tests.conftest import DATA


def test_a_made_up_story_opens_on_an_active_hazard_that_goes_on_to_break_a_limit(tank):
    model = Model(tank)
    story = improvise(model, seed=0)
    plant = plant_for(model, story, seed=0)
    run_to_opening(plant, story)
    assert holds(tank.hazards["overheating"].when, plant.truth())
    assert plant.truth()["T"] < 80
    assert story.loses == "FI102"
    plant.advance(3600)
    assert plant.truth()["T"] > 90


def test_a_plant_with_no_disturbance_is_upset_by_a_move_made_outside():
    story = improvise(Model(load_profile(DATA / "quadruple_tank_minimum_phase.toml")), seed=0)
    assert [(fault.target, fault.value) for fault in story.faults] == [("P1", 4.75)]


def test_a_profile_without_hazards_gets_a_calm_story(mixer):
    assert improvise(mixer, seed=0).faults == ()


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("link_lost@90s", {"kind": "link_lost", "at": "90s"}),
        ("stale:FI102", {"kind": "stale", "target": "FI102"}),
        ("change: feed = -2.5 @ 2 min", {"kind": "change", "target": "feed", "value": -2.5, "at": "2min"}),
    ],
)
def test_a_fault_can_be_typed_on_one_line(tank, text, fault):
    assert parse_fault(text, tank) == Fault(**fault)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "Write it as"),
        ("stall:FI102", "Did you mean 'stale'"),
        ("stale", "needs a `target`"),
        ("change:feed=low", "not a number"),
        ("change:feed=nan", "finite"),
        ("change:fed=1", "Did you mean 'feed'"),
        ("stale:FI102@5", "not a duration"),
    ],
)
def test_a_mistyped_fault_is_refused_with_its_cause(tank, text, words):
    with pytest.raises(InputError, match=words):
        parse_fault(text, tank)


def test_a_bad_story_is_refused_with_each_line(tank, tmp_path):
    path = tmp_path / "story.toml"
    path.write_text('start = { FV103 = 400 }\n[[faults]]\nkind = "stuck"\ntarget = "FV13"\n')
    with pytest.raises(InputError, match=r"(?s)story.toml:1: .*0 to 100.*story.toml:4: .*'FV103'"):
        load_story(path, tank)
