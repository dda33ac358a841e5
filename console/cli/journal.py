"""plantgate journal: check and copy the record of what happened."""

import re
from pathlib import Path
from typing import Annotated

import typer

from console.cli import journal_past
from console.cli.arguments import AsJson, Data
from console.cli.output import fail, say

app = typer.Typer(
    help="Check, copy and read the journal, also while the station runs.",
    rich_markup_mode=None,
    no_args_is_help=True,
)


@app.command()
def verify(
    data: Data,
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="A head hash kept elsewhere, so that a cut tail shows.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Name the first altered or missing fact, and exit 1 if there is one."""
    from console.journal import verifying
    from console.journal.store import Journal

    if head is not None and not re.fullmatch(r"[0-9a-f]{64}", head := head.strip().lower()):
        fail("--head takes the 64 hexadecimal digits that an earlier `journal verify` printed.")
    with Journal.open(data, read_only=True) as journal:
        result = verifying.verify(journal, head)
    say(result.model_dump_json(ensure_ascii=True) if as_json else result.message)
    raise typer.Exit(0 if result.ok else 1)


@app.command()
def backup(
    destination: Annotated[Path, typer.Argument(help="A folder, or a file name that ends in .sqlite.")],
    data: Data,
    as_json: AsJson = False,
) -> None:
    """Copy the journal, and verify the copy."""
    import json

    from console.journal import verifying
    from console.journal.backup import back_up
    from console.journal.store import Journal

    with Journal.open(data, read_only=True) as journal:
        target = back_up(journal, destination)
    with Journal.open(target, read_only=True) as copy:
        result = verifying.verify(copy)
    as_object = json.dumps({"backup": str(target), **result.model_dump()})
    say(as_object if as_json else f"Copied to {target}. {result.message}")
    raise typer.Exit(0 if result.ok else 1)


app.command()(journal_past.replay)
app.command()(journal_past.export)
