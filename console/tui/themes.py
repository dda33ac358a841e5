"""Greys for all that is normal, so that amber and red mean something."""

import os
from dataclasses import replace
from typing import Literal

from textual.theme import BUILTIN_THEMES, Theme

ThemeName = Literal["dark", "light", "contrast"]


def _theme(name: str, *, ink: str, quiet: str, paper: str, panel: str, amber: str, red: str) -> Theme:
    return Theme(
        name=name,
        dark=name != "light",
        primary=quiet,
        secondary=quiet,
        accent=ink,
        success=ink,
        warning=amber,
        error=red,
        foreground=ink,
        background=paper,
        surface=panel,
        panel=panel,
        variables={"quiet": quiet, "warning": amber, "error": red},
    )


THEMES = (
    _theme("dark", ink="#e4e4e4", quiet="#9e9e9e", paper="#121212", panel="#303030", amber="#ffaf00",
           red="#ff7b72"),
    _theme("light", ink="#1c1c1c", quiet="#585858", paper="#fafafa", panel="#e4e4e4", amber="#875000",
           red="#b80000"),
    _theme("contrast", ink="#ffffff", quiet="#e4e4e4", paper="#000000", panel="#262626", amber="#ffff00",
           red="#ff9999"),
)  # fmt: skip

# For NO_COLOR: the terminal's own ink and paper, with bold and reverse alone.
_ANSI = BUILTIN_THEMES["ansi-dark"]
NO_COLOUR = replace(
    _ANSI,
    name="no-colour",
    variables={
        **_ANSI.variables,
        "quiet": "ansi_default",
        "input-cursor-text-style": "reverse",
        "block-cursor-text-style": "reverse",
    },
)


def colour_is_off() -> bool:
    return "NO_COLOR" in os.environ
