"""Checks a profile against its server, without writing, and says how to fix what it finds."""

import asyncio
import math
import sys
import time
from collections.abc import AsyncIterator, Iterator

from plant_adapters.opcua.access import Access, load_access, located
from plant_adapters.opcua.binding import Binding, bind
from plant_adapters.opcua.certificates import Certificate, days_left
from plant_adapters.opcua.clock import SKEW_READS
from plant_adapters.opcua.endpoints import urls_of
from plant_adapters.opcua.node_checks import Check, check_methods, check_nodes
from plant_adapters.opcua.reader import HEARTBEAT_SAMPLING_S, Reader
from plant_adapters.opcua.sampling import HeartbeatFeed
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.subscription import Sampling, Subscription
from plant_adapters.opcua.trust import RENEW_WITHIN_DAYS, weakness
from plant_adapters.opcua.values import good_value, quality_of
from plant_adapters.wiring import wiring_of
from profiles.durations import spoken
from profiles.errors import InputError
from profiles.schema.profile import Profile

LONGEST_HEARTBEAT_WAIT_S = 60.0
_HOW = {"none": "without security", "sign": "signed", "sign_and_encrypt": "signed and encrypted"}


async def examine(profile: Profile, endpoint: str | None = None) -> AsyncIterator[Check]:
    """Each server of a set is checked, since any of them may come to be used."""
    urls, standing_by = urls_of(profile.connection, endpoint), 0
    for check in _secrets(profile):
        yield check
    for url in urls:
        async for check in _examine(profile, url):
            if len(urls) == 1:
                yield check
                continue
            if check.subject == "service" and check.result == "problem":
                standing_by += 1
                check = check._replace(result="problem" if standing_by == len(urls) else "warning")
            yield check._replace(subject=f"{check.subject} at {url}")


async def _examine(profile: Profile, url: str) -> AsyncIterator[Check]:
    """Stops at a problem with the connection or the server, since nothing after it can be checked."""
    connection = profile.connection
    try:
        access = load_access(connection, profile.folder, url)
        for check in _expiries(access):
            yield check
        async with Session.open(access) as session:
            how = _HOW[connection.security] + (f" ({connection.policy})" if access.ours else "")
            who = connection.username or ("our user certificate" if access.user else "an anonymous user")
            yield Check("ok", "connection", f"Connected to {url}, {how}, as {who}.")
            for check in _server(session):
                yield check
            if session.service.problem(url):
                return
            binding = await bind(wiring_of(profile), session)
            reader = Reader(binding.wiring)
            await reader.read(session, binding, ())
            for check in await check_nodes(profile, binding, session, synthetic=reader.synthetic):
                yield check
            for check in await check_methods(profile, binding, session):
                yield check
            yield await _heartbeat(binding, session)
            for check in await _timing(binding, session, reader):
                yield check
    except InputError as error:
        yield Check("problem", "connection", str(error))


def _secrets(profile: Profile) -> Iterator[Check]:
    """Windows keeps rights in access lists, of which a file's mode says nothing."""
    for key in ("private_key", "user_key", "password_file") if sys.platform != "win32" else ():
        name = getattr(profile.connection, key)
        if name and (path := located(profile.folder, name)).is_file() and path.stat().st_mode & 0o077:
            yield Check("warning", key, f"Other users can read it. Run `chmod 600 {path}`.")


def _expiries(access: Access) -> Iterator[Check]:
    for key, pair in (("certificate", access.ours), ("user_certificate", access.user)):
        if pair:
            yield _expiry(key, pair.certificate)


def _expiry(subject: str, certificate: Certificate) -> Check:
    ends, days = f"{certificate.not_valid_after_utc:%Y-%m-%d}", days_left(certificate)
    if days > RENEW_WITHIN_DAYS:
        return Check("ok", subject, f"Valid until {ends}.")
    verb = "expires" if days >= 0 else "expired"
    return Check("warning", subject, f"It {verb} on {ends}. Renew it, and have the other side trust it.")


def _server(session: Session) -> Iterator[Check]:
    url, service = session.access.url, session.service
    if trust := session.trust:
        yield _expiry("server_certificate", trust.certificate)
        yield from (_expiry(f"issuer {issuer.subject}", issuer) for issuer in trust.issuers)
        yield from (Check("warning", "trust_store", doubt) for doubt in trust.doubts)
        if weak := weakness(session.access, trust):
            yield Check("warning", "security", weak)
    if problem := service.problem(url):
        advice = " If it never sets its ServiceLevel, say so as `no_service_level` in [connection]."
        is_lone = len(session.access.connection.endpoints) == 1
        yield Check("problem", "service", problem + (advice if is_lone and service.state == 0 else ""))
    elif degraded := service.notice(url):
        yield Check("warning", "service", degraded)


async def _heartbeat(binding: Binding, session: Session) -> Check:
    connection, source, pulse = binding.wiring.connection, binding.heartbeat, HeartbeatFeed()
    if (heartbeat := connection.heartbeat) is None:
        advice = "Name a counter that its program changes, as `heartbeat` in [connection]."
        return Check("warning", "heartbeat", f"A stopped controller would go unnoticed. {advice}")
    (first,) = await session.read([source.node])
    if good_value(first, source) is None:
        why = quality_of(first)[1] or "no such value"
        return Check("problem", "heartbeat", f"{heartbeat.node} cannot be read ({why}). Correct its node.")
    # Some servers refresh a value only while it is subscribed.
    subscription = Subscription(session, 1.0, connection.timeout, lambda _: None)
    await subscription.keep({source.node: Sampling(HEARTBEAT_SAMPLING_S)})
    wait_s = min(heartbeat.within, LONGEST_HEARTBEAT_WAIT_S)
    deadline = time.monotonic() + wait_s
    pulse.note("read", good_value(first, source))
    while not pulse.seen and time.monotonic() < deadline:
        await asyncio.sleep(HEARTBEAT_SAMPLING_S)
        (data,) = await session.read([source.node])
        pulse.note("read", good_value(data, source))
    if pulse.seen:
        return Check("ok", "heartbeat", "The controller's program is running.")
    advice = "Start the controller, or name a counter that its program changes."
    return Check("problem", "heartbeat", f"It did not change in {spoken(wait_s)}. {advice}")


async def _timing(binding: Binding, session: Session, reader: Reader) -> list[Check]:
    """Whether the clocks can be matched as closely as each `timed_within` needs."""
    timed = {name: tag.timed_within for name, tag in binding.wiring.instruments.items() if tag.timed_within}
    if not timed:
        return []
    for _ in range(SKEW_READS):
        await reader.read(session, binding, ())
        await asyncio.sleep(HEARTBEAT_SAMPLING_S)
    doubt_s = reader.skew.doubt_s if reader.skew else math.inf
    found = (
        f"The server's clock is matched to ours within {1000 * doubt_s:.1f} ms"
        if doubt_s < math.inf
        else "The server's CurrentTime is missing or moves in coarse ticks"
    )
    return [
        Check("ok", f"{name} timed_within", f"{found}.")
        if doubt_s <= within_s
        else Check("warning", f"{name} timed_within", f"{found}, so values are dated by their arrival.")
        for name, within_s in timed.items()
    ]
