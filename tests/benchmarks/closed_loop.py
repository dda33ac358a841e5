"""How many upsets the built-in advisor and the gate hold, and bring back to normal, with people in the loop.

    python -m tests.benchmarks.closed_loop PLANT [UPSETS [FIRST_SEED]]

Each upset has one or two plant faults, and every other one a failed instrument too. All are mended after a
while. People sign and execute whatever passes, each step after a delay. The file also runs in a checkout of
release 0.2.0. The plant is the simulated one: it has hidden parameters, but the twin's equations.
"""

import asyncio
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from console.advisors.sound import SoundAdvisor
from profiles.errors import InputError
from profiles.schema.simulation import Fault
from simulators.plant.plant import SimulatedPlant
from tests.stations import PASSWORD, rig

BEGINS_S = 30.0
NORMAL_WITHIN = 0.03  # of an actuator's range


class Study(NamedTuple):
    faults: dict  # the range of each quantity's new value
    instruments: tuple
    strongest: tuple  # what a planner that knows the plant would try, within one step of each action
    reaction_s: tuple  # a person's time to execute a step; a signature takes as long again
    mended_s: float
    lasts_s: float
    every_s: float


STUDIES = {
    "reactor": Study(
        {"supply": (0.15, 0.33), "preheat_error": (10, 22), "fouling": (0.2, 0.45)},
        ("TI101", "TI104", "FI102", "ZI102", "TI106", "FI103", "TI107"),
        ({"HV105": 100, "TIC107": 47}, {"HV105": 100, "TIC107": 47, "HV108": 100}),
        (20, 60),
        900,
        3000,
        5,
    ),
    "column": Study(
        {"steam": (5.2, 6.2), "feed_error": (0.25, 0.4)},
        ("TI210", "FI200", "PI203", "PDI204", "TI230"),
        ({"FIC200": 0.6}, {"FIC200": 0.6, "HV203": 100}),
        (30, 90),
        1800,
        5400,
        8,
    ),
}


def upset(study, seed):
    chance = random.Random(seed)
    timing = {"at": f"{BEGINS_S}s", "lasts": f"{study.mended_s}s"}
    names = chance.sample(sorted(study.faults), chance.choice((1, 2)))
    faults = [Fault(kind="change", target=n, value=chance.uniform(*study.faults[n]), **timing) for n in names]
    if seed % 2:
        faults.append(Fault(kind="stale", target=chance.choice(study.instruments), **timing))
    return faults, chance.uniform(*study.reaction_s)


class Envelope:
    """Held: no trip, and no limit broken for longer than its `recover_within`."""

    def __init__(self, plant):
        self._plant, self._outside_s, self.is_held = plant, {}, True

    def follow(self, seconds):
        for name, value in self._plant.goals()[0].items():
            limit = self._plant.profile.envelope[name]
            if (limit.max is not None and value > limit.max) or (limit.min is not None and value < limit.min):
                self._outside_s[name] = self._outside_s.get(name, 0.0) + seconds
                self.is_held &= self._outside_s[name] <= (limit.recover_within or 0.0)
        self.is_held &= not self._plant.tripped


def holds(model, study, seed, settings):
    """With these settings made as soon after the fault as people can sign and execute them."""
    faults, reaction_s = upset(study, seed)
    plant = SimulatedPlant(model, seed=seed, faults=faults)
    envelope = Envelope(plant)
    plant.advance(BEGINS_S + 2 * reaction_s)
    for name, value in settings.items():
        plant.write(name, value)
    while envelope.is_held and plant.now_s < 1.5 * study.mended_s:
        plant.advance(10)
        envelope.follow(10)
    return envelope.is_held


async def attend(station, waiting, reaction_s):
    """Take each move that passes one stage further, once a person has had time to."""
    now_s = station.plant.now_s
    for view in (await station.operator.overview()).proposals:
        if (
            not view.live
            or view.outcome == "blocked"
            or view.decision not in ("act", "plan", "run_procedure")
        ):
            continue
        is_signed = view.outcome == "eligible"
        if now_s - waiting.setdefault((view.fact, view.step, is_signed), now_s) >= reaction_s:
            with suppress(InputError):  # the plant may overtake a step
                if is_signed:
                    await station.operator.verb(view.fact, "execute", "It passes.")
                    continue
                if view.state == "open":
                    await station.operator.verb(view.fact, "escalate", "It needs a signature.")
                await station.supervisor.verb(view.fact, "approve", "Agreed.", password=PASSWORD)


async def run(name, seed):
    """Whether the upset needs a move, can be held, was held, and ended with the plant back to normal."""
    study = STUDIES[name]
    faults, reaction_s = upset(study, seed)
    with tempfile.TemporaryDirectory() as data:
        async with rig(name, Path(data), faults=faults, seed=seed) as station:
            plant, advisor, waiting = station.plant, SoundAdvisor(station.advisor), {}
            envelope, is_normal = Envelope(plant), False
            while envelope.is_held and plant.now_s < study.lasts_s and not is_normal:
                await station.run(3 * study.every_s, study.every_s)
                envelope.follow(3 * study.every_s)
                await advisor.step()
                await attend(station, waiting, reaction_s)
                if plant.now_s > 1.5 * study.mended_s:
                    truth, tags = plant.truth(), plant.profile.actuators
                    is_back = all(abs(truth[n] - t.start) <= NORMAL_WITHIN * t.span for n, t in tags.items())
                    is_normal = is_back and not (await station.operator.overview()).hazards
    can_hold = envelope.is_held or any(holds(plant.model, study, seed, each) for each in study.strongest)
    return not holds(plant.model, study, seed, {}), can_hold, envelope.is_held, envelope.is_held and is_normal


def main(name, count=20, first=0):
    rows = []
    for seed in range(int(first), int(first) + int(count)):
        rows.append(asyncio.run(run(name, seed)))
        what = ", ".join(
            f"{f.target} {f.kind if f.value is None else round(f.value, 2)}"
            for f in upset(STUDIES[name], seed)[0]
        )
        print(
            seed,
            what,
            dict(zip(("needs a move", "holdable", "held", "normal"), rows[-1], strict=True)),
            flush=True,
        )
    needs, holdable, held, normal = map(sum, zip(*rows, strict=True))
    print(
        f"{name}: {len(rows)} upsets, {needs} lost with no action, {holdable} holdable,"
        f" {held} held, {normal} back to normal"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
