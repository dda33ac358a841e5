"""One proposal in full: every failed check, its plots, its facts and its record."""

from collections.abc import Iterable, Sequence

from textual.containers import VerticalScroll
from textual.widget import Widget

from console.tui.desk import Desk
from console.tui.dossier import Dossier, has_outlook
from console.tui.links import StationProposal
from console.tui.pages.deciding import DecidingPage
from console.tui.pages.page import Page
from console.tui.widgets.lines import Lines
from console.tui.wording import detail
from console.tui.wording.guidance import go_to
from profiles.errors import InputError


class ProposalPage(DecidingPage):
    def __init__(self, desk: Desk, entry: StationProposal) -> None:
        super().__init__(desk)
        self._own = self.dossier = Dossier(entry)
        self._words, self._history = Lines(), Lines()

    def body(self) -> Iterable[Widget]:
        yield VerticalScroll(self._words, self.plot, self._history)

    def showing(self) -> Sequence[StationProposal]:
        return [self._own.entry]

    def rewound(self) -> None:
        self._own = self.dossier = Dossier(self._own.entry)
        self.refetch()

    def draw_body(self) -> None:
        dossier = self._own
        if (entry := self.desk.find(*dossier.entry.key)) and dossier.update(entry):
            self.refetch()
        lost = dossier.entry.link.lost
        self._words.show(lambda width: detail.full(dossier, width), grey=lost)
        self._history.show(lambda width: detail.history(dossier, width), grey=lost)
        self.plot.display = has_outlook(dossier.entry.view)
        self.draw_plot(dossier.forecast)

    def offers(self) -> list[str]:
        return ["back", *super().offers()]

    def next_step(self) -> str:
        if self._own.entry.key not in self.desk.needed and (waiting := self.waiting_elsewhere()):
            return go_to(self.desk, *waiting[0])
        return f"Scroll with the arrows for its plot and facts. Press {self.desk.keys['back']} to go back."


async def open_proposal(page: Page, fact: int) -> None:
    link = page.desk.link
    try:
        if link.lost:
            raise InputError("Nothing more can be fetched while the station is lost.")
        view = await link.client.proposal(fact)
    except InputError as error:
        page.notify(str(error), severity="error")
    else:
        await page.open(ProposalPage(page.desk, StationProposal(link, view)))
