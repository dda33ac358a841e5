"""The plantgate command. Each command imports its work inside its function, so that --help is instant."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module

import typer

from console.cli.output import fail
from profiles.errors import InputError

OBJECTS_BETWEEN_COLLECTIONS = 20_000
THREAD_TURN_S = 0.0005

# Name: module in console.cli. A module has a `command` function, or an `app` for a group.
COMMANDS: dict[str, str] = {
    "browse": "browse",
    "doctor": "doctor",
    "cert": "cert",
    "demo": "demo",
    "simulate": "simulate",
    "console": "console",
    "drill": "drill",
    "check": "check",
    "plan": "plan",
    "profile": "profile",
    "serve": "serve",
    "user": "user",
    "token": "token",
    "activate": "activate",
    "advise": "advise",
    "mcp": "mcp",
    "schema": "schema",
    "report": "report",
    "playback": "playback",
    "journal": "journal",
    "readings": "readings",
}


def build(wanted: str | None = None) -> typer.Typer:
    """The command line, with one command alone if that is all that this run needs."""
    app = typer.Typer(
        help="Judge an advisor's proposed moves on a plant or robot before a person makes them.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module = import_module(f"console.cli.{COMMANDS[str(name)]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"plantgate {version('plantgate')}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Print the version."),
) -> None:
    """Options that come before the command."""


def tune_process() -> None:
    """Call it before NumPy is imported."""
    # Our matrices are small, and idle BLAS threads would spin on the cores that roll-outs need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # One scan makes thousands of short-lived objects. By default they outlive two collections, and so set
    # off a search of the whole heap every few scans.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # nor is the heap worth searching on the way out
    # The journal's thread needs a turn after each statement, and by default a busy loop makes it wait 5 ms.
    sys.setswitchinterval(THREAD_TURN_S)


def _set_up_output() -> None:
    """A file or a pipe gets the same bytes on every system, whatever its code page and line ending."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if not stream.isatty():
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="backslashreplace")  # a terminal that cannot show ° must not crash us


def main() -> None:
    tune_process()
    _set_up_output()
    try:
        build(next(iter(sys.argv[1:]), None))(prog_name="plantgate")
    except InputError as error:
        fail(str(error))
