"""Recognises a header row, and what each of its columns holds."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from plant_adapters.files.options import FileError, FileOptions
from profiles.errors import nearest
from profiles.schema.profile import Profile

MAX_HEADING_CHARACTERS = 2000

# Spellings without spaces or punctuation, the likeliest first.
_ROLES = {
    "time": "time timestamp datetime sourcetimestamp sourcetime elapsed elapsedtime epoch unixtime ts t"
    " seconds secs date",
    "date": "date day",
    "tag": "tag tagname point pointname item itemid node nodeid signal variable sensor instrument name",
    "value": "value val reading pv",
    "quality": "quality qualitycode opcquality status statuscode",
    "sampled_at": "sampledat sampled sampletime",
    "unit": "unit units uom",
}
_BRACKETS = re.compile(r"(.+?) ?[(\[]([^()\[\]]*)[)\]]")
_SUFFIX = re.compile(r"(.+?)[._ :/]+(quality|qual|status|sampled[_ ]?at|value)")
_TIME_WITH_UNIT = re.compile(r"(.+)[_ /](ms|s|secs?|seconds|min|minutes|h|hours|d|days|utc|local)")
_PARTS = {"quality": "quality", "qual": "quality", "status": "quality", "value": "value"}


class Match(NamedTuple):
    tag: str
    part: str  # value, quality or sampled_at
    unit: str = ""


@dataclass
class Layout:
    """Column numbers. A wide file has `tags`; a long one, with a row a sample, has the role `tag`."""

    headings: Sequence[str]
    roles: dict[str, int] = field(default_factory=dict)
    tags: dict[str, dict[str, int]] = field(default_factory=dict)  # by tag, then by part
    units: dict[str, str] = field(default_factory=dict)  # by tag, as its heading gives it
    time_unit: str = ""
    time_columns: Sequence[int] = ()  # all that have the time's heading
    repeated: str | None = None  # a tag that two columns claim

    @property
    def is_long(self) -> bool:
        return "tag" in self.roles and "value" in self.roles and not self.tags

    @property
    def recognised(self) -> int:
        found = 2 if self.is_long else len(self.tags)
        return found + ("time" in self.roles) if found else 0


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).strip("#\"' ")


class Headings:
    """The names by which a file may call a profile's tags."""

    def __init__(self, profile: Profile, options: FileOptions) -> None:
        for name in options.columns.keys() - profile.tags.keys():
            raise FileError(f"--column names '{name}', which is not a tag.{nearest(name, profile.tags)}")
        self._time_column = options.time_column and fold(options.time_column)
        self._exact: dict[str, list[str]] = defaultdict(list)
        self._folded: dict[str, list[str]] = defaultdict(list)
        for name, tag in profile.tags.items():
            given = options.columns.get(name)
            spellings = {given} if given else {name, tag.column or name, tag.node or name}
            for spelling in spellings:
                self._exact[spelling].append(name)
            for spelling in set(map(fold, spellings)):
                self._folded[spelling].append(name)

    def matches(self, heading: str) -> list[Match]:
        """The tags that a heading names. Letter case counts only where two tags differ by nothing else."""
        if tags := self._exact.get(heading.strip()):
            return [Match(tag, "value") for tag in tags]
        text, unit = fold(heading), ""
        if text not in self._folded and (bracketed := _BRACKETS.fullmatch(text)):
            text, unit = bracketed[1], heading.strip()[:-1].replace("[", "(").rpartition("(")[2]
        if text in self._folded:
            return [Match(tag, "value", unit) for tag in self._folded[text]]
        if (suffixed := _SUFFIX.fullmatch(text)) and not _SUFFIX.fullmatch(suffixed[1]):
            part = _PARTS.get(suffixed[2], "sampled_at")
            return [Match(match.tag, part, unit) for match in self.matches(suffixed[1])]
        return []

    def layout(self, headings: Sequence[str]) -> Layout:
        layout = Layout([heading.strip()[:MAX_HEADING_CHARACTERS] for heading in headings])
        others: dict[str, list[int]] = defaultdict(list)
        for number, heading in enumerate(layout.headings):
            if fold(heading) != self._time_column and (found := self.matches(heading)):
                _claim(layout, found, number)
            else:
                others[_word(heading)[0]].append(number)
        layout.tags = {tag: parts for tag, parts in layout.tags.items() if "value" in parts}
        for role, words in _ROLES.items():
            wanted = [_word(self._time_column)[0]] if role == "time" and self._time_column else words.split()
            if numbers := next((others[word] for word in wanted if word in others), None):
                layout.roles[role] = numbers[0]
        if "time" in layout.roles:
            heading = layout.headings[layout.roles["time"]]
            layout.time_unit = _word(heading)[1]
            layout.time_columns = [n for n in others[_word(heading)[0]] if layout.headings[n] == heading]
        _share_qualities(layout, others["quality"] + others["opcquality"], others["status"])
        return layout


def _share_qualities(layout: Layout, qualities: list[int], statuses: list[int]) -> None:
    """A lone Quality speaks for its row, and each of several for the column before it.

    A lone Status may be anything, such as the state of a batch.
    """
    following = set(qualities + statuses) if len(qualities) > 1 or len(statuses) > 1 else set()
    for parts in layout.tags.values():
        if parts["value"] + 1 in following:
            parts.setdefault("quality", parts["value"] + 1)
        elif len(qualities) == 1:
            parts.setdefault("quality", qualities[0])


def _claim(layout: Layout, matches: Iterable[Match], number: int) -> None:
    for tag, part, unit in matches:
        if layout.tags.setdefault(tag, {}).setdefault(part, number) != number:
            layout.repeated = tag
        if part == "value" and unit:
            layout.units[tag] = unit


def _word(heading: str) -> tuple[str, str]:
    """ "Time (min)" and "time_min" both give ("time", "min")."""
    text, unit = fold(heading), ""
    if parts := _BRACKETS.fullmatch(text) or _TIME_WITH_UNIT.fullmatch(text):
        text, unit = parts[1], parts[2].strip()
    return re.sub(r"[\W_]", "", text), unit
