"""plantgate drill: practise on a simulated plant, and be scored."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from console.cli.arguments import AsJson, TrueFmu
from console.cli.output import fail, say, say_lines, tell

app = typer.Typer(rich_markup_mode=None)

Results = Annotated[
    Path | None,
    typer.Option("--data", metavar="DIR", help="Where results are kept; by default, your own data folder."),
]
Folder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A folder of your own drills, instead of the bundled ones.")
]
Name = Annotated[str | None, typer.Option("--name", help="Whose result it is; by default, your login name.")]
SecondPerson = Annotated[
    bool,
    typer.Option(
        "--second-person",
        "--seat",
        help="A second person is the supervisor. The briefing says how they sign in.",
    ),
]


@app.callback(invoke_without_command=True)
def menu(
    context: typer.Context,
    data: Results = None,
    folder: Folder = None,
    name: Name = None,
    second_person: SecondPerson = False,
) -> None:
    """Practise on a simulated plant, and be scored. With no command, pick a drill from a menu."""
    if context.invoked_subcommand is None:
        from console.cli.drill_interactive import DrillOptions, run_interactive
        from profiles.drills import load_drills

        run_interactive(DrillOptions(load_drills(folder), data, name, None, second_person, has_menu=True))
    elif data or folder or name or second_person:
        fail(f"Put the options after `{context.invoked_subcommand}`.")


@app.command("list")
def list_drills(folder: Folder = None, as_json: AsJson = False) -> None:
    """List the drills, from easy to hard."""
    from console.records.drills import briefing_of
    from profiles.drills import load_drills

    briefings = [briefing_of(file) for file in load_drills(folder)]
    if as_json:
        say_lines(briefing.model_dump_json(ensure_ascii=True) for briefing in briefings)
    else:
        width = max((len(briefing.name) for briefing in briefings), default=0)
        say_lines(f"{b.name:<{width}}  {b.level:<6}  {b.plant:<8}  {b.title}" for b in briefings)


@app.command()
def run(
    drill: Annotated[str, typer.Argument(metavar="NAME", help="A bundled drill's name, or a file's path.")],
    trainee: Annotated[
        Literal["reference", "idle", "eager"] | None,
        typer.Option(help="A scripted trainee, who runs it without a screen and at full speed."),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, help="Fixes every choice. By default 0 for a script, new for a person."),
    ] = None,
    data: Results = None,
    debrief: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the debrief as HTML.")
    ] = None,
    name: Name = None,
    second_person: SecondPerson = False,
    fmu: TrueFmu = None,
    as_json: AsJson = False,
) -> None:
    """Run one drill, and exit 1 if it is not passed. A script's result is kept only with --data."""
    from console.cli import drill_scripted
    from profiles.drills import load_drill

    file = load_drill(drill, fmu)
    if trainee is None:
        from console.cli.drill_interactive import DrillOptions, run_interactive

        if as_json:
            fail("--json needs --trainee, since a person's drill takes over the screen.")
        debriefed = run_interactive(DrillOptions([file], data, name, seed, second_person, has_menu=False))
    elif name or second_person:
        fail("--name and --second-person are for people. Leave them out, or leave out --trainee.")
    else:
        debriefed = drill_scripted.run_scripted(file, trainee, seed or 0, data)
    if debriefed:
        drill_scripted.report(debriefed, debrief, as_json)
    raise typer.Exit(0 if debriefed and debriefed.result.passed else 1)


@app.command()
def instruct(data: Results = None, name: Name = None) -> None:
    """Open the instructor's screen on the drill that is running on this machine."""
    from console.cli.drill_interactive import instruct as open_screen

    open_screen(data, name)


@app.command()
def results(
    data: Results = None,
    name: Annotated[str | None, typer.Option("--name", help="Only this trainee's.")] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every run as CSV; - is standard output.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each trainee's progress."""
    from console.cli.drill_scripted import progress_lines, write_results
    from console.drills.results import read_results, runs_folder

    if data and not data.is_dir():
        fail(f"{data} is not a folder.")
    if csv and as_json:
        fail("Give --csv or --json, not both.")
    found, problems = read_results(data)
    found = [result for result in found if name is None or result.trainee.casefold() == name.casefold()]
    if csv:
        write_results(csv, found)
    elif as_json:
        say_lines(result.model_dump_json(ensure_ascii=True) for result in found)
    elif found:
        say_lines(progress_lines(found))
    else:
        say(f"No results in {runs_folder(data)} yet.")
    for problem in problems:
        tell(problem)
    raise typer.Exit(2 if problems else 0)
