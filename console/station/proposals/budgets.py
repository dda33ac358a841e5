"""Each advisor's allowance, so that one in a loop cannot flood the operator or starve the rest."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from console.records import facts
from console.records.refusals import TooMany
from console.records.views import Actor, Budget
from console.station.core.ledger import Ledger
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from profiles.durations import spoken

CALLS_PER_S = 50.0
BURST = 250
MAX_IN_LINE = 256
MAX_LIVE_PER_PERSON = 500
# An advisor that has spent its budget can still ask a person, or say that it stops.
LAST_WORDS = 3
_LAST_WORD_KINDS = ("ask_human", "stop_success", "stop_partial", "stop_blocked")


class Budgets:
    def __init__(self, plant: Plant, ledger: Ledger, scheduler: Scheduler) -> None:
        self._plant, self._ledger, self._scheduler = plant, ledger, scheduler
        self._lines: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._in_line: Counter[str] = Counter()
        self._paid_until_s: dict[str, float] = {}
        self._reported_s: dict[str, float] = {}

    @asynccontextmanager
    async def turn(self, actor: Actor, queue: str = "") -> AsyncIterator[None]:
        """One costly call at a time for each caller and queue, so that callers take turns."""
        self._limit_rate(actor)
        self._in_line[actor.name] += 1
        try:
            async with self._lines[actor.name, queue]:
                if self._scheduler.lockstep:
                    await asyncio.sleep(0)  # nothing else would let other callers in
                yield
        finally:
            self._in_line[actor.name] -= 1

    def _limit_rate(self, actor: Actor) -> None:
        if self._in_line[actor.name] >= MAX_IN_LINE:
            raise TooMany(f"{MAX_IN_LINE} of your calls are waiting already. Send one at a time.")
        if actor.role != "advisor" or self._scheduler.lockstep:
            return
        now_s = time.monotonic()
        paid_until_s = max(now_s, self._paid_until_s.get(actor.name, now_s))
        if paid_until_s - now_s > BURST / CALLS_PER_S:
            raise TooMany(f"An advisor may make {CALLS_PER_S:g} such calls a second. Slow down.")
        self._paid_until_s[actor.name] = paid_until_s + 1 / CALLS_PER_S

    def left(self, actor: Actor) -> Budget:
        allowed = self._plant.profile.advisors
        return Budget(
            decisions=max(0, allowed.decisions - len(self._spent(actor, facts.Proposed.kind))),
            dry_runs=max(0, allowed.dry_runs - len(self._spent(actor, facts.DryRun.kind))),
            live=max(0, self._live_limit(actor) - self._live(actor)),
            window_s=allowed.window,
        )

    async def check_decision(self, actor: Actor, kind: str) -> None:
        extra = LAST_WORDS if kind in _LAST_WORD_KINDS else 0
        await self._check(actor, facts.Proposed.kind, self._plant.profile.advisors.decisions, extra)
        stays_live = kind in ("act", "plan", "run_procedure", "wait", "ask_human")
        if stays_live and self._live(actor) >= (limit := self._live_limit(actor)) + extra:
            await self._refuse(actor, f"{limit} live proposals is the limit. Withdraw one first.", 1.0)

    async def check_dry_run(self, actor: Actor) -> None:
        await self._check(actor, facts.DryRun.kind, self._plant.profile.advisors.dry_runs, 0)

    async def _check(self, actor: Actor, kind: str, allowed: int, extra: int) -> None:
        spent, window_s = self._spent(actor, kind), self._plant.profile.advisors.window
        if actor.role == "advisor" and len(spent) >= allowed + extra:
            what = "decisions" if kind == facts.Proposed.kind else "dry runs"
            wait_s = window_s + min(spent, default=self._plant.now_s) - self._plant.now_s
            message = f"The budget of {allowed} {what} in {spoken(window_s)} is spent."
            await self._refuse(actor, f"{message} Try again in {spoken(wait_s)}, or ask a person.", wait_s)

    async def _refuse(self, actor: Actor, message: str, wait_s: float) -> None:
        last_s = self._reported_s.get(actor.name)
        if actor.role == "advisor" and (
            last_s is None or self._plant.now_s - last_s >= self._plant.profile.advisors.window
        ):
            await self._ledger.commit(lambda d: d.add(facts.BudgetSpent(advisor=actor.name, detail=message)))
            self._reported_s[actor.name] = self._plant.now_s
        raise TooMany(message, wait_s / (self._plant.link.speed or 1.0))

    def _spent(self, actor: Actor, kind: str) -> list[float]:
        now_s, window_s = self._plant.now_s, self._plant.profile.advisors.window
        spending = self._ledger.state.spending.get((actor.name, kind), ())
        return [at_s for at_s, _ in spending if 0 <= now_s - at_s < window_s]

    def _live_limit(self, actor: Actor) -> int:
        return self._plant.profile.advisors.live if actor.role == "advisor" else MAX_LIVE_PER_PERSON

    def _live(self, actor: Actor) -> int:
        own = (
            proposal
            for proposal in self._ledger.state.live()
            if proposal.proposed.proposer.name == actor.name
        )
        return sum(
            1 for proposal in own if proposal.repeat_of is None and proposal.proposed.decision != "invalid"
        )
