"""A list whose selection belongs to an item and not to a position. It draws only what is in view."""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size, clamp
from textual.message import Message

from console.tui.text import QUIET, fitted, line, plain
from console.tui.widgets.lines import Sheet

Item = TypeVar("Item")
# While a person is moving through the list it keeps its order, and newcomers join the end.
HOLD_ORDER_S = 3.0


class Rows(Sheet, Generic[Item], can_focus=True):
    BINDINGS = [
        Binding("up", "step(-1)", priority=True),
        Binding("down", "step(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("home", "step(-1000000)", priority=True),
        Binding("end", "step(1000000)", priority=True),
    ]

    class Moved(Message):
        """The selection, or what is in view, has changed."""

    class Opened(Message):
        """The selected line was double-clicked."""

    def __init__(
        self,
        key: Callable[[Item], Hashable],
        draw: Callable[[Item, int], Content],
        *,
        empty: str = "",
        holds_order: bool = True,
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self._key, self._draw, self.empty = key, draw, empty
        self.items: Sequence[Item] = ()
        self._given: Sequence[Item] = ()
        self._holds_order = holds_order
        self.index = self._top = 0
        self.pinned: Sequence[
            Hashable
        ] = ()  # keys to keep in view wherever it scrolls, the first most of all
        self._visible: Sequence[int] = ()
        self._touched_at = -HOLD_ORDER_S

    @property
    def selected(self) -> Item | None:
        return self.items[self.index] if self.items else None

    @property
    def in_view(self) -> Sequence[Item]:
        return [self.items[index] for index in self._visible]

    @property
    def _room(self) -> int:
        """One line is kept to say how many do not fit, unless a pinned item could need it."""
        height = self.size.height
        return height if len(self.items) <= height or height < 3 else height - 1

    def show(self, items: Sequence[Item], *, grey: bool = False) -> None:
        self.grey = grey
        if items is not self._given:
            selected, count = self.selected, len(self.items)
            hold = self._holds_order and time.monotonic() - self._touched_at < HOLD_ORDER_S
            self._given, self.items = items, self._held(items) if hold else items
            found = None if selected is None else self._position(self._key(selected))
            # A list that is scrolled keeps the selection on its line; at the top, newcomers come into view.
            if found is not None and self._top:
                self._top += found - self.index
            self.index, self._visible = found or 0, ()
            if len(items) != count:
                self.measure_again()
        self._redraw()

    def set_grey(self, grey: bool) -> None:
        self.show(self._given, grey=grey)

    def restart(self, items: Sequence[Item]) -> None:
        """Show another list altogether, from its top."""
        self.items, self._touched_at = (), -HOLD_ORDER_S
        self.show(items, grey=self.grey)
        self.measure_again()

    def select(self, key: Hashable) -> bool:
        found = self._position(key)
        if found is not None:
            self.index = found
            self._redraw()
        return found is not None

    def action_step(self, by: int) -> None:
        self._touched_at = time.monotonic()
        self.index = clamp(self.index + by, 0, max(len(self.items) - 1, 0))
        self._redraw()
        self.post_message(self.Moved())

    def action_page(self, by: int) -> None:
        self.action_step(by * max(self._room - 1, 1))

    def on_mouse_scroll_down(self) -> None:
        self.action_step(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_step(-1)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < len(self._visible):
            self.action_step(self._visible[offset.y] - self.index)
            if event.chain == 2:
                self.post_message(self.Opened())

    def on_resize(self) -> None:
        self._redraw()
        self.post_message(self.Moved())

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(len(self.items), 1)

    def _held(self, items: Sequence[Item]) -> Sequence[Item]:
        before = {self._key(item): index for index, item in enumerate(self.items)}
        return sorted(items, key=lambda item: before.get(self._key(item), len(before)))

    def _position(self, key: Hashable) -> int | None:
        return next((index for index, item in enumerate(self.items) if self._key(item) == key), None)

    def _with_pinned(self, window: range) -> Sequence[int]:
        """A pinned item takes the place of the line that is furthest from the selection."""
        if not self.pinned or len(window) == len(self.items):
            return window
        pinned = (index for key in self.pinned if (index := self._position(key)) is not None)
        nearest = sorted(window, key=lambda index: abs(index - self.index))
        return sorted(list(dict.fromkeys([self.index, *pinned, *nearest]))[: len(window)])

    def _redraw(self) -> None:
        room, width = max(self._room, 1), self.size.width - 2
        self._top = clamp(self._top, self.index - room + 1, self.index)
        self._top = clamp(self._top, 0, max(len(self.items) - room, 0))
        self._visible = self._with_pinned(range(self._top, min(self._top + room, len(self.items))))
        lines = [
            line("▶ ", fitted(self._draw(item, width), width)).stylize_before("bold on $panel")
            if index == self.index
            else line("  ", self._draw(item, width))
            for index, item in zip(self._visible, self.in_view, strict=True)
        ]
        above = self.index - sum(index < self.index for index in self._visible)
        below = len(self.items) - len(lines) - above
        if above or below:
            counts = [f"↑ {above:,} more"] * bool(above) + [f"↓ {below:,} more"] * bool(below)
            lines.append(plain("  " + "   ".join(counts), QUIET))
        self.paint(lines if self.items else [plain(f"  {self.empty}", QUIET)])
