"""Tells a person that a long job is still at work."""

import time

from console.cli.output import tell

EVERY_S = 3.0


class Progress:
    """A line every few seconds, so a quick job shows none."""

    def __init__(self) -> None:
        self._began_s = self._shown_s = time.monotonic()

    def show(self, doing: str) -> None:
        if (now_s := time.monotonic()) - self._shown_s >= EVERY_S:
            self._shown_s = now_s
            tell(f"{doing} ({now_s - self._began_s:.0f} s)")
