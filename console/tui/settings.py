"""A person's own choices: theme, bell and keys."""

import re
from itertools import combinations
from pathlib import Path
from typing import get_args

from platformdirs import user_config_path
from pydantic import field_validator
from textual.binding import Binding
from textual.keys import Keys, key_to_character

from console.tui.keys import FIXED_KEYS, KEYS, MAY_SHARE, Keymap
from console.tui.themes import ThemeName
from profiles.documents import Document
from profiles.errors import InputError, nearest
from profiles.schema.fields import Flag, Section

_NAMED_KEYS = {key.value for key in Keys}
# A file written for release 0.2.0 knows only these commands, and may have given them any other's key.
_FIRST_COMMANDS = (
    "proposals queue unit instruments trends journal handover execute confirm approve refuse nearest answer"
    " settle escalate clear decline withdraw propose compare waiting open back view search flag acknowledge"
    " station shift help quit"
)


def _key(typed: str) -> str:
    """Textual's name for a key as a person writes it: "E", "/", "F5", "Ctrl+E"."""
    if len(typed) == 1 and typed.isprintable() and typed not in ", ":
        return next(iter(Binding.make_bindings([(typed, "")]))).key
    key = re.sub(r"\s*[+-]\s*", "+", typed.strip().lower())
    key = {"esc": "escape", "return": "enter"}.get(key, key)
    if key in _NAMED_KEYS or (len(key) > 1 and key_to_character(key)):
        return key
    raise ValueError(f'{typed!r:.40} is not a key. Give one such as "E", "f5" or "ctrl+e".')


class Settings(Section):
    theme: ThemeName = "dark"
    bell: Flag = True
    keys: dict[str, str] = {}

    @field_validator("keys")
    @classmethod
    def _each_key_does_one_thing(cls, typed: dict[str, str]) -> dict[str, str]:
        changed = {name: _key(key) for name, key in typed.items()}
        for name, key in changed.items():
            if name not in KEYS:
                raise ValueError(f"The console has no command {name!r:.40}.{nearest(name, KEYS)}")
            if key in FIXED_KEYS:
                raise ValueError(f"'{key}' is kept for moving about. Give '{name}' another key.")
        first = _FIRST_COMMANDS.split()
        taken = {key for name, key in changed.items() if name in first}
        spare = (key for number in range(1, 25) if (key := f"f{number}") not in changed.values())
        for name, command in KEYS.items():
            if name not in first and name not in changed and command.default in taken:
                changed[name] = next(spare, command.default)
        keymap = Keymap(changed)
        for one, other in combinations(KEYS, 2):
            if keymap.keys[one] == keymap.keys[other] and {one, other} not in MAY_SHARE:
                raise ValueError(f"'{one}' and '{other}' both have the key '{keymap[one]}'. Change one.")
        return changed


def load_settings(path: Path | None = None, theme: str | None = None) -> Settings:
    """From that file, or else from console.toml in the user's configuration folder if there is one."""
    usual = user_config_path("plantgate") / "console.toml"
    settings = Document.read(path or usual).parse(Settings) if path or usual.exists() else Settings()
    if theme is not None and theme not in get_args(ThemeName):
        raise InputError(f"There is no theme {theme!r:.40}.{nearest(theme, get_args(ThemeName))}")
    return settings.model_copy(update={"theme": theme or settings.theme})
