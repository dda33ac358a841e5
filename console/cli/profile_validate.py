"""plantgate profile validate."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from console.cli.arguments import AsJson, MoreReadings, ProfileName
from console.cli.file_flags import recording_of, with_file_flags
from console.cli.output import Progress, fail, say, tell

if TYPE_CHECKING:
    from plant_adapters.files import FileOptions


@with_file_flags
def command(
    profile: ProfileName,
    readings: Annotated[list[Path], Option(metavar="FILE...", help="Recordings to score on.")],
    more: MoreReadings = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a page with plots.")] = None,
    as_json: AsJson = False,
    *,
    file_options: "FileOptions",
) -> None:
    """Score a profile's forecasts against what followed in recordings.

    Each forecast is made from earlier readings alone, and is given the actuator moves that followed.
    """
    from console.engineering.pages import save
    from console.engineering.validation.page import page
    from console.engineering.validation.replaying import replay
    from console.engineering.validation.scores import Scores
    from profiles.loading import find_profile, load_profile
    from simulators.twin.model import Model

    plant, files = load_profile(profile), dict.fromkeys((*readings, *(more or ())))
    if html and html.resolve() in {path.resolve() for path in (find_profile(profile), *files)}:
        fail(f"--html would overwrite {html}. Give the page a file of its own.")
    recordings = [recording_of(path, plant, file_options) for path in files]
    model = Model(plant, on_compile=tell)
    scores = Scores(plant, replay(model, recordings, Progress().show))
    if not scores.limits:
        fail(" ".join(["No forecast could be scored.", *scores.remarks()]))
    if html:
        save(html, page(model, scores))
        tell(f"Wrote {html}.")
    say("\n".join(map(json.dumps, scores.records())) if as_json else scores.text())
