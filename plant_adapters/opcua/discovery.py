"""Asks a server which kinds of security it offers. Nothing that it says here has been verified."""

from typing import Any, NamedTuple
from urllib.parse import urlsplit

from asyncua import ua
from asyncua.crypto import security_policies

from plant_adapters.opcua.channel import Channel
from plant_adapters.opcua.failures import LinkError, explain
from plant_adapters.opcua.server_certificate import ServerCertificate, server_chain
from profiles.schema.connection import WEAK_POLICIES, Connection

DISCOVERY_PATH = "/discovery"  # the well-known one, for a server whose own address takes no unsecured channel
MODES = {
    "none": ua.MessageSecurityMode.None_,
    "sign": ua.MessageSecurityMode.Sign,
    "sign_and_encrypt": ua.MessageSecurityMode.SignAndEncrypt,
}
_WORDS = {"sign": "signing alone", "sign_and_encrypt": "sign-and-encrypt"}
ACCEPT_WEAK = "pin it with `server_certificate` and give the reason as `accept_weak_security` in [connection]"


class NoDiscoveryError(LinkError):
    """The server answers, but will not say what it offers without a secure channel."""


class SecurityOffer(NamedTuple):
    url: str  # for the session. Only its path is ever taken from the server.
    description: Any  # an EndpointDescription

    @property
    def chain(self) -> list[ServerCertificate]:
        """The server's own certificate, then any issuers that it sent."""
        try:
            return server_chain(self.description.ServerCertificate or b"")
        except ValueError:
            raise LinkError(f"The server at {self.url} sent no RSA certificate that can be read.") from None


def policy_class(connection: Connection) -> Any:
    name = "None" if connection.security == "none" else connection.policy
    return getattr(security_policies, f"SecurityPolicy{name}")


async def discover(url: str, connection: Connection) -> SecurityOffer:
    """The server's endpoint that has the profile's security."""
    endpoints = await _endpoints(url, connection.timeout)
    wanted = (MODES[connection.security], policy_class(connection).URI)
    for endpoint in endpoints:
        if (endpoint.SecurityMode, endpoint.SecurityPolicyUri) == wanted:
            return SecurityOffer(_session_url(url, endpoint.EndpointUrl or ""), endpoint)
    words = _WORDS.get(connection.security)
    asked = f"{words} with {connection.policy}" if words else "a connection without security"
    raise LinkError(f"The server at {url} does not offer {asked}. {_advice(endpoints)}")


async def _endpoints(url: str, timeout_s: float) -> list[Any]:
    parts = urlsplit(url)
    paths = (parts.path, parts.path.rstrip("/").removesuffix(DISCOVERY_PATH) + DISCOVERY_PATH, DISCOVERY_PATH)
    for path in dict.fromkeys(paths):
        channel = Channel(parts._replace(path=path).geturl(), timeout_s)
        try:
            await channel.open()
            if endpoints := await channel.client.get_endpoints():
                return list(endpoints)
        except Exception as error:
            failure = explain(error, url, timeout_s)
            if not failure.may_be_the_path:
                raise failure from None
        finally:
            await channel.close()
    raise NoDiscoveryError(
        f"The server at {url} will not list its endpoints, there or at {DISCOVERY_PATH}. Check the port and "
        "the path. If it allows no unsecured discovery, export its certificate and run "
        "`plantgate cert trust PROFILE --file FILE`."
    )


def _session_url(url: str, offered: str) -> str:
    parts = urlsplit(url)
    if not parts.path.rstrip("/").removesuffix(DISCOVERY_PATH) or parts.path.endswith(DISCOVERY_PATH):
        path = offered.partition("://")[2].partition("/")[2]
        return parts._replace(path=f"/{path}" if path and path.isprintable() else "").geturl()
    return url


def _advice(endpoints: list[Any]) -> str:
    def policies(security: str) -> set[str]:
        uris = (each.SecurityPolicyUri or "" for each in endpoints if each.SecurityMode == MODES[security])
        return {uri.rpartition("#")[2].replace("_", "") for uri in uris}

    if strong := policies("sign_and_encrypt") - set(WEAK_POLICIES):
        return f"It offers `policy` {', '.join(sorted(strong))}."
    for security in ("sign_and_encrypt", "sign"):
        if found := policies(security):
            return (
                f'It offers only security = "{security}" with `policy` {", ".join(sorted(found))}, which is '
                f"weaker. If the server cannot do better, set those, {ACCEPT_WEAK}."
            )
    return "Enable it on the server."
