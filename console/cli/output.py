"""What commands print, progress included. Exit 0 is success, 1 a negative answer, 2 unusable input."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, TextIO

from console.records.base import printable
from profiles.errors import InputError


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


def silence_libraries() -> None:
    """While a console has the terminal, a log line or a warning would be printed over its top lines."""
    logging.captureWarnings(True)
    logging.disable()


@contextmanager
def new_file(path: Path | None, *, for_spreadsheet: bool) -> Iterator[TextIO]:
    """A private file that did not exist before, or standard output for None or "-"."""
    if path is None or str(path) == "-":
        yield sys.stdout
        return
    try:
        path.touch(mode=0o600, exist_ok=False)
        # Without the byte-order mark, Excel takes UTF-8 for the local code page.
        with path.open("w", encoding="utf-8-sig" if for_spreadsheet else "utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def fail(message: str, status: int = 2) -> NoReturn:
    tell(message)
    sys.exit(status)


EVERY_S = 3.0


class Progress:
    """A line every few seconds, so a quick job shows none."""

    def __init__(self) -> None:
        self._began_s = self._shown_s = time.monotonic()

    def show(self, doing: str) -> None:
        if (now_s := time.monotonic()) - self._shown_s >= EVERY_S:
            self._shown_s = now_s
            tell(f"{doing} ({now_s - self._began_s:.0f} s)")
