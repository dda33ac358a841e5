"""A drill's file, as an instructor writes it."""

import pytest

from profiles.drills import load_drill, load_drills
from profiles.errors import InputError
from tests.conftest import DATA
from tests.console.drills.runs import debrief_of, edited, scenario_of


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('lasts = "20min"', "lasts = 20", "Give a number and a unit"),
        ('lasts = "20min"', 'lasts = "30d"', "at most 200,000 scans"),
        ('advisor = "silent"', 'advisor = "silnet"', "Did you mean 'silent'?"),
        ("speed = 20", "sped = 20", "Did you mean 'speed'?"),
        ("speed = 20", "format = 2", "Upgrade plantgate"),
        ('profile = "heated_tank.toml"', 'profile = "reacter"', "Did you mean 'reactor'?"),
        ('target = "LI106"', 'target = ["LI106", "LI107"]', "'LI107' is not an instrument"),
        ('at = ["10s", "30s"]', 'at = ["30s", "10s"]', "Write it as [low, high]"),
        ('at = ["10s", "30s"]', 'at = ["1s", "2s", "3s"]', "Give one value, or [low, high]"),
        ('at = ["10s", "30s"]', 'at = ["10s", "30min"]', "The drill ends after 20 min"),
        ('at = "20s"', 'at = "2h"', "The drill ends after 20 min"),
        ('at = "20s"', 'when = "TI999 > 3"', "TI999"),
        (
            'says = { action = "adjust_steam"',
            'says = { decision = "act", action = "adjust_stem"',
            "adjust_steam",
        ),
        ('on = "level"', 'on = "levle"', "Did you mean 'level'?"),
        ('do = "call"', 'do = "phone"', "'phone' is not allowed"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(old, new, cause, tmp_path):
    path = edited(tmp_path, (old, new))
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if text.startswith(new))
    with pytest.raises(InputError) as refusal:
        scenario_of(path)
    assert f"mine.toml:{line}: " in str(refusal.value)
    assert cause in str(refusal.value)


def test_a_drill_keeps_nothing_of_its_profiles_address(tmp_path):
    path, profile = edited(tmp_path), tmp_path / "heated_tank.toml"
    address = load_drill(path).profile.connection.endpoint
    assert "127.0.0.1:4840" in profile.read_text()
    profile.write_text(profile.read_text().replace("127.0.0.1:4840", "127.0.0.1:14999"))
    assert load_drill(path).profile.connection.endpoint == address


def test_a_folder_of_drills_may_hold_their_profiles(tmp_path):
    edited(tmp_path)
    assert [file.name for file in load_drills(tmp_path)] == ["mine"]


async def test_the_manuals_example_is_a_drill_that_can_be_passed(tmp_path):
    manual = (DATA.parents[1] / "docs" / "instructor.md").read_text(encoding="utf-8")
    (tmp_path / "mine.toml").write_text(manual.split("```toml\n")[1].split("```")[0])
    assert (await debrief_of(tmp_path / "mine.toml", "reference", tmp_path)).result.passed
