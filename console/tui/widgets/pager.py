"""Lines shown a page at a time, with a record of whether their end has been seen."""

from collections.abc import Sequence

from textual.content import Content

from console.tui.text import BLANK, CAUTION, QUIET, counted, plain


class Pager:
    def __init__(self) -> None:
        self.unread = False
        self._top = self._height = 0
        self._end_seen: str | None = None

    def turn(self, by: int) -> None:
        self._top = max(self._top + by * self._height, 0)

    def page(self, lines: Sequence[Content], room: int) -> list[Content]:
        """At most `room` lines. If they do not all fit, the last one says how many follow."""
        self._height = room if len(lines) <= room else room - 1
        self._top = min(self._top, max(len(lines) - self._height, 0))
        below = len(lines) - self._top - self._height
        if below <= 0:
            self._end_seen = lines[-1].plain if lines else ""
        self.unread = below > 0 and self._end_seen != lines[-1].plain
        if len(lines) <= room:
            return [*lines, BLANK][:room]
        more = (
            f"↓ {counted(below, 'more line')}: press pgdn" if below else "↑ The end. Press pgup to go back."
        )
        return [*lines[self._top : self._top + self._height], plain(more, CAUTION if self.unread else QUIET)]
