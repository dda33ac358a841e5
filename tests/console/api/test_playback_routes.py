"""Playback over HTTP: how a time is given, and that it takes no command."""

import asyncio
from datetime import datetime, timedelta, timezone

import pytest

from console.client.client import StationError
from tests.stations import HALVE_STEAM


@pytest.fixture
async def then(hot):
    """The time of a proposal that has since been declined."""
    fact = await hot.advisor.propose(HALVE_STEAM)
    await asyncio.sleep(0.002)
    await hot.operator.verb(fact, "decline", "Not now.")
    return (await hot.operator.fact(fact)).fact.wall_time


async def test_a_time_is_taken_in_any_zone_and_also_with_its_plus_sign_unencoded(hot, then):
    elsewhere = datetime.fromisoformat(then).astimezone(timezone(timedelta(hours=-5))).isoformat()
    local = datetime.fromisoformat(then).astimezone().replace(tzinfo=None).isoformat()
    for spelled in (then, then.replace("+00:00", "Z"), elsewhere, local, then.replace("T", "%20")):
        shown = (await hot.call("operator", "GET", f"/overview?at={spelled}")).json()
        assert (shown["wall_time"], [view["state"] for view in shown["proposals"]]) == (then, ["open"])
    assert "playback" not in (await hot.call("operator", "GET", "/overview")).json()


async def test_what_is_no_recorded_time_is_refused_in_words(hot):
    for at, status, words in (
        ("03:10", 422, "ISO 8601"),
        ("", 422, "ISO 8601"),
        ("0001-01-01T00:00:00+14:00", 422, "ISO 8601"),
        ("9999-01-01T00:00:00Z", 422, "future"),
        ("1960-01-01T00:00:00Z", 404, "begins at"),
    ):
        reply = await hot.call("operator", "GET", "/overview", params={"at": at})
        assert (reply.status_code, words in reply.json()["detail"]) == (status, True), at


async def test_the_past_needs_a_token_and_takes_no_command(hot, then):
    assert await hot.status(None, "GET", "/overview", params={"at": then}) == 401
    head = hot.station.head
    assert await hot.status("operator", "POST", "/proposals", params={"at": then}, json=HALVE_STEAM) == 422
    assert await hot.status("operator", "GET", "/capabilities", params={"at": then}) == 422
    past = hot.operator.at(then)
    with pytest.raises(StationError, match="takes no command"):
        await past.propose(HALVE_STEAM)
    assert [fact.kind for fact in await past.facts(newest_first=True, limit=2, wait_s=60)] == [
        "judged",
        "proposed",
    ]
    assert hot.station.head == head
    assert await hot.operator.propose(HALVE_STEAM) > head
