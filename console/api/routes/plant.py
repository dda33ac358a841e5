"""The plant as it is or was, and the profile in force."""

import asyncio
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field

from console.api.calls import Caller, Made, ReasonRequest, Viewer, read_body, takes
from console.api.context import build_context
from console.records.context import Context
from console.records.decisions import MAX_NAMES, decision_schema
from console.records.drills import DrillFiles
from console.records.forecasts import Forecast
from console.records.refusals import Unusable
from console.records.views import Capabilities, InstrumentView, Overview, TagHistory
from console.station.views.playback import PastViews
from profiles.documents import MAX_FILE_BYTES, Document
from profiles.durations import MAX_DURATION_S
from profiles.errors import InputError
from profiles.loading import parse_profile

MAX_TAGS = 1_000_000

router = APIRouter(tags=["plant"])
_published_schema = cache(decision_schema)


class FlagRequest(ReasonRequest):
    for_s: float | None = Field(None, strict=True, gt=0, le=MAX_DURATION_S, description="Then it lifts.")


class ActivationRequest(ReasonRequest):
    profile: str = Field(description="The text of the profile's TOML file.")


@router.get("/overview")
async def overview(call: Viewer) -> Overview:
    """All that a console's first screen needs. Without `at`, it counts as a heartbeat."""
    return await call.views.overview(call.actor)


@router.get("/instruments")
async def instruments(
    call: Viewer,
    name: Annotated[list[str] | None, Query(max_length=MAX_NAMES)] = None,
    search: Annotated[str, Query(max_length=200)] = "",
    problems_only: bool = False,
    offset: Annotated[int, Query(ge=0, le=MAX_TAGS)] = 0,
    limit: Annotated[int | None, Query(ge=1, le=MAX_TAGS)] = None,
) -> list[InstrumentView]:
    """Each tag's value, age and problem."""
    return await call.views.instruments(
        call.actor, name or (), text=search, problems_only=problems_only, offset=offset, limit=limit
    )


@router.get("/instruments/{name}/history")
async def history(
    call: Viewer, name: str, span_s: Annotated[float, Query(gt=0, le=MAX_DURATION_S)] = 1800.0
) -> TagHistory:
    """A tag's readings over a span, up to the whole record."""
    return await call.views.history(call.actor, name, span_s)


@router.post("/instruments/{name}/flag", openapi_extra=takes(FlagRequest))
async def flag(call: Caller, name: str, request: Request) -> Made:
    """Mark an instrument as not to be trusted."""
    call.station.may(call.actor, "flag an instrument")
    body = await read_body(request, FlagRequest)
    return Made(fact=await call.station.flag(call.actor, name, body.reason, for_s=body.for_s))


@router.post("/instruments/{name}/unflag", openapi_extra=takes(ReasonRequest))
async def unflag(call: Caller, name: str, request: Request) -> Made:
    """Lift a flag."""
    call.station.may(call.actor, "flag an instrument")
    body = await read_body(request, ReasonRequest)
    return Made(fact=await call.station.unflag(call.actor, name, body.reason))


@router.get("/capabilities")
async def capabilities(call: Caller) -> Capabilities:
    """What this caller could propose now, and what is blocked for now."""
    return await call.station.capabilities(call.actor)


@router.get("/context")
async def context(call: Caller) -> Context:
    """The one small picture from which an advisor decides."""
    return await build_context(call.station, call.actor, call.service.directions)


@router.get("/schema")
async def schema() -> dict[str, Any]:
    """The JSON Schema of a decision."""
    return _published_schema()


@router.get("/forecast")
async def forecast(call: Viewer) -> Forecast | None:
    """What the model predicts if nothing is done."""
    return await call.views.forecast(call.actor)


@router.get("/drill")
async def drill(call: Viewer) -> DrillFiles:
    """A drill, and its profile, whose simulated plant starts as this one stood at `at`, or stands now."""
    call.station.may(call.actor, "make a drill")
    past = (
        call.past
        if isinstance(call.past, PastViews)
        else await call.station.playback.at(call.actor, datetime.now(UTC))
    )
    return await past.drill_files(call.actor)


@router.post("/profile", openapi_extra=takes(ActivationRequest))
async def activate(call: Caller, request: Request) -> Made:
    """Put a new version of the profile in force. Open proposals are judged again and approvals lapse."""
    call.station.may(call.actor, "activate a profile")
    body = await read_body(request, ActivationRequest, MAX_FILE_BYTES)
    document = Document("the profile", body.profile)
    try:
        profile = await asyncio.to_thread(parse_profile, document, call.station.profile.folder)
        return Made(fact=await call.station.activate(call.actor, profile, body.reason))
    except InputError as error:
        raise Unusable(str(error)) from None
