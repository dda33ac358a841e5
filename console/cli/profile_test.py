"""plantgate profile test."""

import json
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from console.cli.arguments import AsJson, ProfileName
from console.cli.file_flags import with_file_flags
from console.cli.output import fail, say, tell

if TYPE_CHECKING:
    from plant_adapters.files import FileOptions


@with_file_flags
def command(
    profile: ProfileName,
    cases: Annotated[
        Path | None, typer.Argument(help="The cases. By default NAME.cases.toml, beside the profile.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit XML report.")] = None,
    as_json: AsJson = False,
    *,
    file_options: "FileOptions",
) -> None:
    """Run the cases kept beside a profile. Exits 1 if any fails."""
    from console.engineering import cases as testing
    from console.engineering.starter import cases_beside
    from console.judging.evaluator import Judge
    from profiles.loading import find_profile, load_profile
    from simulators.twin.model import Model

    plant = load_profile(profile)
    path = cases or cases_beside(find_profile(profile))
    if not path.exists():
        fail(f"There are no cases at {path}. `plantgate profile new` writes an example.")
    results = []
    for result in testing.run_cases(Judge(plant, Model(plant, on_compile=tell)), path, file_options):
        results.append(result)
        if as_json:
            outcome = {"name": result.name, "passed": not result.failure, "failure": result.failure}
            say(json.dumps({**outcome, "verdict": result.verdict.model_dump(mode="json")}))
        elif result.failure:
            say(f"FAIL  {result.name} ({path}:{result.line})\n{indent(result.failure, ' ' * 6)}")
        else:
            say(f"pass  {result.name}")
    failures = sum(result.failure is not None for result in results)
    if not as_json:
        say(f"{len(results) - failures} passed, {failures} failed.")
    if junit:
        try:
            junit.write_bytes(testing.junit(plant.name, path, results))
        except OSError as error:
            fail(f"Cannot write {junit}: {error.strerror}.")
    raise typer.Exit(1 if failures else 0)
