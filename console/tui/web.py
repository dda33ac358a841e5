"""The same console in a browser. Each tab gets a console process of its own, which starts at the login."""

import asyncio
import socket
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import oslex
from aiohttp import web
from textual_serve.server import Server

MAX_TABS = 20
_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class _Doorkeeper:
    """Any page in the browser can ask for a loopback address, so only our own page is let through."""

    def __init__(self, port: int) -> None:
        self._hosts = {f"{name}:{port}" for name in ("127.0.0.1", "localhost")}
        self._tabs = 0

    @web.middleware
    async def check(self, request: web.Request, handler: _Handler) -> web.StreamResponse:
        origin = request.headers.get("Origin", f"http://{request.host}").removeprefix("http://")
        if not {request.host, origin} <= self._hosts:
            raise web.HTTPForbidden(text="The console is served only to its own page on this machine.")
        if request.path != "/ws":
            response = await handler(request)
            response.headers["X-Frame-Options"] = "DENY"
            return response
        if self._tabs >= MAX_TABS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_TABS} consoles are open already. Close one.")
        self._tabs += 1
        try:
            return await handler(request)
        finally:
            self._tabs -= 1


async def serve(arguments: Sequence[str], listener: socket.socket, ready: Callable[[], None]) -> None:
    """Serve `plantgate console ARGUMENTS` on a bound loopback socket, until cancelled."""
    host, port = listener.getsockname()[:2]
    command = oslex.join([sys.executable, "-P", "-m", "console.cli", "console", *arguments])
    # Our own page, since the library's fetches a font from the internet.
    server = Server(command, host, port, "plantgate", templates_path=Path(__file__).with_name("templates"))
    site = await server._make_app()
    site.on_startup.clear()  # it prints a logo
    site.middlewares.append(_Doorkeeper(port).check)
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        ready()
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
