"""The station's socket. It is bound before anything else starts, and never off loopback without TLS."""

import errno
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from console.client.connection import is_loopback
from profiles.errors import InputError, TemporaryError

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    url: str
    tls: ssl.SSLContext | None


@contextmanager
def listening(
    host: str = LOOPBACK, port: int = 0, certificate: Path | None = None, key: Path | None = None
) -> Iterator[Listener]:
    """Port 0 takes a free one."""
    tls = _tls(certificate, key)
    if tls is None and not is_loopback(host):
        raise InputError(
            f"Not started: on {host or 'every address'}, passwords would cross the network in clear. "
            f"Give --tls-certificate and --tls-key, or listen on {LOOPBACK}."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns off Nagle's algorithm, which holds each reply for 40 ms, only where TCP is named.
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as bound:
        # A restart must get its port back at once. On Windows it does, and reuse would let others take it.
        option = "SO_EXCLUSIVEADDRUSE" if os.name == "nt" else "SO_REUSEADDR"
        bound.setsockopt(socket.SOL_SOCKET, getattr(socket, option), 1)
        try:
            bound.bind((LOOPBACK if host.casefold() == "localhost" else host, port))
            bound.listen()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise TemporaryError(
                    f"Port {port} is in use on {host}. Choose another with --port."
                ) from None
            # At boot, the network may not have its address or its name server yet.
            kind = TemporaryError if error.errno in (errno.EADDRNOTAVAIL, socket.EAI_AGAIN) else InputError
            raise kind(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
        named = f"[{host}]" if family == socket.AF_INET6 else host
        yield Listener(bound, f"{'https' if tls else 'http'}://{named}:{bound.getsockname()[1]}", tls)


def _tls(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if certificate is None:
        if key is not None:
            raise InputError("--tls-key needs --tls-certificate.")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    files = f"{certificate} and {key}" if key else str(certificate)
    try:
        # With no password given, OpenSSL would stop and ask at the terminal.
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            f"Cannot use {files} for TLS. Give a PEM certificate and its own private key, not encrypted."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {files}: {error.strerror}.") from None
    return context
