"""plantgate profile diff: what a new version loosens or tightens, and which verdicts it would change."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.cli.arguments import AsJson
from console.cli.file_flags import recording_of, with_file_flags
from console.cli.output import fail, say, say_lines, tell

if TYPE_CHECKING:
    from console.engineering.replay.changes import ProfileChange
    from console.engineering.replay.impact import Comparison
    from plant_adapters.files import FileOptions


@with_file_flags
def command(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help="The present version: a path, or a bundled name.")
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The version to compare with it.")],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Judge this journal's verdicts again.")
    ] = None,
    readings: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A recording to judge on. Repeatable.")
    ] = None,
    proposals: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Judge these at the end of each recording.")
    ] = None,
    as_json: AsJson = False,
    *,
    file_options: "FileOptions",
) -> None:
    """Say what a new version loosens or tightens, and which past verdicts it would change."""
    from console.engineering.replay.changes import changes
    from profiles.loading import load_profile

    if proposals and not readings:
        fail("--proposals needs a recording to judge them on. Give one with --readings.")
    if readings and not (proposals or data):
        fail("A recording holds no proposals. Give a journal with --data, or a file with --proposals.")
    profiles = load_profile(old), load_profile(new)
    _print_changes(changes(*profiles), as_json)
    if not (proposals or data):
        return

    from console.engineering.proposal_files import read_proposals
    from console.engineering.replay.impact import Version, compare_journal, compare_proposals
    from console.engineering.replay.stored import StoredVerdicts
    from console.journal.store import Journal
    from console.judging.evaluator import Judge
    from simulators.twin.model import Model

    paths = readings or []
    before, after = (
        Version(Judge(p, Model(p, tell)), [recording_of(path, p, file_options) for path in paths])
        for p in profiles
    )
    if proposals:
        _print_impact(
            compare_proposals(before, after, read_proposals(proposals), [p.name for p in paths]), as_json
        )
    if data:
        with Journal.open(data, read_only=True) as journal:
            _print_impact(compare_journal(before, after, StoredVerdicts(journal)), as_json)


def _print_changes(found: Sequence["ProfileChange"], as_json: bool) -> None:
    if as_json:
        say_lines(json.dumps(vars(change)) for change in found)
    else:
        say_lines(
            [f"{change.direction:<10} {change}" for change in found] or ["The two profiles say the same."]
        )


def _print_impact(comparisons: Iterable["Comparison"], as_json: bool) -> None:
    counts = {"same": 0, "would_change": 0, "cannot_judge": 0}
    for comparison in comparisons:
        kind = "cannot_judge" if comparison.lacks else "would_change" if comparison.differs else "same"
        counts[kind] += 1
        if kind != "same":
            say_lines(
                [json.dumps(comparison.as_object()) if as_json else f"{kind.replace('_', ' ')}: {comparison}"]
            )
    words = (
        "Verdicts: {would_change} would change, {same} would not, and {cannot_judge} cannot be judged again."
    )
    hint = " A recording of those times, given with --readings, would settle them." * bool(
        counts["cannot_judge"]
    )
    say(json.dumps(counts) if as_json else words.format(**counts) + hint)
