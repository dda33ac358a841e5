"""Keeps the model's track record, and widens its bands when they prove too narrow."""

from functools import partial

from console.judging.track_record import TrackRecord, Widening
from console.records import facts
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler


async def score_forecasts(plant: Plant, ledger: Ledger, scheduler: Scheduler) -> None:
    record = plant.track_record
    if record.wants_forecast(plant.seen_s):
        snapshot, problem = await plant.predict("spare", lambda h: (h.snapshot, h.model_problem))
        if problem is None:
            record.start(snapshot)
    while past := record.due(plant.seen_s):
        if widening := record.add(past, await scheduler.run("spare", partial(record.scored, past))):
            await ledger.commit(partial(_widen, plant, record, widening))
            record.begin_again()


def _widen(plant: Plant, record: TrackRecord, widening: Widening, transaction: Transaction) -> None:
    if record is plant.track_record:  # or else another profile has been activated meanwhile
        transaction.add(
            facts.BandsWidened(model=plant.model_digest, factor=widening.factor, why=widening.why)
        )
