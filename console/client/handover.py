"""Reads all that one shift tells the next. `handover_sections` decides what is said, and in which order."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from console.client.client import Client
from console.client.events import LoggedEvent, logged_events
from console.records.base import Record
from console.records.facts import EVENT_KINDS
from console.records.views import FactView, InstrumentView, Overview, ProposalView, ReceiptView

SHIFT_S = 12 * 3600.0
LONGEST_SHIFT_S = 7 * 86400.0
PAGE = 200
MAX_ITEMS = 1000  # of each list, the latest


class Done(Record):
    """A move that was commanded here, or made on the control system as proposed, and how it went."""

    wall_time: str
    by: str | None  # None if it was made outside
    proposal: ProposalView  # with its timeline


class Handover(Record):
    """Lists are oldest first. What is waiting or out is as of now, however long ago it began."""

    now: Overview
    since: datetime
    until: datetime
    accepted: FactView | None  # the latest acceptance, however old
    events: tuple[LoggedEvent, ...]
    done: tuple[Done, ...]
    not_done: tuple[ReceiptView, ...]
    instruments_out: tuple[InstrumentView, ...]
    facts: tuple[FactView, ...]  # of the kinds in `_READ`
    cut: bool  # a list was longer than `MAX_ITEMS`

    def of_kind(self, *kinds: str) -> list[FactView]:
        return [fact for fact in self.facts if fact.kind in kinds]


# Each group has a limit of its own, so that a flood of one cannot push out another.
_READ = (
    EVENT_KINDS,
    ("intent", "done_outside"),
    ("receipt",),
    ("declined", "refused"),
    ("note", "instructed", "handover_accepted", "profile_activated", "journal_recovered"),
    ("hazard_changed",),
    ("outside_change",),
    ("missed_opportunity",),
)


async def fetch_handover(client: Client, span_s: float | None = None) -> Handover:
    """For that much time by the wall clock. By default 12 hours, or back to the last acceptance if longer."""
    now = await client.overview()
    until = datetime.fromisoformat(now.wall_time) if now.wall_time else datetime.now(UTC)
    before = now.head + 1
    latest = await client.facts(before=before, limit=1, newest_first=True, kinds=["handover_accepted"])
    if span_s is None:
        ages_s = [(until - datetime.fromisoformat(fact.wall_time)).total_seconds() for fact in latest]
        span_s = min(max([SHIFT_S, *ages_s]), LONGEST_SHIFT_S)
    since = until - timedelta(seconds=span_s)
    events, moves, receipts, *_ = found = [await _facts_since(client, since, before, k) for k in _READ]
    done = [
        Done(
            wall_time=fact.wall_time,
            by=fact.author if fact.kind == "intent" else None,
            proposal=await client.proposal(number),
        )
        for number, fact in {fact.proposal: fact for fact in moves if fact.proposal is not None}.items()
    ]
    out = [] if now.link_problem else await client.instruments(problems_only=True, limit=MAX_ITEMS)
    return Handover(
        now=now,
        since=since,
        until=until,
        accepted=next(iter(latest), None),
        events=tuple(logged_events(events, now.events)),
        done=tuple(done),
        not_done=tuple(await _receipts(client, receipts)),
        instruments_out=tuple(out),
        facts=tuple(fact for group in found[1:] for fact in group),
        cut=max(len(out), *map(len, found)) >= MAX_ITEMS,
    )


async def _facts_since(
    client: Client, since: datetime, before: int, kinds: Collection[str]
) -> list[FactView]:
    """Oldest first, and at most about `MAX_ITEMS` of the latest."""
    found: list[FactView] = []
    while len(found) < MAX_ITEMS:
        page = await client.facts(before=before, limit=PAGE, newest_first=True, kinds=kinds)
        recent = [fact for fact in page if datetime.fromisoformat(fact.wall_time) >= since]
        found += recent
        if len(recent) < PAGE:
            break
        before = found[-1].fact
    return found[::-1]


async def _receipts(client: Client, facts: list[FactView]) -> list[ReceiptView]:
    """The receipts that these facts began, as they stand now."""
    found: list[ReceiptView] = []
    # Zero would ask for the latest, but the first fact of a journal is never a receipt.
    after = facts[0].fact - 1 if facts else 0
    while facts and after < facts[-1].fact and (page := await client.non_actions(after=after, limit=PAGE)):
        found += page
        after = page[-1].fact
    return found
