"""plantgate playback: take an incident page or a drill from a recorded time."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.cli.advise import Url
from console.cli.output import fail, new_file, say, tell
from console.cli.secrets import FromStdin, read_password

if TYPE_CHECKING:
    from console.client.client import Client

app = typer.Typer(
    help="Take an incident page or a drill from a recorded time.", no_args_is_help=True, rich_markup_mode=None
)

Time = Annotated[
    str, typer.Argument(metavar="TIME", help="Such as 03:10, an ISO 8601 time, or a fact: '#29'.")
]
User = Annotated[str, typer.Option(metavar="NAME", help="Your account.")]


@app.command()
def export(
    time: Time,
    user: User,
    html: Annotated[Path, typer.Option(metavar="FILE", help="A new file for the page.")],
    before: Annotated[
        str, typer.Option(help="How long before that time its trends and facts begin.")
    ] = "30min",
    after: Annotated[str, typer.Option(help="How long after it they end.")] = "15min",
    tag: Annotated[list[str] | None, typer.Option(help="A tag to plot first. It may be repeated.")] = None,
    url: Url = None,
    password_stdin: FromStdin = False,
) -> None:
    """Write one HTML page: what the consoles showed at that time, with the trends and facts around it."""
    from console.engineering.report.incident import incident_page
    from profiles.durations import parse_duration

    try:
        before_s, after_s = parse_duration(before), parse_duration(after)
    except ValueError as error:
        fail(str(error))

    async def write(client: "Client", at: datetime) -> None:
        if tag:
            await client.at(at).instruments(tag)  # it names a tag that is not there
        page = await incident_page(client, at, before_s, after_s, tag or ())
        with new_file(html, for_spreadsheet=False) as file:
            file.write(page)
        tell(f"Wrote {html}.")

    _at(time, url, user, password_stdin, write)


@app.command()
def drill(
    time: Time,
    user: User,
    folder: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the drill and its profile.")],
    url: Url = None,
    password_stdin: FromStdin = False,
) -> None:
    """Write a drill whose simulated plant starts as the real one stood at that time."""

    async def write(client: "Client", at: datetime) -> None:
        say(f"To run it: plantgate drill run {(await client.at(at).drill_files()).save(folder)}")

    _at(time, url, user, password_stdin, write)


def _at(
    typed: str,
    url: str | None,
    user: str,
    from_stdin: bool,
    work: Callable[["Client", datetime], Awaitable[None]],
) -> None:
    import asyncio

    from console.client.client import DEFAULT_URL, Client
    from console.tui.playback.times import typed_time

    client, password = Client(url or DEFAULT_URL), read_password(from_stdin)

    async def visit() -> None:
        async with client.visit(user, password):
            await work(client, await typed_time(typed, client, datetime.now().astimezone()))

    asyncio.run(visit())
