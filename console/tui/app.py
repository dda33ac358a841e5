"""The console: it follows its stations, rings the bell, and moves between pages."""

import gc
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rich.traceback import Traceback
from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.notifications import SeverityLevel
from textual.screen import Screen

from console.client.client import Client, StationError
from console.tui.dialogs.form import Form
from console.tui.dialogs.login import Login
from console.tui.dialogs.shift import SetTarget, WriteNote
from console.tui.host import ConsoleHost
from console.tui.keys import KEYS, LOOKING_KEYS, Keymap
from console.tui.links import StationLink
from console.tui.pages.board import Board, Queue
from console.tui.pages.events import EventsPage
from console.tui.pages.handover import HandoverPage
from console.tui.pages.help import HelpPage
from console.tui.pages.journal import JournalPage
from console.tui.pages.page import Page
from console.tui.pages.searching import SearchingPage
from console.tui.pages.tags import InstrumentsPage, UnitPage
from console.tui.pages.trends import TrendsPage
from console.tui.playback.player import Player
from console.tui.playback.saving import ExportIncident, MakeDrill
from console.tui.session import ConsoleSession
from console.tui.settings import Settings
from console.tui.text import ALARM, CAUTION, plain
from console.tui.themes import NO_COLOUR, THEMES, colour_is_off
from profiles.errors import InputError

PAGES: dict[str, Callable[[ConsoleSession], Page]] = {
    "queue": Queue,
    "unit": UnitPage,
    "instruments": InstrumentsPage,
    "trends": TrendsPage,
    "journal": JournalPage,
    "handover": HandoverPage,
    "events": EventsPage,
}
SAVED_NOTICE_S = 30.0
_NOTICES = {"information": ("", 4.0), "warning": (CAUTION, 6.0), "error": (ALARM, 10.0)}


class ConsoleApp(App[None]):
    """Clients that are signed in skip the login. Whoever made them closes them."""

    TITLE = "plantgate"
    CSS_PATH = sorted(Path(__file__).with_name("styles").glob("*.tcss"))
    BINDINGS = [Binding("ctrl+c", "quit", priority=True, show=False)]

    def __init__(
        self,
        clients: Sequence[Client],
        *,
        host: ConsoleHost | None = None,
        settings: Settings | None = None,
        user: str = "",
    ) -> None:
        super().__init__(ansi_color=colour_is_off() or None)
        self.settings, self._user = settings or Settings(), user
        self.session = ConsoleSession(
            [StationLink(client) for client in clients], host or ConsoleHost(), Keymap(self.settings.keys)
        )
        self.animation_level = "none"
        self.player: Player | None = None
        self._drawn_at = 0.0
        self._asked_to_sign_in: set[StationLink] = set()
        for theme in (*THEMES, NO_COLOUR):
            self.register_theme(theme)
        self.theme = NO_COLOUR.name if self.no_color else self.settings.theme

    @property
    def shown(self) -> ConsoleSession:
        """The session that the pages show. `session` is always the present's, and rings the bell."""
        return self.player.session if self.player else self.session

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"quiet": "grey"}

    async def on_mount(self) -> None:
        self.set_keymap(self.settings.keys)
        await self.push_screen(Board(self.session))
        for link in self.session.links:
            self.run_worker(link.follow(self.redraw))
            self.run_worker(link.report(partial(self._showing, link)))
            self.run_worker(link.listen())
        self.set_interval(1, self._tick)
        # A full collection over all that was imported would hold up a key for longer than any redraw.
        gc.freeze()
        self.run_worker(self.session.host.started(self))

    async def on_unmount(self) -> None:
        gc.unfreeze()
        for link in self.session.links:
            await link.close()

    def redraw(self) -> None:
        """Take in what the stations last said."""
        self._drawn_at = time.monotonic()
        self.session.gather()
        # A browser needs the bell to mark its tab, and keeps it silent there if the settings say so.
        if self.session.bell.due(self.session.alarms(), self._drawn_at) and (
            self.settings.bell or self.is_web
        ):
            self.bell()
        self._draw()
        signed_out = {link for link in self.session.links if not link.signed_in}
        if signed_out - self._asked_to_sign_in and isinstance(self.screen, Page):
            self._sign_in()
        self._asked_to_sign_in &= signed_out

    def _draw(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, Page | Form) and screen.is_mounted and screen.is_current:
                screen.draw()

    def _tick(self) -> None:
        """A station that hangs sends nothing to draw, and that itself must be drawn."""
        if time.monotonic() - self._drawn_at > 0.9:
            self.redraw()

    def _showing(self, link: StationLink) -> set[int]:
        screen = self.screen_stack[-1] if self.screen_stack else None
        shown = screen.showing() if isinstance(screen, Page | Form) else ()
        return {entry.view.fact for entry in shown if entry.link is link}

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """A line above the guidance, which covers nothing. It is never markup, whatever is asked."""
        tone, seconds = _NOTICES[severity]
        text = plain(f"{title}: {message}" if title else message, tone)
        if any(isinstance(screen, Page) and screen.is_current for screen in self.screen_stack):
            self.shown.post(text, timeout or seconds)
            self._draw()
        else:
            super().notify(text.plain, severity=severity, timeout=timeout, markup=False)

    def _sign_in(self) -> None:
        links = [link for link in self.session.links if not link.signed_in]
        self._asked_to_sign_in = set(links)
        ended = [link.overview.you.name for link in links if link.overview]
        note = "Your session has ended. Sign in again." if ended else "Sign in with your plantgate account."

        def closed(_: bool | None) -> None:
            if not any(link.signed_in for link in self.session.links):
                self.exit()
            elif not self.session.link.signed_in:
                self.session.link = next(link for link in self.session.links if link.signed_in)

        name = ended[0] if ended else self._user
        self.push_screen(Login(self.session, links, "plantgate", note, name).add_class("-opaque"), closed)

    async def action_change_shift(self) -> None:
        if not self.session.link.signed_in:
            self._sign_in()
            return

        async def closed(changed: bool | None) -> None:
            if changed:
                await self.action_page("handover")

        note = "The next person signs in. Until then, the console carries on as it is."
        await self.push_screen(Login(self.session, self.session.links, "Shift change", note), closed)

    async def action_page(self, name: str) -> None:
        """The first page stays at the bottom of the stack, and so keeps its selection."""
        while len(self.screen_stack) > (3 if name in PAGES else 2):
            await self.pop_screen()
        if name in PAGES:
            show = self.switch_screen if len(self.screen_stack) > 2 else self.push_screen
            await show(PAGES[name](self.shown))

    async def action_waiting(self) -> None:
        """From any page, to the most urgent proposal that waits and is not on screen already."""
        page = self.screen
        if isinstance(page, Page) and (waiting := page.waiting_elsewhere()):
            await self.action_page("proposals")
            if isinstance(self.screen, Board):
                self.screen.select(waiting[0][0].key)

    async def action_playback(self) -> None:
        page = self.screen
        time, tab = (page.selected_time(), page.tab) if isinstance(page, Page) else (None, "")
        if self.player:
            self.workers.cancel_group(self, "playback")
            self.player = None
        else:
            try:
                self.player = await Player.open(self, self.session, time, self._draw)
            except InputError as error:
                self.notify(str(error), severity="warning")
                return
            self.player.session.gather()
            self.run_worker(self.player.run(), group="playback")
        await self.action_page("proposals")
        await self.switch_screen(Board(self.shown))
        # From a fact, the question is what the operator saw, and that is the first page.
        await self.action_page("proposals" if self.player and tab == "journal" else tab)

    async def action_play(self, name: str) -> None:
        if (player := self.player) is None:
            return
        if name == "go_to":
            await self.push_screen(player.ask_for_time(), lambda _: player.rewind_pages())
        elif name in ("export", "drill"):
            form = ExportIncident if name == "export" else MakeDrill
            await self.push_screen(form(player), self._saved)
        else:
            player.step(-1 if name in ("earlier", "previous_fact") else 1, by_fact=name.endswith("fact"))

    def _saved(self, where: str | None) -> None:
        if where:
            self.notify(where, timeout=SAVED_NOTICE_S)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "play" or self.player is not None

    async def on_event(self, event: events.Event) -> None:
        """In playback, a command's key does nothing but say why. Its client would refuse the command too."""
        if self.player and isinstance(event, events.Key) and isinstance(self.screen, Page):
            active = self.screen.active_bindings.get(event.key)
            if active and active.binding.id in KEYS.keys() - LOOKING_KEYS:
                words = f"Playback takes no command. Press {self.session.keys['playback']} to return to now."
                self.notify(words, severity="warning")
                return
        await super().on_event(event)

    def action_press(self, key: str) -> None:
        """A command chosen by mouse or from the palette. Its key must not be typed into a search."""
        if isinstance(self.screen, SearchingPage) and key != self.session.keys.keys["open"]:
            self.screen.stop_typing()
        self.simulate_key(key)

    async def action_help(self) -> None:
        if not isinstance(self.screen, HelpPage):
            await self.push_screen(HelpPage(self.shown))

    def action_acknowledge(self) -> None:
        self.session.bell.acknowledge()
        # In playback the present's events are out of sight, so only the bell is silenced.
        for link in () if self.player else self.session.links:
            if self.session.is_crew(link) and not link.lost and (events := self.session.unacknowledged(link)):
                self.run_worker(self._acknowledge(link, max(events)))
        self._draw()

    async def _acknowledge(self, link: StationLink, through: int) -> None:
        try:
            await link.client.acknowledge(through)
        except StationError as error:
            if error.status != 409:  # someone else was quicker
                self.notify(f"The events are not acknowledged. {error}", severity="warning")

    async def action_note(self) -> None:
        await self.push_screen(WriteNote(self.session), partial(self._journalled, "Noted."))

    async def action_target(self) -> None:
        try:
            targets = await self.session.link.client.targets()
        except StationError as error:
            self.notify(str(error), severity="warning")
            return
        if not targets:
            self.notify("This profile has no targets.", severity="warning")
            return
        await self.push_screen(SetTarget(self.session, targets), partial(self._journalled, "Target changed."))

    def _journalled(self, done: str, fact: int | None) -> None:
        if fact is not None:
            self.notify(f"{done} Journalled as fact {fact}.")

    async def action_next_station(self) -> None:
        session, page = self.session, self.screen
        if session.several and isinstance(page, Page):
            link = session.links[(session.links.index(session.link) + 1) % len(session.links)]
            session.link = link
            await self.action_page(page.tab if page.tab in PAGES and page.tab != "queue" else "unit")
            session.link = link

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for key, active in screen.active_bindings.items():
            binding = active.binding
            if binding.id in KEYS:
                title = f"{KEYS[binding.id].label.capitalize()} ({self.session.keys[binding.id]})"
                yield SystemCommand(title, KEYS[binding.id].does, partial(self.action_press, key))
        for host_key in screen.host_keys() if isinstance(screen, Page) else ():
            title = f"{host_key.label.capitalize()} ({host_key.key})"
            yield SystemCommand(plain(title).markup, "", partial(self.action_press, host_key.key))
        for theme in () if self.no_color else THEMES:
            yield SystemCommand(f"Theme: {theme.name}", "", partial(setattr, self, "theme", theme.name))

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, and a password may be among them."""
        self.panic(Traceback(show_locals=False))
