"""What every route has to hand: the station, the caller, and a bounded way to read the body."""

import asyncio
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ValidationError

from console.api.directions import Directions
from console.api.throttle import CallLimits, PasswordChecks
from console.records.base import Record
from console.records.decisions import Words
from console.records.parsing import MAX_RECORD_CHARACTERS, parse_json
from console.records.refusals import Refusal, Unusable
from console.records.views import Actor
from console.station.accounts.accounts import Accounts
from console.station.station import Station
from console.station.views.station_views import StationViews
from profiles.errors import first_complaint

MAX_BODY_BYTES = MAX_RECORD_CHARACTERS
BODY_TIMEOUT_S = 30.0
MAX_WAIT_S = 300.0
MAX_FACT = 2**62
# How often a held call or a stream looks at whether its token still stands and the station still runs.
RECHECK_S = 0.5

Body = TypeVar("Body", bound=BaseModel)


class Unauthorised(Refusal):
    status = 401


class TooLarge(Refusal):
    status = 413


class Made(Record):
    """The fact that a call made."""

    fact: int


class ReasonRequest(Record):
    reason: Words


@dataclass
class ApiService:
    """What the routes share."""

    station: Station
    accounts: Accounts
    passwords: PasswordChecks = field(default_factory=PasswordChecks)
    limits: CallLimits = field(default_factory=CallLimits)
    directions: Directions = field(default_factory=Directions)
    closing: bool = False

    def identify(self, token: str) -> Actor:
        actor = self.accounts.actor(token)
        if actor is None:
            raise Unauthorised("The token is missing, expired or revoked. Log in again, or get a new token.")
        return actor


@dataclass(frozen=True)
class ApiCall:
    """One request from someone who has been identified."""

    service: ApiService
    actor: Actor
    token: str
    past: StationViews | None = None  # the recorded time that was asked for

    @property
    def views(self) -> StationViews:
        return self.past or self.station

    @property
    def station(self) -> Station:
        return self.service.station

    def recheck(self) -> None:
        """After any wait: the account may have been disabled meanwhile."""
        self.service.identify(self.token)

    def waits(self, total_s: float) -> Iterator[float]:
        """Cut a wait into short ones, so that it ends when the station closes or the token is revoked."""
        until_s = time.monotonic() + total_s
        while not self.service.closing and (left_s := until_s - time.monotonic()) > 0:
            yield min(left_s, RECHECK_S)
            self.recheck()


async def _call(request: Request) -> ApiCall:
    if "at" in request.query_params:
        raise Unusable("This call is for the present only, so it takes no `at`. Nothing was done.")
    call: ApiCall = request.state.call
    return call


async def _viewing(
    request: Request,
    at: Annotated[str | None, Query(max_length=64, description="An ISO 8601 time to play back.")] = None,
) -> ApiCall:
    call: ApiCall = request.state.call
    if at is None:
        return call
    past = await call.station.playback.at(call.actor, _time(at))
    call.recheck()
    return replace(call, past=past)


def _time(text: str) -> datetime:
    """Without an offset, it is the station's local time."""
    # The + of an offset that was not percent-encoded arrives as a space.
    restored = re.sub(r"(\d[T ]\d\d:?\d\d[\d:.,]*) (\d\d(:?\d\d)?)$", r"\1+\2", text.strip().upper())
    try:
        return datetime.fromisoformat(restored).astimezone()
    except (ValueError, OverflowError, OSError):
        raise Unusable(
            f"`at` must be an ISO 8601 time, such as 2026-03-14T03:10:00Z, not {text!r}."
        ) from None


Caller = Annotated[ApiCall, Depends(_call)]
Viewer = Annotated[ApiCall, Depends(_viewing)]  # for a route that can also show the past, through `views`
FactNumber = Annotated[int, Path(ge=0, le=MAX_FACT)]


async def read_object(request: Request, max_bytes: int = MAX_BODY_BYTES) -> dict[str, Any]:
    """The body as a JSON object, whatever its content type says."""
    too_large = TooLarge(f"The body is larger than the limit of {max_bytes // 1000} kB.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    content = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            async for chunk in request.stream():
                content += chunk
                if len(content) > max_bytes:
                    raise too_large
        parsed = parse_json(content.decode("utf-8-sig"), max_bytes)
    except TimeoutError:
        raise Unusable(f"The body did not arrive within {BODY_TIMEOUT_S:.0f} s.") from None
    except UnicodeDecodeError:
        raise Unusable("The body is not UTF-8 text.") from None
    except ValueError as error:
        raise Unusable(f"The body must be one JSON object. {error}") from None
    if not isinstance(parsed, dict):
        raise Unusable("The body must be one JSON object.")
    if call := getattr(request.state, "call", None):
        call.recheck()
    return parsed


async def read_body(request: Request, shape: type[Body], max_bytes: int = MAX_BODY_BYTES) -> Body:
    try:
        return shape.model_validate(await read_object(request, max_bytes))
    except ValidationError as error:
        raise Unusable(first_complaint(error.errors())) from None


def takes(schema: type[BaseModel] | dict[str, Any]) -> dict[str, Any]:
    """Describes a body for OpenAPI. Routes read their own, so that the role is checked before the body."""
    described = schema if isinstance(schema, dict) else schema.model_json_schema()
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": described}}}}
