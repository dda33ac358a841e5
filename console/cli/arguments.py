"""Arguments that several commands share."""

from typing import Annotated

import typer

ProfileName = Annotated[str, typer.Argument(metavar="PROFILE", help="A profile's path, or a bundled name.")]
