"""A certificate as a server sends it, alone or with its issuers."""

import contextlib
import warnings
from datetime import UTC, datetime
from typing import Any

from asn1crypto import parser, pem
from asn1crypto import x509 as lenient
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

MAX_CHAIN = 10


class ServerCertificate:
    """Kept as the bytes that were sent, and read leniently, since some vendors' are not strict DER.

    It has the methods that asyncua needs of a peer's certificate. Raises ValueError if it cannot be read.
    """

    def __init__(self, der: bytes) -> None:
        self.der = der
        try:
            parsed = lenient.Certificate.load(der)
            self._key: Any = serialization.load_der_public_key(parsed.public_key.dump())
            self.not_valid_after_utc: datetime = parsed.not_valid_after.replace(tzinfo=UTC)
        except (TypeError, KeyError, AttributeError, UnsupportedAlgorithm) as error:
            raise ValueError(str(error)) from None
        self.subject, self.uri, self.hosts = _names(parsed)
        self.strict = _strictly(der)

    def public_key(self) -> Any:
        return self._key

    def public_bytes(self, encoding: serialization.Encoding) -> bytes:
        return (
            self.der if encoding is serialization.Encoding.DER else bytes(pem.armor("CERTIFICATE", self.der))
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ServerCertificate) and self.der == other.der

    def __hash__(self) -> int:
        return hash(self.der)


def server_chain(content: bytes) -> list[ServerCertificate]:
    """Certificates that follow one another. Raises ValueError unless the first can be read."""
    chain = [ServerCertificate(content[: parser.peek(content)])]
    rest = content[len(chain[0].der) :]
    with contextlib.suppress(ValueError):  # some servers pad theirs
        while rest and len(chain) < MAX_CHAIN:
            chain.append(ServerCertificate(rest[: parser.peek(rest)]))
            rest = rest[len(chain[-1].der) :]
    return chain


def _names(parsed: Any) -> tuple[str, str | None, list[str]]:
    """The subject, application URI and hosts, as far as they can be read."""
    subject = "unreadable"
    uris: list[str] = []
    hosts: list[str] = []
    with contextlib.suppress(ValueError, TypeError):
        subject = parsed.subject.human_friendly
    with contextlib.suppress(ValueError, TypeError):
        for name in parsed.subject_alt_name_value or ():
            if name.name == "ip_address":
                hosts.append(str(name.native))
            elif name.name in ("dns_name", "uniform_resource_identifier"):
                # asn1crypto would rewrite a URI, and it must be compared as it is.
                (hosts if name.name == "dns_name" else uris).append(name.chosen.contents.decode())
    return subject, next(iter(uris), None), hosts


def _strictly(der: bytes) -> x509.Certificate | None:
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError, x509.InvalidVersion):
        return x509.load_der_x509_certificate(der)
    return None
