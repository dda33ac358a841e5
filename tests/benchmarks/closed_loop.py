"""How many upsets the built-in advisor and the gate hold, and bring back to normal, with people in the loop.

    python -m tests.benchmarks.closed_loop PLANT [UPSETS [FIRST_SEED]]

Each upset has one or two plant faults, and every other one a failed instrument too. All are mended after a
while. People sign and execute whatever passes, each after a delay. The plant shares no code with the twin.
"""

import asyncio
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unittest.mock import AsyncMock, patch

from console.advisors.sound import SoundAdvisor
from console.api.hosting import hosted
from console.engineering.direct_adapter import DirectAdapter
from console.records.refusals import Refusal
from console.records.views import Actor
from console.station.views.forecast_cache import ForecastCache
from profiles.loading import load_profile
from simulators.twin.model import Model
from tests.benchmarks.true_plant import TruePlant
from tests.benchmarks.upsets import can_be_held, upset

NORMAL_WITHIN = 0.03  # of an actuator's range
OPERATOR, SUPERVISOR = (Actor(name=role, role=role, synthetic=True) for role in ("operator", "supervisor"))


@cache
def model_of(name):
    return Model(load_profile(name))


class People:
    """They take each move that passes one stage further, once they have had time to."""

    def __init__(self, host, reaction_s):
        self._station, self._reaction_s, self._since_s = host.station, reaction_s, {}
        self.is_busy = False

    async def attend(self, now_s):
        views = (await self._station.overview(OPERATOR)).proposals
        moves = [view for view in views if view.live and view.decision in ("act", "plan", "run_procedure")]
        self.is_busy = bool(moves)
        for view in (view for view in moves if view.outcome != "blocked"):
            is_signed = view.outcome == "eligible"
            stage = view.fact, view.step, is_signed
            if now_s - self._since_s.setdefault(stage, now_s) < self._reaction_s:
                continue
            with suppress(Refusal):  # a step may not be due, or the plant may overtake it
                if is_signed:
                    await self._station.verb(OPERATOR, view.fact, "execute", "It passes.")
                    continue
                if view.state == "open":
                    await self._station.verb(OPERATOR, view.fact, "escalate", "It needs a signature.")
                await self._station.verb(SUPERVISOR, view.fact, "approve", "Agreed.")
                del self._since_s[stage]  # a signature that lapses takes as long again
                self._since_s[view.fact, view.step, True] = now_s


def is_at_normal(plant):
    true, tags = plant.true(), plant.profile.actuators
    is_back = all(abs(true[name] - tag.start) <= NORMAL_WITHIN * tag.span for name, tag in tags.items())
    return is_back and not plant.process.plants.batch.acting.any()


class TimedClient:
    """The advisor's client, with the CPU time of each search for a rescue."""

    def __init__(self, client):
        self._client, self.rescue_s = client, []

    def __getattr__(self, name):
        return getattr(self._client, name)

    async def way_forward(self, without):
        began_s, way = time.process_time(), await self._client.way_forward(without)
        if way.purpose in ("rescue", "safe_state"):
            self.rescue_s.append(time.process_time() - began_s)
        return way


class Result(NamedTuple):
    is_held: bool
    is_normal: bool  # held, and in the end with every actuator back, no hazard and no trip
    rescue_s: list


async def run(model, drawn, seed):
    setup, plant = drawn.setup, TruePlant(drawn.process.copies(1), drawn.failures, seed)
    options = {"model": model, "lockstep": True, "throwaway": True, "allow_writes": True}
    with (
        tempfile.TemporaryDirectory() as data,
        # These cost more than all else. Any change of conditions, and any execution, is still judged at once.
        patch.object(ForecastCache, "count_down", AsyncMock()),
        patch("console.station.core.plant.LOCKSTEP_REFRESH_S", setup.look_s),
    ):
        async with hosted(model.profile, Path(data), DirectAdapter(plant), **options) as host:
            client, people = (
                TimedClient(host.client("advisor", "advisor", None)),
                People(host, drawn.reaction_s),
            )
            advisor, head, looked_s, is_normal = SoundAdvisor(client), 0, 0.0, False
            while plant.process.is_held[0] and plant.now_s < setup.lasts_s and not is_normal:
                plant.advance(setup.scan_s)
                await host.station.step()
                look_s = setup.look_s * (plant.now_s > setup.alert_s)
                if is_due := host.station.head != head or plant.now_s - looked_s >= look_s:
                    head, looked_s = host.station.head, plant.now_s
                    await advisor.step()
                if is_due or people.is_busy:
                    await people.attend(plant.now_s)
                if plant.now_s > drawn.followed_s and is_at_normal(plant):
                    is_normal = not (await host.station.overview(OPERATOR)).hazards
    is_held = bool(plant.process.is_held[0])
    return Result(is_held, is_held and is_normal, client.rescue_s)


def main(name, count=20, first=0):
    holdable, times_s = [], []
    for seed in range(int(first), int(first) + int(count)):
        drawn = upset(name, seed)
        result, is_holdable = asyncio.run(run(model_of(name), drawn, seed)), can_be_held(drawn)
        holdable += [result] * is_holdable
        times_s += result.rescue_s
        outcome = "back to normal" if result.is_normal else "held" if result.is_held else "lost"
        print(f"{seed}: {drawn}: {outcome}{'' if is_holdable else ' (not holdable)'}", flush=True)
    print(
        f"{name}: of {count} upsets, a planner that knows the plant holds {len(holdable)}."
        f" Of those, {sum(each.is_held for each in holdable)} are held"
        f" and {sum(each.is_normal for each in holdable)} are back to normal."
    )
    if times_s:
        print(
            f"CPU time of a search for a rescue: median {median(times_s):.2f} s, most {max(times_s):.2f} s."
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
