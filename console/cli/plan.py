"""plantgate plan: find the best way forward on a recording, with no station."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.cli.arguments import AsJson, ProfileName
from console.cli.file_flags import recording_of, with_file_flags
from console.cli.output import say_lines, tell

if TYPE_CHECKING:
    from plant_adapters.files import FileOptions


@with_file_flags
def command(
    profile: ProfileName,
    readings: Annotated[Path, typer.Option(metavar="FILE", help="A recording, as CSV or a workbook.")],
    as_json: AsJson = False,
    *,
    file_options: "FileOptions",
) -> None:
    """Find a rescue, the return to normal, or a move to a target, at a recording's last reading.

    It searches as an operator. With --json the last line is a proposal for `check`. Exits 1 if there is none.
    """
    from console.engineering.lint import refuse_lint_errors
    from console.engineering.lookback import snapshot_at_end
    from console.engineering.verdict_text import situation, way_lines
    from console.judging.evaluator import Judge
    from console.judging.planning import way_forward
    from profiles.loading import load_profile
    from simulators.twin.model import Model

    plant = load_profile(profile)
    recording = recording_of(readings, plant, file_options)
    model = Model(plant, on_compile=tell)
    refuse_lint_errors(model)
    snapshot = snapshot_at_end(plant, model, recording, once_active=plant.hazards)
    way = way_forward(plant, Judge(plant, model).evaluator_for(snapshot))
    if as_json:
        print(way.model_dump_json(exclude={"proposal"}))
        if way.proposal:
            print(json.dumps(way.proposal))
    else:
        say_lines([*situation(plant, snapshot), "", *way_lines(plant, way)])
    if way.proposal is None:
        raise typer.Exit(1)
