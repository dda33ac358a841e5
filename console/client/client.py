"""The station's API as typed, asynchronous methods."""

import asyncio
import copy
import json
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from console.client.connection import DEFAULT_URL, StationConnection, StationError
from console.records.context import Context
from console.records.decisions import Decision, Grounds
from console.records.drills import DrillFiles
from console.records.forecasts import Forecast
from console.records.previews import Preview, WayForward
from console.records.verdicts import Exploration
from console.records.views import (
    Actor,
    Capabilities,
    DryRunView,
    FactDetail,
    FactView,
    InstrumentView,
    Overview,
    ProposalView,
    ReceiptView,
    TagHistory,
    TargetView,
    Verb,
)

__all__ = ["DEFAULT_URL", "Client", "StationError"]

RECONNECT_S = 0.5

Reply = TypeVar("Reply")
Proposal = Decision | Mapping[str, Any]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _record(decision: Proposal) -> Mapping[str, Any]:
    if not isinstance(decision, Grounds):
        return decision
    return {"decision": decision.decision, **decision.model_dump(mode="json", exclude_defaults=True)}


class Client:
    """One caller at one station. A method that changes anything returns the number of the fact it made."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        token: str | None = None,
        *,
        transport: httpx.AsyncBaseTransport | None = None,
        ca_file: Path | None = None,
        timeout_s: float = 15.0,
    ) -> None:
        self._connection = StationConnection(url, transport, ca_file, timeout_s)
        self._connection.token = token
        self.url = self._connection.url
        self._options = transport, ca_file, timeout_s

    def another(self) -> "Client":
        """A client of the same station that is not signed in, as for a supervisor at this terminal."""
        transport, ca_file, timeout_s = self._options
        return Client(self.url, transport=transport, ca_file=ca_file, timeout_s=timeout_s)

    def at(self, time: datetime | str) -> "Client":
        """The station at a recorded time, for reading only. It shares this connection: do not close it."""
        past = copy.copy(self)
        past._connection = copy.copy(self._connection)
        past._connection.at = time if isinstance(time, str) else time.astimezone().isoformat()
        return past

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()

    @property
    def token(self) -> str | None:
        return self._connection.token

    async def login(self, name: str, password: str) -> Actor:
        reply = await self._post(dict[str, str], "/login", {"name": name, "password": password})
        self._connection.token = reply["token"]
        return await self.me()

    async def logout(self) -> None:
        try:
            await self._connection.send("POST", "/logout", {})
        finally:
            self._connection.token = None

    @asynccontextmanager
    async def visit(self, name: str, password: str) -> AsyncIterator[None]:
        """Signs in for one errand, then signs out and closes."""
        async with self:
            await self.login(name, password)
            try:
                yield
            finally:
                await self.logout()

    async def me(self) -> Actor:
        return await self._get(Actor, "/me")

    async def require_advisor(self) -> None:
        """Refuse a person's token, so that no program advises with a person's rights or name."""
        if (actor := await self.me()).role != "advisor":
            raise StationError(
                f"That is {actor.name}'s session. Make an advisor's token with `plantgate token add`.", 403
            )

    async def overview(self) -> Overview:
        return await self._get(Overview, "/overview")

    async def instruments(
        self,
        names: Collection[str] = (),
        *,
        search: str = "",
        problems_only: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[InstrumentView]:
        """Instruments and actuators: all, those named, or those whose name or description matches."""
        query = {
            "name": tuple(names),
            "search": search,
            "problems_only": problems_only,
            "offset": offset,
            "limit": limit,
        }
        return await self._get(list[InstrumentView], "/instruments", **query)

    async def history(self, name: str, span_s: float | None = None) -> TagHistory:
        return await self._get(TagHistory, f"/instruments/{quote(name, safe='')}/history", span_s=span_s)

    async def flag(self, name: str, reason: str, *, for_s: float | None = None) -> int:
        """Mark an instrument as not to be trusted."""
        return await self._fact(
            f"/instruments/{quote(name, safe='')}/flag", {"reason": reason, "for_s": for_s}
        )

    async def unflag(self, name: str, reason: str) -> int:
        return await self._fact(f"/instruments/{quote(name, safe='')}/unflag", {"reason": reason})

    async def note(self, text: str) -> int:
        """Write in the shift log."""
        return await self._fact("/notes", {"text": text})

    async def acknowledge(self, through: int) -> int:
        """Acknowledge the events up to that fact, such as the `head` of the overview that showed them."""
        return await self._fact("/events/acknowledge", {"through": through})

    async def accept_handover(self, through: int, remark: str = "") -> int:
        return await self._fact("/handover/accept", {"through": through, "remark": remark})

    async def targets(self) -> list[TargetView]:
        return await self._get(list[TargetView], "/targets")

    async def set_target(self, name: str, value: float, lasts: str, reason: str) -> int:
        """Give a target another value for a duration, such as "2h"."""
        body = {"value": value, "lasts": lasts, "reason": reason}
        return await self._fact(f"/targets/{quote(name, safe='')}", body)

    async def end_target(self, name: str, reason: str) -> int:
        return await self._fact(f"/targets/{quote(name, safe='')}/end", {"reason": reason})

    async def capabilities(self) -> Capabilities:
        return await self._get(Capabilities, "/capabilities")

    async def context(self) -> Context:
        return await self._get(Context, "/context")

    async def schema(self) -> dict[str, Any]:
        """The JSON Schema of a decision."""
        return await self._get(dict[str, Any], "/schema")

    async def propose(self, decision: Proposal) -> int:
        """Send any decision. One that is malformed is a fact too; its verdict says how to repair it."""
        return await self._fact("/proposals", _record(decision))

    async def dry_run(self, decision: Proposal) -> DryRunView:
        """A verdict and the safe range, without showing anyone a proposal."""
        return await self._post(DryRunView, "/dry-runs", _record(decision))

    async def preview(self, decision: Proposal) -> Preview:
        """For a person: the verdict and the forecast that a move would get. Nothing is recorded."""
        return await self._post(Preview, "/previews", _record(decision))

    async def preview_range(self, decision: Proposal) -> Exploration | None:
        """For a person: the values with which a move would pass. None if the record is no valid move."""
        body = json.dumps(_record(decision)).encode()
        reply = await self._connection.send("POST", "/previews/safe-range", {}, body)
        exploration: Exploration | None = self._parse(Exploration | None, reply)
        return exploration

    async def way_forward(self, without: Collection[str] = ()) -> WayForward:
        """The best proposal that would pass now, or what stands in the way. It proposes nothing."""
        return await self._get(WayForward, "/way-forward", without=sorted(without))

    async def proposal(self, fact: int, *, wait_s: float = 0) -> ProposalView:
        """With `wait_s`, the reply is held until nothing about it is pending, or that long."""
        return await self._get(ProposalView, f"/proposals/{fact}", wait=wait_s)

    async def verb(
        self, fact: int, verb: Verb, reason: str, *, password: str | None = None, **more: object
    ) -> int:
        """Take a step on a proposal. `approve` needs the password; for `answer`, the reason is the answer."""
        signed = {} if password is None else {"password": password}
        return await self._fact(f"/proposals/{fact}/{verb}", {"reason": reason, **signed, **more})

    async def forecast(self, fact: int | None = None) -> Forecast | None:
        """With no action, and with that proposal's move. None if nothing can be predicted."""
        path = "/forecast" if fact is None else f"/proposals/{fact}/forecast"
        forecast: Forecast | None = self._parse(Forecast | None, await self._connection.send("GET", path, {}))
        return forecast

    async def explore(self, fact: int) -> Exploration | None:
        """The safe range and the last safe moment. None if the proposal is not a move that can be tried."""
        reply = await self._connection.send("GET", f"/proposals/{fact}/exploration", {})
        exploration: Exploration | None = self._parse(Exploration | None, reply)
        return exploration

    async def non_actions(self, *, after: int = 0, limit: int | None = None) -> list[ReceiptView]:
        """Receipts, oldest first: the latest, or those after a fact."""
        return await self._get(list[ReceiptView], "/non-actions", after=after, limit=limit)

    async def facts(
        self,
        after: int = 0,
        *,
        before: int | None = None,
        limit: int | None = None,
        newest_first: bool = False,
        kinds: Collection[str] = (),
        proposal: int | None = None,
        author: str = "",
        search: str = "",
        zone: str | None = None,
        wait_s: float = 0,
    ) -> list[FactView]:
        """A page of the facts between `after` and `before`, from one end or the other.

        With `wait_s`, an empty page is held until a fact arrives, or that long. A clock time in `search`
        is in the time zone named by `zone`, or else in the station's.
        """
        where = {
            "newest_first": newest_first,
            "kind": tuple(kinds),
            "proposal": proposal,
            "author": author,
            "search": search,
            "zone": zone,
        }
        return await self._get(
            list[FactView], "/facts", after=after, before=before, limit=limit, wait=wait_s, **where
        )

    async def fact(self, number: int) -> FactDetail:
        return await self._get(FactDetail, f"/facts/{number}")

    async def events(self, after: int = 0, *, reconnect: bool = True) -> AsyncIterator[FactView]:
        """Every fact after that one, once each and in order, across lost connections and restarts."""
        while True:
            try:
                async for data in self._connection.stream("/facts/stream", {"after": after}):
                    fact: FactView = self._parse(FactView, data)
                    after = fact.fact
                    yield fact
                raise StationError(f"The station at {self.url} ended the stream.")
            except StationError as error:
                if not (reconnect and error.passing):
                    raise
            await asyncio.sleep(RECONNECT_S)

    async def drill_files(self) -> DrillFiles:
        """A drill whose simulated plant starts as this one stands, or stood at a recorded time."""
        return await self._get(DrillFiles, "/drill")

    async def heartbeat(self) -> None:
        """Say that this caller is present."""
        await self._connection.send("POST", "/heartbeat", {})

    async def seen(self, proposals: Collection[int]) -> None:
        """Report the proposals that are on screen now. They are also judged again first."""
        await self._connection.send("POST", "/seen", {}, json.dumps({"proposals": [*proposals]}).encode())

    async def activate(self, profile_text: str, reason: str) -> int:
        """As an engineer, put a new version of the profile in force."""
        return await self._fact("/profile", {"profile": profile_text, "reason": reason})

    async def _get(self, shape: type[Reply], path: str, **query: object) -> Reply:
        reply: Reply = self._parse(shape, await self._connection.send("GET", path, query))
        return reply

    async def _post(self, shape: type[Reply], path: str, body: Mapping[str, Any]) -> Reply:
        content = await self._connection.send("POST", path, {}, json.dumps(body).encode())
        reply: Reply = self._parse(shape, content)
        return reply

    async def _fact(self, path: str, body: Mapping[str, Any]) -> int:
        return (await self._post(dict[str, int], path, body))["fact"]

    def _parse(self, shape: Any, content: bytes) -> Any:
        try:
            return _adapter(shape).validate_json(content)
        except ValidationError:
            message = f"Cannot read the reply from {self.url}. Check that it is a station of this version."
            raise StationError(message, 200) from None
