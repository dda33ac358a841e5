"""Reads a TOML file into a schema, with errors that name the file, the line, the key and the fix."""

import re
import tomllib
import typing
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from profiles.errors import InputError, complaint, nearest

MAX_FILE_BYTES = 20_000_000
MAX_PROBLEMS = 50
MAX_KEY_PARTS = 32  # tomllib's time and memory grow with the square of this
MAX_DOTTED_PARTS = 500_000  # in a file; each costs tomllib nearly a kilobyte

Key = tuple[str | int, ...]
Schema = TypeVar("Schema", bound=BaseModel)

_KEY = r"""(?:[\w\-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LINE_START = re.compile(rf"\s*+(\[{{0,2}})\s*+({_KEY}(?:\s*+\.\s*+{_KEY})*+)\s*+[\]=]")
_DOTTED_PART = re.compile(rf"\.(?=[ \t]*+{_KEY}[ \t]*+[.=])")
_LONG_KEY = re.compile(rf"\.(?:[ \t]*+{_KEY}[ \t]*+\.){{{MAX_KEY_PARTS - 1}}}")


@dataclass(frozen=True)
class Problem:
    key: Key
    message: str

    @property
    def dotted(self) -> str:
        return "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in self.key).lstrip(".")


@dataclass(frozen=True)
class Document:
    """The text of a TOML file, and the name by which errors call it."""

    name: str
    text: str

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls(str(path), read_text(path, MAX_FILE_BYTES))

    def table(self) -> dict[str, Any]:
        if found := _LONG_KEY.search(self.text):
            line = self.text.count("\n", 0, found.start()) + 1
            message = f"The key on line {line} has more than the limit of {MAX_KEY_PARTS} dotted parts."
            raise DocumentError(self, [Problem((), message)])
        if next(islice(_DOTTED_PART.finditer(self.text), MAX_DOTTED_PARTS, None), None):
            message = f"Its keys have more than the limit of {MAX_DOTTED_PARTS} dotted parts. Use [tables]."
            raise DocumentError(self, [Problem((), message)])
        try:
            return tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            reason = "it nests too deeply" if isinstance(error, RecursionError) else str(error)
            raise DocumentError(self, [Problem((), f"This is not valid TOML: {reason}.")]) from None

    def parse(self, schema: type[Schema], table: dict[str, Any] | None = None) -> Schema:
        try:
            return schema.model_validate(self.table() if table is None else table)
        except ValidationError as error:
            raise DocumentError(self, problems_of(error, schema)) from None

    def line_of(self, key: Key) -> int | None:
        """The line of the key, or else of the nearest table that holds it."""
        return next((self._lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self._lines), None)

    @cached_property
    def _lines(self) -> dict[Key, int]:
        lines: dict[Key, int] = {}
        counts: dict[Key, int] = {}
        table: Key = ()
        for number, line in enumerate(self.text.split("\n"), 1):
            if found := _LINE_START.match(line):
                key: Key = tuple(part.strip("\"'") for part in re.findall(_KEY, found[2]))
                if found[1] == "[[":
                    counts[key] = counts.get(key, -1) + 1
                    key = (*key, counts[key])
                table, key = (key, key) if found[1] else (table, table + key)
                for length in range(1, len(key) + 1):
                    lines.setdefault(key[:length], number)
        return lines


class DocumentError(InputError):
    def __init__(self, document: Document, problems: Sequence[Problem]) -> None:
        self.document = document
        self.problems = problems
        lines = [self._line(problem) for problem in problems[:MAX_PROBLEMS]]
        if len(problems) > MAX_PROBLEMS:
            lines.append("More problems follow these.")
        super().__init__("\n".join(lines))

    def _line(self, problem: Problem) -> str:
        line = self.document.line_of(problem.key)
        place = f"{self.document.name}:{line}" if line else self.document.name
        return ": ".join(part for part in (place, problem.dotted, problem.message) if part)


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from None
    if len(text) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes // 1_000_000} MB.")
    return text


def problems_of(error: ValidationError, schema: type[BaseModel]) -> list[Problem]:
    """pydantic's errors in plain words, one for each key."""
    by_key: dict[Key, Problem] = {}
    for detail in error.errors(include_url=False)[: MAX_PROBLEMS * 4]:
        key, siblings = _follow(schema, detail["loc"])
        by_key.setdefault(key, Problem(key, _words(detail, siblings)))
    return list(by_key.values())


def _words(detail: ErrorDetails, siblings: list[str]) -> str:
    match detail["type"]:
        case "extra_forbidden":
            return f"Unknown key.{nearest(str(detail['loc'][-1]), siblings)}"
        case "missing":
            return "This is required."
        case "literal_error" if isinstance(detail["input"], str):
            choices = re.findall(r"'([^']*)'", detail["msg"])
            hint = nearest(detail["input"], choices) if choices else f" {detail['msg']}."
            return f"{detail['input']!r:.40} is not allowed.{hint}"
        case "model_type" | "dict_type":
            return "This should be a table of keys and values."
        case "too_long" if isinstance(detail["input"], dict | list | tuple):
            return f"This has {len(detail['input']):,} entries; the limit is {detail['ctx']['max_length']:,}."
        case "tuple_type":
            return "This should be a list, in square brackets."
    return complaint(detail)


def _follow(schema: type[BaseModel], location: Key) -> tuple[Key, list[str]]:
    """The location without pydantic's own markers, and the valid keys of the last table on the way."""
    annotation: Any = schema
    siblings: list[str] = []
    for depth, part in enumerate(location):
        options = list(_options(annotation))
        model = next((o for o in options if isinstance(o, type) and issubclass(o, BaseModel)), None)
        container = next((o for o in options if typing.get_origin(o) in (dict, list, tuple)), None)
        if part == "[key]" or not (model or container):
            return location[:depth], siblings
        if model:
            siblings = list(model.model_fields)
            annotation = model.model_fields[str(part)].annotation if part in siblings else None
        else:
            annotation = typing.get_args(container)[1 if typing.get_origin(container) is dict else 0]
    return location, siblings


def _options(annotation: Any) -> Iterator[Any]:
    """An annotation's alternatives, with unions and Annotated unwrapped."""
    if typing.get_origin(annotation) in (None, dict, list, tuple):
        yield annotation
    else:
        for argument in typing.get_args(annotation):
            yield from _options(argument)
