"""The base of every full screen: the plant's status above, and what to press below."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget

from console.client.client import StationError
from console.records.views import ProposalView
from console.tui.host import HostKey
from console.tui.keys import KEYS, LOOKING_KEYS, PAGE_KEYS, PLAYBACK_KEYS, bind
from console.tui.links import StationProposal
from console.tui.session import ConsoleSession
from console.tui.text import STRONG, fitted, paragraph, plain
from console.tui.widgets.lines import Lines
from console.tui.wording.bars import key_hints, tabs, title_bar
from console.tui.wording.status import status
from profiles.errors import InputError

# A key that is held down passes over many lines; only the one that it stops on is fetched.
SETTLE_S = 0.04
FRESH_S = 2.0
Fetch = Callable[[], Awaitable[None]]


class Page(Screen[None]):
    AUTO_FOCUS = ""
    BINDINGS = [
        *(bind(name, f"app.page('{name}')") for name in PAGE_KEYS),
        bind("back", "back"),
        bind("acknowledge", "app.acknowledge"),
        bind("note", "app.note"),
        bind("target", "app.target"),
        bind("station", "app.next_station"),
        bind("waiting", "app.waiting"),
        bind("shift", "app.change_shift"),
        bind("playback", "app.playback"),
        *(bind(name, f"app.play('{name}')") for name in PLAYBACK_KEYS if name != "playback"),
        bind("help", "app.help"),
        bind("quit", "app.quit"),
    ]
    FETCH_EVERY_S: ClassVar[float] = 1.0
    tab = ""
    view_label = KEYS["view"].label  # what that key does on this page

    def __init__(self, session: ConsoleSession) -> None:
        super().__init__()
        self.session = session
        self._title_bar, self._head, self._foot = Lines(id="title"), Lines(id="head"), Lines(id="foot")
        self._host_busy = False
        self._fetching = 0  # loops that are running
        for index, host_key in enumerate(session.host.keys):
            binding = Binding(host_key.key, f"host({index})", host_key.label, priority=True)
            for normal in Binding.make_bindings([binding]):
                self._bindings.key_to_bindings[normal.key] = [normal]

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def draw_body(self) -> None:
        """Show what is already known. It is called often, and must not wait."""

    async def fetch(self) -> None:
        """Ask the station for what this page needs besides the overview."""

    def fetches(self) -> Sequence[Fetch]:
        """Each is repeated by itself, so that a slow one holds up no other."""
        return [self.fetch]

    def offers(self) -> list[str]:
        """The names of the keys that do something here now."""
        return ["back"]

    def next_step(self) -> str:
        return f"Press {self.session.keys['back']} to go back."

    def selected_proposal(self) -> ProposalView | None:
        return None

    def waiting_elsewhere(self) -> list[tuple[StationProposal, str]]:
        """The proposals that need this person, but for the selected one, each with the step that waits."""
        own = self.selected_proposal()
        here = (self.session.link, own.fact) if own else None
        return [(entry, step) for entry, step in self.session.needs if entry.key != here]

    def showing(self) -> Sequence[StationProposal]:
        """The proposals that a person could read on it now."""
        return ()

    def selected_time(self) -> str | None:
        """Where playback would begin, in ISO 8601, if not now."""
        return None

    def rewound(self) -> None:
        """Playback has moved to another time, perhaps an earlier one."""
        self.refetch()

    def not_read(self, what: str) -> str:
        """Stands in for something that has not been fetched yet."""
        if self.session.link.lost:
            return f"Cannot read {what} while the station is lost."
        return f"Reading {what}…"

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield self._head
        yield Vertical(*self.body(), id="body")
        yield self._foot

    def on_mount(self) -> None:
        self.set_focus(next((widget for widget in self.query("#body *") if widget.can_focus), None))
        self.draw()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # they were applied when it was mounted
        # A page goes on fetching behind a form, and need not start again when that closes.
        if self.FETCH_EVERY_S > FRESH_S or self._fetching < len(self.fetches()):
            self.refetch()
        self.draw()

    def on_resize(self) -> None:
        self.draw()

    def draw(self) -> None:
        self.draw_body()
        self._title_bar.show(lambda width: [title_bar(self.session, width)])
        self._head.show(self.head_lines)
        self._foot.show(self.foot_lines)

    def head_lines(self, width: int) -> list[Content]:
        room = max(self.app.size.height // 4 - 1, 3)
        now = self.session.present_lines(width)
        return [*now, *status(self.session, width, room), tabs(self.session.keys, self.tab, width)]

    def foot_lines(self, width: int) -> list[Content]:
        session = self.session
        notice = paragraph("", session.notice, width, 2) if session.notice else []
        general = [*["waiting"] * bool(self.waiting_elsewhere()), *["station"] * session.several]
        names = dict.fromkeys([*self.offers(), *general, "shift", "help", "quit"])
        if session.present:
            own = [
                name for name in names if name in LOOKING_KEYS and name not in ("playback", "help", "quit")
            ]
            drill = ["drill"] * (session.role(session.link) != "operator")
            names = dict.fromkeys(["go_to", *own[:2], "export", *drill, *own, "help", "quit"])
        hints = [(session.keys.keys[n], self.view_label if n == "view" else KEYS[n].label) for n in names]
        after = min(len(hints) - 3, session.host.keys_after)
        hints[after:after] = [(key.key, key.label) for key in self.host_keys()]
        leads = chain([plain("Next ", STRONG)], repeat(plain(" " * 5)))
        parts = zip(leads, self._guidance().split("\n")[:3], strict=False)
        guidance = [row for lead, part in parts for row in paragraph(lead, part, width, 2)]
        return [
            *notice,
            *guidance,
            fitted(key_hints(hints, width, keep=2), width).stylize_before("on $panel"),
        ]

    def host_keys(self) -> list[HostKey]:
        overview = self.session.overview
        return [key for key in self.session.host.keys if overview and key.offered(overview)]

    def _guidance(self) -> str:
        if not self.session.link.signed_in:
            return f"Press {self.session.keys['shift']} to sign in."
        if self.session.link.lost:
            return "Work from the control system until the station answers."
        if self.session.present:
            keys = self.session.keys
            steps = f"{keys['earlier']} {keys['later']} step 5 s"
            facts = f"{keys['previous_fact']} {keys['next_fact']} step by fact"
            return f"This is the past. {steps}, {facts}, {keys['playback']} returns to now."
        return self.next_step()

    def refetch(self) -> None:
        # A function and not a coroutine, since it may be cancelled before it has begun.
        for fetch in self.fetches():
            fetching: Callable[[], Any] = partial(self._keep_fetching, fetch)
            self.run_worker(fetching, group=fetch.__name__, exclusive=True)

    async def _keep_fetching(self, fetch: Fetch) -> None:
        self._fetching += 1
        try:
            await asyncio.sleep(SETTLE_S)
            while self.is_current:
                await self._fetch_once(fetch)
                await asyncio.sleep(self.FETCH_EVERY_S if self.session.overview else SETTLE_S)
        finally:
            self._fetching -= 1

    async def _fetch_once(self, fetch: Fetch) -> None:
        try:
            if self.session.overview and not self.session.link.lost:
                await fetch()
                self.draw()
        except StationError as error:
            if not error.passing:
                self.notify(str(error), severity="error")

    async def open(self, page: Screen[Any]) -> None:
        await self.app.push_screen(page)

    def action_back(self) -> None:
        # Below the first page is only Textual's own empty screen.
        if len(self.app.screen_stack) > 2:
            self.app.pop_screen()

    def action_host(self, index: int) -> None:
        key = self.session.host.keys[index]
        if key in self.host_keys() and not self._host_busy:
            self._host_busy = True
            self.app.run_worker(self._run_host_key(key))

    async def _run_host_key(self, key: HostKey) -> None:
        app = self.app
        try:
            if notice := await key.run():
                app.notify(notice)
        except InputError as error:
            app.notify(str(error), severity="error")
        finally:
            self._host_busy = False
