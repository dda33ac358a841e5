"""plantgate check: judge proposals on a recording, with no station."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.cli.arguments import AsJson, ProfileName
from console.cli.file_flags import recording_of, with_file_flags
from console.cli.output import say_lines, tell

if TYPE_CHECKING:
    from console.engineering.checking import Checked
    from plant_adapters.files import FileOptions
    from profiles.schema.profile import Profile


@with_file_flags
def command(
    profile: ProfileName,
    proposals: Annotated[
        Path, typer.Argument(metavar="PROPOSALS", help="One JSON object, an array, or JSON Lines.")
    ],
    readings: Annotated[Path, typer.Option(metavar="FILE", help="A recording, as CSV or a workbook.")],
    explore: Annotated[bool, typer.Option("--explore", help="Add safe range and last safe moment.")] = False,
    as_json: AsJson = False,
    *,
    file_options: "FileOptions",
) -> None:
    """Judge proposals at a recording's last reading, and rank the eligible.

    Each is judged as an operator's. Exits 1 if none is eligible, and 2 if the profile has a lint error.
    """
    from console.engineering.checking import check
    from console.engineering.lint import refuse_lint_errors
    from console.engineering.proposal_files import read_proposals
    from console.judging.evaluator import Judge
    from profiles.loading import load_profile
    from simulators.twin.model import Model

    plant = load_profile(profile)
    entries = read_proposals(proposals)
    recording = recording_of(readings, plant, file_options)
    model = Model(plant, on_compile=tell)
    refuse_lint_errors(model)
    checked = check(Judge(plant, model), recording, entries)
    if as_json:
        _print_json(checked, explore)
    else:
        _print_text(plant, checked, explore)
    if not any(verdict.outcome == "eligible" for _, verdict in checked.cases):
        raise typer.Exit(1)


def _print_json(checked: "Checked", explore: bool) -> None:
    for submission, verdict in checked.cases:
        fields = verdict.model_dump(mode="json")
        if explore and (found := checked.evaluator.explore(submission)):
            fields |= found.model_dump(mode="json")
        print(json.dumps(fields))


def _print_text(profile: "Profile", checked: "Checked", explore: bool) -> None:
    from console.engineering.verdict_text import exploration_lines, situation, summary, verdict_lines

    snapshot = checked.evaluator.snapshot
    say_lines(situation(profile, snapshot))
    for submission, verdict in checked.cases:
        lines = ["", *verdict_lines(profile, submission, verdict)]
        if explore and (found := checked.evaluator.explore(submission)):
            lines += exploration_lines(profile, found)
        say_lines(lines)
    say_lines(["", *summary(profile, snapshot, [v for _, v in checked.cases])])
