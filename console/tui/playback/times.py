"""A recorded time as people type it, and the form that asks for one."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from textual.content import Content
from textual.widget import Widget

from console.client.client import Client
from console.tui.dialogs.form import Form
from console.tui.session import ConsoleSession
from console.tui.text import BLANK, paragraph
from console.tui.typed import seconds_to_clock_time
from console.tui.widgets.fields import Field, labelled
from console.tui.wording.facts import clock
from profiles.durations import parse_duration
from profiles.errors import InputError

EXAMPLES = "03:10, yesterday 23:40, 2026-03-14 03:10:30, 20min ago, -30s, +5min, or a fact such as #29"


async def typed_time(text: str, client: Client, now: datetime, shown: datetime | None = None) -> datetime:
    """In this machine's time zone. A bare clock time, or a step, is taken from the time that is `shown`."""
    text, shown = text.strip().replace("−", "-").lower(), shown or now
    if fact := re.fullmatch(r"(?:#|fact)\s*([0-9]{1,15})", text):
        return datetime.fromisoformat((await client.fact(int(fact[1]))).fact.wall_time)
    with suppress(ValueError, OverflowError, OSError):
        if step := re.fullmatch(r"([-+])\s*(.+)", text):
            return shown + timedelta(seconds=parse_duration(step[2])) * (-1 if step[1] == "-" else 1)
        if text.endswith("ago"):
            return now - timedelta(seconds=parse_duration(text.removesuffix("ago").strip()))
        if found := _on_a_day(text, now, shown):
            return found
        return now if text == "now" else datetime.fromisoformat(text.upper()).astimezone()
    raise InputError(f"{text!r:.40} is not a time. Give one such as {EXAMPLES}.")


def _on_a_day(text: str, now: datetime, shown: datetime) -> datetime | None:
    named, _, rest = text.partition(" ")
    days = {"today": now.astimezone(), "yesterday": now.astimezone() - timedelta(days=1)}
    if re.fullmatch(r"\d{4}-\d\d-\d\d", named):
        days[named] = datetime.fromisoformat(named)
    day = days.get(named, shown.astimezone())
    eve = day.replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None).astimezone() - timedelta(
        seconds=1
    )
    if (after_s := seconds_to_clock_time(rest if named in days else text, eve)) is None:
        return None
    found = eve + timedelta(seconds=after_s)
    # A time of day that is still to come today must mean yesterday's.
    return _on_a_day(f"yesterday {text}", now, shown) if found > now and named not in days else found


class GoToTime(Form[bool]):
    submits = "go"

    def __init__(self, session: ConsoleSession, go: Callable[[str], Awaitable[None]]) -> None:
        super().__init__(session, session.link, "Go to a time")
        self._go = go

    def about(self, width: int) -> Sequence[Content]:
        past = self.session.overview.playback if self.session.overview else None
        begins = f" The record begins at {clock(past.recorded_since, '%Y-%m-%d %H:%M:%S')}." if past else ""
        return [*paragraph("", f"Type {EXAMPLES}.{begins}", width), BLANK]

    def fields(self) -> Iterable[Widget]:
        yield labelled("Time", Field(id="time"))

    async def submit(self) -> bool:
        await self._go(self.needed("time", "a time"))
        return True
