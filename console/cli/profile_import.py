"""plantgate profile import."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from console.cli.arguments import AsJson, MoreReadings, ProfileName
from console.cli.file_flags import recording_of, with_file_flags
from console.cli.output import Progress, fail, say, tell

if TYPE_CHECKING:
    from plant_adapters.files import FileOptions
    from profiles.schema.profile import Profile
    from simulators.identification.history import Run


@with_file_flags
def command(
    profile: ProfileName,
    model: Annotated[
        Path,
        Argument(
            metavar="MODEL", help="An .fmu, state space in .json, or a table of step responses or alarms."
        ),
    ],
    more: MoreReadings = None,
    readings: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="Recordings to measure the model's error on.")
    ] = None,
    write: Annotated[bool, Option("--write", help="Put the result into the profile.")] = False,
    as_json: AsJson = False,
    *,
    file_options: "FileOptions",
) -> None:
    """Take the model from a site's own, or draft hazards and limits from its alarm list.

    A model changes no limit, horizon, risk or action. An FMU is native code, and runs only in a child process
    with limits on time and memory. If the file will not do, the command says why and exits 2.
    """
    from console.engineering.identify.identifying import run_of
    from console.engineering.importing.importing import import_file
    from console.engineering.lint import refuse_lint_errors
    from profiles.errors import InputError
    from profiles.loading import BUNDLED, find_profile
    from simulators.twin.model import Model

    def read_runs(tags: "Profile") -> list["Run"]:
        files = dict.fromkeys((*(readings or ()), *(more or ())))
        return [run_of(tags, recording_of(file, tags, file_options)) for file in files]

    path = find_profile(profile)
    if more and not readings:
        fail(f"Import one file at a time. If {more[0]} is a recording, put --readings before it.")
    if write and path.parent == BUNDLED:
        fail(f"A bundled profile is not changed. Copy {path} and import into the copy.")
    found = import_file(path, model, file_options, read_runs if readings else None, tell, Progress().show)
    edited = found.apply(write=False)
    compiled = Model(edited, on_compile=tell) if found.has_model else None
    say("\n".join(map(json.dumps, found.records)) if as_json else found.text)
    if compiled:
        try:
            refuse_lint_errors(compiled)
        except InputError as error:
            tell(str(error))
    if write:
        found.apply(write=True)
        then = (
            "Score it on the plant's history with `profile validate`"
            if compiled
            else "`profile lint` lists the drafts"
        )
        tell(f"Wrote {path}. {then}.")
    else:
        tell("The profile is unchanged. Add --write to keep this.")
