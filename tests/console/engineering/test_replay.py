"""Replay, export and diff, on a journal that a real station wrote."""

import asyncio
import csv
import io
import json
import shutil
from dataclasses import replace

import pytest

from console.engineering.replay.changes import changes
from console.engineering.replay.impact import Version, compare_journal
from console.engineering.replay.replayer import Replayer
from console.engineering.replay.stored import StoredVerdicts
from console.engineering.tables import write_csv
from console.journal.layout import digest
from console.journal.store import Journal
from console.judging.evaluator import Judge
from plant_adapters.files import read_recording
from simulators.twin.model import Model
from tests.conftest import DATA
from tests.console.gate.cases import tank_with
from tests.stations import HALVE_STEAM, QUENCH, TANK, overheating_tank, plantgate

FORMULA = '=HYPERLINK("x")\x1b[2J'


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("past")

    async def shift():
        async with overheating_tank(folder) as rig:
            await rig.advisor.propose(HALVE_STEAM | {"id": "weak", "set": {"FV103": 38}})
            await rig.advisor.propose(QUENCH | {"id": "quench", "reason": FORMULA})
            await rig.advisor.propose({"id": "prose", "text": "Shut the steam."})
            await rig.advisor.dry_run(HALVE_STEAM | {"id": "dry"})
            await rig.advisor.propose(HALVE_STEAM | {"id": "halve"})

    asyncio.run(shift())
    return folder


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_replay_reproduces_every_verdict_and_explains_any_one(data):
    result = plantgate("journal", "replay", "--data", data, "--json")
    assert (result.returncode, objects(result)) == (0, [{"replayed": 5, "different": 0}])
    with Journal.open(data, read_only=True) as journal:
        weak = journal.facts(kinds=["proposed"])[0].number
    told = plantgate("journal", "replay", "--data", data, "--fact", weak).stdout
    for words in ("weak: blocked at T4", "FI102 (Feed flow): 2", "overheating is active", "Reproduced."):
        assert words in told
    assert plantgate("journal", "replay", "--data", data, "--fact", 1).returncode == 2


def test_replay_allows_for_rounding_and_for_nothing_else(data):
    with Journal.open(data, read_only=True) as journal:
        *_, halve = StoredVerdicts(journal)
    verdict = halve.judged.verdict

    def differences(**update):
        judged = halve.judged.model_copy(update={"verdict": verdict.model_copy(update=update)})
        return Replayer().replay(replace(halve, judged=judged)).differences

    assert differences(score=verdict.score * (1 + 1e-6)) == []
    assert differences(score=verdict.score * 1.01)[0].startswith("score was")
    assert differences(not_evaluated=("T4",)) == ["not_evaluated was [T4] and is []"]


def test_of_another_engine_s_verdict_only_the_outcome_and_codes_must_match(data):
    with Journal.open(data, read_only=True) as journal:
        verdicts = list(StoredVerdicts(journal))
    stored = next(each for each in verdicts if getattr(each.judged.verdict, "score", None))
    blocked = next(each.judged.verdict for each in verdicts if each.judged.verdict.outcome == "blocked")

    def differences(verdict):
        judged = stored.judged.model_copy(update={"engine": "older", "verdict": verdict})
        return Replayer().replay(replace(stored, judged=judged)).differences

    assert differences(stored.judged.verdict.model_copy(update={"score": 0.0})) == []
    first, *_, last = differences(blocked)
    assert (first, "engine older" in last) == ("outcome was blocked and is eligible", True)


def test_replay_exits_1_when_a_stored_verdict_does_not_follow_from_its_snapshot(data, tmp_path):
    shutil.copytree(data, tmp_path / "copy")
    with Journal.open(tmp_path / "copy") as journal:
        journal.rows("DROP TRIGGER no_update_of_facts")
        for fact in journal.facts(kinds=["judged"]):
            text = journal.blob(fact.body.snapshot).replace('"feed_loss":true', '"feed_loss":false')
            journal.blobs.put(digest(text), text)
            change = "UPDATE facts SET data = replace(data, ?, ?) WHERE number = ?"
            journal.rows(change, fact.body.snapshot, digest(text), fact.number)
    result = plantgate("journal", "replay", "--data", tmp_path / "copy")
    assert result.returncode == 1
    assert "CAUSE_UNSUPPORTED" in result.stdout
    assert result.stdout.endswith("Reproduced 2 of 5 verdicts.\n")


def test_both_exports_hold_every_fact_whole(data, tmp_path):
    facts = objects(plantgate("journal", "export", "--data", data))
    assert [fact["fact"] for fact in facts] == list(range(1, len(facts) + 1))
    assert FORMULA in [fact["data"].get("record", {}).get("reason") for fact in facts]
    target = tmp_path / "shift.csv"
    assert plantgate("journal", "export", "--data", data, "--output", target).returncode == 0
    rows = list(csv.DictReader(io.StringIO(target.read_text(encoding="utf-8-sig"))))
    assert [json.loads(row["data"]) for row in rows] == [fact["data"] for fact in facts]
    again = plantgate("journal", "export", "--data", data, "--output", target)
    assert (again.returncode, "File exists" in again.stderr) == (2, True)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r\n=1", "＝1"])
def test_no_text_becomes_a_formula_and_numbers_stay_numbers(text):
    file = io.StringIO()
    write_csv(file, ["text", "number"], [[text, -1.5]])
    [_, (cell, number)] = csv.reader(io.StringIO(file.getvalue()))
    assert (cell[0], number) == ("'", "-1.5")


@pytest.mark.parametrize(
    ("key", "value", "direction"),
    [
        ("envelope.tank_temperature.max", 95, "loosened"),
        ("envelope.tank_temperature.min", 10, "tightened"),
        ("envelope.tank_temperature.recover_within", None, "tightened"),
        ("envelope.tank_temperature.horizon", "10min", "loosened"),
        ("envelope.tank_temperature.horizon", "2h", "tightened"),
        ("envelope.tank_temperature", None, "loosened"),
        ("consequence.horizon", "90s", "loosened"),
        ("consequence.risk", 0.01, "loosened"),
        ("envelope.tank_temperature.risk", 0.0001, "tightened"),
        ("actuators.HV105.affects_no_limit", "It feeds a drain.", "loosened"),
        ("instruments.FI102.max_age", "5s", "tightened"),
        ("instruments.FI102.frozen_after", None, "loosened"),
        ("instruments.TI104.agrees_with", None, "loosened"),
        ("actions.open_quench.authority", "operator", "loosened"),
        ("actions.open_quench.requires", [], "loosened"),
        ("actions.open_quench.requires", ["LI106 > 30"], "changed"),
        ("actions.adjust_steam.evidence", ["TI101", "FI102", "TI104"], "tightened"),
        ("actions.adjust_steam.max_step", None, "loosened"),
        ("hazards.overheating.escalate", True, "tightened"),
        ("hazards.overheating.blocks", [], "loosened"),
        ("hazards.overheating.when", "TI101 > 72", "changed"),
        ("model.parameters.heating.sd", 0.001, "loosened"),
    ],
)
def test_each_change_is_given_its_direction_and_the_reverse_the_opposite(tank, key, value, direction):
    other = tank_with({key: value})
    opposite = {"loosened": "tightened", "tightened": "loosened"}.get(direction, direction)
    assert [(change.key, change.direction) for change in changes(tank, other)] == [(key, direction)]
    assert [change.direction for change in changes(other, tank)] == [opposite]


def test_another_spelling_is_no_change(tank):
    assert changes(tank, tank_with({"consequence.horizon": "1 hour"})) == []


def impact(data, tank, edits, readings=None):
    profiles = tank, tank_with(edits)
    old, new = (
        Version(Judge(p, Model(p)), [read_recording(readings, p)] if readings else []) for p in profiles
    )
    with Journal.open(data, read_only=True) as journal:
        found = list(compare_journal(old, new, StoredVerdicts(journal)))
    return {c.name: c.new.outcome for c in found if c.differs}, {c.name: c.lacks for c in found if c.lacks}


@pytest.mark.parametrize(
    ("edits", "changed"),
    [
        ({"version": "2"}, {}),
        ({"envelope.tank_temperature.max": 120}, {"weak": "eligible"}),
        ({"actions.open_quench.authority": "operator"}, {"quench": "eligible"}),
        ({"actions.adjust_steam.max_step": 10}, {"dry": "blocked", "halve": "blocked"}),
        ({"hazards.overheating.when": "TI101 > 80"}, {}),  # not active yet, but foreseen
        (
            {"hazards.overheating.causes.feed_loss.when": "FI102 < 1"},
            dict.fromkeys(["weak", "quench", "dry", "halve"], "blocked"),
        ),
    ],
)
def test_diff_names_the_past_verdicts_that_would_change(data, tank, edits, changed):
    assert impact(data, tank, edits) == (changed, {})


@pytest.mark.parametrize(
    ("edits", "unjudged", "says"),
    [
        ({"model.parameters.volume": 400}, ["weak", "quench", "dry", "halve"], "a model that differs"),
        ({"instruments.LI106.frozen_after": "1h"}, ["quench"], "the readings of LI106"),
        ({"hazards.overheating.on_delay": "5s"}, ["weak", "quench", "dry", "halve"], "earlier readings"),
        ({"actions.adjust_steam.max_travel.within": "1h"}, ["weak", "dry", "halve"], "another window"),
    ],
)
def test_diff_names_what_it_cannot_judge_for_lack_of_readings(data, tank, edits, unjudged, says):
    changed, lacks = impact(data, tank, edits)
    assert (changed, list(lacks)) == ({}, unjudged)
    assert all(says in lack for lack in lacks.values())


def test_a_recording_of_the_time_settles_what_the_journal_cannot(data, tank, tmp_path):
    rows = [f"{t},{72 + t / 40:.3f},{72 + t / 40:.3f},{25 + t % 2 / 10},40,80,40,0" for t in range(60)]
    (tmp_path / "shift.csv").write_text("\n".join(["time,TI101,TI104,FI102,ZI103,LI106,FV103,HV105", *rows]))
    edits = {"model.parameters.volume": 480, "envelope.tank_temperature.max": 120}
    assert impact(data, tank, edits, tmp_path / "shift.csv") == ({"weak": "eligible"}, {})


def test_the_diff_command_gives_changes_then_verdicts(data, tmp_path):
    (new := tmp_path / "new.toml").write_text(TANK.read_text().replace("max = 90", "max = 120"))
    files = ("--readings", DATA / "feed_loss.csv", "--proposals", DATA / "proposals.jsonl")
    lines = plantgate("profile", "diff", TANK, new, *files, "--data", data).stdout.splitlines()
    assert lines[:3] == [
        "loosened   envelope.tank_temperature.max: 90 → 120",
        "would change: too-little: blocked at T4 (ENVELOPE_BREACHED) → eligible",
        "Verdicts: 1 would change, 6 would not, and 0 cannot be judged again.",
    ]
    assert "(weak): blocked at T4 (ENVELOPE_BREACHED) → eligible" in lines[3]
