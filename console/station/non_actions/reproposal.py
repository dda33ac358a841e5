"""Brings a closed proposal back, as a new one, when its condition for looking again comes true."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from console.journal.cases import Case
from console.records import facts
from console.records.facts import STATION, LookAgain
from console.station.core.ledger import Transaction
from console.station.non_actions import receipts
from console.station.proposals.arrivals import Arrival, admit, receive, with_outlook
from console.station.proposals.live_verdicts import UNBLOCK_AFTER_S
from console.station.unit import Unit

CHECKS_APART_S = 1.0
REFRESHES_BETWEEN_TRIALS = 30  # of one that only a roll-out can clear, while nothing else changes


class _Trial(NamedTuple):
    at_s: float
    situation: Hashable
    passing_since_s: float | None


class Returns:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._trials: dict[int, _Trial] = {}
        self._next_s = -float("inf")

    async def run(self) -> None:
        unit = self._unit
        if unit.now_s < self._next_s:
            return
        self._next_s = unit.now_s + max(CHECKS_APART_S, unit.plant.adapter.speed / 4)
        watched = unit.state.watched(unit.now_s)
        self._trials = {c.number: self._trials[c.number] for c in watched if c.number in self._trials}
        for case in watched:
            if (
                case.receipt
                and not self._is_overtaken(case)
                and await self._is_due(case, case.receipt.look_again)
            ):
                arrival = await receive(unit, case.proposed.proposer, case.proposed.record, "routine", case)
                arrival = await with_outlook(unit, arrival, "routine")
                await unit.ledger.commit(partial(self._bring_back, case, arrival))

    def _is_overtaken(self, case: Case) -> bool:
        """The move, or a larger one, has been made since. Brought back, it would do nothing or undo that."""
        plant, wanted = self._unit.plant, case.move.values if case.move else {}
        found = plant.positions(wanted)

        def is_reached(name: str) -> bool:
            value, now = wanted[name], found[name]
            is_passed = (value - case.stood.get(name, value)) * (now - value) > 0
            return not plant.differs(name, now, value) or (
                is_passed and not plant.profile.actuators[name].choices
            )

        return bool(wanted) and all(name in found and is_reached(name) for name in wanted)

    async def _is_due(self, case: Case, condition: LookAgain) -> bool:
        unit = self._unit
        if condition.at_s is not None:
            return unit.now_s >= condition.at_s
        if condition.rule:
            try:
                return unit.plant.truth(unit.profile.rule(condition.rule)) is True
            except ValueError:
                return False  # a newer profile no longer has its tags
        if condition.hazard and (change := unit.state.hazards.get(condition.hazard)):
            return change[1].now == "active" and change[0].number > case.receipt_fact
        return condition.passes is not None and await self._passes(case, condition.passes)

    async def _passes(self, case: Case, tier: str) -> bool:
        unit, last = self._unit, self._trials.get(case.number)
        if (
            last
            and last.passing_since_s is None
            and unit.now_s - last.at_s < REFRESHES_BETWEEN_TRIALS * unit.refresh_s
            and last.situation == unit.docket.situation(unit.docket.submission(case), case.step)
        ):
            return False
        [ruling] = await unit.docket.rule_on([case], "routine")
        at_s, since_s = ruling.snapshot.at_s, None
        if receipts.passes(ruling.verdict, tier):
            since_s = last.passing_since_s if last and last.passing_since_s is not None else at_s
        self._trials[case.number] = _Trial(at_s, ruling.situation, since_s)
        return since_s is not None and at_s - since_s >= UNBLOCK_AFTER_S

    def _bring_back(self, case: Case, arrival: Arrival, transaction: Transaction) -> None:
        unit, proposed = self._unit, arrival.proposed
        twins = (
            c.number for c in unit.state.live() if c.proposed.moves and c.proposed.moves == proposed.moves
        )
        number = next(twins, None) or admit(unit, transaction, arrival, STATION)
        reason = f"its condition for looking again came true. It is back as proposal {number}."
        transaction.add(facts.Returned(reason=reason, returned_as=number), case)
