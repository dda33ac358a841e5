"""plantgate profile identify."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from console.cli.arguments import AsJson, MoreReadings, ProfileName
from console.cli.file_flags import recording_of, with_file_flags
from console.cli.output import Progress, say, tell

if TYPE_CHECKING:
    from plant_adapters.files import FileOptions


@with_file_flags
def command(
    profile: ProfileName,
    readings: Annotated[list[Path], Option(metavar="FILE...", help="Recordings to learn from.")],
    more: MoreReadings = None,
    write: Annotated[bool, Option("--write", help="Put the model into the profile.")] = False,
    as_json: AsJson = False,
    *,
    file_options: "FileOptions",
) -> None:
    """Learn a model and its error from recordings, for a profile whose limits name instruments.

    It changes no limit, horizon, risk or action. If the recordings will not do, it says why and exits 2.
    """
    from console.engineering.editing import edit_profile
    from console.engineering.identify.identifying import identify, run_of
    from console.engineering.identify.summary import IdentificationSummary
    from console.engineering.identify.tag_list import TagList
    from console.engineering.lint import refuse_lint_errors
    from profiles.errors import InputError
    from profiles.loading import find_profile
    from simulators.twin.model import Model

    tag_list, progress = TagList.read(find_profile(profile)), Progress()
    files = dict.fromkeys(path for path in (*readings, *(more or ())))
    runs = [run_of(tag_list.profile, recording_of(path, tag_list.profile, file_options)) for path in files]
    identified = identify(tag_list, runs, progress.show)
    learnt = edit_profile(tag_list.path, identified.edited, write=False)
    model = Model(learnt, on_compile=tell)
    summary = IdentificationSummary(learnt, identified.found)
    say("\n".join(map(json.dumps, summary.records())) if as_json else summary.text())
    try:
        refuse_lint_errors(model)
    except InputError as error:
        tell(str(error))
    if write:
        edit_profile(tag_list.path, identified.edited)
        tell(f"Wrote the model to {tag_list.path}. Now score it on other history with `profile validate`.")
    else:
        tell("The profile is unchanged. Add --write to keep this model.")
