"""Events, the shift log and temporary targets."""

from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import Field

from console.api.calls import MAX_FACT, Caller, Made, ReasonRequest, read_body, takes
from console.records.base import Record
from console.records.decisions import MAX_TEXT_CHARACTERS, Words
from console.records.views import TargetView
from profiles.schema.fields import Duration

router = APIRouter(tags=["shift"])
Through = Annotated[int, Field(strict=True, ge=1, le=MAX_FACT, description="The `head` that was on screen.")]


class NoteRequest(Record):
    text: Words


class AcknowledgeRequest(Record):
    through: Through


class AcceptRequest(Record):
    through: Through
    remark: str = Field("", strict=True, max_length=MAX_TEXT_CHARACTERS)


class TargetRequest(ReasonRequest):
    value: float = Field(strict=True, allow_inf_nan=False, description="In the target's own unit.")
    lasts: Duration = Field(description='A duration, such as "2h".')


@router.post("/notes", openapi_extra=takes(NoteRequest))
async def note(call: Caller, request: Request) -> Made:
    """Write in the shift log."""
    call.station.may(call.actor, "write a note")
    return Made(fact=await call.station.shift.note(call.actor, (await read_body(request, NoteRequest)).text))


@router.post("/events/acknowledge", openapi_extra=takes(AcknowledgeRequest))
async def acknowledge(call: Caller, request: Request) -> Made:
    """Acknowledge every event up to a fact, for all consoles."""
    call.station.may(call.actor, "acknowledge events")
    body = await read_body(request, AcknowledgeRequest)
    return Made(fact=await call.station.shift.acknowledge(call.actor, body.through))


@router.post("/handover/accept", openapi_extra=takes(AcceptRequest))
async def accept_handover(call: Caller, request: Request) -> Made:
    """Record that the caller has read the handover up to a fact, and takes over."""
    call.station.may(call.actor, "accept a handover")
    body = await read_body(request, AcceptRequest)
    return Made(fact=await call.station.shift.accept_handover(call.actor, body.through, body.remark))


@router.get("/targets")
async def targets(call: Caller) -> list[TargetView]:
    """Each target's value today, and the values to which it may be set."""
    return call.station.shift.targets()


@router.post("/targets/{name}", openapi_extra=takes(TargetRequest))
async def set_target(call: Caller, name: str, request: Request) -> Made:
    """Give a target another value for a while. It changes ranking and advice, and no limit."""
    call.station.may(call.actor, "change a target")
    body = await read_body(request, TargetRequest)
    return Made(
        fact=await call.station.shift.set_target(call.actor, name, body.value, body.lasts, body.reason)
    )


@router.post("/targets/{name}/end", openapi_extra=takes(ReasonRequest))
async def end_target(call: Caller, name: str, request: Request) -> Made:
    """Go back to the profile's value before the time is up."""
    call.station.may(call.actor, "change a target")
    body = await read_body(request, ReasonRequest)
    return Made(fact=await call.station.shift.end_target(call.actor, name, body.reason))
