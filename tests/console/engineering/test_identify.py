"""From a tag list and history to verdicts, checked against a plant that shares nothing with the model."""

import json
import re
import shlex
import shutil
import tomllib

import numpy as np
import pytest

from console.engineering.checking import evaluator_at_end
from console.engineering.identify.tag_list import TagList
from console.engineering.lint import lint
from console.judging.evaluator import Judge
from console.records.codes import Code
from console.records.snapshot import Move
from profiles.errors import InputError
from profiles.loading import load_profile, restore_profile
from simulators.twin.model import Model
from tests.buffer_tank import TUTORIAL, history
from tests.console.cli.terminal import terminals
from tests.histories import learnt, recording, validated, write_readings
from tests.stations import PLANTGATE, plantgate

TAG_LIST = (TUTORIAL / "tank.toml").read_text(encoding="utf-8")
HISTORY = TUTORIAL / "tank_history.csv"
NOW = 200  # minutes


@pytest.fixture(scope="module")
def tank(tmp_path_factory):
    return learnt(tmp_path_factory.mktemp("tank"), TAG_LIST, HISTORY)[0]


@pytest.fixture(scope="module")
def evaluator_for(tank):
    profile = restore_profile(load_profile(tank).canonical)  # as the journal keeps it
    judge = Judge(profile, Model(profile))
    return lambda columns: evaluator_at_end(
        judge, recording(write_readings(tank.with_name("now.csv"), columns), profile), []
    )


def codes(evaluator, action="set_steam", **values):
    return [(f.code, f.subject) for f in evaluator.assessment(Move(action=action, values=values)).findings]


def test_harmful_moves_are_blocked_and_clear_ones_pass(evaluator_for):
    passed = {"harmful": [], "clear": []}
    for seed in range(10, 16):
        evaluator = evaluator_for(history(NOW, seed, hold_from=NOW - 1))
        for steam in (35, 41, 44, 47, 53, 58):
            later = history(NOW + 30, seed, hold_from=NOW - 1, FV1=steam)["TI1"][NOW:]
            margin = min(later.min() - 52, 74 - later.max())
            if margin < 0 or margin > 11 / 3:
                passed["clear" if margin > 0 else "harmful"].append(not codes(evaluator, FV1=steam))
    assert min(map(len, passed.values())) >= 6
    assert not any(passed["harmful"])
    assert np.mean(passed["clear"]) >= 0.9


def test_a_lost_feed_blocks_moves_though_no_limit_names_it(evaluator_for):
    columns = history(NOW, 10)
    steam = columns["FV1"][-1] + 1
    assert not codes(evaluator_for(columns), FV1=steam)
    columns["FI1"][-2:] = 0.3, 0.2
    assert codes(evaluator_for(columns), FV1=steam) == [(Code.OUTSIDE_EXPERIENCE, "FI1")]


def test_bands_hold_on_new_history_and_are_seen_to_fail_on_a_changed_plant(tank):
    columns = history(900, 3)
    last = validated(tank, write_readings(tank.with_name("new.csv"), columns))
    assert last["untrusted"] < 0.01
    assert all(0.8 < limit["held"] < 0.98 for limit in last["limits"].values())
    changed = {name: values[:400] for name, values in columns.items()}
    changed["TI1"] = 65 + 1.6 * (changed["TI1"] - 65)
    assert (
        validated(tank, write_readings(tank.with_name("new.csv"), changed))["limits"]["temperature"]["held"]
        < 0.8
    )


def test_only_the_model_is_added_and_it_lints_without_error(tank):
    text = tank.read_text(encoding="utf-8")
    lines = iter(text.splitlines())
    assert all(line in lines for line in TAG_LIST.splitlines())
    before, after = tomllib.loads(TAG_LIST), tomllib.loads(text)
    assert all(after[key] == before[key] for key in before.keys() - {"instruments", "actuators"})
    assert [finding for finding in lint(tank) if finding.severity == "error"] == []


def test_identifying_again_gives_the_same_model_and_keeps_later_comments(tank, tmp_path):
    text = tank.read_text(encoding="utf-8") + '\n# Added later\n[approval]\nvalid_for = "9min"\n'
    again = learnt(tmp_path, text, HISTORY)[0]
    assert '# Added later\n[approval]\nvalid_for = "9min"\n' in again.read_text(encoding="utf-8")
    assert load_profile(again).model == load_profile(tank).model


def test_tags_may_be_inline_oddly_named_and_limited_by_their_difference(tmp_path):
    text = """
        format = 1
        name = "Odd"
        version = "1"
        consequence.horizon = "30min"
        instruments = { TI1 = { range = [0, 120] }, TI1_lag1 = { range = [0, 100], column = "LI1" } }
        envelope.gap = { of = "TI1 - TI1_lag1", max = 90 }
        [actuators]
        "1-FV.SP".range = [0, 100]
        "1-FV.SP".column = "FV1"
        "1_FV_SP" = { range = [0, 100], column = "FV2" }
    """
    file = write_readings(tmp_path / "short.csv", history(400, 4))
    path, _ = learnt(tmp_path, text, file)
    last = validated(path, file)
    assert last["untrusted"] == 0
    assert last["limits"]["gap"]["held"] > 0.8


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('description = "Level"', 'drives = "level"', "has a model of its own"),
        ('of = "LI1"', 'of = "LI2"', "'LI2' is not known here"),
        ('unit = "%"\nrange = [0, 100]\nmax_age', 'type = "boolean"\nmax_age', "LI1 is not one"),
    ],
)
def test_a_profile_that_is_no_tag_list_is_refused(tmp_path, old, new, words):
    (tmp_path / "tank.toml").write_text(TAG_LIST.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=words):
        TagList.read(tmp_path / "tank.toml")


def test_other_commands_say_that_a_tag_list_needs_a_model():
    with pytest.raises(InputError, match=r"no model yet.*profile identify"):
        load_profile(TUTORIAL / "tank.toml")


def test_too_little_history_leaves_the_profile_as_it_was(tmp_path):
    path = shutil.copy(TUTORIAL / "tank.toml", tmp_path)
    files = [write_readings(tmp_path / f"{seed}.csv", history(30, seed)) for seed in (1, 2)]
    done = plantgate("profile", "identify", path, "--readings", *files, "--write")
    assert done.returncode == 2
    assert "holds 59 min of readings. A horizon of 30 min needs at least 90 min" in done.stderr
    assert (tmp_path / "tank.toml").read_text(encoding="utf-8") == TAG_LIST


def test_the_tutorial_runs_from_history_to_console(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(TUTORIAL, tmp_path / "tutorial"))
    page = TUTORIAL.with_name("identify.md").read_text(encoding="utf-8")
    identify, validate, check, demo = map(shlex.split, re.findall(r"(?m)^plantgate (.*)", page))
    assert "HV3 never moved" in plantgate(*identify).stdout
    last = json.loads(plantgate(*validate, "--json").stdout.splitlines()[-1])
    assert list(last) == ["forecasts", "untrusted", "limits"]
    assert {name: list(score) for name, score in last["limits"].items()} == {
        name: ["held", "width", "rmse"] for name in ("temperature", "level")
    }
    assert (tmp_path / "tutorial" / "tank.html").read_text(encoding="utf-8").count("<svg") >= 6
    verdicts = map(json.loads, plantgate(*check, "--json").stdout.splitlines())
    assert {v["proposal"]: [f["code"] for f in v["failed"]] for v in verdicts} == {
        "trim": [],
        "hurry": ["ENVELOPE_BREACHED"],
        "drain": ["OUTSIDE_EXPERIENCE"],
        "vent": ["OUTSIDE_EXPERIENCE"],
    }
    with terminals() as open_terminal:
        terminal = open_terminal(f"{shlex.join([*PLANTGATE, *demo])}; echo ended with $?; read _")
        terminal.sees("SIMULATED", "Buffer tank", "Predicted")
        terminal.press("q")
        terminal.sees("ended with 0")


def test_an_old_jump_in_the_only_thermometer_is_still_in_doubt(evaluator_for):
    columns = history(600, 10)
    assert not evaluator_for(columns).snapshot.estimate.doubts
    columns["TI1"][280:] -= 5
    evaluator = evaluator_for(columns)
    assert [doubt.instrument for doubt in evaluator.snapshot.estimate.doubts] == ["TI1"]
    assert codes(evaluator, FV1=56)
    assert any(not codes(evaluator, FV1=steam) for steam in (44, 46, 48))
