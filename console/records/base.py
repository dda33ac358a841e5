"""The base of every record that is stored or sent, and the means to keep other people's text inert."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Role = Literal["advisor", "operator", "supervisor", "engineer", "instructor"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def printable(text: str, *, keep_lines: bool = False) -> str:
    """Control, direction and other invisible characters are spelled out; line breaks become spaces."""
    if text.isprintable():
        return text
    kept = {"\n": "\n" if keep_lines else " ", "\t": " ", "\xa0": " ", "\r": ""}
    return "".join(c if c.isprintable() else kept.get(c, ascii(c)[1:-1]) for c in text)


def spreadsheet_text(text: str) -> str:
    """As a cell that a spreadsheet does not take for a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
