"""plantgate readings"""

import json
from pathlib import Path
from typing import Annotated

import typer

from console.cli.arguments import AsJson, Data
from console.cli.output import new_file, say, tell
from profiles.errors import InputError

app = typer.Typer(help="Use the readings that a station has recorded.", no_args_is_help=True)


@app.callback()
def _group() -> None:
    """Use the readings that a station has recorded."""


@app.command()
def export(
    data: Data,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new CSV file, instead of standard output.")
    ] = None,
    last: Annotated[
        str | None, typer.Option(metavar="DURATION", help='Only the end of the record, such as "8h".')
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this tag. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the recorded readings as a CSV file that `check` and `profile fit` read."""
    from console.historian.export import Export
    from profiles.durations import parse_duration

    if as_json and (output is None or str(output) == "-"):
        raise InputError("With --json, standard output is for the summary. Give --output FILE too.")
    try:
        last_s = parse_duration(last) if last else None
    except ValueError as error:
        raise InputError(f"--last: {error}") from None
    exported = Export(data, tag or (), last_s)
    with new_file(output, for_spreadsheet=True) as file:
        samples = exported.write(file)
    damaged = [str(path) for path in exported.damaged]
    for path in damaged:
        tell(f"{path} is damaged. Its readings were exported up to the damage.")
    if as_json:
        say(json.dumps({"samples": samples, "synthetic": exported.synthetic, "damaged": damaged}))
    else:
        tell(f"Exported {samples:,} samples{', from a simulated plant' * exported.synthetic}.")
    raise typer.Exit(1 if damaged else 0)
