"""The worked example, with changes to its text or to its keys."""

import copy

from profiles.documents import Document
from profiles.loading import parse_profile
from tests.conftest import DATA

TANK_TEXT = (DATA / "heated_tank.toml").read_text()


def tank_text(*edits, more=""):
    """With each (old, new) piece replaced."""
    text = TANK_TEXT
    for old, new in edits:
        assert old in text, f"The worked example has no {old!r}."
        text = text.replace(old, new)
    return f"{text}\n{more}\n" if more else text


def edited_tank(*edits, more=""):
    return parse_profile(Document("tank", tank_text(*edits, more=more)))


def with_keys(table, changes):
    """A copy with these dotted keys set, or removed where the value is None."""
    table = copy.deepcopy(table)
    for dotted, value in dict(changes).items():
        *parents, last = dotted.split(".")
        holder = table
        for part in parents:
            holder = holder.setdefault(part, {})
        if value is None:
            holder.pop(last, None)
        else:
            holder[last] = copy.deepcopy(value)
    return table
