"""Enters playback, moves through the record, and returns to the present."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from textual.app import App

from console.client.client import StationError
from console.records.facts import BODIES
from console.tui.pages.compare import ComparePage
from console.tui.pages.fact import FactPage
from console.tui.pages.page import Page
from console.tui.pages.proposal import ProposalPage
from console.tui.playback.past_session import PastSession, PlaybackLink
from console.tui.playback.times import GoToTime, typed_time
from console.tui.session import ConsoleSession
from profiles.errors import InputError

STEP_S = 5.0  # of the plant's time
REFRESH_S = 2.0  # a countdown is worked out after its overview has been given
# These change nothing on any page but the journal.
STEPPED_OVER = ("seen", "dry_run", "account_changed", "notice_sent", "budget_spent")
STOPPED_AT = [kind for kind in BODIES if kind not in STEPPED_OVER]
TICK = timedelta(milliseconds=1)


class Player:
    def __init__(
        self, app: App[Any], session: PastSession, link: PlaybackLink, redraw: Callable[[], None]
    ) -> None:
        self.session, self.link, self._app, self._redraw = session, link, app, redraw
        self._steps: asyncio.Queue[tuple[bool, int]] = asyncio.Queue()  # whether by fact, and which way
        self._moving = asyncio.Lock()

    @classmethod
    async def open(
        cls, app: App[Any], present: ConsoleSession, time: str | None, redraw: Callable[[], None]
    ) -> "Player":
        """At that time, or else now. Raises InputError."""
        link = present.link
        if link.lost or link.overview is None:
            raise InputError("Nothing can be played back while the station is lost.")
        if not link.overview.wall_time:
            raise InputError("This station is too old for playback. Upgrade it.")
        at = datetime.fromisoformat(time or link.overview.wall_time)
        past = PlaybackLink(link, at, await link.client.at(at).overview())
        return cls(app, PastSession(present, past), past, redraw)

    @property
    def now(self) -> datetime:
        overview = self.link.present.overview
        return datetime.fromisoformat(overview.wall_time) if overview else self.link.time

    @property
    def first(self) -> datetime:
        past = self.link.overview.playback if self.link.overview else None
        return datetime.fromisoformat(past.recorded_since) if past else self.link.time

    def step(self, by: int, *, by_fact: bool) -> None:
        self._steps.put_nowait((by_fact, by))

    async def run(self) -> None:
        """Steps that are typed while one is being fetched are taken together."""
        while True:
            try:
                steps = [await asyncio.wait_for(self._steps.get(), REFRESH_S)]
            except TimeoutError:
                with suppress(StationError):
                    await self._show(None)
                continue
            steps += [self._steps.get_nowait() for _ in range(self._steps.qsize())]
            try:
                await self._take(steps)
            except InputError as error:
                self._app.notify(str(error), severity="warning")

    def ask_for_time(self) -> GoToTime:
        async def go(text: str) -> None:
            time = await typed_time(text, self.link.present.client, self.now, self.link.time)
            if time > self.now + timedelta(seconds=1):
                raise InputError(f"{time.astimezone():%Y-%m-%d %H:%M:%S} is still to come.")
            if time < self.first:
                raise InputError(f"{time.astimezone():%Y-%m-%d %H:%M:%S} is before the record begins.")
            await self._show(time)

        return GoToTime(self.session, go)

    async def _take(self, steps: list[tuple[bool, int]]) -> None:
        time, first, news = self.link.time, self.first, ""
        speed = self.link.overview.speed if self.link.overview else 1.0
        for by_fact, by in steps:
            if by_fact:
                time, news = await self._next_fact(time, by)
            else:
                time, news = time + timedelta(seconds=by * STEP_S / max(speed, 1.0)), ""
        if not first < time < self.now:
            time = min(max(time, first), self.now)
            news = "The record begins here." if time == first else "This is the end of the record so far."
        await self._show(time)
        self._app.notify(news, timeout=None if news else 1e-3)

    async def _next_fact(self, time: datetime, by: int) -> tuple[datetime, str]:
        """Its time and its sentence. Of those that were made together, the first tells most."""
        present = self.link.present.client
        if by < 0:
            with suppress(StationError):  # the record may begin here
                earlier = await present.at(time - TICK).facts(limit=20, newest_first=True, kinds=STOPPED_AT)
                together = [fact for fact in earlier if fact.wall_time == earlier[0].wall_time]
                return datetime.fromisoformat(together[-1].wall_time), together[-1].summary
            return time - TICK, ""
        head = (await present.at(time).facts(limit=1, newest_first=True))[0].fact
        later = await present.facts(head, limit=1, kinds=STOPPED_AT)
        return (datetime.fromisoformat(later[0].wall_time), later[0].summary) if later else (self.now, "")

    async def _show(self, time: datetime | None) -> None:
        """None asks again for the time that is shown."""
        async with self._moving:
            client = self.link.present.client.at(time or self.link.time)
            self.link.show(time or self.link.time, client, await client.overview())
        self.session.gather()
        if time:
            self.rewind_pages()
        self._redraw()

    def rewind_pages(self) -> None:
        while self._is_out_of_place(self._app.screen):
            self._app.pop_screen()
        for page in self._app.screen_stack:
            if isinstance(page, Page):
                page.rewound()

    def _is_out_of_place(self, screen: object) -> bool:
        """Whether it shows something that may not have happened yet."""
        view = screen.selected_proposal() if isinstance(screen, ProposalPage) else None
        is_to_come = (
            view is not None and self.link.overview is not None and view.fact > self.link.overview.head
        )
        return is_to_come or isinstance(screen, FactPage | ComparePage)
