"""One secure channel to a server, with the size of request that the server takes.

asyncua's own `connect` is not used: it hides the server's limits, and starts a watchdog and a reconnect loop.
"""

import asyncio
import contextlib
import logging
import math
from typing import Any

from asyncua import Client

SESSION_TIMEOUT_S = 30  # a controller has few slots, and a dropped session holds one for this long
CHANNEL_LIFETIME_S = 3600
RENEW_AFTER = 0.75  # of the lifetime
CLOSE_WITHIN_S = 2.0
CHUNK_OVERHEAD = 100  # bytes of header, padding and signature
MAX_ANSWER_BYTES = 64_000_000

# Every failure is reported in our own words; the library's log would add tracebacks and may quote secrets.
for _name in ("asyncua", "asyncuagds"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Channel:
    """A new one each time: a client that reconnects by itself reuses namespace indexes that have moved."""

    def __init__(self, url: str, timeout_s: float) -> None:
        self.client = client = Client(url, timeout=timeout_s)
        client.name = client.description = "plantgate"
        client.application_uri = client.product_uri = "urn:plantgate"
        client.session_timeout = 1000 * max(SESSION_TIMEOUT_S, 2 * timeout_s)
        client.secure_channel_timeout = round(1000 * CHANNEL_LIFETIME_S)
        self.max_bytes = math.inf  # of a request
        self._transport: Any = None
        self._renewal: asyncio.Task[None] | None = None

    async def open(self) -> None:
        client = self.client
        await client.connect_socket()
        protocol = client.uaclient.protocol
        self._transport = protocol.transport
        stated = await client.uaclient.send_hello(client.server_url.geturl())
        self.limit_to(stated.MaxMessageSize)
        self.limit_to(stated.MaxChunkCount * (stated.ReceiveBufferSize - CHUNK_OVERHEAD))
        _accept_long_answers(protocol)
        await client.open_secure_channel()
        self._renewal = asyncio.create_task(self._keep_renewed())

    def limit_to(self, stated_bytes: int) -> None:
        """Zero means that the server states no limit."""
        if stated_bytes > 0:
            self.max_bytes = min(self.max_bytes, stated_bytes)

    async def close(self) -> None:
        """Gives any session back if the server will listen, and drops the socket whether or not it does."""
        try:
            with contextlib.suppress(Exception):
                async with asyncio.timeout(CLOSE_WITHIN_S):
                    await self.client.disconnect()
        finally:
            if self._renewal is not None:
                self._renewal.cancel()
            if self._transport is not None:
                self._transport.abort()

    async def _keep_renewed(self) -> None:
        try:
            while True:
                await asyncio.sleep(RENEW_AFTER * self.client.secure_channel_timeout / 1000)
                await self.client.open_secure_channel(renew=True)
                self.client.uaclient.revolve_security_token()
        except Exception:
            self._transport.abort()  # the next request reports the loss


def _accept_long_answers(protocol: Any) -> None:
    """asyncua holds answers to the limit that the server states for requests, and drops the link past it.

    This is our only use of its private names. Without it, requests are still cut so that most answers fit.
    """
    with contextlib.suppress(AttributeError):
        limits = protocol._connection._limits
        limits.max_message_size, limits.max_chunk_count = MAX_ANSWER_BYTES, 0
