"""The stated risk against a count of many plain members of the same model and estimate.

This checks the sampler alone. `calibration` checks the whole gate against an independent truth.
"""

import json

import numpy as np

from console.judging.attempts import Attempt
from console.judging.prediction import Prediction
from console.records.snapshot import Move
from profiles.loading import restore_profile
from simulators.twin.model import Model
from tests.benchmarks.timing import print_table
from tests.console.judging.small import KILN, bench_of, heating
from tests.profiles.bundled.scenes import Scene

AIMS = (0.03, 0.005, 0.001)
MEMBERS, SEEDS = 16384, 4


def reactor(*, calm):
    scene = Scene("reactor", calm=calm)
    scene.run(60 if calm else 300)
    return Model(scene.profile), scene.builder.snapshot(scene.plant.now_s)


def kiln(changes, start, power):
    bench = heating(bench_of(KILN, changes), start, power, 60)
    return bench.judge.model, bench.snapshot()


def situations():
    """Each with an actuator, a value that is safe and one that is not."""
    wandering, rescue = {"model.states.T.drift": 0.3}, {"envelope.hot.recover_within": "2min"}
    yield "Reactor, more feed", *reactor(calm=True), "FIC103", 100, 160
    yield "Reactor, bypass after a loss of cooling", *reactor(calm=False), "HV105", 100, 0
    yield "Wandering temperature", *kiln(wandering, 60, 40), "HC", 40, 60
    yield "The same, rescued from outside", *kiln(wandering | rescue, 90, 70), "HC", 0, 60


def limits(model, snapshot, name, value):
    attempt = Attempt.of(Move(action="", values={name: value}))
    return Prediction(model.profile, model, snapshot).assess([attempt])[0].consequence.limits


def many(model, seed):
    table = json.loads(model.profile.canonical)
    table["consequence"] |= {"members": MEMBERS, "seed": seed}
    return Model(restore_profile(json.dumps(table)))


def main():
    rows = []
    for title, model, snapshot, name, safe, unsafe in situations():
        crowds, cells = [many(model, seed) for seed in range(1, SEEDS + 1)], []
        for aim in AIMS:
            good, bad = safe, unsafe
            for _ in range(14):
                middle = (good + bad) / 2
                risks = [outlook.risk for outlook in limits(model, snapshot, name, middle)]
                good, bad = (middle, bad) if max(risks) < aim else (good, middle)
            row = int(np.argmax(risks))
            failing = sum(limits(crowd, snapshot, name, middle)[row].failing for crowd in crowds)
            cells.append(f"{failing / (MEMBERS * SEEDS) / risks[row]:.2f}")
        rows.append((title, *cells))
    print_table("Share that fail, over the stated risk", ("Situation", *map(str, AIMS)), rows)


if __name__ == "__main__":
    main()
