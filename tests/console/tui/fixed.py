"""A station that answers from fixed views, and ways to drive and read a console."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import httpx
from pydantic_core import to_json
from textual._context import visible_screen_stack

from console.client.client import Client
from console.records.previews import Preview, WayForward
from console.records.verdicts import Eligible, Exploration
from console.records.views import FactDetail
from console.tui.app import ConsoleApp
from tests.console.tui import views

SMALL, LARGE = (80, 24), (160, 48)


class FixedStation:
    """A test replaces `overview` and the rest. What the console sends is kept in `posted`."""

    def __init__(self, overview, *, tags=views.TAGS, facts=views.FACTS, plan_view=None):
        self.overview, self.tags, self.facts, self.plan_view = overview, tags, facts, plan_view
        self.posted = []
        self.down = False
        self.answering = asyncio.Event()
        self.answering.set()
        self._encoded = None, b""

    def client(self, token="token"):
        return Client("http://127.0.0.1:1", token, transport=httpx.MockTransport(self._answer))

    def sent(self, ending):
        return [(path, body) for path, body in self.posted if path.endswith(ending)]

    async def _answer(self, request):
        await self.answering.wait()
        if self.down:
            raise httpx.ConnectError("down")
        path = request.url.path.removeprefix("/v1")
        if path.startswith("/previews"):
            return httpx.Response(200, content=to_json(self._preview(path)))
        if request.method == "POST":
            self.posted.append((path, json.loads(request.content)))
            return httpx.Response(200, json={"fact": 99})
        if path == "/facts/stream":
            await asyncio.Event().wait()
        if path == "/overview":
            if self._encoded[0] is not self.overview:
                self._encoded = self.overview, to_json(self.overview)
            return httpx.Response(200, content=self._encoded[1])
        return httpx.Response(200, content=to_json(self._view(path.split("/")[1:], request.url.params)))

    def _view(self, path, query):
        match path:
            case ["proposals", number, *rest]:
                return self._about_proposal(int(number), rest)
            case ["way-forward"]:
                return WayForward(summary="No move is needed.")
            case ["forecast"]:
                return views.forecast(plan_view=self.plan_view)
            case ["instruments"]:
                return self._instruments(query)
            case ["instruments", name, "history"]:
                return views.history(name)
            case ["facts"]:
                after, before = int(query.get("after", 0)), int(query.get("before", 10**9))
                kinds = query.get_list("kind")
                found = [f for f in self.facts if after < f.fact < before and (not kinds or f.kind in kinds)]
                return found[::-1][: int(query["limit"])]
            case ["facts", number]:
                fact = next(fact for fact in self.facts if fact.fact == int(number))
                verdict = views.BLOCKED.model_dump(mode="json")
                return FactDetail(fact=fact, verdict=verdict, readings=self.tags[:3], related=self.facts[1:])
        return {"capabilities": views.CAPABILITIES, "non-actions": [views.RECEIPT]}[path[0]]

    def _preview(self, path):
        if path.endswith("safe-range"):
            return Exploration(safe_range={"FV103": ((10, 32.5),)}, last_safe_moment_s=None)
        verdict = Eligible(proposal="preview", consequence=views.consequence(74.5))
        return Preview(verdict=verdict, forecast=views.forecast(58, self.plan_view))

    def _about_proposal(self, number, rest):
        view = next((view for view in self.overview.proposals if view.fact == number), views.EFFECTIVE)
        weak = view.first_failed_tier == "T4"
        if rest == ["forecast"]:
            return views.forecast(96 if weak else 58, self.plan_view)
        if rest == ["exploration"]:
            passing = {"FV103": ((10, 32.5),)} if weak else {"HV105": ((14, 100),)}
            nearest = {"FV103": 32.5} if weak else None
            return Exploration(safe_range=passing, last_safe_moment_s=None if weak else 425, nearest=nearest)
        last = {"open": 4, "escalated": 11, "approved": 12}.get(view.state, 99)
        own = tuple(fact for fact in self.facts if fact.proposal == number and fact.fact <= last)
        return view.model_copy(update={"timeline": own})

    def _instruments(self, query):
        distrusted = {tag.name: tag for tag in self.overview.distrusted}
        if query.get("problems_only") == "true":
            return list(distrusted.values())
        names, start = set(query.get_list("name")), int(query.get("offset", 0))
        tags = [tag for tag in self.tags if tag.name in names] if names else self.tags
        return [distrusted.get(tag.name, tag) for tag in tags[start : start + int(query.get("limit", 10**6))]]


class Person:
    """Someone at a running console."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        """What is on the terminal, as text."""
        return "\n".join(strip.text.rstrip() for strip in self.strips)

    @property
    def strips(self):
        # Textual has no public way to read a screen, nor to say that a page lies behind a form.
        visible_screen_stack.set(self.app._background_screens)
        return self.app.screen._compositor.render_strips()

    def line(self, *words):
        """The first line that holds all of these."""
        return next((line for line in self.screen.splitlines() if all(word in line for word in words)), None)

    async def until(self, condition, what="the condition"):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"Gave up waiting for {what}:\n{self.screen}"
            await asyncio.sleep(0.03)

    async def sees(self, *phrases):
        await self.until(lambda: all(phrase in self.screen for phrase in phrases), phrases)

    async def stops_seeing(self, phrase):
        await self.until(lambda: phrase not in self.screen, f"{phrase!r} to go")

    async def press(self, *keys):
        """All at once, as from a fast typist on a slow line. Then wait until the console has taken them."""
        for key in keys:
            self.app.simulate_key(key)
        taken = asyncio.Event()
        if self.app.call_later(taken.set):
            await taken.wait()

    async def click(self, text):
        row = self.screen.splitlines().index(self.line(text))
        await self.pilot.click(offset=(self.line(text).index(text), row))

    async def type(self, text):
        names = {"\n": "enter", "\t": "tab", "/": "slash"}
        await self.press(*(names.get(character, character) for character in text))


@asynccontextmanager
async def at_console(*clients, size=SMALL, **options):
    async with ConsoleApp(clients, **options).run_test(size=size) as pilot:
        yield Person(pilot)
