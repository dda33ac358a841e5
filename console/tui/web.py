"""The same console in a browser. Each tab gets a console process of its own, which starts at the login."""

import asyncio
import socket
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import jinja2
import oslex
from aiohttp import web
from textual_serve.server import Server, to_int

MAX_TABS = 20
FONT_SIZE = 16
_PAGE = Path(__file__).with_name("templates")
_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class _LocalOnly:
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


async def serve(
    arguments: Sequence[str], listener: socket.socket, ready: Callable[[], None], *, sound: bool = True
) -> None:
    """Serve `plantgate console ARGUMENTS` on a bound loopback socket, until cancelled."""
    host, port = listener.getsockname()[:2]
    command = oslex.join([sys.executable, "-P", "-m", "console.cli", "console", *arguments])
    server = Server(command, host, port)
    # Our own page: the library's has no bell, and fetches a font from the internet.
    template = jinja2.Template((_PAGE / "app_index.html").read_text(encoding="utf-8"), autoescape=True)

    async def index(request: web.Request) -> web.Response:
        font_size = to_int(request.query.get("fontsize", ""), FONT_SIZE)
        page = template.render(websocket_url=f"ws://{request.host}/ws", font_size=font_size, sound=sound)
        return web.Response(text=page, content_type="text/html")

    site = web.Application(middlewares=[_LocalOnly(port).check])
    site.router.add_get("/", index)
    site.router.add_get("/ws", server.handle_websocket)
    site.router.add_get("/download/{key}", server.handle_download)
    site.router.add_static("/static", server.statics_path)
    runner = web.AppRunner(site, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        ready()
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
