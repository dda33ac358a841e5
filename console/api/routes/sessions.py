"""Logging in and out, and saying that one is there."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import Field

from console.api.calls import MAX_FACT, ApiService, Caller, Unauthorised, read_body, takes
from console.records.base import Record
from console.records.refusals import Forbidden
from console.records.views import Actor
from console.station.accounts.accounts import MAX_PASSWORD_CHARACTERS

MAX_LOGIN_BYTES = 16_000

router = APIRouter(tags=["sessions"])


class Credentials(Record):
    name: str = Field(max_length=256)
    password: str = Field(max_length=MAX_PASSWORD_CHARACTERS)


class LoginSession(Record):
    token: str


class OnScreen(Record):
    proposals: list[Annotated[int, Field(strict=True, ge=0, le=MAX_FACT)]]


@router.post("/login", openapi_extra={**takes(Credentials), "security": []})
async def login(request: Request) -> LoginSession:
    """Exchange a person's name and password for a token."""
    service: ApiService = request.app.state.service
    given = await read_body(request, Credentials, MAX_LOGIN_BYTES)
    source = request.client.host if request.client else ""
    check = partial(service.accounts.log_in, given.name, given.password)
    token = await service.passwords.attempt(source, given.name, check)
    if token is None:
        raise Unauthorised("The name or password is wrong, or the account is disabled.")
    return LoginSession(token=token)


@router.post("/logout", status_code=204)
async def logout(call: Caller) -> None:
    """End this session."""
    if call.actor.role == "advisor":
        raise Forbidden("An advisor has no session. Its token is ended by `plantgate token revoke`.")
    await asyncio.to_thread(call.service.accounts.log_out, call.token)
    await call.station.leave(call.actor)


@router.get("/me")
async def me(call: Caller) -> Actor:
    """Whose token this is."""
    return call.actor


@router.post("/heartbeat", status_code=204)
async def heartbeat(call: Caller) -> None:
    """Say that the caller is present."""
    await call.station.heartbeat(call.actor)


@router.post("/seen", status_code=204, openapi_extra=takes(OnScreen))
async def seen(call: Caller, request: Request) -> None:
    """Report the proposals that a console has on screen. The first sight of each is a fact."""
    call.station.may(call.actor, "report a screen")
    await call.station.seen(call.actor, (await read_body(request, OnScreen)).proposals)
