"""A server's address: whether it is well formed, whether it is this machine, and its other spellings."""

import ipaddress
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

from profiles.errors import InputError
from profiles.schema.connection import Connection

DEFAULT_PORT = 4840
THIS_MACHINE = "localhost"


class Endpoint(NamedTuple):
    url: str
    loopback: bool


def parse_endpoint(text: str) -> Endpoint:
    """Loopback is decided from the text alone: any other name could resolve elsewhere tomorrow."""
    if "@" in text:
        raise InputError("An endpoint cannot hold a user or password. Use `username` and `password_env`.")
    problem = InputError(f"{text!r:.80} is not an OPC UA endpoint. Write it as opc.tcp://HOST:PORT.")
    try:
        parts = urlsplit(text.strip())
        host, port = parts.hostname, parts.port
    except ValueError:
        raise problem from None
    if parts.scheme != "opc.tcp" or not host or port == 0 or " " in host or not text.strip().isprintable():
        raise problem
    if port is None:
        parts = parts._replace(netloc=f"{parts.netloc.rstrip(':')}:{DEFAULT_PORT}")
    return Endpoint(parts.geturl(), is_loopback(host))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.casefold() == THIS_MACHINE


def urls_of(connection: Connection, instead: str | None = None) -> list[str]:
    return [parse_endpoint(text).url for text in ([instead] if instead else connection.endpoints)]


def identities_of(url: str) -> set[str]:
    """HOST:PORT, for the host's name and each address that it has now. Asks the resolver, not the server."""
    parts = urlsplit(url)
    name = (parts.hostname or "").rstrip(".")
    try:
        addresses = {str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)}
    except (OSError, UnicodeError):
        addresses = set()
    hosts = {_host(address) for address in addresses}
    return {f"{host}:{parts.port}" for host in ({THIS_MACHINE} if THIS_MACHINE in hosts else {name, *hosts})}


def _host(text: str) -> str:
    address = ipaddress.ip_address(text)
    address = getattr(address, "ipv4_mapped", None) or address
    try:
        # Only an address of this machine can be bound. Nothing is sent.
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as probe:
            probe.bind((str(address), 0))
    except OSError:
        return THIS_MACHINE if address.is_loopback else str(address)
    return THIS_MACHINE
