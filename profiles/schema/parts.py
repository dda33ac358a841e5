"""The keys that name one part of a node's value, and the scaling of counts."""

import re
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from profiles.schema.fields import Count, Section, Text

_STEP = r"[^.\[\]]+(\[\d{1,9}\])?"


def _member(text: str) -> str:
    if not re.fullmatch(rf"{_STEP}(\.{_STEP})*", text):
        raise ValueError(f"{text!r:.70} is not a member. Write it as Speed, Drive.Speed or Zones[2].Speed.")
    return text


def steps_of(member: str | None) -> list[str | int]:
    """Names and indexes: `Zones[2].Speed` gives Zones, 2 and Speed."""
    return [name or int(index) for name, index in re.findall(r"([^.\[\]]+)|\[(\d+)\]", member or "")]


@dataclass(frozen=True)
class Address:
    """A node, and the part of its value that is meant."""

    node: str
    index: int | None = None
    member: str | None = None
    bit: int | None = None


class Scale(NamedTuple):
    """The controller's counts, and the engineering values that they stand for."""

    counts: tuple[float, float]
    values: tuple[float, float]

    def to_value(self, count: float) -> float:
        return _between(count, self.counts, self.values)

    def to_count(self, value: float) -> float:
        return _between(value, self.values, self.counts)


def _between(number: float, old: tuple[float, float], new: tuple[float, float]) -> float:
    """To 14 digits, so that a round figure on one scale that is round on the other stays so."""
    share = (number - old[0]) / (old[1] - old[0])
    exact = new[0] * (1 - share) + new[1] * share
    return exact if number in old else float(f"{exact:.14g}")


class Part(Section):
    """Left out, the node's whole value is meant."""

    index: Count | None = Field(None, ge=0, lt=2**31, description="The element of an array, from 0.")
    member: Annotated[Text, AfterValidator(_member)] | None = Field(
        None, description="The member of a structure, such as `Drive.Speed` or `Zones[2].Speed`."
    )
    bit: Count | None = Field(None, ge=0, le=63, description="The bit of an integer; 0 is the lowest.")

    def within_node(self, node: str) -> Address:
        return Address(node, self.index, self.member, self.bit)
