"""What a drill adds to the trainee's console."""

from collections.abc import Callable, Iterable
from functools import partial

from textual.app import App
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget

from console.records.drills import DrillSession, on_the_clock
from console.records.views import Overview, ProposalView
from console.tui.app import ConsoleApp
from console.tui.drills.frame import briefing_lines
from console.tui.drills.panel import CallTechnician, PanelForm, PressTrip
from console.tui.host import ConsoleHost, HostKey
from console.tui.pages.page import Page
from console.tui.session import ConsoleSession
from console.tui.text import BLANK, STRONG, paragraph, plain, rule
from console.tui.widgets.lines import Lines
from profiles.errors import InputError

NEWS_S = 12.0


class BriefingPage(Page):
    BINDINGS = [Binding("enter", "begin", priority=True)]

    def __init__(self, session: ConsoleSession, drill: DrillSession) -> None:
        super().__init__(session)
        self._drill = drill

    def body(self) -> Iterable[Widget]:
        words = Lines()
        words.show(self._lines)
        yield VerticalScroll(words)

    def head_lines(self, width: int) -> list[Content]:
        return [rule(plain(self._drill.briefing.title, STRONG), width)]

    def next_step(self) -> str:
        return f"Press enter to {'go on' if self._drill.was_begun else 'begin'}."

    def action_begin(self) -> None:
        if not self._drill.speed:
            self._drill.pause_or_resume()
        self.action_back()

    def _lines(self, width: int) -> list[Content]:
        keys, drill = self.session.keys, self._drill
        means = {
            "t": "Call the technician to an instrument or a valve",
            "m": "Look at the control system's panel, and move something by hand",
            **({"!": "Press a trip button, as a last resort"} if drill.trip_buttons() else {}),
            keys["instruments"]: f"The instruments; there, {keys['flag']} flags one that you doubt",
            "space": "Pause, and go on",
            "f": "Let time pass faster, and slower again",
            keys["quit"]: "Finish now. The time that is left passes with no action",
        }
        rows = [*briefing_lines(drill.briefing, width), BLANK]
        if drill.supervisor_login:
            rows += [*paragraph(plain("Supervisor: ", STRONG), drill.supervisor_login, width), BLANK]
        for key, does in means.items():
            rows += paragraph(plain(f"  {key:<7}", STRONG), does, width)
        return rows


async def _press(button: Callable[[], None]) -> None:
    button()


class TraineeHost(ConsoleHost):
    keys_after = 3  # declining must be as plain to see as executing
    _app: ConsoleApp

    def __init__(self, drill: DrillSession) -> None:
        self._drill, self._selected = drill, ""
        self.keys = (
            HostKey("t", "technician", self._call),
            HostKey("m", "by hand", self._open_panel),
            HostKey("exclamation_mark", "trip", self._open_trips, lambda _: bool(drill.trip_buttons())),
            HostKey("f", "faster", partial(_press, drill.hurry_or_not)),
            HostKey("space", "pause", partial(_press, drill.pause_or_resume)),
            HostKey("b", "briefing", self._brief),
        )

    async def started(self, app: App[None]) -> None:
        if isinstance(app, ConsoleApp):
            self._app = app
            await self._brief()
        while True:
            app.notify(await self._drill.news(), severity="warning", timeout=NEWS_S)

    def banner(self, overview: Overview) -> str:
        return f"{on_the_clock(self._drill.briefing.lasts_s - self._drill.at_s)} left"

    def guidance(self, overview: Overview, selected: ProposalView | None) -> str | None:
        # The panel opens on the actuator of the proposal that was being looked at.
        values = selected.record.get("set") if selected else None
        self._selected = next(iter(values), "") if isinstance(values, dict) else ""
        return None if self._drill.speed else "The drill is paused. Press space to go on."

    async def _brief(self) -> None:
        if not isinstance(self._app.screen, BriefingPage):
            await self._app.push_screen(BriefingPage(self._app.session, self._drill))

    async def _call(self) -> None:
        session = self._app.session
        form = CallTechnician(session, self._drill, await session.link.client.instruments())
        await self._app.push_screen(form, partial(self._confirm, "The technician is on the way."))

    async def _open_panel(self) -> None:
        if not self._drill.actuators():
            raise InputError("This plant has nothing to move.")
        form = PanelForm(self._app.session, self._drill, self._selected)
        await self._app.push_screen(form, partial(self._confirm, "Moved at the control system."))

    async def _open_trips(self) -> None:
        await self._app.push_screen(
            PressTrip(self._app.session, self._drill), partial(self._confirm, "Tripped.")
        )

    def _confirm(self, words: str, fact: int | None) -> None:
        if fact is not None:
            self._app.notify(f"{words} That is fact {fact}.")
