"""Decisions, and the steps that people take on them."""

import time
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field

from console.api.calls import (
    MAX_FACT,
    MAX_WAIT_S,
    ApiCall,
    Caller,
    FactNumber,
    Made,
    ReasonRequest,
    Viewer,
    read_body,
    read_object,
    takes,
)
from console.records.decisions import MAX_NAMES, Reference, Settings, Words
from console.records.forecasts import Forecast
from console.records.previews import Preview, WayForward
from console.records.refusals import Forbidden
from console.records.verdicts import Exploration
from console.records.views import DryRunView, ProposalView, ReasonKind, ReceiptView, Verb
from console.station.accounts.accounts import MAX_PASSWORD_CHARACTERS

MAX_RECEIPTS = 5000

router = APIRouter(tags=["proposals"])
_DECISION = takes({"$ref": "#/components/schemas/Decision"})


class StepRequest(ReasonRequest):
    """For `answer`, the reason is the answer."""

    password: str | None = Field(None, max_length=MAX_PASSWORD_CHARACTERS, description="For `approve`.")
    step: int | None = Field(None, strict=True, description="For a procedure: the step that was on screen.")
    landed: bool | None = Field(None, strict=True, description="For `settle`; by default, as read back now.")
    look_again: Words | None = Field(None, description="For `decline` and `refuse`: a rule or a duration.")
    kind: ReasonKind | None = Field(None, description="For `decline` and `refuse`.")
    values: Settings | None = Field(None, alias="set", description="For `instruct`: a counter-proposal.")
    action: Reference | None = Field(None, description="For a counter-proposal with another action.")


@router.post("/proposals", openapi_extra=_DECISION)
async def propose(call: Caller, request: Request) -> Made:
    """Record any decision, also one that will fail T0."""
    call.station.may(call.actor, "propose")
    return Made(fact=await call.station.propose(call.actor, await read_object(request)))


@router.post("/dry-runs", openapi_extra=_DECISION)
async def dry_run(call: Caller, request: Request) -> DryRunView:
    """A verdict and the safe range, journalled and budgeted, and shown to nobody."""
    call.station.may(call.actor, "make a dry run")
    return await call.station.dry_run(call.actor, await read_object(request))


@router.post("/previews", openapi_extra=_DECISION)
async def preview(call: Caller, request: Request) -> Preview:
    """For people: the verdict and the forecast that a move would get. Nothing is recorded."""
    call.station.may(call.actor, "preview a move")
    return await call.station.preview(call.actor, await read_object(request))


@router.post("/previews/safe-range", openapi_extra=_DECISION)
async def preview_range(call: Caller, request: Request) -> Exploration | None:
    """For people: the values with which a move would pass. Nothing is recorded."""
    call.station.may(call.actor, "preview a move")
    return await call.station.preview_range(call.actor, await read_object(request))


@router.get("/way-forward")
async def way_forward(
    call: Caller, without: Annotated[list[str] | None, Query(max_length=MAX_NAMES)] = None
) -> WayForward:
    """The best proposal among the caller's actions, but for those `without`, or what stands in the way."""
    return await call.station.way_forward(call.actor, without or ())


@router.get("/proposals/{fact}")
async def proposal(
    call: Viewer, fact: FactNumber, wait: Annotated[float, Query(ge=0, le=MAX_WAIT_S)] = 0
) -> ProposalView:
    """The current verdict and state. `wait` holds the reply until it is finished, or that many seconds."""
    for short_s in call.waits(0 if call.past else wait):
        began_s = time.monotonic()
        await call.station.wait_for_end(call.actor, fact, short_s)
        if time.monotonic() - began_s < short_s:
            call.recheck()
            break
    return await call.views.proposal(call.actor, fact)


@router.get("/proposals/{fact}/forecast")
async def move_forecast(call: Viewer, fact: FactNumber) -> Forecast | None:
    """The prediction with the move and with no action."""
    return await call.views.forecast(call.actor, fact)


@router.get("/proposals/{fact}/exploration")
async def explore(call: Viewer, fact: FactNumber) -> Exploration | None:
    """The safe range and the last safe moment."""
    return await call.views.explore(call.actor, fact)


@router.post("/proposals/{fact}/{verb}", openapi_extra=takes(StepRequest))
async def take_step(call: Caller, fact: FactNumber, verb: Verb, request: Request) -> Made:
    """Take a step on a proposal. `execute` returns once its intent is durable."""
    call.station.may(call.actor, verb)
    given = await read_body(request, StepRequest)
    if verb == "approve":
        await _check_signature(call, given.password)
    options = given.model_dump(exclude={"reason", "password"})
    return Made(fact=await call.station.verb(call.actor, fact, verb, given.reason, **options))


@router.get("/non-actions")
async def non_actions(
    call: Viewer,
    after: Annotated[int, Query(ge=0, le=MAX_FACT)] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_RECEIPTS)] = 500,
) -> list[ReceiptView]:
    """Receipts for what was not done, oldest first: the latest, or those after a fact."""
    return await call.views.non_actions(call.actor, after=after, limit=limit)


async def _check_signature(call: ApiCall, password: str | None) -> None:
    if not password:
        raise Forbidden("Not signed: an approval needs your `password` again.")
    check = partial(call.service.accounts.password_matches, call.actor.name, password)
    if not await call.service.passwords.attempt(call.token, call.actor.name, check):
        raise Forbidden("Not signed: the password is wrong.")
    call.recheck()
