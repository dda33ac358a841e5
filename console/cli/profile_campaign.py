"""plantgate profile campaign: measure how often the gate is wrong on a profile."""

import os
import re
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.cli.arguments import TrueFmu
from console.cli.output import say, tell
from console.engineering.campaign.studies import Study
from profiles.errors import InputError

if TYPE_CHECKING:
    from console.engineering.campaign.cases import CampaignCase
    from console.engineering.campaign.trials import Campaign

MOST_CASES = 1_000_000


def command(
    profile: Annotated[str, typer.Argument(help="A profile's path, or a bundled name.")],
    cases: Annotated[int, typer.Option(min=1, max=MOST_CASES, help="How many moves to judge.")] = 1000,
    study: Annotated[
        Study, typer.Option(help="How the true plants differ from the profile.")
    ] = Study.DECLARED,
    seed: Annotated[int, typer.Option(min=0, help="Fixes every plant, fault and move.")] = 0,
    case: Annotated[str | None, typer.Option(metavar="PLANT.MOVE", help="Rerun this case alone.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report with plots.")] = None,
    jobs: Annotated[
        str | None,
        typer.Option(
            metavar="N|ADDRESS", help="Cores to use, by default all; or a Dask scheduler's address."
        ),
    ] = None,
    fmu: TrueFmu = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each case as JSON, then the summary.")
    ] = False,
) -> None:
    """Judge seeded moves on simulated plants, and count harmful ones admitted and clear ones blocked.

    Exits 1 if T4 misses a goal by more than the confidence interval. Ctrl-C reports the cases so far.
    """
    from console.engineering.campaign.report import campaign_page
    from console.engineering.campaign.running import parse_jobs
    from console.engineering.campaign.summary import summarise
    from console.engineering.campaign.text import summary_lines
    from console.engineering.campaign.trials import Campaign
    from console.engineering.pages import save
    from profiles.loading import load_profile
    from simulators.fmu.supervision import limits_in_words

    workers = None if jobs is None else parse_jobs(jobs)
    if html and (html.is_dir() or not os.access(html.parent, os.W_OK)):
        raise InputError(f"Cannot write the report to {html}. Name a file in a folder that you can write to.")
    campaign = Campaign(load_profile(profile), study, seed, on_compile=tell, fmu=fmu)
    if fmu:
        tell(limits_in_words(campaign.profile.simulation))
        _ = campaign.scenarios  # so that an FMU that will not do is refused before any worker starts
    if case is not None:
        _rerun(campaign, case, html, as_json)
        return
    judged = _run(campaign, cases, workers, as_json)
    summary = summarise(campaign, judged)
    say(summary.model_dump_json() if as_json else "\n".join(summary_lines(summary)))
    if html:
        save(html, campaign_page(campaign, summary, judged))
        tell(f"Wrote {html}.")
    if summary.misses or len(judged) < cases:
        raise typer.Exit(1)


def _run(campaign: "Campaign", wanted: int, jobs: int | str | None, as_json: bool) -> list["CampaignCase"]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from console.engineering.campaign.running import plants
    from simulators.twin.launcher import CORES

    judged: list[CampaignCase] = []
    errors = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(
        *columns, console=errors, transient=True, redirect_stdout=False, disable=not errors.is_terminal
    )
    with bar, closing(plants(campaign, jobs or CORES)) as batches, suppress(KeyboardInterrupt):
        task = bar.add_task("Judging", total=wanted)
        while len(judged) < wanted:
            batch = next(batches)[: wanted - len(judged)]
            judged += batch
            bar.advance(task, len(batch))
            for case in batch if as_json else ():
                say(case.model_dump_json())
    return judged


def _rerun(campaign: "Campaign", name: str, html: Path | None, as_json: bool) -> None:
    from console.engineering.campaign.report import case_page
    from console.engineering.campaign.text import case_lines
    from console.engineering.campaign.trials import PlantTrial
    from console.engineering.pages import save

    if not re.fullmatch(r"[0-9]{1,9}\.[0-9]{1,9}", name):
        raise InputError(f"{name!r:.40} is not a case. Name one as a campaign does, such as 17.3.")
    plant, move = map(int, name.split("."))
    trial = PlantTrial(campaign, plant)
    if move >= len(trial.tried):
        raise InputError(f"There is no case {name}: plant {plant} has moves 0 to {len(trial.tried) - 1}.")
    case = trial.case(move)
    messages = trial.messages(move)
    say(case.model_dump_json() if as_json else "\n".join([*case_lines(campaign.profile, case), *messages]))
    if html:
        save(html, case_page(campaign, trial, case))
        tell(f"Wrote {html}.")
