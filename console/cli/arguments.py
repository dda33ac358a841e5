"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ProfileName = Annotated[str, typer.Argument(metavar="PROFILE", help="A profile's path, or a bundled name.")]
Data = Annotated[Path, typer.Option("--data", metavar="DIR", help="The station's data folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
TrueFmu = Annotated[
    Path | None, typer.Option("--fmu", metavar="FILE", help="An FMU to be the true plant. It is native code.")
]
# An option takes one value, so in `--readings a.csv b.csv` the later files arrive as arguments.
MoreReadings = Annotated[list[Path] | None, typer.Argument(metavar="", hidden=True)]
