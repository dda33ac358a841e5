"""The base of pages with a list that can be searched."""

from collections.abc import Iterable
from typing import Any

from textual.widget import Widget

from console.tui.keys import bind
from console.tui.pages.page import Page
from console.tui.session import ConsoleSession
from console.tui.widgets.fields import Field, labelled
from console.tui.widgets.rows import Rows

MAX_SEARCH_CHARACTERS = 100


class SearchingPage(Page):
    BINDINGS = [bind("search", "search"), bind("open", "enter")]
    rows: Rows[Any]

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session)
        self._field = Field(hint="type, then enter", id="search")
        self._field.max_length = MAX_SEARCH_CHARACTERS
        self._box = labelled("Search", self._field)
        self._box.display = False

    @property
    def wanted(self) -> str:
        return self._field.value.strip()

    def body(self) -> Iterable[Widget]:
        yield self.rows
        yield self._box

    def searched(self) -> None:
        """The text to search for has changed."""

    async def open_selected(self) -> None:
        """Enter, or a double click."""

    def offers(self) -> list[str]:
        return ["open", "search", "back"]

    def stop_typing(self) -> None:
        """Keys are commands again. The search stays in force."""
        self.set_focus(self.rows)

    def on_input_changed(self) -> None:
        self.searched()
        self.refetch()
        self.draw()

    def on_field_overfilled(self, event: Field.Overfilled) -> None:
        self.notify(event.problem, severity="warning")

    def on_rows_moved(self) -> None:
        self.refetch()
        self.draw()

    async def on_rows_opened(self) -> None:
        await self.open_selected()

    def action_search(self) -> None:
        self._box.display = True
        self.set_focus(self._field)

    async def action_enter(self) -> None:
        if self.focused is self._field:
            await self._field.caught_up()
            self.stop_typing()
        else:
            await self.open_selected()

    def action_back(self) -> None:
        if self._box.display:
            self._field.clear()
            self._box.display = False
            self.stop_typing()
        else:
            super().action_back()
