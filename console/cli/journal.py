"""plantgate journal: check, copy and recover the record of what happened."""

import re
from pathlib import Path
from typing import Annotated

import typer

from console.cli import journal_past
from console.cli.arguments import AsJson, Data
from console.cli.output import fail, say, tell

MAX_NAME_CHARACTERS = 64

app = typer.Typer(
    help="Check, copy, read and recover the journal.",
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
    from console.journal.folder import verify_folder

    if head is not None and not re.fullmatch(r"[0-9a-f]{64}", head := head.strip().lower()):
        fail("--head takes the 64 hexadecimal digits that an earlier `journal verify` printed.")
    result = verify_folder(data, head)
    say(result.model_dump_json(ensure_ascii=True) if as_json else result.message)
    if not result.ok and not as_json and head is None and data.is_dir():
        tell(f"To keep what is left, run: plantgate journal recover --data {data} --reason TEXT")
    raise typer.Exit(0 if result.ok else 1)


@app.command()
def backup(
    destination: Annotated[Path, typer.Argument(help="A folder, or a file name that ends in .sqlite.")],
    data: Data,
    as_json: AsJson = False,
) -> None:
    """Copy the journal, and verify the copy."""
    import json

    from console.journal import folder, verifying
    from console.journal.backup import back_up
    from console.journal.store import Journal

    anchored = folder.read_anchor(data)
    with Journal.open(data, read_only=True) as journal:
        target = back_up(journal, destination)
    with Journal.open(target, read_only=True) as copy:
        result = verifying.verify(copy, anchored=anchored)
    as_object = json.dumps({"backup": str(target), **result.model_dump()})
    say(as_object if as_json else f"Copied to {target}. {result.message}")
    raise typer.Exit(0 if result.ok else 1)


@app.command()
def recover(
    data: Data,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What happened. It goes in the journal.")],
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who is doing this, if not the system's user.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """After a lost or damaged journal, keep what is left and let the station start again."""
    import json

    from console.journal import recovery
    from console.records.base import printable
    from console.records.decisions import MAX_TEXT_CHARACTERS

    reason, author = printable(reason).strip(), printable(by or _system_user()).strip()
    if not 0 < len(reason) <= MAX_TEXT_CHARACTERS:
        fail(f"Give a --reason of up to {MAX_TEXT_CHARACTERS} characters. It goes in the journal.")
    if not 0 < len(author) <= MAX_NAME_CHARACTERS:
        fail(f"Give your name with --by, in up to {MAX_NAME_CHARACTERS} characters.")
    recovered = recovery.recover(data, author, reason)
    if as_json:
        say(json.dumps({"recovered": recovered is not None, **(recovered.model_dump() if recovered else {})}))
    elif recovered:
        say(f"Recovered. {recovered.detail}\nNo earlier proposal or signature stands.")
        say(f"The files as they were found are in {data / recovered.kept_in}. The station can start again.")
    else:
        say("The journal is intact, so nothing was changed.")


def _system_user() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have no name
        return "unknown"


app.command()(journal_past.replay)
app.command()(journal_past.export)
