"""plantgate drill, as a process."""

import csv
import json
import shlex

from console.drills.results import keep, new_run
from console.records.drills import DrillResult
from tests.console.cli.terminal import terminals
from tests.console.drills.runs import TANK_DRILL, edited
from tests.stations import PLANTGATE, plantgate


def objects(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_list_names_every_drill():
    listed = objects(plantgate("drill", "list", "--json"))
    assert len({drill["name"] for drill in listed}) == 15


def test_a_scripted_run_exits_with_its_outcome_and_is_kept_only_where_asked(tmp_path):
    home = {"XDG_DATA_HOME": str(tmp_path / "home")}
    passed = plantgate("drill", "run", TANK_DRILL, "--trainee", "reference", "--json", env=home)
    assert (passed.returncode, objects(passed)[-1]["passed"], objects(passed)[-1]["score"]) == (0, True, 100)
    assert not (tmp_path / "home").exists()
    failed = plantgate("drill", "run", TANK_DRILL, "--trainee", "idle", "--data", tmp_path)
    assert (failed.returncode, failed.stdout.splitlines()[-1]) == (1, "not passed, score 35 (pass mark 70)")
    (run,) = (tmp_path / "drills").iterdir()
    assert "doing nothing" in (run / "debrief.html").read_text(encoding="utf-8")


def test_an_unknown_drill_is_named_with_the_nearest():
    done = plantgate("drill", "run", "stuck-vale", "--trainee", "idle")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean 'stuck-valve'?" in done.stderr


def test_results_show_progress_export_no_formula_and_survive_a_newer_file(tmp_path):
    same = {
        "synthetic": False,
        "seed": 1,
        "pass_mark": 70,
        "outside_s": 0,
        "trips": 0,
        "attempts": 1,
        "marks": (),
    }
    same |= {"noticed_after_s": None, "acted_after_s": 3, "needless_escalations": 0}
    for score in (40, 90):
        keep(
            new_run(tmp_path),
            DrillResult(drill="=1+1", trainee="operator", passed=score > 70, score=score, **same),
            "",
        )
    shown = plantgate("drill", "results", "--data", tmp_path).stdout
    assert "operator: 1 passed of 1 tried" in shown
    assert "40 → 90" in shown
    (new_run(tmp_path) / "result.json").write_text('{"format": 2}')
    exported = plantgate("drill", "results", "--data", tmp_path, "--csv", "-")
    rows = csv.DictReader(exported.stdout.splitlines())
    assert [(row["drill"], row["score"]) for row in rows] == [("'=1+1", "40"), ("'=1+1", "90")]
    assert (exported.returncode, "newer plantgate" in exported.stderr) == (2, True)


def test_a_person_goes_from_the_menu_to_a_debrief_and_back(tmp_path):
    edited(tmp_path, ('lasts = "20min"', 'lasts = "1min"'))
    command = [*PLANTGATE, "drill", "--folder", str(tmp_path), "--data", str(tmp_path), "--name", "operator"]
    with terminals() as open_terminal:
        terminal = open_terminal(shlex.join(command))
        terminal.sees("DRILL", "The feed falls away")
        terminal.press("Enter")
        terminal.sees("Press enter to begin")
        terminal.press("Enter")
        terminal.sees("NOT PASSED: 60 out of 100")
        terminal.press("q")
        terminal.sees("not yet, best 60")
