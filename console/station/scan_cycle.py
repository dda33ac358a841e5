"""One cycle of the station: take in readings, then do whatever they and the time call for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.core.recall import memory_s
from console.station.core.scheduler import Job, Scheduler
from console.station.proposals.live_verdicts import LiveVerdicts

FORGET_EVERY_S = 60.0
FORGET_EVERY_FACTS = 1000
SAVE_EVERY_FRAMES = 600  # a start replays at most this many

Rule = Callable[[Transaction], None]


@dataclass
class ScanCycle:
    plant: Plant
    ledger: Ledger
    verdicts: LiveVerdicts
    scheduler: Scheduler
    closing_rules: Sequence[Rule]  # they close or lapse what time or the plant has overtaken
    other_rules: Sequence[Rule]
    jobs: Mapping[str, Job]  # they wait for the controller or for roll-outs, so none holds up the next cycle
    _forgot_at: tuple[float, int] = field(init=False)
    _saved_at_frame: int = -SAVE_EVERY_FRAMES

    def __post_init__(self) -> None:
        self._forgot_at = self.plant.now_s, self.ledger.state.head

    async def step(self) -> None:
        await self.scheduler.attempt("reading", self.plant.poll)
        await self.scheduler.attempt("recording", self._record)
        for name, job in (*self.jobs.items(), ("housekeeping", self._keep_house), ("saving", self._save)):
            await self.scheduler.start(name, job)

    async def bring_up_to_date(self) -> None:
        """So that no step is taken on a proposal that time, the plant or another fact has overtaken."""
        await self.ledger.catch_up()
        for rule in self.closing_rules:
            await self.ledger.commit(rule)

    async def _record(self) -> None:
        for rule in (*self.closing_rules, *self.other_rules):
            await self.ledger.commit(rule)

    async def _keep_house(self) -> None:
        await self.ledger.catch_up()
        state, now_s, (forgot_s, forgot_at_fact) = self.ledger.state, self.plant.now_s, self._forgot_at
        is_due = now_s - forgot_s >= FORGET_EVERY_S or state.head - forgot_at_fact >= FORGET_EVERY_FACTS
        if is_due and not self.ledger.trouble:
            self._forgot_at = now_s, state.head
            state.forget(now_s, memory_s(self.plant.profile))
            self.verdicts.forget()
            await self.ledger.save_checkpoint()

    async def _save(self) -> None:
        memory = self.plant.memory
        if memory.frames - self._saved_at_frame >= SAVE_EVERY_FRAMES:
            self._saved_at_frame = memory.frames
            await memory.save(self.plant.tracker)
