import re

import pytest

from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile
from profiles.rules import evaluate
from tests.conftest import DATA

PROFILE = """
format = 1
name = "cascade"
version = "1"
[model]
function = "tanks"
parameters = { feed = 3, valve = 2 }
states.h2.value = 5
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The manual's example, as a package of its own."""
    manual = (DATA.parents[1] / "docs" / "architecture.md").read_text()
    (tmp_path / "site_models.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    (info := tmp_path / "site_models-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: site_models\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[plantgate.models]\ntanks = site_models:build\n")
    monkeypatch.syspath_prepend(tmp_path)


def test_a_registered_function_becomes_states_and_equations_and_the_files_keys_win(installed):
    model = parse_profile(Document("x.toml", PROFILE)).model
    assert (len(model.states), model.states["h1"].value, model.states["h2"].value) == (20, 1, 5)
    assert evaluate(model.equations["out2"], {"valve": 2, "h2": 5}) == 10
    assert evaluate(model.states["h2"].rate, {"out1": 2, "out2": 10}) == -8


def test_a_misspelt_function_is_offered_its_spelling(installed):
    with pytest.raises(InputError, match="Did you mean 'tanks'"):
        parse_profile(Document("x.toml", PROFILE.replace('"tanks"', '"tank"')))
