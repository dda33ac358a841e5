"""What the estimator costs, or with an argument one of these studies.

`tracking`: whether hours of calm slow it. `calm`: how often it distrusts a plant that matches its model.
`restart`: how long a new one takes to come up to date on the column.
"""

import json
import sys
import time

import numpy as np

from console.engineering.direct_adapter import DirectAdapter
from console.judging.snapshot_builder import SnapshotBuilder
from profiles.loading import bundled_names, load_profile, restore_profile
from profiles.schema.simulation import Fault
from simulators.plant.plant import SimulatedPlant
from simulators.twin.draws import draw
from simulators.twin.estimator import Estimator, Measurement
from simulators.twin.model import Model
from tests.benchmarks.timing import best_time, print_table, show_time

SCANS = 600
# An upset that no instrument shows directly, and the disturbance's value after it.
HIDDEN_UPSETS = {"reactor": ("cf", 3.0), "column": ("z", 2.0)}


class Feed:
    """A simulated plant's new samples, as `observe` takes them."""

    def __init__(self, model, seed=0):
        self.plant, self._stamps_s = SimulatedPlant(model, seed=seed), {}
        self._gauges = Estimator(model).layout.gauges

    def scans(self, seconds):
        plant = self.plant
        for _ in range(round(seconds / plant.profile.connection.scan)):
            plant.advance(plant.profile.connection.scan)
            signals = {name: plant.signals()[name] for name in self._gauges}
            new = {name: s for name, s in signals.items() if self._stamps_s.get(name) != s.stamp_s}
            self._stamps_s |= {name: signal.stamp_s for name, signal in new.items()}
            taken = [Measurement(name, s.value, s.sampled_s or s.stamp_s) for name, s in new.items()]
            yield plant.now_s, plant.inputs, taken


def costs(model):
    scan_s = model.profile.connection.scan
    scans = list(Feed(model).scans(SCANS * scan_s))

    def follow(every):
        estimator = Estimator(model)
        for count, scan in enumerate(scans, 1):
            estimator.observe(*scan)
            if count % every == 0:
                estimate = estimator.estimate(scan[0])
        return estimate

    live, catching_up = (
        best_time(lambda n=n: follow(n), at_least=1, clock=time.process_time) for n in (1, SCANS)
    )
    estimate = follow(SCANS)
    drawing = best_time(lambda: draw(model, estimate), spend_s=0.1)
    share = f"{100 * live / (SCANS * scan_s):.2g} %"
    return len(estimate.spread.T), share, show_time(catching_up / SCANS), show_time(drawing)


def followed(estimate, row):
    return sum(part.weight * part.mean[row] for part in estimate.components)


def seconds_to_track(model, name, spreads, calm_s, seed):
    """Until the estimate has followed half of a step in this disturbance."""
    feed, estimator, row = Feed(model, seed), Estimator(model), model.variables.index(name)
    for scan in feed.scans(calm_s):
        estimator.observe(*scan)
    began_s, step = feed.plant.now_s, spreads * model.sd[row]
    before = followed(estimator.estimate(began_s), row)
    feed.plant.inject(Fault(kind="change", target=name, value=float(feed.plant.values[row, 0] + step)))
    for scan in feed.scans(model.profile.consequence.horizon):
        estimator.observe(*scan)
        if (
            round(scan[0] - began_s) % 10 == 0
            and followed(estimator.estimate(scan[0]), row) - before > step / 2
        ):
            return scan[0] - began_s
    return np.inf


def chain(count):
    """Lags in a row, with an instrument on every second one."""
    rates = ["(u + load - x0) / lag", *(f"(x{n - 1} - x{n}) / lag" for n in range(1, count))]
    gauge = {"range": [0, 100], "noise": 0.1}
    profile = {
        **{"format": 1, "name": f"chain-{count}", "version": "1", "consequence": {"horizon": "1h"}},
        "instruments": {f"X{n}": gauge | {"measures": f"x{n}"} for n in range(1, count, 2)},
        "actuators": {"U": {"range": [0, 100], "drives": "u", "initial": 50}},
        "envelope": {"last": {"of": f"x{count - 1}", "max": 90}},
        "model": {
            "parameters": {"lag": {"value": 10, "sd": 1}},
            "disturbances": {"load": {"value": 0, "sd": 2, "drift": 0.01}},
            "states": {f"x{n}": {"value": 50, "sd": 5, "rate": rate} for n, rate in enumerate(rates)},
        },
    }
    return restore_profile(json.dumps(profile))


def calm(models, runs=8, seconds=600):
    rows = []
    for name, model in {**models, "chain of 200": Model(chain(200))}.items():
        looks, began_s = [], time.process_time()
        length_s = min(seconds, model.profile.consequence.horizon)
        for seed in range(runs):
            estimator = Estimator(model)
            for count, scan in enumerate(Feed(model, seed).scans(length_s)):
                estimator.observe(*scan)
                if count % 6 == 0:
                    estimate = estimator.estimate(scan[0])
                    looks.append((bool(estimate.untrusted), bool(estimate.doubts), len(estimate.components)))
        untrusted, doubted, components = np.array(looks).T
        share = f"{100 * (time.process_time() - began_s) / (runs * length_s):.2g} %"
        rows.append((name, len(looks), untrusted.sum(), doubted.sum(), f"{components.mean():.2f}", share))
    headings = ("Plant", "Estimates", "Untrusted", "With a doubt", "Mean components", "Of a core")
    print_table("Calm plants that match their models", headings, rows)


def restart(models):
    model = models["column"]
    plant, scans, running = SimulatedPlant(model, seed=0), [], SnapshotBuilder(model.profile, model)
    adapter, scan_s = DirectAdapter(plant), model.profile.connection.scan
    while len(scans) * scan_s < running.estimation.memory_s:
        plant.advance(scan_s)
        scans.append(adapter.scan())

    def timed(job, *arguments):
        began_s = time.process_time()
        return job(*arguments), show_time(time.process_time() - began_s)

    def catch_up():
        running.estimation.catch_up(plant.now_s)
        for scan in scans:
            running.feed(scan)
        running.snapshot(plant.now_s)

    def restore(data):
        builder = SnapshotBuilder(model.profile, model)
        builder.estimation.restore(data)
        builder.snapshot(plant.now_s)

    _, catching_up = timed(catch_up)
    saved, saving = timed(running.estimation.save)
    row = len(scans), catching_up, f"{len(saved) / 1e6:.2f} MB", saving, timed(restore, saved)[1]
    print_table("The column", ("Scans", "Catching up", "Saved state", "Saving", "Restoring"), [row])


def main():
    models = {name: Model(load_profile(name)) for name in bundled_names()}
    if sys.argv[1:]:
        {"tracking": tracking, "calm": calm, "restart": restart}[sys.argv[1]](models)
        return
    headings = ("Plant", "Quantities", "Of a core, estimating every scan", "A scan, catching up", "256 draws")
    print_table("Estimator", headings, [(name, *costs(model)) for name, model in models.items()])


def tracking(models):
    rows = [
        (
            *(name, f"{upset[0]} up {upset[1]:g} sd", seed),
            *(f"{seconds_to_track(models[name], *upset, calm_s, seed):g} s" for calm_s in (480, 8 * 3600)),
        )
        for name, upset in HIDDEN_UPSETS.items()
        for seed in (1000, 1001)
    ]
    print_table(
        "Time to follow half of an unmeasured step",
        ("Plant", "Step", "Seed", "After 8 min", "After 8 h"),
        rows,
    )


if __name__ == "__main__":
    main()
