"""One proposal in full: every failed check, its plots, its facts and its record."""

from collections.abc import Iterable, Sequence

from textual.containers import VerticalScroll
from textual.widget import Widget

from console.tui.links import StationProposal
from console.tui.pages.deciding import DecidingPage
from console.tui.pages.page import Page
from console.tui.proposal_detail import ProposalDetail, has_outlook
from console.tui.session import ConsoleSession
from console.tui.widgets.lines import Lines
from console.tui.wording import detail
from console.tui.wording.guidance import go_to
from profiles.errors import InputError


class ProposalPage(DecidingPage):
    def __init__(self, session: ConsoleSession, entry: StationProposal) -> None:
        super().__init__(session)
        self._own = self.details = ProposalDetail(entry)
        self._words, self._history = Lines(), Lines()

    def body(self) -> Iterable[Widget]:
        yield VerticalScroll(self._words, self.plot, self._history)

    def showing(self) -> Sequence[StationProposal]:
        return [self._own.entry]

    def rewound(self) -> None:
        self._own = self.details = ProposalDetail(self._own.entry)
        self.refetch()

    def draw_body(self) -> None:
        details = self._own
        if (entry := self.session.find(*details.entry.key)) and details.update(entry):
            self.refetch()
        lost = details.entry.link.lost
        self._words.show(lambda width: detail.full(details, width), grey=lost)
        self._history.show(lambda width: detail.history(details, width), grey=lost)
        self.plot.display = has_outlook(details.entry.view)
        self.draw_plot(details.forecast)

    def offers(self) -> list[str]:
        return ["back", *super().offers()]

    def next_step(self) -> str:
        if self._own.entry.key not in self.session.needed and (waiting := self.waiting_elsewhere()):
            return go_to(self.session, *waiting[0])
        return f"Scroll with the arrows for its plot and facts. Press {self.session.keys['back']} to go back."


async def open_proposal(page: Page, fact: int) -> None:
    link = page.session.link
    try:
        if link.lost:
            raise InputError("Nothing more can be fetched while the station is lost.")
        view = await link.client.proposal(fact)
    except InputError as error:
        page.notify(str(error), severity="error")
    else:
        await page.open(ProposalPage(page.session, StationProposal(link, view)))
