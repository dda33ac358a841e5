"""Predictions for screens. Each is worked out only when asked for, and once for all who ask."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from console.journal.proposal_state import ProposalState
from console.journal.state import JournalState
from console.judging.evaluator import Evaluator
from console.records.forecasts import Forecast, Gauge
from console.records.verdicts import Exploration
from console.station.core.plant import Plant
from console.station.core.scheduler import Lane, Scheduler
from console.station.proposals.live_verdicts import LiveVerdicts

T = TypeVar("T")
MAX_KEPT = 256
REFRESHES_PER_SEARCH = 6  # a search is many roll-outs, so its answer serves for longer
# Real seconds. An outlook that takes over the first is not waited for, and others for up to the second.
SLOW_OUTLOOK_S, LONGEST_WAIT_S = 0.5, 2.0
SLOW_OUTLOOK_RESTS = 3  # times as long as it took, so that it leaves the cores to verdicts
OLDEST_SHOWN_S = 60.0


class Outlook(NamedTuple):
    """What happens with no action."""

    gauges: tuple[Gauge, ...]
    foreseen: dict[str, float]
    model_problem: str | None  # why nothing can be predicted, if that is so


class _Finished(NamedTuple):
    outlook: Outlook
    basis: tuple[object, int]  # the tracker and the conditions that it was worked out under
    began_s: float  # real
    took_s: float


class _Kept(NamedTuple):
    at_s: float
    conditions: int
    result: asyncio.Future[Any]


class ForecastCache:
    def __init__(
        self, plant: Plant, state: JournalState, verdicts: LiveVerdicts, scheduler: Scheduler
    ) -> None:
        self._plant, self._state, self._verdicts, self._scheduler = plant, state, verdicts, scheduler
        self._kept: OrderedDict[Hashable, _Kept] = OrderedDict()
        self._deadlines_s: dict[int, float | None] = {}
        self._finished: _Finished | None = None

    async def outlook(self) -> Outlook:
        return await self._shared(
            "outlook", "arrivals", 1, lambda h: Outlook(h.gauges(), h.foreseen(), h.model_problem)
        )

    async def shown_outlook(self) -> Outlook:
        """For the overview, which must not wait for a large model. It then gets the last one that came."""
        scheduler, last = self._scheduler, self._finished
        if scheduler.lockstep:
            return await self.outlook()
        if last is None or last.took_s <= SLOW_OUTLOOK_S:
            await scheduler.start("outlook", self._renew_outlook)
            await scheduler.wait_for("outlook", LONGEST_WAIT_S)
        elif (
            last.basis != self._basis
            or scheduler.real_s() - last.began_s > (1 + SLOW_OUTLOOK_RESTS) * last.took_s
        ):
            await scheduler.start("outlook", self._renew_outlook)
        last = self._finished
        if last and last.basis == self._basis and scheduler.real_s() - last.began_s <= OLDEST_SHOWN_S:
            return last.outlook
        return Outlook((), {}, "It is still being worked out.")

    @property
    def _basis(self) -> tuple[object, int]:
        return self._plant.tracker, self._plant.freshness.conditions

    async def _renew_outlook(self) -> None:
        """Again at once if the conditions change meanwhile."""
        basis = None
        while basis != self._basis:
            basis, began_s = self._basis, self._scheduler.real_s()
            outlook = await self.outlook()
            self._finished = _Finished(outlook, basis, began_s, self._scheduler.real_s() - began_s)

    async def forecast(self, proposal: ProposalState | None) -> Forecast | None:
        """A move that has been made is already in the no-action forecast."""
        if (
            proposal is None
            or proposal.write
            or proposal.effect
            or not (submission := self._verdicts.submission(proposal)).moves
        ):
            return await self._shared("forecast", "routine", 1, lambda evaluator: evaluator.forecast(None))
        draw = partial(Evaluator.forecast_of, submission=submission, context=self._verdicts.context(proposal))
        return await self._shared(("forecast", proposal.number, proposal.step), "routine", 1, draw)

    async def explore(self, proposal: ProposalState) -> Exploration | None:
        submission, context = self._verdicts.submission(proposal), self._verdicts.context(proposal)
        explore = partial(Evaluator.explore, submission=submission, context=context)
        return await self._shared(
            ("explore", proposal.number, proposal.step), "spare", 2, explore, submission.cited
        )

    def countdown_s(self, proposal: ProposalState) -> float | None:
        deadline_s = self._deadlines_s.get(proposal.number) if self._has_countdown(proposal) else None
        return None if deadline_s is None else max(0.0, deadline_s - self._plant.now_s)

    async def count_down(self, proposal: ProposalState, *, wait_for_first: bool) -> None:
        """Keep an escalation's countdown current, without holding up the screen that shows it."""
        if not self._has_countdown(proposal):
            self._deadlines_s.pop(proposal.number, None)
        elif wait_for_first and proposal.number not in self._deadlines_s:
            await self._find_deadline(proposal)
        else:
            await self._scheduler.start(
                f"countdown {proposal.number}", partial(self._find_deadline, proposal)
            )

    def _has_countdown(self, proposal: ProposalState) -> bool:
        is_waiting = proposal.state in ("escalated", "approved") and proposal.move is not None
        return is_waiting and self._verdicts.verdict(proposal).outcome != "blocked"

    async def _find_deadline(self, proposal: ProposalState) -> None:
        submission, context = self._verdicts.submission(proposal), self._verdicts.context(proposal)

        def deadline_s(evaluator: Evaluator) -> float | None:
            delay_s = evaluator.last_safe_moment_s(submission, context)
            return None if delay_s is None else evaluator.snapshot.at_s + delay_s

        key = ("countdown", proposal.number, proposal.step)
        found_s = await self._shared(key, "spare", REFRESHES_PER_SEARCH, deadline_s, submission.cited)
        self._deadlines_s = {n: at_s for n, at_s in self._deadlines_s.items() if n in self._state.unfinished}
        self._deadlines_s[proposal.number] = found_s

    async def _shared(
        self,
        key: Hashable,
        lane: Lane,
        refreshes: int,
        work: Callable[[Evaluator], T],
        also: tuple[str, ...] = (),
    ) -> T:
        kept = self._kept.get(key)
        if (
            kept is None
            or kept.conditions != self._plant.freshness.conditions
            or (kept.result.done() and self._plant.now_s - kept.at_s >= refreshes * self._plant.refresh_s)
        ):
            moment = self._plant.moment(also)
            job = self._plant.predict(lane, work, moment)
            self._kept[key] = kept = _Kept(
                self._plant.now_s, moment.freshness.conditions, asyncio.ensure_future(job)
            )
            self._kept.move_to_end(key)
            if len(self._kept) > MAX_KEPT:
                self._kept.popitem(last=False)
        result: T = await asyncio.shield(kept.result)
        return result
