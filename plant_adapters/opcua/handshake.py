"""Opens and closes an asyncua client, trusting only the server that the profile trusts."""

import asyncio
import contextlib
import logging
from pathlib import Path
from typing import Any

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from asyncua.crypto.truststore import TrustStore
from cryptography import x509

from plant_adapters.opcua.access import Access
from plant_adapters.opcua.certificates import (
    application_uri,
    as_der,
    days_left,
    fingerprint,
    key_bytes,
    read_certificate,
)
from plant_adapters.opcua.failures import TRUST_US, LinkError, explain

SESSION_TIMEOUT_S = 30  # a controller has few slots, and a dropped session holds one for this long
CHANNEL_LIFETIME_S = 3600
CLOSE_WITHIN_S = 2.0
CERTIFICATE_SUFFIXES = (".der", ".pem")

# Every failure is reported in our own words; the library's log would add tracebacks and may quote secrets.
for _name in ("asyncua", "asyncuagds"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


def policy_class(policy: str) -> Any:
    return getattr(security_policies, f"SecurityPolicy{policy}")


async def open_client(access: Access) -> Any:
    """A new client each time: one that reconnects by itself reuses namespace indexes that may have moved."""
    client = _new_client(access.url, access.timeout_s)
    try:
        await _secure(client, access)
        if access.user:
            client.user_certificate, client.user_private_key = access.user
        await _connect(client, access)
    except BaseException as error:
        await close_client(client)
        if isinstance(error, Exception):
            raise explain(error, access.url, access.timeout_s) from None
        raise
    return client


async def close_client(client: Any) -> None:
    """Gives the session back if the server will listen, and drops the socket whether or not it does."""
    protocol, renewal = client.uaclient.protocol, client._renew_channel_task
    try:
        with contextlib.suppress(Exception):
            async with asyncio.timeout(CLOSE_WITHIN_S):
                await client.disconnect()
    finally:
        # asyncua leaves the socket open once its watchdog has given up, and never collects this task.
        if protocol is not None and protocol.transport is not None:
            protocol.transport.abort()
        if renewal is not None and renewal.done() and not renewal.cancelled():
            renewal.exception()


async def offered_certificate(url: str, policy: str, timeout_s: float) -> x509.Certificate:
    """What the server claims as its certificate. Nothing has been verified."""
    return _certificate(_matching(url, await _endpoints(url, timeout_s), policy))


def _new_client(url: str, timeout_s: float) -> Any:
    client = Client(url, timeout=timeout_s, watchdog_intervall=timeout_s, auto_reconnect=False)
    client.name = client.description = "plantgate"
    client.application_uri = client.product_uri = "urn:plantgate"
    client.session_timeout = 1000 * max(SESSION_TIMEOUT_S, 2 * timeout_s)
    client.secure_channel_timeout = round(1000 * CHANNEL_LIFETIME_S)
    return client


async def _connect(client: Any, access: Access) -> None:
    """If cancelled, lets the handshake end first: a half-made session could not be given back."""
    handshake = asyncio.create_task(client.connect())
    handshake.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        await asyncio.shield(handshake)
    except asyncio.CancelledError:
        await asyncio.wait([handshake], timeout=CLOSE_WITHIN_S)
        raise
    except (AssertionError, ConnectionError):
        if access.ours is None:
            raise
        # Servers seldom say why they refuse a secure channel, and asyncua asserts that they do not refuse.
        raise LinkError(
            f"The server at {access.url} refused a secure channel. Most likely it {TRUST_US}."
        ) from None
    finally:
        handshake.cancel()


async def _endpoints(url: str, timeout_s: float) -> list[Any]:
    try:
        return list(await _new_client(url, timeout_s).connect_and_get_server_endpoints())
    except Exception as error:
        raise explain(error, url, timeout_s) from None


def _matching(url: str, endpoints: list[Any], policy: str | None) -> Any:
    """The endpoint that signs and encrypts under this policy, or the one without security."""
    modes = ua.MessageSecurityMode
    wanted = (modes.SignAndEncrypt if policy else modes.None_, policy_class(policy or "None").URI)
    for endpoint in endpoints:
        if (endpoint.SecurityMode, endpoint.SecurityPolicyUri) == wanted:
            return endpoint
    offered = {
        endpoint.SecurityPolicyUri.rpartition("#")[2].replace("_", "")
        for endpoint in endpoints
        if endpoint.SecurityMode == modes.SignAndEncrypt
    }
    asked = f"sign-and-encrypt with {policy}" if policy else "a connection without security"
    advice = f"It offers `policy` {', '.join(sorted(offered))}." if offered else "Enable it on the server."
    raise LinkError(f"The server at {url} does not offer {asked}. {advice}")


def _certificate(endpoint: Any) -> x509.Certificate:
    with contextlib.suppress(ValueError):
        if isinstance(certificate := uacrypto.x509_from_der(endpoint.ServerCertificate), x509.Certificate):
            return certificate
    raise LinkError("The server sent no certificate that can be read. Give it one.")


async def _secure(client: Any, access: Access) -> None:
    """Asks first what is offered: asyncua would find a mismatch only after it had taken a session."""
    endpoints = await _endpoints(access.url, access.timeout_s)
    endpoint = _matching(access.url, endpoints, access.policy if access.ours else None)
    if access.ours:
        theirs = _certificate(endpoint)
        await _check_trusted(theirs, access)
        client.application_uri = application_uri(access.ours.certificate)
        await client.set_security(
            policy_class(access.policy),
            as_der(access.ours.certificate),
            key_bytes(access.ours.key),
            server_certificate=as_der(theirs),
            mode=ua.MessageSecurityMode.SignAndEncrypt,
        )
    elif access.username and not _encrypts_passwords(endpoint):
        raise LinkError(
            f"The server at {access.url} would take the password in clear, so it was not sent. "
            'Set security = "sign_and_encrypt".'
        )
    if access.username:
        client.set_user(access.username)
        client.set_password(access.password)


def _encrypts_passwords(endpoint: Any) -> bool:
    tokens = [token for token in endpoint.UserIdentityTokens if token.TokenType == ua.UserTokenType.UserName]
    return bool(tokens) and tokens[0].SecurityPolicyUri not in (None, "", policy_class("None").URI)


async def _check_trusted(theirs: x509.Certificate, access: Access) -> None:
    shown = f"The server at {access.url} shows a certificate"
    trusted = await _in_store(theirs, access.trust_store) if access.trust_store else theirs == access.pinned
    if not trusted:
        raise LinkError(
            f"{shown} that we do not trust (SHA-256 {fingerprint(theirs)[:16]}…). "
            "If it was replaced on purpose, run `plantgate cert trust PROFILE`."
        )
    # A start date in the future is let pass: it only shows that the controller's clock is ahead.
    if days_left(theirs) < 0:
        raise LinkError(
            f"{shown} that expired on {theirs.not_valid_after_utc:%Y-%m-%d}. "
            "Renew it there, and run `plantgate cert trust PROFILE`."
        )


async def _in_store(theirs: x509.Certificate, folder: Path) -> bool:
    """The certificate or its issuer is in the folder, and no list in its `crl` folder revokes it."""
    held = [read_certificate(p) for p in folder.iterdir() if p.suffix.lower() in CERTIFICATE_SUFFIXES]
    store = TrustStore([folder], [folder / "crl"])
    try:
        await store.load_crl()
        if held and theirs not in held:
            await store.load_trust()
    except ValueError:
        raise LinkError(f"{folder} holds a certificate or revocation list that cannot be read.") from None
    return (theirs in held or bool(store.is_trusted(theirs))) and not store.is_revoked(theirs)
