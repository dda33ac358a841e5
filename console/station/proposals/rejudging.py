"""Judges live proposals again as the plant moves."""

import time
from collections.abc import Iterable, Sequence

from console.journal.cases import Case
from console.records.refusals import Unavailable
from console.station.core.ledger import Transaction
from console.station.core.scheduler import Lane
from console.station.non_actions import receipts
from console.station.proposals.live_verdicts import Ruling
from console.station.unit import Unit

BATCH = 12
REST_PER_SECOND_WORKED = 3.0  # refreshing alone takes at most a quarter of the time
ON_SCREEN_WEIGHT = 4.0


class Rejudging:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._rested_at_s = 0.0

    async def run(self) -> None:
        while batch := self._due()[:BATCH]:
            began_s = time.monotonic()
            await self.refresh(batch, "routine")
            if not self._unit.work.lockstep:
                ended_s = time.monotonic()
                self._rested_at_s = ended_s + REST_PER_SECOND_WORKED * (ended_s - began_s)

    async def refresh(self, cases: Sequence[Case], lane: Lane) -> None:
        unit = self._unit
        rulings = list(zip(cases, await unit.docket.rule_on(cases, lane), strict=True))
        try:
            await unit.ledger.commit(lambda transaction: self._enter(transaction, rulings))
        except Unavailable:
            for case, ruling in rulings:
                unit.docket.show_unrecorded(case, ruling)
            raise

    async def catch_up(self, cases: Iterable[Case]) -> None:
        """Nobody is shown a verdict that was for another profile, step or approval."""
        cases = list(cases)
        while outdated := [case for case in cases if self._unit.docket.is_outdated(case)]:
            try:
                await self.refresh(outdated[:BATCH], "arrivals")
            except Unavailable:
                return

    def _enter(self, transaction: Transaction, rulings: list[tuple[Case, Ruling]]) -> None:
        for case, ruling in rulings:
            if shown := self._unit.docket.enter(transaction, case, ruling):
                receipts.note_return(transaction, case, shown.verdict)

    def _due(self) -> list[Case]:
        """Those that something has happened to, then the stalest. Those on a screen go first."""
        unit, now_s = self._unit, self._unit.plant.seen_s
        is_rested = time.monotonic() >= self._rested_at_s
        on_screen = unit.attendance.on_screen()
        due = []
        for case in unit.state.live():
            entry = unit.docket.entries.get(case.number)
            age_s = now_s - entry.latest.snapshot.at_s if entry else 0.0
            pressing = (
                entry is None
                or unit.docket.is_outdated(case)
                or entry.latest.situation != unit.docket.situation(entry.latest.submission, case.step)
                or (entry.passing_since_s is not None and age_s >= min(1.0, unit.refresh_s))
            )
            if pressing or (is_rested and age_s >= unit.refresh_s):
                watched = case.number in on_screen or case.state == "approved"
                weight = ON_SCREEN_WEIGHT if watched else 1.0
                due.append((not pressing, pressing and not watched, -age_s * weight, case.number))
        return [unit.state.cases[number] for *_, number in sorted(due)]
