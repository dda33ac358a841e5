"""Events in the order that they began, between the entries of the shift log."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from console.client.client import StationError
from console.client.events import LoggedEvent, logged_events
from console.records.events import bursts
from console.records.facts import EVENT_KINDS, LOG_KINDS
from console.records.views import FactView
from console.tui.keys import bind
from console.tui.pages.fact import FactPage
from console.tui.pages.page import Page
from console.tui.session import ConsoleSession
from console.tui.text import ALARM, CAUTION, QUIET, STRONG, line, paragraph, plain, spread
from console.tui.widgets.lines import Lines
from console.tui.widgets.rows import Rows
from console.tui.wording.facts import clock, said
from profiles.durations import spoken

MOST_FACTS = 300  # of events, and again of the log. The journal has the rest


class EventRow(NamedTuple):
    """An event with its place in a burst, or an entry of the log."""

    about: LoggedEvent | FactView
    place: str = ""

    def draw(self, width: int) -> Content:
        about = self.about
        when = plain(f"{clock(about.wall_time, '%d %b %H:%M:%S' if width >= 110 else '%H:%M:%S')} ", QUIET)
        if isinstance(about, FactView):
            return line("  ", when, " " * 10, f"#{about.proposal} " if about.proposal else "", said(about))
        tone = (ALARM if about.topic == "trip" else CAUTION) if about.active else ""
        place = plain(f"{self.place:<10}", STRONG if self.place == "first out" else QUIET)
        start = line(plain("  " if about.acknowledged else "● ", CAUTION), when, place)
        state = plain("ACTIVE", tone) if about.active else plain("ended", QUIET)
        return spread(line(start, plain(about.summary, tone)), state, width)


def event_rows(events: Sequence[LoggedEvent], log: Sequence[FactView]) -> list[EventRow]:
    """The latest burst or entry is at the top. Within a burst, the first to begin is."""
    groups = [(max(event.fact for event in burst), list(_burst_rows(burst))) for burst in bursts(events)]
    groups += [(fact.fact, [EventRow(fact)]) for fact in log]
    return [row for _, rows in sorted(groups, key=lambda group: -group[0]) for row in rows]


def _burst_rows(burst: Sequence[LoggedEvent]) -> Iterator[EventRow]:
    first, *later = burst
    yield EventRow(first, "first out" if later else "")
    for event in later:
        after_s = event.since_s - first.since_s
        yield EventRow(event, f"+{spoken(after_s)}" if after_s else "same scan")


class EventsPage(Page):
    BINDINGS = [bind("open", "open")]
    FETCH_EVERY_S = 0.5
    tab = "events"

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session)
        self._rows = Rows[EventRow](lambda row: row.about.fact, EventRow.draw, holds_order=False)
        self._more = Lines()
        self._read_to: int | None = None

    def body(self) -> Iterable[Widget]:
        return self._rows, self._more

    async def fetch(self) -> None:
        overview, client = self.session.overview, self.session.link.client
        if overview and overview.head != self._read_to:
            events, log = [
                await client.facts(before=overview.head + 1, limit=MOST_FACTS, newest_first=True, kinds=kinds)
                for kinds in (EVENT_KINDS, (*LOG_KINDS, "hazard_changed", "instructed"))
            ]
            self._read_to = overview.head
            self._rows.show(event_rows(logged_events(events[::-1], overview.events), log))

    def draw_body(self) -> None:
        self._rows.empty = "No event and no note so far." if self._read_to else self.not_read("the events")
        self._rows.set_grey(self.session.link.lost)
        self._more.show(self._more_lines, grey=self.session.link.lost)

    def _more_lines(self, width: int) -> list[Content]:
        if self._rows.selected is None:
            return []
        about = self._rows.selected.about
        lead = plain(f"{clock(about.wall_time, '%d %b %H:%M:%S')} ", QUIET)
        lines = paragraph(lead, about.summary, width, 3)
        if isinstance(about, LoggedEvent):
            for fact in filter(None, (about.ended, about.acknowledgement)):
                words = fact.summary if fact is about.ended else f"Acknowledged by {fact.author}."
                lines += paragraph(plain(f"{clock(fact.wall_time):>15} ", QUIET), words, width, 2)
        return lines

    @property
    def _has_news(self) -> bool:
        return bool(self.session.unacknowledged(self.session.link)) and self.session.is_crew(
            self.session.link
        )

    def offers(self) -> list[str]:
        return [*["acknowledge"] * self._has_news, "note", "target", "open", "back"]

    def next_step(self) -> str:
        keys = self.session.keys
        if self._has_news:
            return f"Press {keys['acknowledge']} to acknowledge the events marked ●."
        return f"Press {keys['note']} to write a note, or {keys['target']} to set a temporary target."

    def selected_time(self) -> str | None:
        """At the time that an event began, it was not yet on the screen."""
        if self._rows.selected is None:
            return None
        about = self._rows.selected.about
        return (about.recorded if isinstance(about, LoggedEvent) else None) or about.wall_time

    def on_rows_moved(self) -> None:
        self.draw()

    async def on_rows_opened(self) -> None:
        await self.action_open()

    async def action_open(self) -> None:
        if (row := self._rows.selected) and not self.session.link.lost:
            with suppress(StationError):
                detail = await self.session.link.client.fact(row.about.fact)
                await self.open(FactPage(self.session, detail.fact))
