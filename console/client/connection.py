"""HTTP to one station. Every failure leaves here as a `StationError`."""

import ipaddress
import os
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from console.records.base import printable
from profiles.errors import InputError

DEFAULT_PORT = 8750
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"
CA_FILE_VARIABLE = "PLANTGATE_CA_FILE"
# The station sends a comment on an idle stream at this interval, so longer silence means that it has gone.
KEEP_ALIVE_S = 5.0
# These search by many roll-outs, or compile a model, and get this much longer to answer.
SLOW_PATHS, SLOW_S = ("/dry-runs", "/exploration", "/profile"), 300.0


class StationError(InputError):
    """A call failed. `status` is the HTTP status, or None if the station gave no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(printable(message))
        self.status = status

    @property
    def passing(self) -> bool:
        """Whether the same call may work later with nothing changed."""
        return self.status in (None, 429, 502, 503, 504)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


def station_url(typed: str) -> httpx.URL:
    """The address as people type it: the scheme and /v1 may be left out."""
    text = typed.strip()
    problem = StationError(f"{typed!r:.80} is not a station's address. Give one such as {DEFAULT_URL}.")
    try:
        url = httpx.URL(text if "://" in text else f"https://{text}")
        host = url.host
    except (httpx.InvalidURL, ValueError):
        raise problem from None
    if url.userinfo:
        raise StationError("A station's address cannot hold a name or password. Leave them out.")
    if url.scheme not in ("http", "https") or not host or "%" in host or not 0 < (url.port or 1) < 65536:
        raise problem
    if "://" not in text and is_loopback(host):
        url = url.copy_with(scheme="http")
    if url.scheme == "http" and not is_loopback(host):
        raise StationError(f"Not connected: http would send passwords to {host} in clear. Use https.")
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/v1"), query=None, fragment=None)


def _trust(ca_file: Path | None) -> ssl.SSLContext:
    chosen = ca_file or os.environ.get(CA_FILE_VARIABLE) or None
    try:
        return ssl.create_default_context(cafile=chosen)
    except OSError as error:
        raise StationError(f"Cannot use {chosen} as a certificate to trust: {error.strerror}.") from None


class StationConnection:
    def __init__(
        self, url: str, transport: httpx.AsyncBaseTransport | None, ca_file: Path | None, timeout_s: float
    ) -> None:
        address = station_url(url)
        self.url = str(address).rstrip("/")
        self.token: str | None = None
        self.at: str | None = None  # the recorded time that is asked about, in playback
        self._timeout_s = timeout_s
        # Loading the system's certificates is slow, and a bare context trusts nobody.
        trust = _trust(ca_file) if address.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # A proxy named in the environment would be handed the token.
        self._http = httpx.AsyncClient(
            base_url=f"{self.url}/v1", transport=transport, verify=trust, trust_env=False
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def send(
        self, method: str, path: str, query: Mapping[str, Any], body: bytes | None = None
    ) -> bytes:
        if self.at and method != "GET":
            raise StationError("This is playback, which takes no command. Return to the present first.", 409)
        query = {**query, "at": self.at}
        given = {name: value for name, value in query.items() if value not in (None, "", ())}
        timeout_s = self._timeout_s + given.get("wait", 0) + (SLOW_S if path.endswith(SLOW_PATHS) else 0)
        with self._translated(may_have_acted=method == "POST"):
            response = await self._http.request(
                method, path, params=given, content=body, headers=self._headers(), timeout=timeout_s
            )
        self._check(response)
        return response.content

    async def stream(self, path: str, query: Mapping[str, Any]) -> AsyncIterator[bytes]:
        """The data of each server-sent event, until the station ends the stream."""
        with self._translated(may_have_acted=False):
            async with self._http.stream(
                "GET", path, params=query, headers=self._headers(), timeout=3 * KEEP_ALIVE_S
            ) as response:
                if not response.is_success:
                    await response.aread()
                    self._check(response)
                # Split as bytes: `aiter_lines` also breaks at Unicode separators inside people's text.
                rest = b""
                async for chunk in response.aiter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in lines:
                        if line.startswith(b"data:"):
                            yield line.removeprefix(b"data:")

    def _headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/json"}
        if self.token is None:
            return headers
        if not (self.token.isascii() and self.token.isprintable() and self.token.strip() == self.token != ""):
            raise StationError("That is not a token. Copy it exactly as it was printed.", 401)
        return {**headers, "Authorization": f"Bearer {self.token}"}

    def _check(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        try:
            message = str(response.json()["detail"])
        except (ValueError, LookupError, TypeError):
            message = f"{self.url} answered {response.status_code}. Check that it is a plantgate station."
        raise StationError(message[:2000], response.status_code)

    @contextmanager
    def _translated(self, *, may_have_acted: bool) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise StationError(
                    f"The certificate of {self.url} is not trusted for that address. "
                    f"Set {CA_FILE_VARIABLE} to the file of its certificate or issuer."
                ) from None
            raise StationError(
                f"No station answers at {self.url}. Check the address, or start one with `plantgate serve`."
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError):
            caution = " Look in the journal before you try again." if may_have_acted else ""
            raise StationError(f"The station at {self.url} gave no reply.{caution}") from None
