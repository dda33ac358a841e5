"""Trends: the history, forecast and moves of the selected tag, and of those kept on the plot."""

from collections.abc import Iterable

from textual.content import Content
from textual.widget import Widget

from console.records.views import InstrumentView
from console.tui.keys import bind
from console.tui.pages.instrument import TREND_BINDINGS
from console.tui.pages.tags import TagsPage
from console.tui.pages.trend_plot import Trend
from console.tui.session import ConsoleSession
from console.tui.text import STRONG, line, plain
from console.tui.wording.tags import unit_row

MAX_KEPT = 5


class TrendsPage(TagsPage):
    BINDINGS = [*TREND_BINDINGS, bind("keep", "keep")]
    tab = "trends"
    view_label = "span"

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session)
        self._trend = Trend(session.link)

    def body(self) -> Iterable[Widget]:
        yield self._trend
        yield from super().body()

    def tag_row(self, tag: InstrumentView, width: int) -> Content:
        kept = self.session.link.trend.kept
        mark = plain("+ " if tag.name in kept else "  ", STRONG)
        return line(mark, unit_row(tag, width - 2)) if kept else unit_row(tag, width)

    def _plotted(self) -> list[str]:
        selected = [self.selected_tag.name] if self.selected_tag else []
        return [
            name for name in dict.fromkeys([*self.session.link.trend.kept, *selected]) if name in self.tags
        ]

    async def fetch(self) -> None:
        await super().fetch()
        if names := self._plotted():
            await self._trend.fetch(await self.session.link.client.instruments(names))

    def draw_body(self) -> None:
        super().draw_body()
        self._trend.keep_only(self._plotted())
        self._trend.set_grey(self.session.link.lost)

    def offers(self) -> list[str]:
        return ["view", "keep", "playback", *super().offers()]

    def next_step(self) -> str:
        keep, view = self.session.keys["keep"], self.session.keys["view"]
        return f"↑ ↓ choose a tag, {keep} keeps it plotted, ← → move the cursor, {view} sets the span."

    def selected_time(self) -> str | None:
        return self._trend.cursor_time()

    def action_keep(self) -> None:
        kept, tag = self.session.link.trend.kept, self.selected_tag
        if tag and tag.name in kept:
            kept.remove(tag.name)
        elif len(kept) >= MAX_KEPT:
            self.notify(f"At most {MAX_KEPT} tags can be kept. Take one off first.", severity="warning")
        elif tag:
            kept.append(tag.name)
        self.refetch()
        self.draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While a search is typed, the arrows belong to its text."""
        return action != "cursor" or self.focused is self.rows

    def action_cursor(self, by: int) -> None:
        self._trend.move_cursor(by)

    def action_span(self) -> None:
        self._trend.next_span()
        self.refetch()
