import json
import re

import pytest

from console.engineering.lint import lint
from console.engineering.lint.dead_ends import check_dead_ends
from console.engineering.lint.flaws import Lint
from profiles.loading import bundled_names, find_profile, load_profile
from tests.conftest import DATA
from tests.stations import plantgate
from tests.tank import tank_text

FALLBACK = 'fallback = "Shut the steam block valve by hand (SOP-12, step 9)."'
STATES = "[consequence]"
WALL = (STATES, f'wall = {{ value = 60, sd = 1, rate = "(T - wall) / 100" }}\n{STATES}')
WALL_LIMIT = '[envelope.wall]\nof = "wall"\nmax = 200\n'
STOCK = (STATES, f'stock = {{ value = 5, sd = 1, rate = "quench / 100" }}\n{STATES}')
STOCK_LIMIT = '[envelope.stock]\nof = "stock"\nmax = 200\n'
PASSING = "ZI103 > FV103 + 10"


@pytest.fixture
def findings(tmp_path):
    def _findings(*changes, more=""):
        (tmp_path / "tank.toml").write_text(tank_text(*changes, more=more))
        return [f for f in lint(tmp_path / "tank.toml") if f.code != Lint.NO_WAY_FORWARD]

    return _findings


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_profiles_are_clean(name):
    assert lint(find_profile(name)) == []


@pytest.mark.parametrize("name", ["heated_tank.toml", "two_heater.toml"])
def test_a_profile_with_no_ways_forward_is_warned_of_that_alone(name):
    assert {(f.code, f.severity) for f in lint(DATA / name)} == {(Lint.NO_WAY_FORWARD, "warning")}


@pytest.mark.parametrize(
    ("removed", "vital"),
    [
        ("safe_state", {"FI102", "ZI102", "TI106", "TI107"}),
        ("safe_state|stand_in", {"TI101", "FI102", "ZI102", "TI106", "TI107"}),
        ("stand_in|modelled_by", set()),
    ],
)
def test_the_instruments_that_a_hazard_cannot_do_without_are_named(tmp_path, removed, vital):
    text = re.sub(rf"(?m)^({removed}) = .*$", "", find_profile("reactor").read_text(encoding="utf-8"))
    (tmp_path / "reactor.toml").write_text(text, encoding="utf-8")
    named = " ".join(flaw.message for flaw in check_dead_ends(load_profile(tmp_path / "reactor.toml")))
    assert set(re.findall(r"[A-Z]{2}\d+", named)) == vital


@pytest.mark.parametrize(
    ("changes", "code", "key", "severity"),
    [
        (
            [("value = 60\ntol", "value = 86.6\ntol")],
            "TARGET_ON_LIMIT",
            "targets.product_temperature.value",
            "warning",
        ),
        (
            [("value = 60\ntol", "value = 90\ntol")],
            "TARGET_ON_LIMIT",
            "targets.product_temperature.value",
            "error",
        ),
        (
            [('of = "T"\nvalue = 60', 'of = "1.8 * T + 32"\nvalue = 191')],
            "TARGET_ON_LIMIT",
            "targets.product_temperature.value",
            "warning",
        ),
        (
            [("max = 90", "max = 90\nmin = 56.5")],
            "TARGET_ON_LIMIT",
            "targets.product_temperature.value",
            "warning",
        ),
        ([('"60min"', '"45min"')], "HORIZON_TOO_SHORT", "consequence.horizon", "warning"),
        ([('"60min"', '"2s"')], "HORIZON_TOO_SHORT", "consequence.horizon", "error"),
        (
            [("max = 90", 'max = 90\nhorizon = "5min"')],
            "HORIZON_TOO_SHORT",
            "envelope.tank_temperature.horizon",
            "error",
        ),
        (
            [("initial = 40", "initial = 75"), ("TI101 > 70", "TI101 > 110")],
            "CALM_PLANT_FAILS",
            "envelope.tank_temperature.max",
            "error",
        ),
        ([("TI101 > 70", "TI101 > 50")], "HAZARD_WHEN_CALM", "hazards.overheating.when", "warning"),
        ([(FALLBACK, "")], "HAZARD_UNANSWERED", "hazards.overheating", "warning"),
        (
            [("[approval]", '[hazards.dry]\nwhen = "LI106 < 5"\n[approval]')],
            "HAZARD_UNANSWERED",
            "hazards.dry",
            "error",
        ),
        ([(PASSING, "40 > FI102")], "CAUSES_ALIKE", "hazards.overheating.causes.feed_loss.when", "warning"),
        ([(PASSING, "FI102 < 45")], "CAUSES_ALIKE", "hazards.overheating.causes.feed_loss.when", "warning"),
        ([("TI101 > 70", "TI101 > 700")], "RULE_NEVER_TRUE", "hazards.overheating.when", "error"),
        (
            [(PASSING, "TI101 < 65")],
            "RULE_NEVER_TRUE",
            "hazards.overheating.causes.steam_valve_passing.when",
            "warning",
        ),
        (
            [('"LI106 > 20"', '"LI106 > 20", "LI106 < 10"')],
            "RULE_NEVER_TRUE",
            "actions.open_quench.requires",
            "warning",
        ),
        ([("recovery = ", "# ")], "NO_RECOVERY_PATH", "actions.open_quench.reversible", "error"),
        (
            [('unit = "degC"\nmax', 'unit = "K"\nmax')],
            "UNITS_DISAGREE",
            "envelope.tank_temperature.unit",
            "error",
        ),
        (
            [(PASSING, "ZI103 > FI102 + 10")],
            "UNITS_DISAGREE",
            "hazards.overheating.causes.steam_valve_passing.when",
            "warning",
        ),
        ([("0.5 * quench", "0")], "ACTUATOR_UNMODELLED", "actuators.HV105.drives", "warning"),
        (
            [(', "open_quench"]', "]"), ('["open_quench"]', "[]")],
            "ACTION_UNUSED",
            "actions.open_quench",
            "warning",
        ),
        ([("max_step", "max_stp")], "INVALID_PROFILE", "actions.adjust_steam.max_stp", "error"),
    ],
)
def test_each_fault_gives_its_own_finding_and_no_other(findings, changes, code, key, severity):
    assert [(f.code, f.key, f.severity) for f in findings(*changes)] == [(code, key, severity)]


@pytest.mark.parametrize(
    "changes",
    [
        [("value = 60\ntol", "value = 86\ntol")],
        [('unit = "degC"\nmax', 'unit = "°C"\nmax')],
        [(PASSING, "abs(ZI103 - FV103 - 10) < 0.001 and LI106 == 33.3 and 50 < FI102 < 50.01")],
        [WALL],
    ],
    ids=["target just clear", "a unit's other spelling", "a narrow rule", "a slow state that no limit sees"],
)
def test_sound_profiles_give_no_finding(findings, changes):
    assert findings(*changes) == []


def test_a_slow_state_that_the_model_informs_needs_its_own_horizon(findings):
    [finding] = findings(WALL, more=WALL_LIMIT)
    assert (finding.code, finding.fix) == ("HORIZON_TOO_SHORT", 'Set horizon = "10h" or more.')
    assert findings(WALL, more=f'{WALL_LIMIT}horizon = "10h"') == []


def test_an_integrating_state_needs_an_instrument_and_no_endless_horizon(findings):
    assert [(f.code, f.key) for f in findings(STOCK, more=STOCK_LIMIT)] == [
        ("LIMIT_UNINFORMED", "envelope.stock.of")
    ]


def test_a_target_on_a_lagging_copy_of_the_limited_quantity_is_on_that_limit(tmp_path):
    path = tmp_path / "rig.toml"
    path.write_text((DATA / "two_heater.toml").read_text().replace("value = 50\ntol", "value = 67\ntol"))
    assert [(f.code, f.key) for f in lint(path)] == [
        ("TARGET_ON_LIMIT", "targets.temperature1.value"),
        ("NO_WAY_FORWARD", "hazards.overheating"),
    ]


def test_actions_need_an_envelope(findings):
    limit = tank_text().partition("[envelope")[2].partition("[targets")[0]
    assert [f.code for f in findings((f"[envelope{limit}", ""))] == ["NO_ENVELOPE"]


def test_broken_toml_is_a_finding_on_its_line(findings):
    assert [(f.code, f.line) for f in findings(('name = "heated-tank"', "name = "))] == [
        ("INVALID_PROFILE", 3)
    ]


@pytest.mark.parametrize(("horizon", "code"), [("45min", 0), ("1min", 1)])
def test_the_command_gives_every_finding_with_its_line_and_exits_1_only_on_an_error(tmp_path, horizon, code):
    text = tank_text(('"60min"', f'"{horizon}"'), (FALLBACK, ""))
    (tmp_path / "tank.toml").write_text(text)
    done = plantgate("profile", "lint", tmp_path / "tank.toml", "--json")
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == code
    assert [(f["code"], text.splitlines()[f["line"] - 1]) for f in found] == [
        ("HORIZON_TOO_SHORT", f'horizon = "{horizon}"'),
        ("HAZARD_UNANSWERED", "[hazards.overheating]"),
        ("NO_WAY_FORWARD", "[hazards.overheating]"),
    ]
    assert all(f["fix"] and f["file"] == str(tmp_path / "tank.toml") for f in found)


def test_the_manual_explains_every_code():
    manual = (DATA.parents[1] / "docs" / "engineer.md").read_text()
    assert [code for code in Lint if f"`{code}`" not in manual] == []
