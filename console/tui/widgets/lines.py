"""Widgets that draw or page lines to fit their size, and repaint only the lines that changed."""

from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest

from rich.segment import Segment
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from console.tui.text import BLANK, CAUTION, QUIET, counted, plain

GREYED = f"dim {QUIET}"
# Shared by every screen: the status, the tabs and most of a page are the same from one to the next.
_STRIPS: LRUCache[Hashable, Strip] = LRUCache(1000)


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

    @property
    def size(self) -> Size:
        """As last laid out. Textual's own lays the whole screen out again if anything on it has changed."""
        return self.outer_size.region.shrink(self.styles.gutter).size

    def paint(self, lines: Sequence[Content]) -> None:
        before, self.lines = self.lines, [greyed(text) for text in lines] if self.grey else lines
        pairs = enumerate(zip_longest(before, self.lines, fillvalue=BLANK))
        width = self.size.width
        changed = [Region(0, y, width, 1) for y, (old, new) in pairs if not old.is_same(new)]
        if changed:
            self.refresh(*changed)

    def measure_again(self) -> None:
        # Textual keeps a height that it measured between two requests for a layout, unless this is counted.
        self._layout_updates += 1
        self.refresh(layout=True)

    def render_line(self, y: int) -> Strip:
        return self._strips(range(y, y + 1))[0]

    def render_lines(self, crop: Region) -> list[Strip]:
        """With no border or padding to add, the lines go straight to the screen."""
        if any(self.styles.gutter):
            return super().render_lines(crop)
        strips = self._strips(crop.line_range)
        for line_filter in self.get_line_filters():
            background = self.background_colors[1]
            strips = [strip.apply_filter(line_filter, background) for strip in strips]
        return [strip.crop(*crop.column_span) for strip in strips]

    def _strips(self, rows: range) -> list[Strip]:
        width, base, theme = self.size.width, self.visual_style, self.app.theme
        strips = []
        for text in (self.lines[y] if y < len(self.lines) else BLANK for y in rows):
            key = text.plain, tuple(text.spans), width, base, theme
            if (strip := _STRIPS.get(key)) is None:
                parts = text.truncate(width, ellipsis=True, pad=True).render(base, "", self._get_style)
                strip = _STRIPS[key] = Strip(
                    [Segment(words, style.rich_style) for words, style in parts], width
                )
            strips.append(strip)
        return strips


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
