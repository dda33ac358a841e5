"""The journal, newest first, with a filter and a search."""

from collections.abc import Iterable
from contextlib import suppress

from textual.content import Content
from textual.widget import Widget
from tzlocal import get_localzone_name

from console.records.views import FactView
from console.tui.keys import bind
from console.tui.pages.fact import FactPage
from console.tui.pages.searching import SearchingPage
from console.tui.session import ConsoleSession
from console.tui.text import QUIET, STRONG, joined, plain
from console.tui.widgets.lines import Lines
from console.tui.widgets.rows import Rows
from console.tui.wording.facts import fact_row

PAGE = 100
MAX_KEPT = 20_000
FILTERS = {
    "all": "",
    "verdicts": "proposed judged dry_run repeated returned reconsidered grounds_changed",
    "people": "escalated approved approval_lapsed refused declined withdrawn answered settled cleared"
    " instructed note handover_accepted acknowledged target_changed target_ended",
    "events": "tripped trip_reset limit_crossed limit_regained instrument_failed instrument_restored"
    " link_lost link_restored hazard_changed",
    "writes": "intent sent confirmed not_confirmed unknown settled effect execution_stopped done_outside"
    " undo_due undo_ended",
    "not done": "receipt expired superseded execution_stopped procedure_stopped missed_opportunity",
    "plant": "hazard_changed outside_change flagged unflagged station_started profile_activated"
    " bands_widened doubted doubt_ended off_normal back_to_normal journal_recovered",
}


def local_zone() -> str | None:
    """The name of the time zone in which this console shows times, if the system has one for it."""
    with suppress(LookupError, ValueError):
        return get_localzone_name()
    return None


class JournalPage(SearchingPage):
    BINDINGS = [bind("view", "next_filter")]
    FETCH_EVERY_S = 0.5
    tab = "journal"
    view_label = "filter"

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session)
        self.rows = Rows[FactView](lambda fact: fact.fact, fact_row, holds_order=False, id="facts")
        self._filters, self._filter = Lines(), "all"
        self._facts: list[FactView] = []
        self._read_to, self._has_older = 0, True

    def body(self) -> Iterable[Widget]:
        yield self._filters
        yield from super().body()

    def searched(self) -> None:
        self._facts, self._read_to, self._has_older = [], 0, True
        self.rows.restart(self._facts)

    def rewound(self) -> None:
        self.searched()
        self.refetch()

    def selected_time(self) -> str | None:
        return self.rows.selected.wall_time if self.rows.selected else None

    async def fetch(self) -> None:
        head = self.session.overview.head if self.session.overview else 0
        if head > self._read_to:
            newer = await self._page(after=self._read_to, before=head + 1)
            # A full page may not reach back to what is listed, and a list with a gap would mislead.
            if len(newer) == PAGE and self._facts and self.rows.index:
                newer = (await self._page(after=self._read_to, newest_first=False))[::-1]
                head = newer[0].fact
            elif len(newer) == PAGE or not self._read_to:
                self._facts, self._has_older = [], len(newer) == PAGE
            self._facts, self._read_to = newer + self._facts, head
            if len(self._facts) > MAX_KEPT and self.rows.index < MAX_KEPT // 2:
                self._facts, self._has_older = self._facts[: MAX_KEPT // 2], True
        if self._has_older and self._facts and self.rows.index > len(self._facts) - PAGE // 2:
            older = await self._page(before=self._facts[-1].fact)
            self._facts, self._has_older = self._facts + older, len(older) == PAGE

    async def _page(
        self, after: int = 0, before: int | None = None, newest_first: bool = True
    ) -> list[FactView]:
        kinds = FILTERS[self._filter].split()
        return await self.session.link.client.facts(
            after,
            before=before,
            limit=PAGE,
            newest_first=newest_first,
            kinds=kinds,
            search=self.wanted,
            zone=local_zone() if self.wanted else None,
        )

    def draw_body(self) -> None:
        self.rows.empty = "No fact matches." if self._read_to else self.not_read("the journal")
        self.rows.show(self._facts, grey=self.session.link.lost)
        self._filters.show(self._filter_line)

    def _filter_line(self, width: int) -> list[Content]:
        names = [
            plain(f"[{name}]", STRONG)
            if name == self._filter
            else plain(name, QUIET).stylize(f"@click=screen.filter('{name}')")
            for name in FILTERS
        ]
        return [joined([plain("  Show", QUIET), *names], "  ")]

    def offers(self) -> list[str]:
        return ["view", *super().offers(), "playback"]

    def next_step(self) -> str:
        keys = self.session.keys
        return f"Press {keys['open']} for what a fact rests on, or {keys['view']} to filter."

    def action_next_filter(self) -> None:
        names = list(FILTERS)
        self.action_filter(names[(names.index(self._filter) + 1) % len(names)])

    def action_filter(self, name: str) -> None:
        self._filter = name
        self.on_input_changed()

    async def open_selected(self) -> None:
        if fact := self.rows.selected:
            await self.open(FactPage(self.session, fact))
