from xml.etree import ElementTree

import pytest

from console.engineering.cases import run_cases
from console.engineering.starter import write_starter
from console.judging.evaluator import Judge
from plant_adapters.files import FileOptions
from profiles.errors import InputError
from simulators.twin.model import Model
from tests.conftest import DATA
from tests.stations import TANK, plantgate

QUENCH = """
[[cases]]
name = "quench <now>"
proposal = { action = "open_quench", set = { HV105 = 50 }, hazard = "overheating", cause = "feed_loss", evidence = ["TI101", "LI106"] }
"""  # noqa: E501
RECORDED = f"{QUENCH}readings = '{DATA / 'feed_loss.csv'}'\n"


@pytest.fixture
def failures(tank, tmp_path):
    def _failures(text):
        (tmp_path / "cases.toml").write_text(f"format = 1\n{text}")
        return [
            r.failure for r in run_cases(Judge(tank, Model(tank)), tmp_path / "cases.toml", FileOptions())
        ]

    return _failures


def test_a_case_takes_a_recording_a_simulated_upset_or_the_calm_plant(failures):
    upset = 'situation = { faults = [{ kind = "change", target = "feed", value = 25 }], after = "8min" }'
    assert failures(f"""
        {RECORDED}expect = {{ tier = "T3", code = "APPROVAL_REQUIRED", subject = "open_quench" }}
        {QUENCH}{upset}\napproved = true\nexpect = {{ outcome = "eligible" }}
        {QUENCH}expect = {{ tier = "T2", code = "HAZARD_NOT_ACTIVE" }}
    """) == [None, None, None]


@pytest.mark.parametrize(
    "expect",
    ['outcome = "eligible"', 'tier = "T4"', 'code = "STEP_TOO_LARGE"', 'tier = "T3", subject = "FI102"'],
)
def test_each_part_of_an_expectation_can_fail(failures, expect):
    [failure] = failures(f"{RECORDED}expect = {{ {expect} }}")
    assert "but the verdict is needs_approval.\nT3 APPROVAL_REQUIRED" in failure


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("expect = {}", "Give `outcome`, `tier` or `code`"),
        (
            'expect = { tier = "T1" }\nsituation = { start = { fed = 1 } }',
            r"cases.toml:3: .*Did you mean 'feed'",
        ),
    ],
)
def test_an_unusable_case_is_named(failures, text, message):
    with pytest.raises(InputError, match=message):
        failures(QUENCH + text)


def test_the_command_writes_junit_and_exits_1_on_a_failure(tmp_path):
    cases, report = tmp_path / "cases.toml", tmp_path / "report.xml"
    cases.write_text(f'format = 1\n{RECORDED}expect.tier = "T3"\n{RECORDED}expect.tier = "T1"')
    assert plantgate("profile", "test", TANK, cases, "--junit", report).returncode == 1
    [suite] = ElementTree.parse(report).getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [(case.get("name"), len(case)) for case in suite] == [("quench <now>", 0), ("quench <now>", 1)]


@pytest.mark.parametrize("existing", ["oven.toml", "oven.cases.toml"])
def test_a_new_profile_never_replaces_a_file(tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_starter(tmp_path / "oven")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
