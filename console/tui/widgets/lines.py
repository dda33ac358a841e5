"""Widgets that draw from a function of their size, and repaint only the lines that changed."""

from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest

from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget

from console.tui.text import BLANK, QUIET

GREYED = f"dim {QUIET}"


def greyed(text: Content) -> Content:
    return Content.styled(text.plain, GREYED)


class Sheet(Widget):
    """Lines that are already cut to size."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self.lines: Sequence[Content] = ()
        self.grey = False

    def paint(self, lines: Sequence[Content]) -> None:
        before, self.lines = self.lines, [greyed(text) for text in lines] if self.grey else lines
        pairs = enumerate(zip_longest(before, self.lines, fillvalue=BLANK))
        changed = [Region(0, y, self.size.width, 1) for y, (old, new) in pairs if not old.is_same(new)]
        if changed:
            self.refresh(*changed)

    def measure_again(self) -> None:
        # Textual keeps a height that it measured between two requests for a layout, unless this is counted.
        self._layout_updates += 1
        self.refresh(layout=True)

    def render_line(self, y: int) -> Strip:
        width, style = self.size.width, self.visual_style
        if y >= len(self.lines) or not self.lines[y]:
            return Strip.blank(width, style.rich_style)
        text = self.lines[y].truncate(width, ellipsis=True, pad=True)
        return Visual.to_strips(self, text, width, 1, style, apply_selection=False)[0]


class Lines(Sheet):
    """As tall as its text."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._source: Callable[[int], Sequence[Content]] = lambda width: ()
        self._width = 0

    def show(self, source: Callable[[int], Sequence[Content]], *, grey: bool = False) -> None:
        self._source, self.grey, height = source, grey, len(self.lines)
        self.paint(source(self._width) if self._width else ())
        if len(self.lines) != height or not self._width:
            self.measure_again()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if width != self._width:
            self._width = width
            self.paint(self._source(width))
        return len(self.lines)


class Picture(Sheet):
    """As tall as the room that it is given."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._source: Callable[[int, int], Sequence[Content]] = lambda width, height: ()
        self._version: Hashable = None

    def show(
        self, source: Callable[[int, int], Sequence[Content]], version: Hashable = None, *, grey: bool = False
    ) -> None:
        """With a `version`, the picture is drawn again only when that changes."""
        if version is None or (version, grey) != (self._version, self.grey):
            self._source, self._version, self.grey = source, version, grey
            self.on_resize()

    def set_grey(self, grey: bool) -> None:
        if grey != self.grey:
            self.grey = grey
            self.on_resize()

    def on_resize(self) -> None:
        if self.size.area:
            self.paint(self._source(*self.size))


class Split(Widget):
    """Holds text and a picture, and says when its room has changed so that they can share it anew."""

    class Resized(Message):
        pass

    def on_resize(self) -> None:
        self.post_message(self.Resized())
