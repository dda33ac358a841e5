"""Keeps the station's answer about a move up to date while a person is still writing the move."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from console.client.client import StationError

Answer = TypeVar("Answer")
Question = dict[str, Any]  # a decision record
# An answer that is overtaken for less than this is not greyed, so that typing does not make it flicker.
GRACE_S = 0.15
# Between repeats, rest this many times as long as an answer took, so that a large plant is not kept busy.
REST_FACTOR = 4


class LatestAnswer(Generic[Answer]):
    """One request is out at a time. Whatever was asked meanwhile, only the last of it is sent."""

    def __init__(self, fetch: Callable[[Question], Awaitable[Answer]], repeat_s: float) -> None:
        self._fetch, self._repeat_s = fetch, repeat_s
        self.asked: Question | None = None
        self.answered: Question | None = None  # what `answer` is about
        self.answer: Answer | None = None
        self.error = ""
        self._asked_at = 0.0
        self._news = asyncio.Event()

    def ask(self, question: Question | None) -> None:
        if question != self.asked:
            if self.answered == self.asked:
                self._asked_at = time.monotonic()
            self.asked = question
            self._news.set()
        if question is None:
            self.answered, self.answer, self.error = None, None, ""

    @property
    def is_overtaken(self) -> bool:
        return self.answered != self.asked and time.monotonic() - self._asked_at > GRACE_S

    async def follow(self, changed: Callable[[], None]) -> None:
        """Also asks again at intervals, since the plant moves on."""
        while True:
            self._news.clear()
            began = time.monotonic()
            if (question := self.asked) is not None:
                try:
                    answer, error = await self._fetch(question), ""
                except StationError as problem:
                    answer, error = None, str(problem)
                if self.asked is not None:
                    self.answered, self.answer, self.error = question, answer, error
                    changed()
            rest_s = max(self._repeat_s, REST_FACTOR * (time.monotonic() - began))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), rest_s)
