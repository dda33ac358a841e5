"""What the next shift needs to know."""

from collections.abc import Iterable, Sequence

from textual.content import Content
from textual.widget import Widget

from console.client.handover import MAX_ITEMS, SHIFT_S, Handover, fetch_handover
from console.tui.desk import Desk
from console.tui.keys import bind
from console.tui.links import Entry
from console.tui.pages.instrument import InstrumentPage
from console.tui.pages.page import Page
from console.tui.pages.proposal import open_proposal
from console.tui.text import QUIET, STRONG, joined, paragraph, plain
from console.tui.widgets.lines import Lines
from console.tui.widgets.rows import Rows
from console.tui.wording.facts import clock
from console.tui.wording.handover import Item, items
from profiles.durations import spoken

SPANS_S = (SHIFT_S, 24 * 3600.0, 3600.0, 8 * 3600.0)


class HandoverPage(Page):
    BINDINGS = [bind("open", "open"), bind("view", "span")]
    FETCH_EVERY_S = 10.0
    tab = "handover"
    view_label = "span"

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._rows = Rows[Item](lambda i: (i.section, i.key), lambda item, _: item.row(), holds_order=False)
        self._heading, self._more = Lines(), Lines()
        self._handover: Handover | None = None
        self._span = 0

    def body(self) -> Iterable[Widget]:
        return self._heading, self._rows, self._more

    def showing(self) -> Sequence[Entry]:
        waiting = (item.proposal for item in self._rows.in_view if item.section == "Still waiting")
        return [entry for fact in waiting if fact and (entry := self.desk.find(self.desk.link, fact))]

    async def fetch(self) -> None:
        self._handover = await fetch_handover(self.desk.link.client, SPANS_S[self._span])
        self._rows.show(items(self._handover))

    def draw_body(self) -> None:
        self._rows.set_grey(self.desk.link.lost)
        self._heading.show(self._heading_lines)
        self._more.show(self._more_lines, grey=self.desk.link.lost)

    def _heading_lines(self, width: int) -> list[Content]:
        if self._handover is None:
            return [plain("Reading the journal…", QUIET)]
        handover = self._handover
        span = f"the {spoken(SPANS_S[self._span])} to {clock(handover.until)}"
        cut = f"only the latest {MAX_ITEMS:,} of a kind" if handover.cut else None
        return [joined([plain("Handover", STRONG), span, cut])]

    def _more_lines(self, width: int) -> list[Content]:
        more = self._rows.selected.more if self._rows.selected else ()
        labelled = [(plain(f"{label:<11}", QUIET), text) for label, text in more if text]
        return [row for lead, text in labelled for row in paragraph(lead, text, width, 2)]

    def offers(self) -> list[str]:
        return ["open", "view", "back"]

    def next_step(self) -> str:
        keys = self.desk.keys
        return f"Select a line for its reasons. Press {keys['proposals']} when you have read it all."

    def on_rows_moved(self) -> None:
        self.draw()

    async def on_rows_opened(self) -> None:
        await self.action_open()

    def action_span(self) -> None:
        self._span, self._handover = (self._span + 1) % len(SPANS_S), None
        self.refetch()
        self.draw()

    async def action_open(self) -> None:
        item = self._rows.selected
        if item and item.proposal:
            await open_proposal(self, item.proposal)
        elif item and item.tag:
            await self.open(InstrumentPage(self.desk, item.tag))
