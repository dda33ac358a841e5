"""One instrument: why it is distrusted, since when, what that blocks, and its trend."""

from collections.abc import Iterable

from textual.binding import Binding
from textual.widget import Widget

from console.records.views import InstrumentView
from console.tui.dialogs.flag import Flag
from console.tui.keys import bind
from console.tui.pages.page import Page
from console.tui.pages.trend_plot import Trend
from console.tui.session import ConsoleSession
from console.tui.widgets.lines import Lines
from console.tui.wording.tags import instrument_lines

TREND_BINDINGS = [
    Binding("left", "cursor(-1)", priority=True),
    Binding("right", "cursor(1)", priority=True),
    bind("view", "span"),
]


async def flag(page: Page, tag: InstrumentView) -> None:
    def done(fact: int | None) -> None:
        if fact is not None:
            did = "Lifted the flag on" if tag.flagged_by else "Flagged"
            page.notify(f"{did} {tag.name}. Journalled as fact {fact}.")

    await page.app.push_screen(Flag(page.session, tag), done)


class InstrumentPage(Page):
    BINDINGS = [*TREND_BINDINGS, bind("flag", "flag")]
    tab = "instruments"
    view_label = "span"

    def __init__(self, session: ConsoleSession, name: str) -> None:
        super().__init__(session)
        self._tag_name = name
        self._tag: InstrumentView | None = None
        self._words, self._trend = Lines(), Trend(session.link)

    def body(self) -> Iterable[Widget]:
        return self._words, self._trend

    async def fetch(self) -> None:
        for tag in await self.session.link.client.instruments([self._tag_name]):
            self._tag = tag
            await self._trend.fetch([tag])

    def draw_body(self) -> None:
        if tag := self._tag:
            self._words.show(lambda width: instrument_lines(tag, width), grey=self.session.link.lost)
        self._trend.set_grey(self.session.link.lost)

    def selected_time(self) -> str | None:
        return self._trend.cursor_time()

    def offers(self) -> list[str]:
        return ["flag", "view", "back"]

    def next_step(self) -> str:
        keys, flagged = self.session.keys, self._tag and self._tag.flagged_by
        act = "lift the flag" if flagged else "flag it as suspect"
        return f"Press {keys['flag']} to {act}. ← → move the cursor; {keys['view']} changes the span."

    def action_cursor(self, by: int) -> None:
        self._trend.move_cursor(by)

    def action_span(self) -> None:
        self._trend.next_span()
        self.refetch()

    async def action_flag(self) -> None:
        if self._tag:
            await flag(self, self._tag)
