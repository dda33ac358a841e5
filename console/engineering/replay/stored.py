"""A journal's contents for other uses: each verdict with all that it rests on, and the facts as a file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TextIO

from console.engineering.tables import write_csv
from console.gate.record import Submission
from console.journal.database import JournalError
from console.journal.store import PAGE, Journal
from console.judging.evaluator import Judge
from console.records.facts import DryRun, Fact, Judged, Proposed
from console.records.snapshot import Snapshot
from console.records.views import FactView
from profiles.errors import InputError
from profiles.loading import restore_profile
from profiles.schema.profile import Profile

_KINDS = (Judged.kind, DryRun.kind)


@dataclass(frozen=True)
class StoredVerdict:
    fact: Fact
    judged: Judged
    record: object
    profile: Profile
    snapshot: Snapshot

    def read_by(self, judge: Judge) -> Submission:
        return judge.read(self.record, self.judged.verdict.proposal)


class StoredVerdicts:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._profile = lru_cache(maxsize=8)(lambda digest: restore_profile(journal.blob(digest)))
        self._snapshot = lru_cache(maxsize=8)(
            lambda digest: Snapshot.model_validate_json(journal.blob(digest))
        )

    def __iter__(self) -> Iterator[StoredVerdict]:
        """Oldest first, up to the head as it is now."""
        after, end = 0, self._journal.head + 1
        while page := self._journal.facts(after=after, before=end, kinds=_KINDS, limit=PAGE):
            yield from (self._load(fact, fact.body) for fact in page if isinstance(fact.body, Judged))
            after = page[-1].number

    def at(self, number: int) -> StoredVerdict:
        """The verdict that is this fact, or the last one on the proposal that is."""
        last = self._journal.facts(proposal=number, kinds=_KINDS, newest_first=True, limit=1)
        fact = last[0] if last else self._journal.fact(number)
        if fact is None or not isinstance(fact.body, Judged):
            raise InputError(f"Fact {number} is neither a verdict nor a proposal.")
        return self._load(fact, fact.body)

    def _load(self, fact: Fact, judged: Judged) -> StoredVerdict:
        source = (
            judged
            if isinstance(judged, DryRun)
            else getattr(self._journal.fact(fact.proposal or 0), "body", None)
        )
        try:
            if not isinstance(source, DryRun | Proposed):
                raise ValueError("it has no proposal")
            snapshot = self._snapshot(judged.snapshot)
            return StoredVerdict(fact, judged, source.record, self._profile(judged.profile), snapshot)
        except ValueError as error:
            raise JournalError(f"Fact {fact.number} is damaged. Run `plantgate journal verify`.") from error


HEADINGS = tuple(FactView.model_fields)


def export_json_lines(journal: Journal, after: int, file: TextIO) -> None:
    """Each fact as the API gives it. ASCII alone, so that nothing in it can act on a terminal."""
    for fact in journal.scan(after):
        file.write(json.dumps(fact.view().model_dump(mode="json")) + "\n")


def export_csv(journal: Journal, after: int, file: TextIO) -> None:
    """A fact's `data` is one cell of JSON."""
    views = (fact.view() for fact in journal.scan(after))
    rows = ([json.dumps(value) if name == "data" else value for name, value in view] for view in views)
    write_csv(file, HEADINGS, rows)
