"""Reads the journal for callers: pages of facts, what a fact rests on, and receipts."""

from collections.abc import Sequence
from datetime import tzinfo
from functools import lru_cache, partial
from typing import NamedTuple

from console.journal.proposal_state import ProposalState
from console.journal.reading import read_proposal
from console.journal.store import LARGEST_NUMBER, Journal
from console.records import facts
from console.records.facts import Fact
from console.records.refusals import NotFound, Unusable
from console.records.snapshot import Snapshot
from console.records.views import Actor, FactDetail, FactView, InstrumentView, ReceiptView
from console.station.accounts.roles import may_see, may_see_record
from console.station.core.ledger import LedgerReader
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.core.wording import reading_view
from profiles.loading import restore_profile
from profiles.schema.profile import Profile

MAX_PAGE = 5000
MAX_SEARCH_CHARACTERS = 200
MAX_KINDS = 64
MAX_RETIRED = 1000
QUICK_PAGE = 50  # read on the event loop, so that a stream of events waits behind nothing


class Query(NamedTuple):
    after: int
    before: int | None
    limit: int
    newest_first: bool
    kinds: Sequence[str]
    proposal: int | None
    author: str
    text: str
    zone: tzinfo | None  # of a clock time in the text


class Archive:
    def __init__(
        self, plant: Plant, ledger: LedgerReader, scheduler: Scheduler, pages: Journal, searcher: Journal
    ) -> None:
        """Each connection serves the lane of its name. A search may read every fact, so it has its own."""
        self._plant, self._ledger, self._scheduler = plant, ledger, scheduler
        self._pages, self._searcher = pages, searcher
        # Nothing more happens to a receipt once the station has let go of its proposal.
        self._retired = lru_cache(maxsize=MAX_RETIRED)(
            lambda number: read_proposal(pages, number, before=ledger.state.head + 1)
        )
        self._stored_profile = lru_cache(maxsize=2)(self._restore)

    async def page(self, actor: Actor, query: Query) -> list[FactView]:
        if len(query.text) > MAX_SEARCH_CHARACTERS or len(query.kinds) > MAX_KINDS:
            raise Unusable(f"Search for at most {MAX_SEARCH_CHARACTERS} characters and {MAX_KINDS} kinds.")
        limit = max(0, min(query.limit, MAX_PAGE))
        # A fact is shown only once it has been folded, so that what it announces can be asked for at once.
        before = min(self._ledger.state.head + 1, LARGEST_NUMBER if query.before is None else query.before)
        is_search = bool(query.text or query.author)
        is_quick = before - query.after <= QUICK_PAGE or (
            limit <= QUICK_PAGE and not (is_search or query.kinds)
        )
        journal = self._ledger.reader if is_quick else self._searcher if is_search else self._pages
        read = partial(journal.facts, **query._replace(before=before, limit=limit)._asdict())
        found = read() if is_quick else await self._scheduler.run("search" if is_search else "pages", read)
        return [self._view(actor, fact) for fact in found if not query.text or self._may_see(actor, fact)]

    def _view(self, actor: Actor, fact: Fact) -> FactView:
        """One that is withheld keeps its place, so that the numbers have no gap."""
        if self._may_see(actor, fact):
            return fact.view()
        return fact.view(with_data=False).model_copy(update={"summary": "Not shown to advisors."})

    def _may_see(self, actor: Actor, fact: Fact) -> bool:
        if actor.role != "advisor" or fact.author == actor.name:
            return True
        profile = self._plant.profile
        if isinstance(fact.body, facts.DryRun):
            return may_see_record(profile, actor, fact.body.record)
        if fact.proposal and any("advisor" not in action.proposers for action in profile.actions.values()):
            return may_see(profile, actor, self._ledger.proposal(fact.proposal))
        return not isinstance(
            fact.body, facts.AccountChanged | facts.DrillEvent | facts.Note | facts.HandoverAccepted
        )

    def detail(self, actor: Actor, number: int) -> FactDetail:
        journal, end = self._ledger.reader, self._ledger.state.head + 1
        fact = journal.fact(number) if number < end else None
        if fact is None:
            raise NotFound(f"There is no fact {number}.")
        if not self._may_see(actor, fact):
            return FactDetail(fact=self._view(actor, fact))
        related = journal.facts(proposal=fact.proposal, before=end) if fact.proposal else []
        verdicts = [(f, f.body) for f in related or [fact] if isinstance(f.body, facts.Judged)]
        detail = FactDetail(fact=fact.view(), related=tuple(other.view(with_data=False) for other in related))
        if not verdicts:
            return detail
        # A proposal's first verdict comes just after it.
        judged_in, judged = ([each for each in verdicts if each[0].number <= number] or verdicts[:1])[-1]
        own, before_s = getattr(fact.body, "snapshot", ""), max(0.0, fact.plant_s - judged_in.plant_s)
        readings_before_s = 0.0 if own else before_s
        rests_on = {
            "readings": self._readings(judged.profile, own or judged.snapshot, readings_before_s),
            "readings_before_s": readings_before_s,
            "verdict": judged.verdict.model_dump(mode="json"),
            "verdict_before_s": before_s,
        }
        return detail.model_copy(update=rests_on)

    def _readings(
        self, profile_digest: str, snapshot_digest: str, later_s: float
    ) -> tuple[InstrumentView, ...]:
        """With the ages that they had this much later."""
        profile = (
            self._plant.profile
            if profile_digest == self._plant.profile.digest
            else self._stored_profile(profile_digest)
        )
        snapshot = Snapshot.model_validate_json(self._ledger.reader.blob(snapshot_digest))
        views = (
            reading_view(profile, name, snapshot.readings[name], snapshot.at_s, snapshot.synthetic)
            for name in profile.tags
            if name in snapshot.readings
        )
        return tuple(
            view if view.age_s is None else view.model_copy(update={"age_s": view.age_s + later_s})
            for view in views
        )

    def _restore(self, digest: str) -> Profile:
        return restore_profile(self._ledger.reader.blob(digest))

    async def receipts(self, actor: Actor, after: int, limit: int) -> list[ReceiptView]:
        """Each proposal's latest."""
        limit = max(0, min(limit, MAX_PAGE))
        proposals = await self._scheduler.run(
            "pages", partial(self._with_receipts, dict(self._ledger.state.proposals), after, limit)
        )
        views = (
            proposal.receipt_view() for proposal in proposals if may_see(self._plant.profile, actor, proposal)
        )
        return sorted(filter(None, views), key=lambda receipt: receipt.fact)

    def _with_receipts(
        self, in_memory: dict[int, ProposalState], after: int, limit: int
    ) -> list[ProposalState]:
        order = "ASC" if after else "DESC"
        head, where = self._ledger.state.head, "kind = ? AND number > ? AND number <= ?"
        query = f"SELECT proposal FROM facts WHERE {where} ORDER BY number {order} LIMIT ?"
        rows = self._pages.rows(query, facts.Receipt.kind, max(0, min(after, head)), head, limit)
        proposals = (in_memory.get(n) or self._retired(n) for n in dict.fromkeys(row[0] for row in rows))
        return list(filter(None, proposals))
