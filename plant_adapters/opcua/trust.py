"""Decides whether a server's certificate is the one that the profile trusts, and what is weak about it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from plant_adapters.opcua.access import Access
from plant_adapters.opcua.certificates import days_left, fingerprint
from plant_adapters.opcua.discovery import ACCEPT_WEAK
from plant_adapters.opcua.failures import LinkError
from plant_adapters.opcua.server_certificate import ServerCertificate
from plant_adapters.opcua.trust_store import DistrustError, TrustStore
from profiles.schema.connection import WEAK_POLICIES, Connection

RENEW_WITHIN_DAYS = 30


class ServerTrust(NamedTuple):
    certificate: ServerCertificate
    issuers: Sequence[ServerCertificate] = ()
    doubts: Sequence[str] = ()  # about the trust store, as whole sentences


def check_trusted(chain: Sequence[ServerCertificate], uri: str | None, access: Access) -> ServerTrust:
    """`chain` and the application `uri` are as the server gave them. Raises LinkError."""
    theirs, shown = chain[0], f"The server at {access.url} shows a certificate"
    if access.trust_store is None and theirs != access.pinned:
        raise LinkError(f"{shown} {_unknown(theirs)}")
    flaws = list(_flaws(theirs))
    if flaws and not (access.pinned and access.connection.accept_weak_security):
        raise LinkError(
            f"{shown} that {' and '.join(flaws)}. Renew it there, and run `plantgate cert trust PROFILE`. "
            f"If that cannot be done, {ACCEPT_WEAK}."
        )
    if access.trust_store is None:
        return ServerTrust(theirs)
    store = TrustStore(access.trust_store)
    try:
        issuers = store.verify(chain, access.url, uri)
    except DistrustError as error:
        raise LinkError(f"{shown} {error.args[0] if error.args else _unknown(theirs)}") from None
    return ServerTrust(theirs, issuers, store.overdue_lists([theirs, *issuers]))


def security_notices(access: Access, trust: ServerTrust | None) -> list[str]:
    """Worked out at each call, since a certificate ages while its session lasts."""
    held = {
        "Our certificate": access.ours and access.ours.certificate,
        "Our user certificate": access.user and access.user.certificate,
        f"The certificate of the server at {access.url}": trust and trust.certificate,
    }
    held |= {
        f"The certificate of its issuer, {each.subject},": each for each in (trust.issuers if trust else ())
    }
    notices = [
        f"{whose} {'expires' if days_left(each) >= 0 else 'expired'} on {each.not_valid_after_utc:%Y-%m-%d}. "
        "Renew it, and have the other side trust it."
        for whose, each in held.items()
        if each and days_left(each) <= RENEW_WITHIN_DAYS
    ]
    if trust is None:
        return notices
    return [*filter(None, [weakness(access, trust)]), *notices, *trust.doubts]


def weakness(access: Access, trust: ServerTrust) -> str | None:
    """What the profile's `accept_weak_security` has let through, if anything."""
    connection = access.connection
    weak = [*_weak_settings(connection), *(f"its certificate {flaw}" for flaw in _flaws(trust.certificate))]
    if not (weak and connection.accept_weak_security):
        return None
    reason = " ".join(connection.accept_weak_security.split()).rstrip(".")
    return f"Weaker security is accepted for {access.url}: {', '.join(weak)}. Reason: {reason}."


def _unknown(theirs: ServerCertificate) -> str:
    return (
        f"that we do not trust (SHA-256 {fingerprint(theirs)[:16]}…). "
        "If it was replaced on purpose, run `plantgate cert trust PROFILE`."
    )


def _flaws(theirs: ServerCertificate) -> Iterator[str]:
    # A start date in the future is let pass: it only shows that the controller's clock is ahead.
    if days_left(theirs) < 0:
        yield f"expired on {theirs.not_valid_after_utc:%Y-%m-%d}"
    if theirs.strict is None:
        yield "is not strict DER"


def _weak_settings(connection: Connection) -> Iterator[str]:
    if connection.security == "sign":
        yield "messages are not encrypted"
    if connection.policy in WEAK_POLICIES:
        yield f"{connection.policy} is an outdated policy"
