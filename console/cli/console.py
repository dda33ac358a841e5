"""plantgate console: the terminal."""

from pathlib import Path
from typing import Annotated

import typer

WEB_PORT = 8751


def command(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="[URL]...", help="Stations to watch. By default, the one on this machine."),
    ] = None,
    user: Annotated[str, typer.Option(help="Fill in this name on the sign-in form.")] = "",
    theme: Annotated[str | None, typer.Option(help="dark, light or contrast.")] = None,
    config: Annotated[Path | None, typer.Option(help="A file of settings, in place of console.toml.")] = None,
    web: Annotated[
        bool, typer.Option("--web", help="Serve the console to a browser on this machine.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --web; 0 picks a free one.")] = WEB_PORT,
) -> None:
    """Open the console on one station, or on several with one queue."""
    import asyncio

    from console.cli.output import say
    from console.tui.launch import check_stations, run_console, station_urls
    from console.tui.settings import load_settings

    settings, stations = load_settings(config, theme), station_urls(urls or [])
    asyncio.run(check_stations(stations))
    if web:
        from console.api.listener import listening
        from console.cli.running import run_until_signalled
        from console.tui.web import serve

        given = {"--user": user, "--theme": theme, "--config": config and config.resolve()}
        options = [f"{name}={value}" for name, value in given.items() if value]
        with listening(port=port) as listener:
            ready = f"The console is at {listener.url}. Press ctrl+c to stop serving it."
            run_until_signalled(
                serve([*options, *stations], listener.socket, lambda: say(ready), sound=settings.bell)
            )
    else:
        raise typer.Exit(asyncio.run(run_console(stations, settings, user)))
