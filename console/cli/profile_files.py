"""plantgate profile new, show and schema."""

import json
from pathlib import Path
from typing import Annotated

import typer

from console.cli.arguments import ProfileName
from console.cli.output import say


def new(path: Annotated[Path, typer.Argument(help="The file to write, such as oven.toml.")]) -> None:
    """Write a commented, working profile to start from, and cases to test it."""
    from console.engineering.starter import write_starter

    profile, cases = write_starter(path)
    say(f"Wrote {profile} and {cases}. Edit them, then run: plantgate profile lint {profile}")


def show(profile: ProfileName) -> None:
    """Print authority, hazards and limits as Markdown, for a reviewer to sign."""
    from console.engineering.review import review
    from profiles.loading import load_profile

    say(review(load_profile(profile)))


def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print tables of the keys instead.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the schema on one line.")] = False,
) -> None:
    """Print the JSON Schema of a profile, for editors."""
    from console.engineering.reference import key_tables, profile_schema

    say(key_tables().rstrip() if markdown else json.dumps(profile_schema(), indent=None if as_json else 2))
