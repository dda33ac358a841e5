"""The console's line to one station: what it last said, and whether that can still be believed."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from console.client.client import Client, StationError
from console.records.views import InstrumentView, Overview, ProposalView

POLL_S = 0.5
# With no new fact, a long overview is read down to half as often, to keep to this share of a core.
IDLE_SHARE = 0.01
SILENCE_S = 4.0
DWELL_S = 0.25
REMIND_S = 2.0
# After a redraw, rest this many times as long as it took, so that a flood of facts leaves time for keys.
REST_FACTOR = 3
BURST_S = 0.1  # of rest may be put off, so that a verdict is not held up behind its own proposal


@dataclass
class TrendChoice:
    """It outlasts the page, and goes into playback and back."""

    span: int = 0  # which of them
    kept: list[str] = field(default_factory=list)  # tags that are plotted beside the selected one


class StationLink:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.overview: Overview | None = None
        self.tags: dict[str, InstrumentView] = {}  # in the profile's order, each as it was last fetched
        self.trend = TrendChoice()
        self.error = ""
        self.signed_in = client.token is not None
        self._ours = False
        self._heard_at = time.monotonic()
        self._news = asyncio.Event()

    @property
    def name(self) -> str:
        return self.overview.plant if self.overview else self.client.url

    @property
    def silent_s(self) -> float:
        return time.monotonic() - self._heard_at

    @property
    def lost(self) -> bool:
        return bool(self.error) or not self.signed_in or self.silent_s > SILENCE_S

    async def sign_in(self, name: str, password: str) -> None:
        """Whoever was signed in stays so until the new login has worked."""
        client = self.client.another()
        try:
            await client.login(name, password)
            overview = await client.overview()
        except StationError:
            await client.close()
            raise
        before, ours = self.client, self._ours
        self.client, self._ours, self.signed_in = client, True, True
        self._heard(overview)
        if ours:
            await leave(before)

    async def close(self) -> None:
        """End a session that this console began. A client that it was given belongs to the giver."""
        if self._ours:
            self.signed_in = self._ours = False
            await leave(self.client)

    async def refresh(self) -> None:
        client = self.client
        try:
            overview = await client.overview()
        except StationError as error:
            if client is self.client:
                self.error, self.signed_in = str(error), error.status not in (401, 403)
        else:
            if client is self.client:
                self._heard(overview)

    async def report(self, showing: Callable[[], set[int]]) -> None:
        """Tell the station which proposals are on screen. Those that only flick past are not counted."""
        before: set[int] = set()
        reported, reported_at = before, 0.0
        while True:
            await asyncio.sleep(DWELL_S)
            now = showing()
            shown, before = now & before, now
            if shown and not self.lost and (shown != reported or time.monotonic() - reported_at > REMIND_S):
                with suppress(StationError):
                    await self.client.seen(shown)
                    reported, reported_at = shown, time.monotonic()

    async def follow(self, changed: Callable[[], None]) -> None:
        """Read the overview on each new fact, and between facts about every `POLL_S`."""
        owed_s = 0.0
        while True:
            self._news.clear()
            started = time.process_time()
            if self.signed_in:
                await self.refresh()
            changed()
            cost_s = time.process_time() - started
            owed_s = min(owed_s + REST_FACTOR * cost_s, BURST_S + POLL_S / 2)
            resting_from = time.monotonic()
            await asyncio.sleep(max(owed_s - BURST_S, 0))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), min(max(cost_s / IDLE_SHARE, POLL_S), 2 * POLL_S))
            owed_s = max(owed_s - (time.monotonic() - resting_from), 0)

    async def listen(self) -> None:
        """Wake `follow` as facts arrive."""
        while True:
            if self.overview and not self.lost:
                with suppress(StationError):
                    async for _ in self.client.events(self.overview.head, reconnect=False):
                        self._news.set()
            await asyncio.sleep(POLL_S)

    def _heard(self, overview: Overview) -> None:
        before = self.overview or overview
        if (before.profile_version, before.tags) != (overview.profile_version, overview.tags):
            self.tags.clear()
        self.overview, self.error, self._heard_at = overview, "", time.monotonic()


async def leave(client: Client) -> None:
    """Log out, without waiting long on a station that has gone."""
    with suppress(StationError, TimeoutError):
        await asyncio.wait_for(client.logout(), 2)
    await client.close()


class StationProposal(NamedTuple):
    """A proposal and the station that holds it."""

    link: StationLink
    view: ProposalView

    @property
    def key(self) -> tuple[StationLink, int]:
        return self.link, self.view.fact
