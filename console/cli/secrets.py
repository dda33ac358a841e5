"""Passwords and tokens come from a prompt, a pipe, a file or the environment: others can read arguments."""

import getpass
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from profiles.errors import InputError

TOKEN_VARIABLE = "PLANTGATE_TOKEN"
MAX_SECRET_BYTES = 1_000_000

FromStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]
TokenFile = Annotated[
    Path | None, typer.Option(help=f"A file that holds the token; default ${TOKEN_VARIABLE}.")
]


def read_password(from_stdin: bool, *, twice: bool = False) -> str:
    if from_stdin:
        try:
            return sys.stdin.buffer.readline(MAX_SECRET_BYTES).decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise InputError("The password is not UTF-8 text. Nothing changed.") from None
    if not sys.stdin.isatty():
        raise InputError("There is no terminal to ask for the password. Give it with --password-stdin.")
    typed = getpass.getpass("Password: ")
    if twice and typed != getpass.getpass("Password again: "):
        raise InputError("The two passwords differ. Nothing changed.")
    return typed


def read_token(file: Path | None) -> str:
    from profiles.documents import read_text

    token = (read_text(file, MAX_SECRET_BYTES) if file else os.environ.get(TOKEN_VARIABLE, "")).strip()
    if not token:
        raise InputError(
            f"There is no token in {file or TOKEN_VARIABLE}. Make one with `plantgate token add`, "
            f"and give it in {TOKEN_VARIABLE} or with --token-file."
        )
    return token
