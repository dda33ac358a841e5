"""plantgate profile fit."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from console.cli.arguments import AsJson, ProfileName
from console.cli.file_flags import headings_by_tag, recording_of, with_file_flags
from console.cli.output import Progress, fail, say, tell
from profiles.errors import InputError

if TYPE_CHECKING:
    from plant_adapters.files import FileOptions
    from simulators.twin.fitting.experiment import Experiment
    from simulators.twin.model import Model

HELD_OUT_PERCENT = 30


@with_file_flags
def command(
    profile: ProfileName,
    readings: Annotated[list[Path], Option(metavar="FILE", help="A recording to fit. Repeatable.")],
    parameter: Annotated[
        list[str] | None, Option(metavar="NAME", help="What to fit. Repeatable. By default all with an sd.")
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="A recording to score on. By default the end of each.")
    ] = None,
    test_column: Annotated[
        list[str] | None, Option(metavar="TAG=HEADING", help="As --column, for the --test recording.")
    ] = None,
    write: Annotated[bool, Option("--write", help="Put the figures into the profile.")] = False,
    as_json: AsJson = False,
    *,
    file_options: "FileOptions",
) -> None:
    """Estimate parameters, their uncertainty, instrument noise and the model's error from recordings.

    Exits 1 and writes nothing if the fit is poor, or if no parameter can be identified.
    """
    from console.engineering.tuning import Tuning, chosen_parameters, without_error
    from profiles.loading import BUNDLED, find_profile
    from simulators.twin.fitting.fit import fit, score_on, score_on_the_rest, with_error
    from simulators.twin.model import Model

    plant = without_error(path := find_profile(profile))
    if write and path.parent == BUNDLED:
        fail(f"A bundled profile is not changed. Copy {path} and fit the copy.")
    if test_column and not test:
        fail("--test-column needs --test FILE.")
    chosen = chosen_parameters(plant, parameter or ())
    model = Model(plant, on_compile=tell)
    experiments = [_experiment(model, file, file_options) for file in readings]
    test_options = replace(
        file_options, columns={**file_options.columns, **headings_by_tag(test_column or ())}
    )
    if test in readings and test_options == file_options:
        fail(f"{test} is being fitted, so it cannot also be the --test recording.")
    unseen = test and _experiment(model, test, test_options)
    progress = Progress()
    fitted = fit(experiments, chosen, lambda doing: progress.show(f"Fitting: {doing}"))
    if not parameter:
        fitted = with_error(experiments, fitted, lambda doing: progress.show(f"Fitting: {doing}"))
    if unseen:
        scores, scored_on = score_on(unseen, fitted), f"{test}, run freely from its first samples"
    else:
        scores = score_on_the_rest(
            experiments,
            chosen,
            HELD_OUT_PERCENT / 100,
            lambda doing: progress.show(f"Fitting again without the held-out part: {doing}"),
        )
        scored_on = f"the last {HELD_OUT_PERCENT} %, for a fit of the part before it"
    tuning = Tuning(plant, fitted, scores, scored_on, sets_noise=not parameter)
    say("\n".join(map(json.dumps, tuning.records())) if as_json else tuning.text())
    if tuning.poor:
        tell(
            f"This is a poor fit, so the profile is unchanged. {' '.join(tuning.poor.values())} Check the"
            " equations, the units and the columns, or allow for what the model leaves out with a `drift`."
        )
    if tuning.poor or not fitted.parameters:
        raise typer.Exit(1)
    if write:
        tuning.write(path)
    tell(f"Wrote the figures to {path}." if write else "The profile is unchanged. Add --write to keep these.")


def _experiment(model: "Model", path: Path, options: "FileOptions") -> "Experiment":
    from simulators.twin.fitting.experiment import Experiment

    recording = recording_of(path, model.profile, options)
    try:
        return Experiment.of(model, recording.series)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
