"""The keys that name one part of a node's value."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from profiles.schema.fields import Count, Section, Text

_STEP = r"[^.\[\]]+(\[\d{1,9}\])?"


def _member(text: str) -> str:
    if not re.fullmatch(rf"{_STEP}(\.{_STEP})*", text):
        raise ValueError(f"{text!r:.70} is not a member. Write it as Speed, Drive.Speed or Zones[2].Speed.")
    return text


def steps_of(member: str | None) -> list[str | int]:
    """ "Zones[2].Speed" is ["Zones", 2, "Speed"]."""
    return [name or int(index) for name, index in re.findall(r"([^.\[\]]+)|\[(\d+)\]", member or "")]


class Part(Section):
    """Left out, the node's whole value is meant."""

    index: Count | None = Field(None, ge=0, lt=2**31, description="The element of an array, from 0.")
    member: Annotated[Text, AfterValidator(_member)] | None = Field(
        None, description="The member of a structure, such as `Drive.Speed` or `Zones[2].Speed`."
    )
    bit: Count | None = Field(None, ge=0, le=63, description="The bit of an integer; 0 is the lowest.")
