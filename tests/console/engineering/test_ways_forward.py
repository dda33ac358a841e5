"""What `profile show`, `profile diff` and lint say of stand-ins, modelled causes and safe states."""

import pytest

from console.engineering.lint.dead_ends import check_ways_forward
from console.engineering.replay.changes import changes
from tests.console.gate.cases import tank_with
from tests.stations import TANK, plantgate
from tests.tank import tank_text

STAND_IN = "instruments.TI101.stand_in"
MODELLED = "hazards.overheating.causes.steam_valve_passing.modelled_by"
SAFE = "actions.adjust_steam.safe_state"
SHUT = {"set": {"FV103": 0}, "basis": "HAZOP 7"}


def test_show_lists_each_for_the_reviewer():
    text = " ".join(plantgate("profile", "show", "reactor").stdout.split())
    assert "| TI101 | TI104 |" in text
    assert "left to T4, through preheat" in text
    assert "HV105 to 100 % | Full cooling only takes heat out" in text


@pytest.mark.parametrize(("key", "value"), [(STAND_IN, "TI104"), (MODELLED, ["opening"]), (SAFE, SHUT)])
def test_adding_one_loosens_the_profile_and_removing_it_tightens(tank, key, value):
    changed = tank_with({key: value})
    assert [(each.key, each.direction) for each in changes(tank, changed)] == [(key, "loosened")]
    assert [(each.key, each.direction) for each in changes(changed, tank)] == [(key, "tightened")]


@pytest.mark.parametrize(
    ("key", "old", "new", "direction"),
    [
        (SAFE, SHUT, SHUT | {"set": {"FV103": 5}}, "loosened"),
        (SAFE, SHUT, SHUT | {"basis": "HAZOP 8"}, "changed"),
        (MODELLED, ["opening", "feed"], ["opening"], "loosened"),
        (MODELLED, ["opening"], ["opening", "feed"], "tightened"),
    ],
)
def test_a_new_safe_value_or_less_doubt_about_a_rival_lets_more_through(key, old, new, direction):
    [change] = changes(tank_with({key: old}), tank_with({key: new}))
    assert change.direction == direction


def test_diff_names_a_new_safe_state(tmp_path):
    safe = ("max_step = 30", 'max_step = 30\nsafe_state = { set = { FV103 = 0 }, basis = "HAZOP 7" }')
    (tmp_path / "new.toml").write_text(tank_text(safe))
    lines = plantgate("profile", "diff", TANK, tmp_path / "new.toml").stdout.lower()
    assert "loosened" in lines.partition(f"{SAFE}: added")[0]


@pytest.mark.parametrize(
    ("keys", "codes"),
    [
        ({STAND_IN: "TI104", MODELLED: ["opening"]}, set()),
        ({STAND_IN: "TI104", "instruments.TI104.measures": "20 + 0.1 * feed"}, {"STAND_IN_UNLIKE"}),
        ({STAND_IN: "TI104", "instruments.TI104.agrees_with": None}, {"STAND_IN_UNLIKE"}),
        ({MODELLED: ["feed"]}, {"CAUSE_UNMODELLED"}),
    ],
    ids=["sound", "another quantity", "never compared", "no path"],
)
def test_lint_warns_of_a_way_forward_that_does_not_hold(keys, codes):
    assert {flaw.code for flaw in check_ways_forward(tank_with(keys))} == codes
