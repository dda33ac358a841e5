"""What one shift tells the next, for the console's screen and for reports."""

from datetime import UTC, datetime, timedelta

from console.client.client import Client
from console.records.base import Record
from console.records.views import FactView, HazardView, InstrumentView, ProposalView, Receipt

SHIFT_S = 12 * 3600.0
PAGE = 200
# Of each list, the latest. `Handover.cut` says if there were more.
MAX_ITEMS = 1000


class Done(Record):
    """A move that was commanded here, or made on the control system as proposed, and how it went."""

    wall_time: str
    by: str | None  # None if it was made outside
    proposal: ProposalView  # with its timeline


class Handover(Record):
    """Lists are oldest first. What is waiting or out is as of now, however long ago it began."""

    plant: str
    profile_version: str
    synthetic: bool
    since: str  # ISO 8601, UTC
    until: str
    head: int
    hazards: tuple[HazardView, ...]
    done: tuple[Done, ...]
    outside_changes: tuple[FactView, ...]
    not_done: tuple[Receipt, ...]
    missed: tuple[FactView, ...]
    waiting: tuple[ProposalView, ...]  # live, in flight, of unknown outcome, or failed and not yet cleared
    link_message: str  # if the link is down, this stands for every instrument
    instruments_out: tuple[InstrumentView, ...]
    cut: bool

    @property
    def harm_prevented(self) -> tuple[Receipt, ...]:
        return tuple(receipt for receipt in self.not_done if receipt.prevented_harm)


async def fetch_handover(client: Client, span_s: float = SHIFT_S) -> Handover:
    """The handover for that much time by the wall clock, up to now."""
    overview, until = await client.overview(), datetime.now(UTC)
    since = until - timedelta(seconds=span_s)
    kinds = (("intent", "done_outside"), ("outside_change",), ("receipt",), ("missed_opportunity",))
    moves, outside, receipts, missed = found = [await _facts_since(client, since, kind) for kind in kinds]
    latest = {fact.proposal: fact for fact in moves if fact.proposal is not None}
    done = [
        Done(
            wall_time=fact.wall_time,
            by=fact.author if fact.kind == "intent" else None,
            proposal=await client.proposal(number),
        )
        for number, fact in latest.items()
    ]
    out = [] if overview.link_problem else await client.instruments(problems_only=True, limit=MAX_ITEMS)
    return Handover(
        plant=overview.plant,
        profile_version=overview.profile_version,
        synthetic=overview.synthetic,
        since=since.isoformat(timespec="seconds"),
        until=until.isoformat(timespec="seconds"),
        head=overview.head,
        hazards=overview.hazards,
        done=tuple(done),
        outside_changes=tuple(outside),
        not_done=tuple(await _receipts(client, receipts)),
        missed=tuple(missed),
        waiting=tuple(view for view in overview.proposals if _is_waiting(view)),
        link_message=overview.link_message if overview.link_problem else "",
        instruments_out=tuple(out),
        cut=max(len(out), *map(len, found)) >= MAX_ITEMS,
    )


def _is_waiting(view: ProposalView) -> bool:
    return not view.finished or view.state == "unknown" or "clear" in view.verbs or view.undo_in_s is not None


async def _facts_since(client: Client, since: datetime, kinds: tuple[str, ...]) -> list[FactView]:
    found: list[FactView] = []
    while len(found) < MAX_ITEMS:
        before = found[-1].fact if found else None
        page = await client.facts(before=before, limit=PAGE, newest_first=True, kinds=kinds)
        recent = [fact for fact in page if datetime.fromisoformat(fact.wall_time) >= since]
        found += recent
        if len(recent) < PAGE:
            break
    return found[::-1]


async def _receipts(client: Client, facts: list[FactView]) -> list[Receipt]:
    """The receipts that these facts began, as they stand now."""
    found: list[Receipt] = []
    # Zero would ask for the latest, but the first fact of a journal is never a receipt.
    after = facts[0].fact - 1 if facts else 0
    while facts and after < facts[-1].fact and (page := await client.non_actions(after=after, limit=PAGE)):
        found += page
        after = page[-1].fact
    return found
