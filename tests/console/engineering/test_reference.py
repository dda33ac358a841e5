"""Run as a module, this brings the tables in docs/profile.md up to date."""

import tomllib

import pytest
from jsonschema import Draft202012Validator

from console.engineering.reference import key_tables, profile_schema
from console.engineering.review import review
from profiles.loading import bundled_names, find_profile
from tests.conftest import DATA
from tests.tank import edited_tank, tank_text

PAGE = DATA.parents[1] / "docs" / "profile.md"
MARK = "<!-- The rest is the output of `plantgate profile schema --markdown`. -->\n\n"


def test_the_manuals_tables_of_keys_are_current():
    current = PAGE.read_text().partition(MARK)[2] == key_tables()
    assert current, "Run: python -m tests.console.engineering.test_reference"


@pytest.mark.parametrize("name", [*bundled_names(), DATA / "heated_tank.toml"], ids=str)
def test_the_schema_accepts_what_loads(name):
    Draft202012Validator.check_schema(profile_schema())
    Draft202012Validator(profile_schema()).validate(tomllib.loads(find_profile(name).read_text()))


@pytest.mark.parametrize(
    "change", [("max_step", "max_stp"), ('"60min"', "60"), (', rate = "(steam - opening) / valve_lag"', "")]
)
def test_the_schema_refuses_what_does_not_load(change):
    assert not Draft202012Validator(profile_schema()).is_valid(tomllib.loads(tank_text(change)))


def test_a_review_shows_authority_hazards_and_limits_and_names_the_exact_profile(tank):
    text = " ".join(review(tank).split())
    assert "| open_quench | HV105 (0 to 100 %) | advisor, operator, supervisor | supervisor | any |" in text
    assert "| overheating | feed_loss | FI102 < 40 | adjust_steam, open_quench |" in text
    assert "| tank_temperature | T | at most 90 degC | 60 min | 10 min | always |" in text
    assert tank.digest in text


def test_a_profiles_words_stay_text_in_a_review():
    assert r"a \| \<b> [x\](y)" in review(edited_tank(("Shut the steam", "a | <b> [x](y)")))


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + key_tables())
