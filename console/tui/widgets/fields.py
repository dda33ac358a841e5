"""One-line fields for forms."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual import events
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.geometry import clamp
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from console.records.base import printable
from console.records.decisions import MAX_TEXT_CHARACTERS
from console.tui.text import QUIET, STRONG, line, plain
from console.tui.widgets.lines import Sheet

Value = TypeVar("Value")
LABEL_WIDTHS = 13, 32
_EDITS = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}


class Field(Input):
    @dataclass
    class Overfilled(Message):
        """What was typed or pasted does not fit, and was not taken."""

        problem: str

    def __init__(self, value: str = "", hint: str = "", *, password: bool = False, id: str) -> None:
        super().__init__(
            printable(value),
            printable(hint),
            password=password,
            max_length=MAX_TEXT_CHARACTERS,
            compact=True,
            id=id,
        )
        self.cursor_blink = False

    def replace(self, text: str, start: int, end: int) -> None:
        """Pasted text is as much a stranger's as any other."""
        super().replace(text if self.password else printable(text), start, end)

    def on_paste(self, event: events.Paste) -> None:
        """Every line, joined by spaces. Textual would keep only the first."""
        event.prevent_default()
        event.stop()
        self.replace(" ".join(filter(None, event.text.splitlines())), *self.selection)

    def restricted(self) -> None:
        """In words, because the bell means that the plant needs someone."""
        self.post_message(self.Overfilled(f"That is too long. The limit is {self.max_length:,} characters."))

    async def on_key(self, event: events.Key) -> None:
        """Edit at once. Left to Textual, a backspace would wait behind the letters typed after it."""
        if action := _EDITS.get(event.key):
            event.stop()
            await self.run_action(action)

    async def caught_up(self) -> None:
        """Wait until the keys already typed into it have been taken in."""
        done = asyncio.Event()
        if self.call_later(done.set):
            await done.wait()


class Choice(Widget, Generic[Value], can_focus=True):
    """One of a few options, chosen with left and right."""

    BINDINGS = [Binding("left", "turn(-1)", priority=True), Binding("right,space", "turn(1)", priority=True)]

    class Changed(Message):
        pass

    def __init__(self, options: Sequence[tuple[str, Value]], index: int = 0, *, id: str) -> None:
        super().__init__(id=id)
        self._options, self._index = options, index

    @property
    def value(self) -> Value:
        return self._options[self._index][1]

    def action_turn(self, by: int) -> None:
        self._index = (self._index + by) % len(self._options)
        self.refresh()
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_turn(1)

    def render(self) -> Content:
        label = self._options[self._index][0]
        if len(self._options) == 1:
            return plain(label)
        return line("◀ ", label, " ▶", plain(f"  {self._index + 1} of {len(self._options)}", QUIET))


class _Labelled(Horizontal):
    """A field after its label, which is marked while keys go to the field."""

    def __init__(self, label: str, field: Widget) -> None:
        self._words, self._label = label, Sheet(id="label")
        super().__init__(self._label, field, classes="field")

    def on_mount(self) -> None:
        # The fields of a form start in one column, after the longest label.
        rows = self.parent.query_children(_Labelled) if self.parent else ()
        self._label.styles.width = clamp(max((len(row._words) + 3 for row in rows), default=0), *LABEL_WIDTHS)
        self._mark(focused=False)

    def on_descendant_focus(self) -> None:
        self._mark(focused=True)

    def on_descendant_blur(self) -> None:
        self._mark(focused=False)

    def _mark(self, *, focused: bool) -> None:
        text = plain(f"▶ {self._words}", STRONG) if focused else plain(f"  {self._words}", QUIET)
        self._label.paint([text])


def labelled(label: str, field: Widget) -> Horizontal:
    return _Labelled(label, field)
