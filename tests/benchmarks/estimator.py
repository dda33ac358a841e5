"""What the estimator costs. With `tracking`, also whether hours of calm slow its tracking."""

import sys
import time

import numpy as np

from profiles.loading import bundled_names, load_profile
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

    def scans(self, seconds):
        plant = self.plant
        for _ in range(round(seconds / plant.profile.connection.scan)):
            plant.advance(plant.profile.connection.scan)
            signals = {name: plant.signals()[name] for name in plant.model.instruments}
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


def seconds_to_track(model, name, spreads, calm_s, seed):
    """Until the estimate has followed half of a step in this disturbance."""
    feed, estimator, row = Feed(model, seed), Estimator(model), model.variables.index(name)
    for scan in feed.scans(calm_s):
        estimator.observe(*scan)
    began_s, step = feed.plant.now_s, spreads * model.sd[row]
    before = estimator.estimate(began_s).mean[row]
    feed.plant.inject(Fault(kind="change", target=name, value=float(feed.plant.values[row, 0] + step)))
    for scan in feed.scans(model.profile.consequence.horizon):
        estimator.observe(*scan)
        if round(scan[0] - began_s) % 10 == 0 and estimator.estimate(scan[0]).mean[row] - before > step / 2:
            return scan[0] - began_s
    return np.inf


def main():
    models = {name: Model(load_profile(name)) for name in bundled_names()}
    headings = ("Plant", "Quantities", "Of a core, estimating every scan", "A scan, catching up", "256 draws")
    print_table("Estimator", headings, [(name, *costs(model)) for name, model in models.items()])
    if sys.argv[1:] == ["tracking"]:
        tracking(models)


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
