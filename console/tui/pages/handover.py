"""What the next shift needs to know, and its acceptance."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget

from console.client.handover import MAX_ITEMS, Handover, fetch_handover
from console.client.handover_sections import WAITING, HandoverLine, HandoverSection, sections
from console.tui.dialogs.shift import AcceptHandover
from console.tui.keys import bind
from console.tui.links import StationProposal
from console.tui.pages.instrument import InstrumentPage
from console.tui.pages.page import Page
from console.tui.pages.proposal import open_proposal
from console.tui.session import ConsoleSession
from console.tui.text import ALARM, CAUTION, QUIET, STRONG, fitted, joined, line, paragraph, plain
from console.tui.widgets.lines import Lines
from console.tui.widgets.rows import Rows
from console.tui.wording.facts import clock
from profiles.durations import spoken

SPANS_S = (None, 24 * 3600.0, 3600.0, 8 * 3600.0)
TONES = {"alarm": ALARM, "caution": CAUTION, "plain": ""}
MOST_DETAIL_LINES = 4
WIDE = 110


class HandoverRow(NamedTuple):
    section: HandoverSection
    line: HandoverLine

    @property
    def texts(self) -> list[tuple[str, str]]:
        whole = " · ".join(filter(None, (self.line.what.removesuffix("."), self.line.state)))
        return [("", whole), *((label, text) for label, text in self.line.details if text)]

    def draw(self, width: int, *, with_title: bool) -> Content:
        entry = self.line
        title = f"{self.section.title:<27}" if width >= WIDE else f"{self.section.label:<11}"
        when = f"{clock(entry.wall_time, '%H:%M')} " if entry.wall_time else ""
        lead = line(plain(title if with_title else " " * len(title), STRONG), plain(when, QUIET))
        what = line(f"#{entry.proposal} " if entry.proposal else "", entry.what.removesuffix("."))
        state = plain(entry.state, TONES[entry.level])
        room = max(width - lead.cell_length - state.cell_length - 3, width // 3)
        return line(lead, joined([fitted(what, min(room, what.cell_length)) if state else what, state]))


class HandoverPage(Page):
    BINDINGS = [bind("open", "open"), bind("view", "span"), bind("accept", "accept")]
    FETCH_EVERY_S = 10.0
    tab = "handover"
    view_label = "span"

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session)
        self._rows = Rows[HandoverRow](
            lambda row: (row.section.title, row.line.key), self._row, holds_order=False
        )
        self._heading, self._more = Lines(), Lines()
        self._handover: Handover | None = None
        self._span = 0

    def body(self) -> Iterable[Widget]:
        return self._heading, self._rows, self._more

    def showing(self) -> Sequence[StationProposal]:
        waiting = (each.line.proposal for each in self._rows.in_view if each.section.title == WAITING)
        return [entry for fact in waiting if fact and (entry := self.session.find(self.session.link, fact))]

    async def fetch(self) -> None:
        self._handover = await fetch_handover(self.session.link.client, SPANS_S[self._span])
        self._rows.show(
            [HandoverRow(each, entry) for each in sections(self._handover) for entry in each.lines]
        )

    def _row(self, row: HandoverRow, width: int) -> Content:
        """A section's title stands beside its first line in view."""
        first = next(each for each in self._rows.in_view if each.section is row.section)
        return row.draw(width, with_title=first is row)

    def draw_body(self) -> None:
        self._rows.empty = (
            "Nothing to hand over: the plant is calm, and nothing was done." if self._handover else ""
        )
        self._rows.set_grey(self.session.link.lost)
        self._heading.show(self._heading_lines)
        self._more.show(self._more_lines, grey=self.session.link.lost)

    def _heading_lines(self, width: int) -> list[Content]:
        if (handover := self._handover) is None:
            return [plain(self.not_read("the journal"), QUIET)]
        span_s = (handover.until - handover.since).total_seconds()
        span = f"the {spoken(span_s)} to {clock(handover.until.isoformat())}"
        last = handover.accepted
        accepted = last and f"accepted by {last.author:.16} {clock(last.wall_time, '%a %H:%M')}"
        cut = f"only the latest {MAX_ITEMS:,} of a kind" if handover.cut else None
        return [joined([plain("Handover", STRONG), span, accepted or "not yet accepted", cut])]

    def _more_lines(self, width: int) -> list[Content]:
        """The selected line's details, and its own words if the list had to cut them."""
        if (selected := self._rows.selected) is None:
            return []
        texts, whole = selected.texts, selected.texts[0][1]
        is_cut = whole not in selected.draw(width - 2, with_title=False).plain[: width - 2]
        rows = [row for label, text in texts if label or is_cut for row in _labelled(label, text, width, 2)]
        return rows[:MOST_DETAIL_LINES]

    @property
    def _is_to_accept(self) -> bool:
        overview, handover = self.session.overview, self._handover
        if overview is None or handover is None or not self.session.is_crew(self.session.link):
            return False
        last = handover.accepted
        is_own = last is not None and last.author == overview.you.name
        return not (last and is_own and datetime.fromisoformat(last.wall_time) > handover.since)

    def offers(self) -> list[str]:
        return [*["accept"] * self._is_to_accept, "open", "view", "note", "shift", "back"]

    def next_step(self) -> str:
        keys = self.session.keys
        if self._is_to_accept:
            return f"Read it to the end. If you are taking over, press {keys['accept']} to accept it."
        return f"Select a line for its reasons. Press {keys['proposals']} when you have read it all."

    def on_rows_moved(self) -> None:
        self.draw()

    async def on_rows_opened(self) -> None:
        await self.action_open()

    def action_span(self) -> None:
        self._span, self._handover = (self._span + 1) % len(SPANS_S), None
        self.refetch()
        self.draw()

    async def action_accept(self) -> None:
        if self._handover is None or self.session.link.lost:
            self.notify("The handover has not been read from the station.", severity="warning")
        else:
            await self.app.push_screen(AcceptHandover(self.session, self._handover), self._accepted)

    def _accepted(self, fact: int | None) -> None:
        if fact is not None:
            self.notify(f"You have accepted the handover. Journalled as fact {fact}.")

    async def action_open(self) -> None:
        listed = self._rows.selected
        if listed and listed.line.proposal:
            await open_proposal(self, listed.line.proposal)
        elif listed and listed.line.tag:
            await self.open(InstrumentPage(self.session, listed.line.tag))
        elif listed:
            await self.open(ReadingPage(self.session, listed.texts))


class ReadingPage(Page):
    """A line of the handover in full, such as a long note."""

    def __init__(self, session: ConsoleSession, texts: Sequence[tuple[str, str]]) -> None:
        super().__init__(session)
        self._texts = texts

    def body(self) -> Iterable[Widget]:
        words = Lines()
        words.show(
            lambda width: [row for label, text in self._texts for row in _labelled(label, text, width)]
        )
        yield VerticalScroll(words)


def _labelled(label: str, text: str, width: int, most: int | None = None) -> list[Content]:
    return paragraph(plain(f"{label:<12}" if label else "", QUIET), text, width, most)
