import json
import subprocess
import sys
from itertools import islice

import pytest
from scipy.stats import binomtest

from console.engineering.campaign.cases import Objection
from console.engineering.campaign.report import campaign_page
from console.engineering.campaign.studies import Study
from console.engineering.campaign.summary import rate, summarise
from console.engineering.campaign.text import summary_lines
from console.engineering.campaign.trials import Campaign, PlantTrial
from console.records.codes import Code
from profiles.errors import InputError
from tests.conftest import DATA
from tests.simulators.twin.estimator.rig import model_of
from tests.tank import tank_text

AT_RISK = (Objection(code=Code.ENVELOPE_AT_RISK, subject="tank_temperature"),)


def run(*arguments):
    command = [sys.executable, "-P", "-m", "console.cli", "profile", "campaign", DATA / "heated_tank.toml"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=240, check=False)


def test_the_gate_admits_no_harmful_move_where_one_nominal_run_admits_some(campaign, cases):
    errors = summarise(campaign, cases).errors
    assert errors["harmful"].t4.of > 50 and errors["harmful"].t4.count == 0
    assert errors["harmful"].nominal.count > 0
    assert errors["clear"].t4.of > 10 and errors["clear"].t4.share <= 0.05


def test_moves_crowd_round_the_limit(cases):
    closeness = [abs(case.closeness) for case in cases if case.closeness is not None]
    assert sum(value < 0.2 for value in closeness) > 0.15 * len(closeness)


def test_a_case_rerun_alone_is_the_same_case(campaign, cases):
    assert PlantTrial(campaign, cases[-1].plant).case(cases[-1].move) == cases[-1]


@pytest.mark.parametrize(
    ("study", "told"),
    [
        ("step", "heating stepped"),
        ("shift", "shifted by"),
        ("failure", " passed"),
        ("faults", " passed"),
        ("doubled", ""),
        ("structure", ""),
    ],
)
def test_each_study_gives_plants_of_its_own(tank, cases, study, told):
    found = PlantTrial(Campaign(tank, Study(study), seed=7), 0).cases()
    assert told in found[0].story and found != cases[: len(found)]


def test_independent_cases_get_the_exact_binomial_interval_and_clustered_ones_a_wider(cases):
    def interval(plant_of):
        made = [cases[0].model_copy(update={"plant": plant_of(n), "move": n}) for n in range(200)]
        found = rate(made, lambda case: case.move < 10)
        return found.low, found.high

    assert interval(lambda n: n) == pytest.approx(tuple(binomtest(10, 200).proportion_ci()))
    assert interval(lambda n: n // 10)[1] > 2 * interval(lambda n: n)[1]


def test_blocks_from_a_target_on_a_limit_are_counted_apart(campaign, cases):
    crowded = model_of(tank_text(("value = 60\ntolerance", "value = 88\ntolerance"))).profile
    assert Campaign(crowded).on_target == {"tank_temperature"} and not campaign.on_target
    blocked = cases[0].model_copy(update={"label": "clear", "t4": AT_RISK, "target_on_limit": True})
    summary = summarise(campaign, [blocked])
    assert (summary.target_on_limit, summary.errors["clear"].t4.of, summary.misjudged) == (1, 0, [])


def test_a_missed_goal_is_named_and_its_cases_are_plotted_in_a_page_that_needs_nothing_else(campaign, cases):
    lax = [case.model_copy(update={"t4": (), "story": "<script>\x1b"}) for case in cases]
    summary = summarise(campaign, lax)
    assert summary.misses == ["harmful"] and "MISSED" in "".join(summary_lines(summary))
    page = campaign_page(campaign, summary, lax)
    assert page.count("<svg") > 2 and "&lt;script&gt;" in page
    assert not any(part in page for part in ("<script", "\x1b", "http:", "https:", "src=", "href="))


@pytest.mark.parametrize(
    ("change", "study", "message"),
    [
        (("max = 90", "max = -50"), Study.DECLARED, "stays inside its envelope"),
        (("{ value = 0.1, sd = 0.005 }", "0.1"), Study.STEP, "needs a parameter"),
    ],
)
def test_a_profile_that_cannot_be_studied_is_refused_with_the_reason(change, study, message):
    with pytest.raises(InputError, match=message):
        PlantTrial(Campaign(model_of(tank_text(change)).profile, study), 0)


def test_the_command_gives_the_same_cases_on_several_cores_and_writes_its_report(cases, tmp_path):
    done = run("--cases", "25", "--seed", "7", "--jobs", "2", "--json", "--html", tmp_path / "report.html")
    *printed, summary = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 0, done.stderr
    assert printed == [case.model_dump(mode="json") for case in islice(cases, 25)]
    assert summary["cases"] == 25 and "By tier and rule" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"), [(("--case", "3"), "is not a case"), (("--html", DATA), "Cannot write")]
)
def test_unusable_options_exit_2_with_one_message(arguments, message):
    done = run(*arguments)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
