"""plantgate journal replay and export."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from console.cli.arguments import AsJson, Data
from console.cli.output import fail, new_file, say, say_lines, tell


def replay(
    data: Data,
    fact: Annotated[
        int | None, typer.Option(metavar="N", help="Explain this verdict, or this proposal's last one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Judge every stored verdict again, and exit 1 if one is not reproduced."""
    from console.engineering.replay.replayer import Replayer, explanation
    from console.engineering.replay.stored import StoredVerdicts
    from console.journal.store import Journal

    replayer, counts = Replayer(on_compile=tell), {"replayed": 0, "different": 0}
    with Journal.open(data, read_only=True) as journal:
        verdicts = StoredVerdicts(journal)
        if fact is not None:
            one = replayer.replay(verdicts.at(fact))
            say_lines([json.dumps(one.as_object())] if as_json else explanation(one))
            raise typer.Exit(1 if one.differences else 0)
        for one in map(replayer.replay, verdicts):
            counts["replayed"] += 1
            if one.differences:
                counts["different"] += 1
                words = f"Fact {one.stored.fact.number} is not reproduced: {'; '.join(one.differences)}."
                say_lines([json.dumps(one.as_object()) if as_json else words])
    reproduced = counts["replayed"] - counts["different"]
    say(json.dumps(counts) if as_json else f"Reproduced {reproduced} of {counts['replayed']} verdicts.")
    raise typer.Exit(1 if counts["different"] else 0)


def export(
    data: Data,
    form: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option("--format", help="By default jsonl, or csv for an --output that ends in .csv."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file, instead of standard output.")
    ] = None,
    after: Annotated[int, typer.Option(metavar="N", help="Only the facts after this one.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Write the facts as JSON Lines or CSV."""
    from console.engineering.replay.stored import export_csv, export_json_lines
    from console.journal.store import Journal

    if as_json and form == "csv":
        fail("--json and --format csv ask for different things. Give one of them.")
    is_csv = form == "csv" or (
        not form and not as_json and output is not None and output.suffix.lower() == ".csv"
    )
    write = export_csv if is_csv else export_json_lines
    with Journal.open(data, read_only=True) as journal, new_file(output, for_spreadsheet=is_csv) as file:
        write(journal, after, file)
