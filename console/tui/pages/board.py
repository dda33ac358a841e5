"""The main screen: proposals, and the selected one's verdict and plot. The queue is the same, filtered."""

from collections.abc import Iterable, Sequence

from textual import events
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from console.records.forecasts import Forecast
from console.records.views import Capability
from console.tui.dialogs.propose import ChooseAction, Propose
from console.tui.dialogs.way import Way
from console.tui.keys import bind
from console.tui.links import StationLink, StationProposal
from console.tui.pages.compare import ComparePage
from console.tui.pages.deciding import DecidingPage
from console.tui.pages.proposal import ProposalPage
from console.tui.proposal_detail import ProposalDetail, has_outlook
from console.tui.session import ConsoleSession
from console.tui.widgets.lines import Lines, Split
from console.tui.widgets.rows import Rows
from console.tui.wording import detail
from console.tui.wording.proposals import proposal_row
from profiles.errors import InputError

WIDE = 130  # from this many columns, the plot stands beside the text
PLOT_LINES = 8  # kept for the plot when they are stacked, unless the verdict needs them
LEAST_PLOT_LINES = 6


class Board(DecidingPage):
    BINDINGS = [
        bind("open", "open"),
        bind("propose", "propose"),
        bind("way", "find_way"),
        bind("compare", "compare"),
        bind("waiting", "waiting"),
    ]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    tab = "proposals"
    empty = "No proposals."

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session)
        self.rows = Rows[StationProposal](
            lambda entry: entry.key, self._row, empty=self.empty, id="proposals"
        )
        self._detail = Lines(id="detail")
        self._split = Split(Vertical(self._detail, id="words"), self.plot, id="split")
        self._source: list[StationProposal] | None = None
        self._calm_forecast: Forecast | None = None
        self._marked: StationProposal | None = None
        self._wanted: tuple[StationLink, int] | None = None

    def body(self) -> Iterable[Widget]:
        yield self.rows
        yield self._split

    def listed(self, entry: StationProposal) -> bool:
        return True

    def _row(self, entry: StationProposal, width: int) -> Content:
        return proposal_row(entry, width, self.session.label(entry.link) if self.session.several else "")

    def showing(self) -> Sequence[StationProposal]:
        return self.rows.in_view

    def draw_body(self) -> None:
        if self._source is not self.session.entries:
            self._source = self.session.entries
            self.rows.pinned = self._urgent()
            self.rows.show(self._entries())
        if self._wanted and self.app.screen is self and self.rows.select(self._wanted):
            self._wanted = None
        self._follow_selection()
        self._detail.show(self._detail_lines, grey=self.session.link.lost)
        self.draw_plot(self.details.forecast if self.details else self._calm_forecast)

    def _entries(self) -> list[StationProposal]:
        """The selected proposal stays while it is live or under a form, even if it no longer belongs."""
        entries = [entry for entry in self.session.entries if self.listed(entry)]
        if (kept := self.details) and all(entry.key != kept.entry.key for entry in entries):
            current = self.session.find(*kept.entry.key)
            if current or kept.entry.view.live or self.app.screen is not self:
                entries.append(current or kept.entry)
        return entries

    def _urgent(self) -> list[tuple[StationLink, int]]:
        """The latest proposal to need this person, and the most urgent of all."""
        first = next((entry for entry in self.session.entries if self.listed(entry)), None)
        needs = [entry for entry, _ in self.session.needs]
        latest = min(needs, key=lambda entry: (entry.view.age_s, -entry.view.fact), default=None)
        return [
            entry.key
            for entry in (latest, first)
            if entry and (entry.key in self.session.needed or not entry.view.finished)
        ]

    def _follow_selection(self) -> None:
        entry = self.rows.selected
        if entry is None:
            self.details = None
        elif self.details is None or self.details.entry.key != entry.key:
            self.details, self._first_plot = ProposalDetail(entry), 0
            self.session.link = entry.link
            self.refetch()
        elif self.session.find(*entry.key) and self.details.update(entry):
            self.refetch()

    def _detail_lines(self, width: int) -> list[Content]:
        if self.details is None:
            return []
        height = self._split.outer_size.height
        if self.app.size.width >= WIDE:
            return detail.roomy(self.details, width, height - 1)
        if has_outlook(self.details.entry.view):
            return detail.brief(self.details, width, height - PLOT_LINES, height - LEAST_PLOT_LINES)
        return detail.brief(self.details, width, max(height - PLOT_LINES, min(height, 8)), height)

    async def fetch(self) -> None:
        if self.details is None:
            self._calm_forecast = await self.session.link.client.forecast()
        await super().fetch()

    def rewound(self) -> None:
        self.details = self._calm_forecast = self._marked = None
        self.refetch()

    def offers(self) -> list[str]:
        here = self.details.entry.key if self.details else None
        elsewhere = bool(self.waiting_elsewhere())
        propose = ["propose", "way"] * (not self.session.link.lost)
        compare = ["compare"] * (len(self.rows.items) > 1)
        return [*super().offers(), *["waiting"] * elsewhere, *propose, *["open"] * bool(here), *compare]

    def next_step(self) -> str:
        if self._marked:
            keys = self.session.keys
            return f"Select another and press {keys['compare']} to set it beside #{self._marked.view.fact}."
        return super().next_step()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        if self.details:
            self.session.link = self.details.entry.link

    def on_rows_moved(self) -> None:
        self.draw()

    def on_split_resized(self) -> None:
        self.draw()

    async def on_rows_opened(self) -> None:
        await self.action_open()

    def allowed(self, step: str) -> ProposalDetail | None:
        # A key may follow an arrow before the arrow's own message has arrived.
        self._follow_selection()
        return super().allowed(step)

    def proposed(self, link: StationLink, fact: int) -> None:
        super().proposed(link, fact)
        self.select((link, fact))

    def select(self, key: tuple[StationLink, int]) -> None:
        """As soon as that proposal is listed."""
        self._wanted = key
        self.draw()

    def action_back(self) -> None:
        self._marked = None
        self.draw()
        super().action_back()

    def action_waiting(self) -> None:
        if keys := [entry.key for entry, _ in self.session.needs]:
            here = self.rows.selected.key if self.rows.selected else None
            self.rows.select(keys[(keys.index(here) + 1) % len(keys)] if here in keys else keys[0])
            self.draw()

    async def action_open(self) -> None:
        if entry := self.rows.selected:
            await self.open(ProposalPage(self.session, entry))

    async def action_compare(self) -> None:
        self.opened_no_form()
        entry, marked, self._marked = self.rows.selected, self._marked, None
        if entry and len(self.rows.items) == 2:
            marked, entry = self.rows.items
        if entry and marked and entry.key != marked.key:
            await self.open(ComparePage(self.session, marked, entry))
        elif len(self.rows.items) > 1 and marked is None:
            self._marked = entry
        self.draw()

    def action_find_way(self) -> None:
        """In the background, so that the screen stays live while the station searches."""
        self.opened_no_form()
        self.run_worker(self._find_way(self.session.link), group="way", exclusive=True)

    async def _find_way(self, link: StationLink) -> None:
        self.notify("Searching for a way forward…", timeout=2)
        try:
            way = await link.client.way_forward()
        except InputError as error:
            self.notify(str(error), severity="warning")
            return

        def made(fact: int | None) -> None:
            if fact is not None:
                self.proposed(link, fact)

        if self.app.screen is self:  # it must not open under the fingers of someone who has gone on to a form
            await self.app.push_screen(Way(self.session, link, way), made)

    async def action_propose(self) -> None:
        link = self.session.link
        try:
            if link.lost:
                raise InputError("Nothing can be proposed while the station is lost.")
            capabilities = await link.client.capabilities()
            if not capabilities.actions and not capabilities.unavailable:
                raise InputError("There is no action that you may propose.")
        except InputError as error:
            self.notify(str(error), severity="warning")
            return

        async def chosen(action: Capability | None) -> None:
            if action:
                await self.app.push_screen(Propose(self.session, link, action), made)

        def made(fact: int | None) -> None:
            if fact is not None:
                self.proposed(link, fact)

        await self.app.push_screen(ChooseAction(self.session, link, capabilities), chosen)


class Queue(Board):
    tab = "queue"
    empty = "Nothing waits for you or for a supervisor."

    def listed(self, entry: StationProposal) -> bool:
        return entry.view.state in ("escalated", "approved") or entry.key in self.session.needed
