"""Trends: the selected tag's history, forecast and moves."""

from collections.abc import Iterable

from textual.content import Content
from textual.widget import Widget

from console.records.views import InstrumentView
from console.tui.desk import Desk
from console.tui.pages.instrument import TREND_BINDINGS
from console.tui.pages.tags import TagsPage
from console.tui.pages.trend_plot import Trend
from console.tui.wording.tags import unit_row


class TrendsPage(TagsPage):
    BINDINGS = [*TREND_BINDINGS]
    tab = "trends"
    view_label = "span"

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._trend = Trend()

    def body(self) -> Iterable[Widget]:
        yield self._trend
        yield from super().body()

    def tag_row(self, tag: InstrumentView, width: int) -> Content:
        return unit_row(tag, width)

    async def fetch(self) -> None:
        await super().fetch()
        if tag := self.selected_tag:
            await self._trend.fetch(self.desk.link, tag)

    def draw_body(self) -> None:
        super().draw_body()
        self._trend.forget_unless(self.selected_tag.name if self.selected_tag else None)
        self._trend.set_grey(self.desk.link.lost)

    def offers(self) -> list[str]:
        return ["view", *super().offers()]

    def next_step(self) -> str:
        return f"↑ ↓ choose a tag, ← → move the cursor, and {self.desk.keys['view']} changes the span."

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While a search is typed, the arrows belong to its text."""
        return action != "cursor" or self.focused is self.rows

    def action_cursor(self, by: int) -> None:
        self._trend.move_cursor(by)

    def action_span(self) -> None:
        self._trend.next_span()
        self.refetch()
