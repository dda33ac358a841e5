"""Runs a drill with a scripted trainee, and prints results."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from console.cli.output import new_file, say_lines, tell
from console.drills import results
from console.records.drills import Debrief, DrillResult
from profiles.drills import DrillFile

LATEST_SCORES = 8


def run_scripted(file: DrillFile, trainee: str, seed: int, data: Path | None) -> Debrief:
    from console.drills.debrief import as_page
    from console.drills.headless import assess, run_headless
    from console.drills.scenario import draw
    from simulators.twin.model import Model

    scenario = draw(file, Model(file.profile, tell), seed, tell)

    async def run(folder: Path) -> Debrief:
        drill_run = await run_headless(scenario, trainee, folder)
        return await assess(drill_run, with_reference=True)

    with (
        nullcontext(results.new_run(data))
        if data
        else TemporaryDirectory(prefix="plantgate-drill-") as folder
    ):
        debrief = asyncio.run(run(Path(folder)))
        if data:
            results.keep(Path(folder), debrief.result, as_page(debrief))
    return debrief


def report(debrief: Debrief, page: Path | None, as_json: bool) -> None:
    result = debrief.result
    if as_json:
        say_lines(event.model_dump_json(ensure_ascii=True) for event in debrief.timeline)
        say_lines([result.model_dump_json(ensure_ascii=True, exclude={"finished"})])
    else:
        say_lines(_lines(debrief))
    if page:
        from console.drills.debrief import as_page
        from console.engineering.pages import save

        save(page, as_page(debrief))


def _lines(debrief: Debrief) -> Iterator[str]:
    result = debrief.result
    yield f"Drill {result.drill} (simulated {debrief.briefing.plant}): {result.trainee}, seed {result.seed}"
    for mark in result.marks:
        yield f"{-mark.lost or 'ok':>4}  {mark.what}"
        yield f"      {mark.explained}"
    if result.unsound:
        yield result.unsound
    outcome = "passed" if result.passed else "not passed"
    yield f"{outcome}, score {result.score} (pass mark {result.pass_mark})"


def progress_lines(found: Sequence[DrillResult]) -> Iterator[str]:
    for trainee, group in groupby(results.progress(found), lambda row: row.trainee):
        rows = list(group)
        yield f"{trainee}: {sum(row.passed for row in rows)} passed of {len(rows)} tried"
        width = max(len(row.drill) for row in rows)
        for row in rows:
            scores = "… " * (len(row.scores) > LATEST_SCORES) + " → ".join(
                map(str, row.scores[-LATEST_SCORES:])
            )
            yield f"  {row.drill:<{width}}  {'passed' if row.passed else 'not yet':<7}  {scores}"


def write_results(path: Path, found: Sequence[DrillResult]) -> None:
    with new_file(path, for_spreadsheet=True) as file:
        results.export(file, found)
