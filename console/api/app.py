"""The HTTP API: who is calling, the routes, and one shape for every refusal."""

import math
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from console.api.calls import ApiCall, ApiService, Unauthorised
from console.api.routes import facts, plant, proposals, sessions, shift
from console.records.base import Record
from console.records.decisions import decision_schema
from console.records.refusals import NotFound, Refusal, TooMany, Unavailable, Unusable
from console.station.accounts.store import StoreError
from profiles.errors import first_complaint

PREFIX = "/v1"
# The description of the API says nothing about any plant.
OPEN_PATHS = frozenset({f"{PREFIX}/login", "/openapi.json"})


class ErrorBody(Record):
    """Why a call was refused. Nothing was recorded."""

    detail: str


class _Door:
    """Identifies the caller before routing or reading the body, so that no route can be left open."""

    def __init__(self, app: ASGIApp, service: ApiService) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] in OPEN_PATHS:
                return await self._app(scope, receive, send)
            scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
            token = token.strip() if scheme.casefold() == "bearer" else ""
            actor = self._service.identify(token)
            scope.setdefault("state", {})["call"] = ApiCall(self._service, actor, token)
            with self._service.limits.call(actor.name):
                await self._app(scope, receive, send)
        except Refusal as refusal:
            await _refused(refusal)(scope, receive, send)
        except StoreError as error:
            await _refused(Unavailable(str(error)))(scope, receive, send)
        except ClientDisconnect:
            return None


def _refused(refusal: Refusal) -> JSONResponse:
    headers = {}
    if isinstance(refusal, Unauthorised):
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(refusal, TooMany):
        headers["Retry-After"] = str(math.ceil(min(refusal.retry_after_s, 86400)))
    # A message may quote a caller's text, and that may hold half of a surrogate pair.
    detail = str(refusal).encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": detail}, refusal.status, headers)


async def _invalid_parameter(_: Request, error: RequestValidationError) -> JSONResponse:
    where, name = error.errors()[0]["loc"][:2]
    if where == "path":
        return _refused(NotFound(f"There is no such {name}."))
    return _refused(Unusable(first_complaint(error.errors())))


async def _crashed(_: Request, __: Exception) -> JSONResponse:
    detail = "The station failed on this call. Its log says why, and its journal shows what was recorded."
    return JSONResponse({"detail": detail}, 500)


def _describe(app: FastAPI) -> dict[str, Any]:
    described = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    adapter = TypeAdapter(dict[str, Any])
    moved = adapter.dump_json(decision_schema()).replace(b"#/$defs/", b"#/components/schemas/")
    decision = adapter.validate_json(moved)
    del decision["$schema"]
    described["components"]["schemas"] |= {**decision.pop("$defs"), "Decision": decision}
    described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return {**described, "security": [{"token": []}]}


def create_app(service: ApiService) -> FastAPI:
    app = FastAPI(
        title="plantgate",
        summary="Propose moves on a plant, and read what the gate and its people made of them.",
        version=version("plantgate"),
        # The interactive pages load scripts from the internet.
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": ErrorBody}},
        exception_handlers={RequestValidationError: _invalid_parameter, 500: _crashed},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(_Door, service=service)
    for subject in (proposals, plant, shift, facts, sessions):
        app.include_router(subject.router, prefix=PREFIX)
    app.openapi = cache(lambda: _describe(app))  # type: ignore[method-assign]  # FastAPI's way to extend it
    app.add_api_route(f"{PREFIX}/openapi.json", app.openapi, include_in_schema=False)
    return app
