"""Records what must outlast the readings that showed it: hazards, and doubts about instruments or models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from console.records import facts
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from simulators.twin.estimate import Doubt, Estimate

# A reading that hovers on a threshold would otherwise make a fact on every scan.
CLEARED_AFTER_S = 10.0
# A model that was not trusted before a restart must fit for this share of the horizon, or this long if less.
PROBATION_SHARE, LONGEST_PROBATION_S = 0.25, 600.0
SAME_JUMP_WITHIN = 0.25  # of its size, which the estimator goes on refining


@dataclass
class PlantLog:
    plant: Plant
    ledger: Ledger
    scheduler: Scheduler
    _clear_since_s: dict[str, float] = field(default_factory=dict)
    _asked_s: float = -math.inf
    _fits_since_s: float = math.inf

    def check_hazards(self, transaction: Transaction) -> None:
        recorded, now_s = self.ledger.state.hazards, transaction.now_s
        for name, state in self.plant.monitor.hazards.items():
            is_on_record = name in recorded and recorded[name][1].now == "active"
            if state.active is False and is_on_record:
                if now_s - self._clear_since_s.setdefault(name, now_s) >= CLEARED_AFTER_S:
                    transaction.add(facts.HazardChanged(hazard=name, now="cleared"))
                continue
            self._clear_since_s.pop(name, None)
            if state.active and not is_on_record:
                transaction.add(facts.HazardChanged(hazard=name, now="active"))

    def check_freezes(self, transaction: Transaction) -> None:
        plant, doubts = self.plant, self.ledger.state.doubts
        for tag, reading in plant.problems.items():
            is_new = reading.problem == "INSTRUMENT_FROZEN" and (tag, "frozen") not in doubts
            if is_new and tag in plant.monitor.tags and reading.value is not None:
                marks = ((reading.since_s or transaction.now_s, reading.value),)
                transaction.add(facts.Doubted(tag=tag, doubt="frozen", marks=marks, detail=reading.message))
        for (tag, kind), (_, doubted) in doubts.items():
            if kind == "frozen" and tag in plant.profile.tags:
                reading = plant.reading(tag)
                has_moved = reading.value not in (None, doubted.marks[0][1])
                if reading.problem is None or (has_moved and reading.problem != "INSTRUMENT_FROZEN"):
                    transaction.add(facts.DoubtEnded(tag=tag, doubt=kind, reason="It is no longer frozen."))
                    transaction.afterwards.append(plant.apply_flags)

    async def check_estimate(self) -> None:
        """This also keeps the estimator up to date, so that its work does not fall on the next proposal."""
        plant, now_s = self.plant, self.plant.seen_s
        if now_s - self._asked_s >= plant.refresh_s:
            self._asked_s, conditions = now_s, plant.freshness.conditions
            estimate = (await self.scheduler.result(plant.tracker.estimated(plant.observed(), None))).estimate
            await self.ledger.commit(partial(self._record_estimate, estimate, conditions))

    def _record_estimate(self, estimate: Estimate | None, conditions: int, transaction: Transaction) -> None:
        if conditions != self.plant.freshness.conditions:
            self._asked_s = -math.inf  # a person may have ended a doubt meanwhile
        elif estimate is not None:
            self._record_jumps(estimate.doubts, transaction)
            self._record_trust(estimate.untrusted, transaction)

    def _record_trust(self, untrusted: str | None, transaction: Transaction) -> None:
        plant, now_s = self.plant, transaction.now_s
        is_on_record = (plant.model_name, "model") in self.ledger.state.doubts
        if untrusted or plant.link_state.problem:
            self._fits_since_s = math.inf
        else:
            self._fits_since_s = min(self._fits_since_s, now_s)
        wait_s = min(PROBATION_SHARE * plant.profile.consequence.horizon, LONGEST_PROBATION_S)
        has_fitted = now_s - self._fits_since_s >= (wait_s if plant.distrust else CLEARED_AFTER_S)
        if plant.distrust and (has_fitted or not is_on_record):
            transaction.afterwards.append(plant.end_distrust)
        if untrusted and not is_on_record:
            transaction.add(facts.Doubted(tag=plant.model_name, doubt="model", marks=(), detail=untrusted))
        elif is_on_record and has_fitted:
            transaction.add(
                facts.DoubtEnded(tag=plant.model_name, doubt="model", reason="The readings fit it again.")
            )

    def _record_jumps(self, doubts: Sequence[Doubt], transaction: Transaction) -> None:
        recorded = {
            tag: each for (tag, kind), (_, each) in self.ledger.state.doubts.items() if kind == "jump"
        }
        for tag in dict.fromkeys((*(doubt.instrument for doubt in doubts), *recorded)):
            marks = tuple((doubt.at_s, doubt.size) for doubt in doubts if doubt.instrument == tag)
            size = sum(size for _, size in marks)
            if not marks:
                transaction.add(
                    facts.DoubtEnded(tag=tag, doubt="jump", reason="The readings have settled it.")
                )
            elif tag not in recorded or not math.isclose(
                size, sum(size for _, size in recorded[tag].marks), rel_tol=SAME_JUMP_WITHIN
            ):
                profile = self.plant.profile
                detail = (
                    f"{profile.title(tag)} jumped by {profile.tags[tag].show(size)}, and nothing shows "
                    "whether the plant did. Flag it, have it checked, then clear the flag."
                )
                transaction.add(facts.Doubted(tag=tag, doubt="jump", marks=marks, detail=detail))
