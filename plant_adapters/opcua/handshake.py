"""Opens a session, with only the server that the profile trusts."""

import asyncio
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.crypto import security_policies
from asyncua.ua.ua_binary import Primitives

from plant_adapters.opcua import channel as channels
from plant_adapters.opcua.access import Access
from plant_adapters.opcua.certificates import application_uri
from plant_adapters.opcua.channel import Channel
from plant_adapters.opcua.discovery import MODES, NoDiscoveryError, SecurityOffer, discover, policy_class
from plant_adapters.opcua.failures import TRUST_US, LinkError, explain
from plant_adapters.opcua.server_certificate import ServerCertificate
from plant_adapters.opcua.trust import ServerTrust, check_trusted


class Connected(NamedTuple):
    channel: Channel
    trust: ServerTrust | None  # None without security


async def connect(access: Access) -> Connected:
    """Asks first what is offered: asyncua would find a mismatch only after it had taken a session."""
    offer = await _offer(access)
    channel = Channel(offer.url if offer else access.url, access.connection.timeout)
    try:
        trust = _secure(channel.client, access, offer) if access.ours else None
        await _shielded(_begin(channel, access, offer))
    except BaseException as error:
        await channel.close()
        if isinstance(error, Exception):
            raise explain(error, access.url, access.connection.timeout) from None
        raise
    return Connected(channel, trust)


async def _offer(access: Access) -> SecurityOffer | None:
    try:
        return await discover(access.url, access.connection)
    except NoDiscoveryError:
        if access.pinned is None:
            raise
        return None  # the pin is all that a secure channel needs


def _secure(client: Any, access: Access, offer: SecurityOffer | None) -> ServerTrust:
    assert access.ours is not None
    chain = offer.chain if offer else [pin for pin in (access.pinned,) if pin]
    trust = check_trusted(chain, offer.description.Server.ApplicationUri if offer else None, access)
    client.application_uri = application_uri(access.ours.certificate)
    mode = MODES[access.connection.security]
    client.security_policy = policy_class(access.connection)(chain[0], *access.ours, mode)
    client.uaclient.set_security(client.security_policy)
    return trust


async def _shielded(steps: Any) -> None:
    """If cancelled, lets the handshake end first: a half-made session could not be given back."""
    handshake = asyncio.create_task(steps)
    handshake.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        await asyncio.shield(handshake)
    except asyncio.CancelledError:
        await asyncio.wait([handshake], timeout=channels.CLOSE_WITHIN_S)
        raise
    finally:
        handshake.cancel()


async def _begin(channel: Channel, access: Access, offer: SecurityOffer | None) -> None:
    client = channel.client
    try:
        await channel.open()
    except (AssertionError, ConnectionError, ua.UaStatusCodeError) as error:
        if access.ours is None or (offer and isinstance(error, ua.UaStatusCodeError)):
            raise
        # Servers seldom say why they refuse a secure channel, and asyncua asserts that they do not refuse.
        why = (
            f"Most likely it {TRUST_US}"
            if offer
            else "It lists no endpoints either. Check the path, the pin, `policy`, and that it trusts us"
        )
        raise LinkError(f"The server at {access.url} refused a secure channel. {why}.") from None
    created = await client.create_session()
    channel.limit_to(created.MaxRequestMessageSize)
    if access.password:
        await client.uaclient.activate_session(_login(client, created, access))
    else:
        client.user_certificate, client.user_private_key = access.user or (None, None)
        await client.activate_session(certificate=client.user_certificate)


def _login(client: Any, created: Any, access: Access) -> Any:
    """asyncua's own would send a password in clear, and reads no certificate that is not strict DER."""
    security, theirs = client.security_policy, client.security_policy.peer_certificate or b""
    nonce, password = created.ServerNonce or b"", (access.password or "").encode()
    offered = client.server_policy(ua.UserTokenType.UserName)
    token = ua.UserNameIdentityToken(offered.PolicyId, access.connection.username, password)
    if offered.SecurityPolicyUri != security_policies.SecurityPolicyNone.URI:
        token.Password, token.EncryptionAlgorithm = security_policies.encrypt_asymmetric(
            ServerCertificate(theirs).public_key(),
            Primitives.Bytes.pack(password + nonce),
            offered.SecurityPolicyUri,
        )
    elif access.connection.security != "sign_and_encrypt":
        raise LinkError(
            f"The server at {access.url} would take the password in clear, so it was not sent. "
            'Set security = "sign_and_encrypt", or log in with `user_certificate`.'
        )
    signature = security.asymmetric_cryptography.signature(theirs + nonce)
    algorithm = (
        security.AsymmetricSignatureURI
        or security_policies.SecurityPolicyBasic256Sha256.AsymmetricSignatureURI
    )
    return ua.ActivateSessionParameters(
        ClientSignature=ua.SignatureData(algorithm, signature), LocaleIds=["en"], UserIdentityToken=token
    )
