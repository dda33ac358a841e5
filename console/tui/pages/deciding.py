"""The base of pages that show one proposal and take steps on it."""

import math
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import get_args

from textual import events
from textual.content import Content

from console.client.client import StationError
from console.records.forecasts import Forecast
from console.records.views import ProposalView, Verb
from console.tui.dialogs.propose import new_id
from console.tui.dialogs.steps import WORDS, Execute, Instruct, SignedInstruct, Signing, StepForm
from console.tui.keys import PROPOSAL_KEYS, bind
from console.tui.links import StationLink
from console.tui.pages.page import Fetch, Page
from console.tui.plots.forecasts import Drawing, drawings
from console.tui.proposal_detail import ProposalDetail
from console.tui.session import ConsoleSession
from console.tui.widgets.lines import Picture
from console.tui.wording.guidance import next_step
from console.tui.wording.proposals import state_line
from console.tui.wording.verdicts import settings
from profiles.errors import InputError

VERBS: tuple[Verb, ...] = get_args(Verb)
FORMS: dict[Verb, type[StepForm]] = {"execute": Execute, "approve": Signing, "instruct": Instruct}
# A supervisor at another person's terminal gives a name and password for these too.
VISITORS_FORMS: dict[Verb, type[StepForm]] = {"refuse": Signing, "instruct": SignedInstruct}
# A tall screen shows several plots at once, each at least this high.
PLOT_HEIGHT = 14
# Someone typing at a form that never opened must not execute a move by spelling "oxygen".
STRAY_KEY_S = 0.7


class DecidingPage(Page):
    BINDINGS = [
        *(bind(verb, f"step('{verb}')") for verb in VERBS),
        bind("nearest", "nearest"),
        bind("view", "next_plot"),
    ]
    FETCH_EVERY_S = 1.5
    view_label = "next plot"

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__(session)
        self.details: ProposalDetail | None = None
        self.plot = Picture(id="plot")
        self._first_plot = self._plots = 0
        self._plotted: Forecast | None = None
        self._proposing = False
        self._stray_at = -math.inf

    def selected_proposal(self) -> ProposalView | None:
        return self.details.entry.view if self.details else None

    def proposed(self, link: StationLink, fact: int) -> None:
        """This person has made a proposal."""
        self.notify(f"Proposed as #{fact}.")

    async def fetch(self) -> None:
        if details := self.details:
            await details.fetch_facts()
            await details.fetch_forecast()

    async def explore(self) -> None:
        if self.details:
            await self.details.fetch_exploration()

    def fetches(self) -> Sequence[Fetch]:
        return [self.fetch, self.explore]

    def draw_plot(self, forecast: Forecast | None) -> None:
        view, lost = self.selected_proposal(), self.session.link.lost
        if forecast is not self._plotted:
            # Holding it keeps its id from being used again.
            self._plotted, self._plots = forecast, len(drawings(forecast, view))

        def stacked(width: int, height: int) -> list[Content]:
            found: list[Drawing] = drawings(forecast, view)
            count = min(max(height // PLOT_HEIGHT, 1), len(found))
            chosen = [found[(self._first_plot + number) % len(found)] for number in range(count)]
            return [text for draw in chosen for text in draw(width, height // count)]

        self.plot.show(stacked, (id(forecast), self._first_plot), grey=lost)

    def possible(self) -> list[str]:
        """The steps open to this person, and those that a supervisor could take at this terminal."""
        if self.details is None or self.details.entry.link.lost:
            return []
        link, view = self.details.entry
        steps: set[str] = {verb for verb in view.verbs if verb != "execute" or view.outcome == "eligible"}
        if view.state == "escalated" and self.session.role(link) != "supervisor":
            steps |= {"refuse", "instruct", *["approve"] * (view.outcome == "needs_approval")}
        if self.details.nearest and self.session.role(link) in ("operator", "supervisor"):
            steps.add("nearest")
        return [name for name in PROPOSAL_KEYS if name in steps]

    def offers(self) -> list[str]:
        return self.possible() + ["view"] * (self._plots > 1)

    def next_step(self) -> str:
        overview = self.session.overview
        hosts = self.session.host.guidance(overview, self.selected_proposal()) if overview else None
        return hosts or next_step(self.session, self.details)

    def action_next_plot(self) -> None:
        self.opened_no_form()
        self._first_plot += 1
        self.draw()

    def on_key(self, event: events.Key) -> None:
        """Only keys that mean nothing here get this far."""
        if event.is_printable:
            self.opened_no_form()

    def opened_no_form(self) -> None:
        """The last key left this page on top, so it may have been a letter of a word."""
        self._stray_at = time.monotonic()

    async def action_step(self, verb: Verb) -> None:
        is_letter = len(self.session.keys[verb]) == 1
        if verb == "execute" and is_letter and time.monotonic() - self._stray_at < STRAY_KEY_S:
            self.notify("That looked like typing, and no form is open.", severity="warning")
            return
        details = self.allowed(verb)
        if details is None:
            return
        link, view = details.entry
        forms = FORMS if self.session.role(link) == "supervisor" else FORMS | VISITORS_FORMS
        form = forms.get(verb, StepForm)

        def done(fact: int | None) -> None:
            # The outcome of `execute` is for the facts to tell: the gate may yet have stopped it.
            if fact is not None and verb != "execute":
                self.notify(f"{WORDS[verb].done} #{view.fact}. Journalled as fact {fact}.")
            if fact is not None and verb == "instruct":
                self.run_worker(self._show_counter_proposal(link, view.fact))

        await self.app.push_screen(form(self.session, details, verb), done)

    async def _show_counter_proposal(self, link: StationLink, fact: int) -> None:
        await link.refresh()
        self.session.gather()
        entry = self.session.find(link, fact)
        if entry and entry.view.instruction and entry.view.instruction.counter_proposal:
            self.proposed(link, entry.view.instruction.counter_proposal)

    def allowed(self, step: str) -> ProposalDetail | None:
        """The selected proposal, if that step can be taken on it. If not, the person is told why."""
        if step in self.possible():
            return self.details
        self.opened_no_form()
        self.notify(self._why_not(step), severity="warning")
        if self.details and not self.details.obstacles and not self.details.entry.link.lost:
            self.run_worker(self._ask_why_not(self.details, step), group="why not")
        return None

    async def _ask_why_not(self, details: ProposalDetail, step: str) -> None:
        """The key came before the station's own reasons, which are better than the one just given."""
        with suppress(StationError):
            await details.fetch_facts()
        if details is self.details and step in details.obstacles:
            self.notify(self._why_not(step), severity="warning")

    def _why_not(self, step: str) -> str:
        if self.details is None:
            return "No proposal is selected."
        link, view = self.details.entry
        if link.lost or link.overview is None:
            return "Nothing can be done while the station is lost."
        if step == "nearest":
            return f"No nearer value that passes has been found for #{view.fact} so far."
        if step == "approve" and view.state == "open" and view.outcome == "needs_approval":
            return f"Escalate #{view.fact} first: press {self.session.keys['escalate']}."
        known = (why for verb, why in self.details.obstacles.items() if verb == step)
        return next(known, f"You cannot {step} #{view.fact} now ({state_line(view).plain.strip()}).")

    def action_nearest(self) -> None:
        self.opened_no_form()
        details = self.allowed("nearest")
        if details is None or details.nearest is None or self._proposing:
            return
        link, view = details.entry
        kept = ("decision", "action", "hazard", "cause", "objective", "restore", "evidence")
        record = {key: view.record[key] for key in kept if key in view.record}
        reason = f"The nearest value to #{view.fact} that passes: {settings(details.nearest, details.units)}."
        record |= {"id": new_id(), "set": details.nearest, "reason": reason}
        self._proposing = True
        self.run_worker(self._propose(link, link.client.propose(record)))

    async def _propose(self, link: StationLink, sending: Awaitable[int]) -> None:
        try:
            fact = await sending
            await link.refresh()
            self.session.gather()
            self.proposed(link, fact)
        except InputError as error:
            self.notify(str(error), severity="error")
        finally:
            self._proposing = False
