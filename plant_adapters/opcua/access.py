"""Where a server is and how we may talk to it, checked before any name is resolved or socket opened."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa

from plant_adapters.opcua.certificates import (
    application_uri,
    days_left,
    read_certificate,
    read_key,
    read_server_certificate,
)
from plant_adapters.opcua.endpoints import parse_endpoint, urls_of
from plant_adapters.opcua.server_certificate import ServerCertificate
from profiles.documents import read_text
from profiles.errors import InputError
from profiles.schema.connection import WEAK_POLICIES, Connection

MAX_PASSWORD_FILE_BYTES = 1_000_000


class KeyPair(NamedTuple):
    certificate: x509.Certificate
    key: rsa.RSAPrivateKey


@dataclass(frozen=True)
class Access:
    """A connection that meets the rules, with its files and secrets read."""

    url: str
    connection: Connection
    ours: KeyPair | None = None  # None on a connection without security
    pinned: ServerCertificate | None = None
    trust_store: Path | None = None
    password: str | None = field(default=None, repr=False)
    user: KeyPair | None = None


def load_access(connection: Connection, folder: Path, endpoint: str) -> Access:
    """Raises InputError for a connection that would be unsafe, or whose files or secrets are missing."""
    url, loopback = parse_endpoint(endpoint)
    secure = connection.security != "none"
    if not loopback and not secure:
        raise InputError(
            f'{url} is not on this machine, so security = "none" is refused. In [connection], set '
            'security = "sign_and_encrypt", the certificates (see `plantgate cert`) and a user.'
        )
    if not loopback and not (connection.username or connection.user_certificate):
        raise InputError(
            f"{url} is not on this machine, so an anonymous session is refused. In [connection], set "
            "`username` with `password_env` or `password_file`, or `user_certificate` with `user_key`."
        )
    if connection.username and connection.user_certificate:
        raise InputError("[connection] has both `username` and `user_certificate`. Keep one.")
    is_weak = secure and (connection.security == "sign" or connection.policy in WEAK_POLICIES)
    if is_weak and not (connection.accept_weak_security and connection.server_certificate):
        raise InputError(
            f'security = "{connection.security}" with {connection.policy} is weaker than the default. If the '
            "server offers nothing better, pin it with `server_certificate` and give the reason as "
            "`accept_weak_security` in [connection]."
        )
    ours = _ours(connection, folder) if secure else None
    pinned, trust_store = _theirs(connection, folder, url) if secure else (None, None)
    password, user = _password(connection, folder), _user(connection, folder)
    return Access(url, connection, ours, pinned, trust_store, password, user)


def pin_for(connection: Connection, url: str) -> str | None:
    """The file of the certificate that this server must show."""
    pins, urls = connection.server_certificate, urls_of(connection)
    if not isinstance(pins, tuple):
        return pins
    if url not in urls and len(pins) > 1:
        raise InputError(f"{url} is not in the profile's `endpoint`, so no `server_certificate` is its own.")
    return pins[urls.index(url) if url in urls else 0]


def located(folder: Path, name: str) -> Path:
    """A file that a profile names."""
    return folder / os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def _ours(connection: Connection, folder: Path) -> KeyPair:
    if not (connection.certificate and connection.private_key):
        raise InputError(
            "A signed and encrypted connection needs `certificate` and `private_key` in [connection]. "
            "`plantgate cert make PROFILE` makes them."
        )
    path = located(folder, connection.certificate)
    if not path.exists():
        raise InputError(f"Our certificate {path} does not exist. `plantgate cert make PROFILE` makes it.")
    pair = _pair(path, located(folder, connection.private_key))
    if application_uri(pair.certificate) is None:
        raise InputError(f"{path} names no application URI. `plantgate cert make` makes one that does.")
    return pair


def _theirs(connection: Connection, folder: Path, url: str) -> tuple[ServerCertificate | None, Path | None]:
    name = pin_for(connection, url) or connection.trust_store
    advice = "`plantgate cert trust PROFILE` fetches the server's certificate for you to check."
    if not name:
        raise InputError(f"[connection] needs `server_certificate` or `trust_store`. {advice}")
    path = located(folder, name)
    if not path.exists():
        raise InputError(f"{path} does not exist, so no server is trusted. {advice}")
    if connection.server_certificate:
        return read_server_certificate(path), None
    if not path.is_dir():
        raise InputError(f"`trust_store` must be a folder, and {path} is not. Use `server_certificate`.")
    return None, path


def _user(connection: Connection, folder: Path) -> KeyPair | None:
    if connection.user_certificate and connection.user_key:
        return _pair(located(folder, connection.user_certificate), located(folder, connection.user_key))
    if connection.user_certificate or connection.user_key:
        raise InputError("In [connection], `user_certificate` and `user_key` go together.")
    return None


def _pair(certificate_path: Path, key_path: Path) -> KeyPair:
    certificate = read_certificate(certificate_path)
    if days_left(certificate) < 0:
        raise InputError(
            f"{certificate_path} expired on {certificate.not_valid_after_utc:%Y-%m-%d}. Move it and its key "
            "away, run `plantgate cert make PROFILE`, and have the server trust the new one."
        )
    return KeyPair(certificate, read_key(key_path, certificate))


def _password(connection: Connection, folder: Path) -> str | None:
    sources = [source for source in (connection.password_env, connection.password_file) if source]
    if len(sources) != bool(connection.username):
        raise InputError("In [connection], `username` goes with one of `password_env` and `password_file`.")
    if not sources:
        return None
    # The key is named and not its value, in case someone has typed the password itself there.
    if connection.password_env:
        password, source = os.environ.get(connection.password_env), "environment variable"
    else:
        path, source = located(folder, sources[0]), "file"
        password = read_text(path, MAX_PASSWORD_FILE_BYTES).rstrip("\r\n") if path.is_file() else None
    if not password:
        key = "password_env" if connection.password_env else "password_file"
        raise InputError(f"The {source} that `{key}` names is missing or empty. Put the password in it.")
    return password
