"""Fills a template. Every value is escaped, so users' text stays text."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from console.records.base import printable
from profiles.durations import spoken
from profiles.errors import InputError


def render(template: Path, **values: object) -> str:
    """A template extends "base.html", and fills its blocks `title` and `body`."""
    return environment(template.parent).get_template(template.name).render(values)


def save(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def environment(*folders: Path) -> Environment:
    found = Environment(
        loader=FileSystemLoader([*folders, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    found.filters["spoken"] = spoken
    return found


def _shown(value: object) -> object:
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return printable(str(value), keep_lines=True) if is_plain_text else value
