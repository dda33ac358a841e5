"""The journal: a page at a time, or as a stream."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fastapi import APIRouter, Header, Query
from fastapi.responses import StreamingResponse

from console.api.calls import MAX_FACT, MAX_WAIT_S, ApiCall, Caller, FactNumber, Viewer
from console.client.connection import KEEP_ALIVE_S
from console.records.refusals import Refusal, Unusable
from console.records.views import FactDetail, FactView

PAGE = 200

router = APIRouter(tags=["facts"])
Position = Annotated[int, Query(ge=0, le=MAX_FACT)]
OptionalPosition = Annotated[int | None, Query(ge=0, le=MAX_FACT)]


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


def _time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Unusable(f"There is no time zone {name!r}. Give one such as Europe/Oslo.") from None


@router.get("/facts")
async def facts(
    call: Viewer,
    after: Position = 0,
    before: OptionalPosition = None,
    limit: Annotated[int, Query(ge=1)] = PAGE,
    newest_first: bool = False,
    kind: Annotated[list[str] | None, Query(max_length=100)] = None,
    proposal: OptionalPosition = None,
    author: Annotated[str, Query(max_length=200)] = "",
    search: Annotated[str, Query(max_length=200)] = "",
    zone: Annotated[
        str, Query(max_length=64, description="Of a clock time in `search`, as in Europe/Oslo.")
    ] = "",
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_S)] = 0,
) -> list[FactView]:
    """A page of facts. `wait` holds an empty page until a fact arrives, or that many seconds."""
    read = partial(
        call.views.facts,
        call.actor,
        before=before,
        limit=limit,
        newest_first=newest_first,
        kinds=kind or (),
        proposal=proposal,
        author=author,
        text=search,
        zone=_time_zone(zone) if zone else None,
    )
    waits = call.waits(0 if call.past else wait)
    while True:
        head = call.views.head
        page = await read(after=after)
        if page or (short_s := next(waits, None)) is None:
            return page
        after = max(after, head)
        await call.station.wait_for_facts(after, short_s)
        call.recheck()


@router.get("/facts/stream", response_class=EventStream)
async def stream(
    call: Caller, after: Position = 0, last_event_id: Annotated[int | None, Header(ge=0, le=MAX_FACT)] = None
) -> EventStream:
    """Every fact after `Last-Event-ID` or else `after`, as server-sent events whose id is the fact."""
    events = _events(call, after if last_event_id is None else last_event_id)
    return EventStream(events, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


@router.get("/facts/{fact}")
async def fact_detail(call: Viewer, fact: FactNumber) -> FactDetail:
    """One fact, with the readings and the verdict behind it."""
    return await call.views.fact(call.actor, fact)


async def _events(call: ApiCall, after: int) -> AsyncIterator[str]:
    """Each reader pulls from the journal at its own pace, so nothing is queued for a slow one."""
    sent_s = -math.inf
    # Once the headers have gone, a refusal can only end the stream. The reader learns why on reconnecting.
    with suppress(Refusal):
        for short_s in call.waits(math.inf):
            if time.monotonic() - sent_s >= KEEP_ALIVE_S:
                sent_s = time.monotonic()
                yield ": still here\n\n"
            head = await call.station.wait_for_facts(after, short_s)
            if head <= after:
                continue
            call.recheck()
            page = await call.station.facts(call.actor, after=after, before=head + 1, limit=PAGE)
            after = page[-1].fact if len(page) == PAGE else head
            if page:
                yield "".join(f"id: {fact.fact}\ndata: {fact.model_dump_json()}\n\n" for fact in page)
            await asyncio.sleep(0)  # a long backlog must not hold the event loop
