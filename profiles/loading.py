"""Finds, reads and checks a profile."""

import json
from pathlib import Path
from typing import Any

from profiles.documents import Document, DocumentError, Problem
from profiles.errors import InputError, nearest
from profiles.references import reference_problems
from profiles.schema.profile import Profile

BUNDLED = Path(__file__).parent / "bundled"
FORMAT = 1
MAX_MODELLED_INSTRUMENTS = 1000


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def find_profile(name_or_path: str | Path) -> Path:
    """A path, or else a bundled name."""
    path, names = Path(name_or_path), bundled_names()
    if not path.is_file() and str(name_or_path) in names:
        return BUNDLED / f"{name_or_path}.toml"
    if not path.exists():
        hint = "" if path.suffix else nearest(path.name, names)
        raise InputError(f"{name_or_path} is neither a file nor a bundled profile.{hint}")
    return path


def load_profile(name_or_path: str | Path) -> Profile:
    path = find_profile(name_or_path)
    return parse_profile(Document.read(path), folder=path.resolve().parent)


def parse_profile(document: Document, folder: Path = Path()) -> Profile:
    profile = checked_profile(document, document.table(), folder)
    # Only a file is held to this, so that a journal's stored profile always opens.
    count = sum(bool(tag.measures or tag.drives) for tag in profile.instruments.values())
    if count > MAX_MODELLED_INSTRUMENTS:
        message = (
            f"{count:,} instruments have `measures` or `drives`; the limit is {MAX_MODELLED_INSTRUMENTS:,}."
            " Take those keys from the ones that the model can do without, or split the unit in two profiles."
        )
        raise DocumentError(document, [Problem(("instruments",), message)])
    return profile


def restore_profile(canonical: str, folder: Path = Path()) -> Profile:
    """The profile whose `canonical` text this is."""
    return checked_profile(Document("the stored profile", ""), json.loads(canonical), folder)


def checked_profile(document: Document, table: dict[str, Any], folder: Path) -> Profile:
    given = table.get("format")
    if isinstance(given, int) and given > FORMAT:
        message = (
            f"Format {given} is newer than this plantgate, which reads format {FORMAT}. Upgrade plantgate."
        )
        raise DocumentError(document, [Problem(("format",), message)])
    profile = document.parse(Profile, table)
    if problems := reference_problems(profile):
        raise DocumentError(document, problems)
    profile._folder = folder
    return profile
