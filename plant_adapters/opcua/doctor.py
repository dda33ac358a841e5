"""Checks a profile against its server, without writing, and says how to fix what it finds."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator

from plant_adapters.opcua.access import Access, load_access, located
from plant_adapters.opcua.binding import bind
from plant_adapters.opcua.certificates import days_left
from plant_adapters.opcua.clock import SKEW_READS
from plant_adapters.opcua.node_checks import Check, check_methods, check_nodes
from plant_adapters.opcua.reader import HEARTBEAT_SAMPLING_S, Reader
from plant_adapters.opcua.sampling import Pulse
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.subscription import Item, Subscription
from plant_adapters.opcua.values import good_value, quality_of
from plant_adapters.wiring import wiring_of
from profiles.durations import spoken
from profiles.errors import InputError
from profiles.schema.profile import Profile

RENEW_WITHIN_DAYS = 30
LONGEST_HEARTBEAT_WAIT_S = 60.0


async def examine(profile: Profile, endpoint: str | None = None) -> AsyncIterator[Check]:
    """Stops at a problem with the connection, since nothing after it can be checked."""
    try:
        access = load_access(profile.connection, profile.folder, endpoint)
        for check in _files(profile, access):
            yield check
        async with Session.open(access) as session:
            how = f"signed and encrypted ({access.policy})" if access.ours else "without security"
            who = access.username or ("our user certificate" if access.user else "an anonymous user")
            yield Check("ok", "connection", f"Connected to {access.url}, {how}, as {who}.")
            for check in await check_nodes(profile, session) + await check_methods(profile, session):
                yield check
            yield await _heartbeat(profile, session)
            for check in await _timing(profile, session):
                yield check
    except InputError as error:
        yield Check("problem", "connection", str(error))


def _files(profile: Profile, access: Access) -> Iterator[Check]:
    certificates = {
        "certificate": access.ours and access.ours.certificate,
        "server_certificate": access.pinned,
        "user_certificate": access.user and access.user.certificate,
    }
    for key, certificate in certificates.items():
        if certificate and days_left(certificate) > RENEW_WITHIN_DAYS:
            yield Check("ok", key, f"Valid until {certificate.not_valid_after_utc:%Y-%m-%d}.")
        elif certificate and days_left(certificate) >= 0:
            ends = f"{certificate.not_valid_after_utc:%Y-%m-%d}"
            yield Check("warning", key, f"It expires on {ends}. Renew it, and have the other side trust it.")
    for key in ("private_key", "user_key", "password_file"):
        name = getattr(profile.connection, key)
        if name and (path := located(profile.folder, name)).is_file() and path.stat().st_mode & 0o077:
            yield Check("warning", key, f"Other users can read it. Run `chmod 600 {path}`.")


async def _heartbeat(profile: Profile, session: Session) -> Check:
    heartbeat = profile.connection.heartbeat
    if heartbeat is None:
        advice = "Name a counter that its program changes, as `heartbeat` in [connection]."
        return Check("warning", "heartbeat", f"A stopped controller would go unnoticed. {advice}")
    node, pulse = session.resolve(heartbeat.node), Pulse()
    (first,) = await session.read([node])
    if good_value(first) is None:
        why = quality_of(first)[1] or "no value"
        return Check("problem", "heartbeat", f"{heartbeat.node} cannot be read ({why}). Correct its node.")
    # Some servers refresh a value only while it is subscribed.
    subscription = Subscription(session, 1.0, profile.connection.timeout, lambda _: None)
    await subscription.keep({0: Item(node, HEARTBEAT_SAMPLING_S)})
    wait_s = min(heartbeat.within, LONGEST_HEARTBEAT_WAIT_S)
    deadline = time.monotonic() + wait_s
    pulse.note("read", first)
    while not pulse.seen and time.monotonic() < deadline:
        await asyncio.sleep(HEARTBEAT_SAMPLING_S)
        pulse.note("read", *await session.read([node]))
    if pulse.seen:
        return Check("ok", "heartbeat", "The controller's program is running.")
    advice = "Start the controller, or name a counter that its program changes."
    return Check("problem", "heartbeat", f"It did not change in {spoken(wait_s)}. {advice}")


async def _timing(profile: Profile, session: Session) -> list[Check]:
    """Whether the clocks can be matched as closely as each `timed_within` needs."""
    timed = {name: tag.timed_within for name, tag in profile.instruments.items() if tag.timed_within}
    if not timed:
        return []
    reader, binding = Reader(wiring_of(profile)), await bind(wiring_of(profile), session)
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
