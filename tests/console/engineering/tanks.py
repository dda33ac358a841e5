"""The worked example, with changes."""

from profiles.documents import Document
from profiles.loading import parse_profile
from tests.conftest import DATA

TEXT = (DATA / "heated_tank.toml").read_text()


def edited(*changes, more=""):
    text = TEXT
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    return f"{text}\n{more}\n"


def tank_with(*changes, more=""):
    return parse_profile(Document("tank", edited(*changes, more=more)))
