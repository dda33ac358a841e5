"""What commands print. Exit 0 is success, 1 a negative answer, 2 unusable input."""

import sys
from collections.abc import Iterable
from typing import NoReturn

from console.records.text import printable


def say(text: str) -> None:
    """A result, on standard output."""
    print(printable(text, keep_lines=True), flush=True)


def say_lines(lines: Iterable[str]) -> None:
    """A line break in someone's text must not pass for a line of ours."""
    for line in lines:
        print(printable(line))


def tell(text: str) -> None:
    """Progress or a remark, on standard error, so that --json output stays clean."""
    print(printable(text, keep_lines=True), file=sys.stderr, flush=True)


def fail(message: str) -> NoReturn:
    tell(message)
    sys.exit(2)
