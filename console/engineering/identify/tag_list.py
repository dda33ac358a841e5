"""A profile whose model is to be learnt: how it loads without one, and how it takes one."""

import re
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from profiles.documents import Document, DocumentError, Problem
from profiles.errors import InputError
from profiles.loading import checked_profile
from profiles.schema.profile import Profile
from simulators.identification.equations import Stated, Table

HEADING = "# Written by `plantgate profile identify` or `import`, which replace [model] and [experience]."
_ANY_HEADING = re.compile(r"# (Written|Learnt) by `plantgate profile identify`")
MAX_OUTPUTS, MAX_ACTUATORS = 30, 40
# Where the engineer has given these, they stand.
_KEPT = ("initial", "period")


@dataclass(frozen=True)
class TagList:
    path: Path
    profile: Profile  # with no model: each tag that a limit or target names stands for itself
    outputs: tuple[str, ...]  # the instruments among those

    @classmethod
    def read(cls, path: Path) -> "TagList":
        """A model that was learnt before is left out. One that was written by hand is refused."""
        document = Document.read(path)
        table = document.table()
        given = document.parse(Profile, table)
        if given.symbols and not given.experience:
            raise InputError(
                f"{path} has a model of its own, which this command would replace. Tune that with"
                " `profile fit`. Or remove [model], `measures` and `drives`, and name instruments in"
                " each `of`."
            )
        _forget(table)
        terms = {("envelope", name, "of"): limit.of for name, limit in given.envelope.items()}
        terms |= {("targets", name, "of"): target.of for name, target in given.targets.items()}
        for key, term in terms.items():
            if term.text in given.tags and term.names != (term.text,):
                message = (
                    f"An expression cannot read the name {term.text}. Rename the tag with letters, digits"
                    " and '_', and give its heading in `column`."
                )
                raise DocumentError(document, [Problem(key, message)])
        named = dict.fromkeys(name for term in terms.values() for name in term.names)
        for group in ("instruments", "actuators"):
            for name, tag in table.get(group, {}).items():
                if name in named:
                    tag["drives"] = name
        profile = checked_profile(document, table, path.resolve().parent)
        outputs = tuple(name for name in named if name in profile.instruments)
        if not outputs:
            raise InputError(f'{path} has no limit on an instrument. Add an [envelope.NAME] with of = "TAG".')
        if switches := [name for name in outputs if profile.instruments[name].choices]:
            raise InputError(
                f"Only a number can be forecast, and {switches[0]} is not one. Make it a hazard's rule."
            )
        if len(outputs) > MAX_OUTPUTS or len(profile.actuators) > MAX_ACTUATORS:
            raise InputError(
                f"A learnt model may have up to {MAX_OUTPUTS} limited or targeted instruments and"
                f" {MAX_ACTUATORS}"
                f" actuators. {path} has {len(outputs)} and {len(profile.actuators)}. Split it into units."
            )
        return cls(path, profile, outputs)

    def with_model(self, text: str, stated: Stated, experience: Table) -> str:
        """The profile's text with this model in it, and everything else as it was."""
        document: Any = tomlkit.parse("".join(_own_lines(text)))
        _forget(document)
        for name, keys in stated.tags.items():
            tag = document["actuators" if name in self.profile.actuators else "instruments"][name]
            for key, value in keys.items():
                if key not in _KEPT or key not in tag:
                    tag[key] = value
        for name, limit in self.profile.envelope.items():
            if not limit.unit and (read := self.profile.instruments.get(limit.of.text)) and read.unit:
                document["envelope"][name]["unit"] = read.unit
        own = tomlkit.dumps(document)
        return (
            "\n\n".join(
                [own.rstrip("\n"), HEADING, _tables("model", stated.model), _tables("experience", experience)]
            )
            + "\n"
        )


def _own_lines(text: str) -> Iterator[str]:
    """Without the tables that were learnt before, but with any comment that someone has put among them."""
    is_learnt = False
    for line in text.splitlines(keepends=True):
        if line.startswith("["):
            is_learnt = bool(re.match(r"\[(model|experience)[].]", line))
        if not _ANY_HEADING.match(line) and (not is_learnt or line.lstrip().startswith("#")):
            yield line


def _forget(table: MutableMapping[str, Any]) -> None:
    for key in ("model", "experience"):
        table.pop(key, None)
    for group in ("instruments", "actuators"):
        for tag in table.get(group, {}).values():
            for key in ("measures", "drives"):
                tag.pop(key, None)


def _tables(name: str, table: Table) -> str:
    """Plain keys, then a table for each of the others, with one line for each of its entries."""
    groups = {f"{name}.{key}": value for key, value in table.items() if isinstance(value, Mapping)}
    groups = {name: {key: value for key, value in table.items() if not isinstance(value, Mapping)}, **groups}
    return "\n\n".join(
        "\n".join([f"[{title}]", *map(_entry, group.items())]) for title, group in groups.items()
    )


def _entry(pair: tuple[str, Any]) -> str:
    key, value = pair
    text = (
        f"{{ {', '.join(map(_entry, value.items()))} }}"
        if isinstance(value, Mapping)
        else tomlkit.item(value).as_string()
    )
    return f"{tomlkit.key(key).as_string()} = {text}"
