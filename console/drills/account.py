"""A finished drill's journal, on the drill's clock, with the trainee's deeds picked out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, cast

from console.drills.events import Happening
from console.journal.store import Journal
from console.records import facts
from console.records.facts import Fact
from profiles.schema.drill import Deed

DEEDS: dict[str, Deed] = {
    "flagged": "flag",
    "proposed": "propose",
    "escalated": "escalate",
    "declined": "decline",
    "answered": "answer",
    "intent": "execute",
    "settled": "settle",
}
MOVES: tuple[Deed, ...] = ("execute", "hand")


class Entry(NamedTuple):
    fact: Fact
    at_s: float
    subjects: frozenset[str]  # the tags, action and advice that it is about
    deed: Deed | None  # if it is one of the trainee's

    @property
    def number(self) -> int:
        return self.fact.number

    @property
    def detail(self) -> dict[str, Any]:
        return _detail(self.fact)

    @property
    def happening(self) -> Happening | None:
        return self.detail.get("happening")


@dataclass
class Account:
    entries: list[Entry] = field(default_factory=list)  # the course that counts
    abandoned: list[Entry] = field(default_factory=list)  # what was gone back on
    attempts: int = 0

    def deeds(self, which: Iterable[Deed], on: frozenset[str] = frozenset()) -> list[Entry]:
        which = set(which)
        return [entry for entry in self.entries if entry.deed in which and (not on or on & entry.subjects)]

    def happened(self, happening: Happening, **detail: object) -> list[Entry]:
        wanted = {"happening": happening, **detail}.items()
        return [entry for entry in self.entries if wanted <= entry.detail.items()]

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.fact.body.kind == kind]

    @property
    def faults(self) -> list[Entry]:
        return [entry for entry in self.happened("truth") if "fault" in entry.detail]

    @property
    def alarms(self) -> list[Entry]:
        return [
            entry
            for entry in self.entries
            if isinstance(entry.fact.body, facts.HazardChanged) and entry.fact.body.now == "active"
        ]


def read_account(data: Path, trainee: str) -> Account:
    with Journal.open(data, read_only=True) as journal:
        recorded = list(journal.scan())
    account, is_resetting = Account(), False
    for entry in _entries(recorded, trainee):
        if entry.happening == "began":
            account.attempts, is_resetting = account.attempts + 1, False
        if not is_resetting:
            account.entries.append(entry)
        if entry.happening == "went_back":
            after, is_resetting = entry.detail["snapshot"], True
            account.abandoned += [each for each in account.entries if each.number > after]
            account.entries = [each for each in account.entries if each.number <= after]
    return account


def _entries(recorded: list[Fact], trainee: str) -> Iterator[Entry]:
    # What the station recorded as it opened belongs to the first attempt's first moment.
    opened_s = next(fact.plant_s for fact in recorded if _detail(fact).get("happening") == "began")
    proposals: dict[int | None, frozenset[str]] = {}
    for fact in recorded:
        body, detail = fact.body, _detail(fact)
        if detail.get("happening") == "began":
            opened_s = fact.plant_s - detail["at_s"]
        if isinstance(body, facts.Proposed):
            proposals[fact.number] = _subjects(body) | proposals.get(body.returns, frozenset())
        tag = body.tag if isinstance(body, facts.Flagged | facts.Unflagged) else detail.get("tag")
        subjects = proposals.get(fact.proposal or fact.number, frozenset([tag] if tag else []))
        deed = cast(Deed, detail["happening"]) if detail else DEEDS.get(body.kind)
        at_s = detail.get("at_s", max(fact.plant_s - opened_s, 0.0))
        yield Entry(fact, at_s, subjects, deed if fact.author == trainee else None)


def _subjects(body: facts.Proposed) -> frozenset[str]:
    names = [body.id.rpartition(":")[0], body.procedure]
    names += [name for move in body.moves for name in (move.action, *move.values)]
    return frozenset(filter(None, names))


def _detail(fact: Fact) -> dict[str, Any]:
    return fact.body.detail if isinstance(fact.body, facts.DrillEvent) else {}
