"""Recognises a header row, and which of its columns hold times, tags and values."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from plant_adapters.files.options import FileError, FileOptions
from plant_adapters.files.vocabulary import (
    BRACKETS,
    ROLES,
    SCOPE_TIME,
    ColumnKind,
    fold,
    kind_of,
    word_and_unit,
    word_of,
)
from profiles.errors import nearest
from profiles.schema.profile import Profile

MAX_HEADING_CHARACTERS = 2000
MAX_WORDS_BESIDE_A_TAG = 3

_SUFFIX = re.compile(r"(.*[^._ :/-])[._ :/-]{1,3}(sampled[_ ]?at|value|time|timestamp)")
_PARTS = {"value": "value", "time": "time", "timestamp": "time"}


class Match(NamedTuple):
    tag: str
    part: str  # value, time or sampled_at
    unit: str = ""


@dataclass
class ColumnLayout:
    """Column numbers. A wide file has `tags`; a long one, with a row a sample, has the role `tag`."""

    headings: Sequence[str]
    roles: dict[str, int] = field(default_factory=dict)
    tags: dict[str, dict[str, int]] = field(default_factory=dict)  # by tag, then by part
    units: dict[str, str] = field(default_factory=dict)  # by tag, as its heading gives it
    time_columns: Sequence[int] = ()  # all that have the time's heading
    tag_columns: Sequence[int] = ()  # all that may name a long file's tags
    repeated: str | None = None  # a tag that two columns claim

    @property
    def is_long(self) -> bool:
        return "tag" in self.roles and "value" in self.roles and not self.tags

    @property
    def is_scope(self) -> bool:
        return (
            bool(self.tags and self.time_columns) and fold(self.headings[self.time_columns[0]]) == SCOPE_TIME
        )

    @property
    def recognised(self) -> int:
        found = 2 if self.is_long else len(self.tags)
        return found + ("time" in self.roles and not self.is_scope) if found else 0

    def time_of(self, tag: str) -> int | None:
        """The column of a wide file that holds this tag's times."""
        parts, times = self.tags[tag], self.time_columns
        if "time" in parts or len(times) < 2:
            return parts.get("time", self.roles.get("time"))
        # Each stands before its values, unless the header ends with one.
        trails = times[0] > 0 and not any(self.headings[times[-1] + 1 :])
        return times[max(0, min(bisect(times, parts["value"]) - (not trails), len(times) - 1))]


class Headings:
    """The names by which a file may call a profile's tags."""

    def __init__(self, profile: Profile, options: FileOptions) -> None:
        for name in options.columns.keys() - profile.tags.keys():
            raise FileError(f"--column names '{name}', which is not a tag.{nearest(name, profile.tags)}")
        self._time_column = options.time_column and fold(options.time_column)
        self._timed = options.period_s is None
        self._exact: dict[str, list[str]] = defaultdict(list)
        self._folded: dict[str, list[str]] = defaultdict(list)
        for name, tag in profile.tags.items():
            given = options.columns.get(name)
            # A column that is headed by the node of a part, or of raw counts, holds something else.
            is_whole = all(key is None for key in (tag.index, tag.member, tag.bit, tag.raw_range))
            spellings = {given} if given else {name, tag.column or name, (is_whole and tag.node) or name}
            for spelling in spellings:
                self._exact[spelling].append(name)
            for spelling in set(map(fold, spellings)):
                self._folded[spelling].append(name)

    def matches(self, heading: str) -> list[Match]:
        """The tags that a heading names. Letter case counts only where two tags differ by nothing else."""
        heading = heading.strip()[:MAX_HEADING_CHARACTERS]
        text, unit = fold(heading), ""
        if bracketed := BRACKETS.fullmatch(text):
            unit = heading[:-1].replace("[", "(").rpartition("(")[2]
        elif nested := re.fullmatch(r"([^(\[]+)[(\[](.*)[)\]]", heading):  # PI2 (bar(a))
            bracketed, unit = nested, nested[2]
        if tags := self._exact.get(heading) or self._folded.get(text):
            return [Match(tag, "value", unit) for tag in tags]
        if bracketed:
            if kind_of(word_of(unit)) not in (ColumnKind.UNKNOWN, ColumnKind.NOTHING):
                return []
            text = fold(bracketed[1])
        if text in self._folded:
            return [Match(tag, "value", unit) for tag in self._folded[text]]
        if (suffixed := _SUFFIX.fullmatch(text)) and not _SUFFIX.fullmatch(suffixed[1]):
            part = _PARTS.get(suffixed[2], "sampled_at")
            return [Match(match.tag, part, unit or match.unit) for match in self.matches(suffixed[1])]
        return []

    def attached(self, heading: str) -> tuple[list[str], str]:
        """The tags that a heading such as "FI102.Good" or "Quality of FI102" is about, and its other word."""
        for name, rest in splits(heading):
            if tags := [match.tag for match in self.matches(name) if match.part == "value"]:
                return tags, word_of(re.sub(r"[()\[\]]|\bof\b", " ", rest))
        return [], ""

    def layout(self, headings: Sequence[str]) -> ColumnLayout:
        layout = ColumnLayout([heading.strip()[:MAX_HEADING_CHARACTERS] for heading in headings])
        others: dict[str, list[int]] = defaultdict(list)
        for number, heading in enumerate(layout.headings):
            if fold(heading) != self._time_column and (found := self.matches(heading)):
                _claim(layout, found, number)
            else:
                others[word_and_unit(heading)[0]].append(number)
        layout.tags = {tag: parts for tag, parts in layout.tags.items() if "value" in parts}
        for role, words in ROLES.items():
            wanted = words.split()
            if role == "time" and self._time_column:
                wanted = [word_and_unit(self._time_column)[0]]
            elif role == "time" and self._timed and layout.tags and 0 in others.get(SCOPE_TIME, ()):
                wanted.append(SCOPE_TIME)
            if numbers := [number for word in wanted for number in others.get(word, ())]:
                layout.roles[role] = numbers[0]
            if role == "tag":
                layout.tag_columns = numbers
        if "time" in layout.roles:
            layout.time_columns = _namesakes(layout.headings, layout.roles["time"])
        return layout


def splits(heading: str) -> Iterator[tuple[str, str]]:
    """Each way to part a heading into a name and a few words before or after it, the longest name first."""
    heading = heading[:MAX_HEADING_CHARACTERS]
    gaps = list(re.finditer(r"[._ :/(\[-]+|(?<=\d)(?=[A-Z][a-z])", heading))
    for gap in gaps[::-1][:MAX_WORDS_BESIDE_A_TAG]:
        yield heading[: gap.start()], heading[gap.end() :]
    for gap in gaps[:MAX_WORDS_BESIDE_A_TAG]:
        name = heading[gap.end() :]
        yield name[:-1] if gap[0].endswith(("(", "[")) else name, heading[: gap.start()]


def _namesakes(headings: Sequence[str], number: int) -> list[int]:
    """The columns with this one's heading, perhaps numbered as in Time.1."""
    first = headings[number]
    return [
        n
        for n, heading in enumerate(headings)
        if re.sub(r"[._ ]?\d{1,4}$", "", heading) == first or n == number
    ]


def _claim(layout: ColumnLayout, matches: Sequence[Match], number: int) -> None:
    for tag, part, unit in matches:
        if layout.tags.setdefault(tag, {}).setdefault(part, number) != number:
            layout.repeated = tag
        if part == "value" and unit:
            layout.units[tag] = unit
